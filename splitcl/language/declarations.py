"""Scopes, and the types that declarations name."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pycparser import c_ast  # type: ignore[import-untyped]

from splitcl.language import limits, values
from splitcl.language.limits import Unreadable
from splitcl.language.syntax import Attribute, Node, Program, declarator, space_of
from splitcl.language.types import (
    INT,
    LONG_LONG,
    UINT,
    Array,
    Opaque,
    Pointer,
    Record,
    Type,
    builtin_type,
    is_integer,
)
from splitcl.language.values import Value

_SIZEOF = re.compile(r"sizeof \( ([\w ]+) \)")


class Declared(NamedTuple):
    """A type with its qualifiers. ``align`` is a typedef's own alignment, or 0."""

    type: Type
    space: str = ""
    const: bool = False
    align: int = 0


class Scopes:
    """What each name means: a type (``Declared``), a constant (``Value``), or whatever a caller binds."""

    def __init__(self, program: Program, evaluate: Callable[[Node], Value]) -> None:
        self.names: ChainMap[str, object] = ChainMap()
        self._program = program
        self._evaluate = evaluate
        self._defined: dict[Node, Type] = {}  # Declarators that share a definition share its node.

    @contextmanager
    def nested(self, function: bool = False) -> Iterator[dict[str, object]]:
        """A new innermost scope. That of a ``function`` sees only the program's own around it."""
        outer, inner = self.names, dict[str, object]()
        self.names = ChainMap(inner, *(outer.maps[-1:] if function else outer.maps))
        try:
            yield inner
        finally:
            self.names = outer

    def lookup(self, name: str) -> object:
        for scope in self.names.maps:
            if name in scope:
                return scope[name]
        return None

    def define_type(self, node: Node) -> None:
        """Take in a typedef."""
        declared = self.resolve(node.type)
        align = self._alignment(self._program.declarator_attributes(node))
        self.names[node.name] = declared._replace(align=align or declared.align)

    def resolve(self, node: Node) -> Declared:
        """The type of a declarator or a type name."""
        match node:
            case c_ast.Typename() | c_ast.Decl():
                return self.resolve(node.type)
            case c_ast.TypeDecl():
                base = self.resolve(node.type)
                space, const = space_of(node.quals) or base.space, base.const or "const" in node.quals
                return Declared(base.type, space, const, base.align)
            case c_ast.PtrDecl():
                target = self._laid_out(node.type)
                pointer = Pointer(target.type, target.space, target.const, target.align)
                return Declared(pointer, space_of(node.quals), "const" in node.quals)
            case c_ast.ArrayDecl():
                element = self._laid_out(node.type)
                return element._replace(
                    type=Array(element.type, self._number(node.dim) if node.dim else None)
                )
            case c_ast.IdentifierType():
                return self._named(node.names)
            case c_ast.Struct() | c_ast.Union():
                return Declared(self._record(node))
            case c_ast.Enum():
                return Declared(self._enum(node))
            case c_ast.FuncDecl():
                return Declared(Opaque("function"))
        raise Unreadable(f"line {self._program.line(node)}: a type is not understood")

    def _laid_out(self, node: Node) -> Declared:
        """The type of something whose size matters."""
        declared = self.resolve(node)
        if declared.type is LONG_LONG:
            raise Unreadable("the size of 'long long' depends on the device")
        return declared

    def parameters(self, function: Node) -> list[tuple[Node, Declared]]:
        """The parameters of a function's declaration, with arrays as the pointers that they are."""
        found = []
        for node in function.type.args.params if function.type.args else ():
            declared = self.resolve(node)
            if isinstance(declared.type, Array):
                declared = Declared(
                    Pointer(declared.type.element, declared.space, declared.const, declared.align)
                )
            if declared.type.name != "void":
                found.append((node, declared))
        return found

    def _alignment(self, attributes: Sequence[Attribute]) -> int:
        """The largest alignment that the attributes ask for, or 0."""
        largest = 0
        for attribute in attributes:
            if attribute.name == "aligned":
                if not attribute.words:
                    raise Unreadable("'aligned' without a number depends on the device")
                text = _SIZEOF.sub(
                    lambda found: str(self._named(found[1].split()).type.size), " ".join(attribute.words)
                )
                largest = max(largest, *self._program.numbers(attribute._replace(words=text.split())))
        return largest

    def _number(self, node: Node) -> int:
        value = self._evaluate(node)
        if not is_integer(value.type) or value.term.number is None:
            raise Unreadable(f"line {self._program.line(node)}: a constant is not understood")
        return value.term.number

    def _named(self, words: list[str]) -> Declared:
        if isinstance(defined := self.lookup(words[0]), Declared):
            return defined
        if (type_ := builtin_type(words)) is None:
            raise Unreadable(f"the type '{' '.join(words)}' is not understood")
        return Declared(type_)

    def _record(self, node: Node) -> Type:
        if node in self._defined:
            return self._defined[node]
        tag = f"struct {node.name}"
        known = self.lookup(tag) if node.decls is None else self.names.maps[0].get(tag)
        record = known if isinstance(known, Record) else Record(tag, isinstance(node, c_ast.Union))
        if node.name:
            self.names[tag] = record
        if node.decls is not None:
            attributes = self._program.record_attributes(node)
            packed = any(attribute.name == "packed" for attribute in attributes)
            members = [self._member(member, packed) for member in node.decls]
            record.lay_out([member for member in members if member], self._alignment(attributes) or 1)
            if record.parts > limits.FIELDS:
                raise Unreadable(
                    f"line {self._program.line(node)}: a struct has over {limits.FIELDS:,} fields"
                )
            self._defined[node] = record
        return record

    def _member(self, node: Node, packed: bool) -> tuple[str, Type, int] | None:
        declared = self._laid_out(node)
        if node.bitsize or node.align:
            raise Unreadable(f"line {self._program.line(node)}: the layout of a field is not understood")
        if node.name is None and (node.type.name or not isinstance(declared.type, Record)):
            return None  # It declares a tag and no field.
        attributes = self._program.declarator_attributes(node) if node.name else []
        packed = packed or any(attribute.name == "packed" for attribute in attributes)
        natural = 1 if packed else declared.align or declared.type.align
        return node.name or "", declared.type, max(natural, self._alignment(attributes))

    def _enum(self, node: Node) -> Type:
        if node.values is None:
            known = self.lookup(f"enum {node.name}")
            return known.type if isinstance(known, Declared) else UINT
        number, numbers = -1, []
        for enumerator in node.values.enumerators:
            number = self._number(enumerator.value) if enumerator.value else number + 1
            self.names[enumerator.name] = values.constant(number, INT if number <= INT.high else UINT)
            numbers.append(number)
        type_ = INT if min(numbers) < 0 else UINT
        if any(type_.wrap(each) != each for each in numbers) or self._program.record_attributes(node):
            raise Unreadable(f"line {self._program.line(node)}: the size of an enum is not understood")
        self.names[f"enum {node.name}"] = Declared(type_)
        return type_


def type_name(node: Node) -> str:
    """The base type of a declaration, as its author wrote it."""
    base = declarator(node).type
    if isinstance(base, c_ast.IdentifierType):
        return " ".join(base.names)
    return f"{type(base).__name__.lower()} {base.name or ''}".strip()
