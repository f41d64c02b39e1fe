"""Parse preprocessed OpenCL C with pycparser, which knows only C.

pycparser is given token *n* on line *n* + 1, so each node's line leads back to its token. What it cannot
read is left out and kept on the side: pragmas, attributes and ``__kernel``. Address spaces travel as the
qualifiers ``volatile`` and ``restrict``, whose own meaning matters to nothing here.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pycparser import c_ast, c_parser  # type: ignore[import-untyped]

from splitcl.language import limits
from splitcl.language.constants import evaluate
from splitcl.language.limits import Unreadable
from splitcl.language.tokens import Token, pair_brackets
from splitcl.language.types import BUILTIN_TYPES

Node = Any  # A node of pycparser's tree.

ASSEMBLY = "__splitcl_assembly"  # Inline assembly is parsed as a call of this name.

_CARRIERS = {"global": "volatile", "local": "restrict", "constant": "volatile restrict"}
_SPACES = {frozenset(carrier.split()): space for space, carrier in _CARRIERS.items()}
_IGNORED = ("private", "read_only", "write_only", "read_write", "volatile", "restrict", "inline")
_SPELLINGS = {
    **{prefix + word: "" for word in _IGNORED for prefix in ("", "__")},
    **dict.fromkeys(("__generic", "__volatile__", "__restrict__", "__inline__", "__extension__"), ""),
    **{prefix + space: carrier for space, carrier in _CARRIERS.items() for prefix in ("", "__")},
    "__const": "const",
    "vec_step": "__splitcl_vec_step + sizeof",
}
_RETYPING_ATTRIBUTES = ("ext_vector_type", "vector_size", "mode", "address_space", "cleanup", "alias")
_RETYPING_PRAGMA = re.compile(
    r"#pragma (pack|options|align|ms_struct|clang attribute|redefine_extname|weak)\b"
)
_RECORDS = ("struct", "union", "enum")
_FLOAT = re.compile(r"0[xX].*[pP].*|(?!0[xX])(\d*\.\d|\d+[.eE]).*")


class Attribute(NamedTuple):
    """An attribute, or ``kernel``, with the words that stand before and after it."""

    name: str
    words: list[str]
    position: int
    before: str
    after: str


@dataclass(eq=False)
class Function:
    """A definition or a prototype, from token ``start`` up to ``stop``."""

    name: str
    declaration: Node
    body: Node | None
    start: int
    opening: int  # The parenthesis before its parameters.
    stop: int

    @cached_property
    def nodes(self) -> list[Node]:
        return list(walk(self.body)) if self.body else []

    @cached_property
    def calls(self) -> list[Node]:
        """The name in each call of its body."""
        return [n.name for n in self.nodes if isinstance(n, c_ast.FuncCall) and isinstance(n.name, c_ast.ID)]


class Program:
    """The tokens of a source, its tree and its functions."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self.tokens = tokens
        self.partners = pair_brackets(tokens)
        self._attributes: list[Attribute] = []
        self._check_lengths()
        words = self._plain_c()
        used = (BUILTIN_TYPES.keys() & set(words)) - {
            "void",
            "char",
            "short",
            "int",
            "long",
            "float",
            "double",
        }
        prelude = "".join(f"typedef int {name};" for name in used)
        try:
            self.declarations: list[Node] = (
                c_parser.CParser().parse(prelude + "\n".join(words)).ext[len(used) :]
            )
        except c_parser.ParseError as error:
            raise Unreadable(self._explain(str(error))) from None
        self.functions = list(self._functions())
        self.definitions: dict[str, list[Function]] = {}
        for function in self.functions:
            if function.body:
                self.definitions.setdefault(function.name, []).append(function)

    def kernels(self) -> list[str]:
        return [name for name in self.definitions if self.function_attribute(name, "kernel")]

    def function_attribute(self, function: str, name: str) -> Attribute | None:
        """An attribute of a function, from its definition or from a prototype."""
        return self._function_attributes.get((function, name))

    @cached_property
    def _function_attributes(self) -> dict[tuple[str, str], Attribute]:
        owners = {at: each.name for each in self.functions for at in range(each.start, each.stop)}
        return {
            (owners[each.position], each.name): each for each in self._attributes if each.position in owners
        }

    def called_from(self, name: str) -> set[str]:
        """The name of a function, and of all that it calls, however indirectly."""
        names, pending = {name}, [name]
        while pending:
            for function in self.definitions.get(pending.pop(), ()):
                new = {call.name for call in function.calls} - names
                names |= new
                pending += new
        return names

    def record_attributes(self, node: Node) -> list[Attribute]:
        """The attributes of a struct's, a union's or an enum's definition."""
        start = opening = position(node)
        while self.tokens[start].text not in _RECORDS:
            start -= 1
        while self.tokens[opening].text != "{":
            opening += 1
        end = self._skip_attributes(self.partners[opening] + 1)
        spans = range(start, opening), range(self.partners[opening], end)
        return [each for each in self._attributes if any(each.position in span for span in spans)]

    def declarator_attributes(self, node: Node) -> list[Attribute]:
        """The attributes of a field or a typedef: those of its declaration, and those after its name."""
        name = stop = position(declarator(node))
        start = name - 1
        while start >= 0 and self.tokens[start].text not in (";", "{"):
            start = min(start, self.partners.get(start, start)) - 1
        while self.tokens[stop].text not in (";", ","):
            stop = max(stop, self.partners.get(stop, stop)) + 1
        found = []
        for each in self._attributes:
            shared = start < each.position < name and each.after not in (",", ";", "{")
            inner = shared and any(token.text == "}" for token in self.tokens[each.position : name])
            if name < each.position < stop or (shared and each.before != "}" and not inner):
                found.append(each)
        return found

    def numbers(self, attribute: Attribute) -> list[int]:
        """The arguments of an attribute."""
        line = self.tokens[attribute.position].line
        return [evaluate(part.split(), line) for part in " ".join(attribute.words).split(",")]

    def operands(self, cast: Node) -> int:
        """How many operands the brackets after a cast hold. The tree does not tell ``((a, b))`` from ``(a, b)``."""
        at = self.partners[position(cast)] + 1
        stop, count = self.partners[at], 1
        while (at := at + 1) < stop:
            count += self.tokens[at].text == ","
            at = max(at, self.partners.get(at, at))
        return count

    def line(self, node: Node) -> int:
        """The user's line of a node."""
        return self.tokens[position(node)].line

    def _check_lengths(self) -> None:
        length = braces = 0
        for at, token in enumerate(self.tokens):
            if token.text in ("{", "}"):
                opens_list = token.text == "{" and (braces or self.tokens[at - 1].text == "=")
                braces = braces + 1 if opens_list else max(braces - 1, 0)
            length = 0 if token.text in (";", "{", "}") or (braces and token.text == ",") else length + 1
            if length > limits.EXPRESSION_TOKENS:
                raise Unreadable(f"line {token.line}: an expression has over {length - 1:,} tokens")

    def _plain_c(self) -> list[str]:
        words = [""] * len(self.tokens)
        at, before = 0, ""
        while at < len(words):
            text, after = self.tokens[at].text, at + 1
            if text in ("__attribute__", "__attribute"):
                after = self._skip_attributes(at)
                self._read_attributes(at, after, before)
            elif text in ("kernel", "__kernel"):
                self._attributes.append(Attribute("kernel", [], at, before, ""))
            elif text in ("asm", "__asm", "__asm__"):
                words[at] = ASSEMBLY + "()"
                after = next(self.partners[n] for n in range(at, len(words)) if n in self.partners) + 1
            elif text[0] == "#" and (pragma := _RETYPING_PRAGMA.match(text)):
                raise Unreadable(f"line {self.tokens[at].line}: {pragma[0]}")
            elif text[0] != "#":
                words[at] = "0.0" if text[0] in ".0123456789" and _FLOAT.match(text) else text
                words[at] = _SPELLINGS.get(text, words[at])
            at, before = after, words[at] or before
        return words

    def _skip_attributes(self, at: int) -> int:
        while at + 1 in self.partners and self.tokens[at].text in ("__attribute__", "__attribute"):
            if self.tokens[at + 1].text != "(":
                raise Unreadable(f"line {self.tokens[at].line}: a malformed attribute")
            at = self.partners[at + 1] + 1
        if at < len(self.tokens) and self.tokens[at].text in ("__attribute__", "__attribute"):
            raise Unreadable(f"line {self.tokens[at].line}: a malformed attribute")
        return at

    def _read_attributes(self, start: int, stop: int, before: str) -> None:
        after = self.tokens[stop].text if stop < len(self.tokens) else ""
        ahead = [token.text for token in self.tokens[stop : stop + 3]]
        # Compilers differ on an attribute before a definition's keyword, or on a tag that is not being defined.
        stray = "{" not in ahead[:2] if before in _RECORDS else after in _RECORDS and "{" in ahead
        at = start
        while at < stop:
            name, end = self.tokens[at].text.strip("_"), at + 1
            if name in _RETYPING_ATTRIBUTES or (stray and name in ("aligned", "packed")):
                raise Unreadable(f"line {self.tokens[at].line}: the attribute '{name}'")
            if name.isidentifier() and name != "attribute":
                end = self.partners[end] if self.tokens[end].text == "(" else at
                words = [token.text for token in self.tokens[at + 2 : end]]
                self._attributes.append(Attribute(name, words, start, before, after))
                end += 1
            at = end

    def _functions(self) -> Iterator[Function]:
        bodies_end: set[int] = set()
        for node in self.declarations:
            declaration, body = (node.decl, node.body) if isinstance(node, c_ast.FuncDef) else (node, None)
            if not isinstance(declaration, c_ast.Decl) or not isinstance(declaration.type, c_ast.FuncDecl):
                continue
            start = opening = position(declarator(declaration))
            while start and self.tokens[start - 1].text != ";" and start not in bodies_end:
                start = min(start - 1, self.partners.get(start - 1, start))
            while self.tokens[opening].text != "(":
                opening += 1
            stop = (
                self.partners[position(body)] + 1
                if body
                else self._skip_attributes(self.partners[opening] + 1)
            )
            bodies_end.add(stop)
            yield Function(declaration.name, declaration, body, start, opening, stop)

    def _explain(self, message: str) -> str:
        found = re.match(r":(\d+)(?::\d+)?: ", message)
        if not found or int(found[1]) > len(self.tokens):
            return "the syntax is not understood"
        token = self.tokens[int(found[1]) - 1]
        return f"line {token.line}: the syntax near '{token.text[:40]}' is not understood"


def position(node: Node) -> int:
    """The number of the token at which a node stands."""
    return int(node.coord.line) - 1


def declarator(node: Node) -> Node:
    """The innermost part of a declaration, which holds its name and its base type."""
    while isinstance(
        node, c_ast.Decl | c_ast.Typedef | c_ast.Typename | c_ast.PtrDecl | c_ast.ArrayDecl | c_ast.FuncDecl
    ):
        node = node.type
    return node


def space_of(qualifiers: Sequence[str]) -> str:
    """The address space among a node's qualifiers, or an empty string."""
    return _SPACES.get(frozenset(qualifiers) - {"const"}, "")


def walk(root: Node, skip: type | tuple[()] = ()) -> Iterator[Node]:
    """A node and all below it, but for nodes of the class ``skip`` and what they hold."""
    pending = [root]
    while pending:
        node = pending.pop()
        if not isinstance(node, skip):
            yield node
            pending += node


def variable_of(node: Node, subscripts: bool = False) -> str | None:
    """The ``v`` of ``v`` or of ``v.a.b``, and with ``subscripts`` of ``v[i].a`` too."""
    while (isinstance(node, c_ast.StructRef) and node.type == ".") or (
        subscripts and isinstance(node, c_ast.ArrayRef)
    ):
        node = node.name
    return str(node.name) if isinstance(node, c_ast.ID) else None
