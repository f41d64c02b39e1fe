"""The C preprocessor, for text whose includes are already inlined.

Devices compile its output, so the text analysed is the text that runs. What a device predefines is asked
for only when a condition needs it, and then for every condition of the source at once.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from splitcl.language.constants import evaluate
from splitcl.language.limits import Unreadable
from splitcl.language.macros import Macros
from splitcl.language.tokens import Token, Word, check_length, scan, spell, unquote

Ask = Callable[[Sequence[str]], Mapping[str, int | None]]

_OPENERS = ("if", "ifdef", "ifndef")
_KEYWORDS = {"true": "1", "false": "0"}
_UNEXPANDED_PRAGMAS = ("OPENCL", "STDC")


def preprocess(text: str, ask: Ask) -> list[Token]:
    """The tokens that a compiler would parse, with the pragmas among them."""
    return _Preprocessor(list(scan(text)), ask).run()


@dataclass
class _Group:
    """An ``#if`` that is still open."""

    active: bool
    decided: bool  # Whether no later branch can be taken.


class _Preprocessor:
    def __init__(self, lines: list[list[Word]], ask: Ask) -> None:
        self._lines = lines
        self._ask = ask
        self._macros = Macros()
        self._predefined: dict[str, int | None] = dict.fromkeys(_include_guards(lines))
        self._groups: list[_Group] = []
        self._waiting: list[Token] = []
        self._output: list[Token] = []
        self._file, self._shift = "", 0

    def run(self) -> list[Token]:
        for line in self._lines:
            tokens = self._placed(line)
            if tokens[0].text != "#":
                self._waiting += tokens if self._active else ()
            elif len(tokens) > 1:
                self._directive(tokens[1], tokens[2:])
        if self._groups:
            raise Unreadable("an #if is never closed")
        self._flush()
        # An #undef matters to the driver only if the name is still in use, and the driver defines it too.
        used = {token.text for token in self._output}
        return [token for token in self._output if token.text[:7] != "#undef " or token.text[7:] in used]

    def _placed(self, words: list[Word]) -> list[Token]:
        return [Token(text, line + self._shift, self._file, spaced) for text, line, spaced in words]

    @property
    def _active(self) -> bool:
        return not self._groups or self._groups[-1].active

    def _directive(self, name: Token, rest: list[Token]) -> None:
        if name.text in _OPENERS:
            taken = self._active and self._test(name, rest)
            self._groups.append(_Group(taken, taken or not self._active))
        elif name.text in ("elif", "else", "endif"):
            self._branch(name, rest)
        elif name.text in ("elifdef", "elifndef"):
            raise Unreadable(f"line {name.line}: only some drivers know #{name.text}")
        elif not self._active or name.text == "warning":
            return
        elif name.text == "line" or name.text.isdigit():
            self._renumber(name, rest if name.text == "line" else [name, *rest])
        elif name.text == "pragma":
            self._flush()
            self._pragma(name, rest)
        elif name.text == "define" and rest:
            self._flush()
            self._macros.define(rest)
        elif name.text == "undef" and rest:
            self._flush()
            self._undefine(rest[0])
        else:
            raise Unreadable(f"line {name.line}: #{name.text} {spell(rest)}"[:200])

    def _branch(self, name: Token, rest: list[Token]) -> None:
        if not self._groups:
            raise Unreadable(f"line {name.line}: #{name.text} without #if")
        if name.text == "endif":
            self._groups.pop()
            return
        group = self._groups[-1]
        group.active = not group.decided and (name.text == "else" or self._test(name, rest))
        group.decided |= group.active

    def _renumber(self, name: Token, rest: list[Token]) -> None:
        words = [token.text for token in self._macros.expand(rest)]
        if not words or not words[0].isdecimal():
            raise Unreadable(f"line {name.line}: #line needs a number")
        self._shift += int(words[0]) - name.line - 1
        self._file = unquote(words[1]) if len(words) > 1 else self._file

    def _undefine(self, name: Token) -> None:
        self._macros.defined.pop(name.text, None)
        self._predefined[name.text] = None
        self._output.append(name._replace(text=f"#undef {name.text}"))

    def _pragma(self, place: Token, words: list[Token]) -> None:
        if words and words[0].text in ("push_macro", "pop_macro"):
            raise Unreadable(f"line {place.line}: #pragma {words[0].text}")
        if words and words[0].text not in _UNEXPANDED_PRAGMAS:
            words = [words[0], *self._macros.expand(words[1:])]
        self._output.append(place._replace(text=f"#pragma {spell(words)}"))

    def _flush(self) -> None:
        pending = self._macros.expand(self._waiting)[::-1]
        self._waiting = []
        check_length(len(self._output) + len(pending))
        while pending:
            token = pending.pop()
            if token.text == "_Pragma" and len(pending) >= 3 and pending[-2].text[0] == '"':
                self._pragma(token, self._placed(next(scan(unquote(pending[-2].text)), [])))
                del pending[-3:]
            elif token.text[0] == "#":
                raise Unreadable(f"line {token.line}: a stray '#'")
            else:
                self._output.append(token)

    def _test(self, name: Token, rest: list[Token]) -> bool:
        if not rest:
            raise Unreadable(f"line {name.line}: #{name.text} tests nothing")
        if name.text in ("ifdef", "ifndef"):
            return self._is_defined(rest[0].text) == (name.text == "ifdef")
        pending = [token.text for token in reversed(self._macros.expand(rest, condition=True))]
        words = []
        while pending:
            word = pending.pop()
            if word == "defined" and pending:
                operand = pending[-3:] if pending[-1] == "(" and pending[-3:-2] == [")"] else pending[-1:]
                del pending[-len(operand) :]
                words.append(str(int(self._is_defined(operand[len(operand) // 2]))))
            elif word.isidentifier() and word not in self._macros.defined:
                words += [_KEYWORDS[word]] if word in _KEYWORDS else _literal(self._device_value(word) or 0)
            else:
                words.append("0" if word.isidentifier() else word)
        return evaluate(words, name.line) != 0

    def _is_defined(self, name: str) -> bool:
        if not name.isidentifier():
            raise Unreadable(f"'{name}' cannot name a macro")
        return name in self._macros.defined or self._device_value(name) is not None

    def _device_value(self, name: str) -> int | None:
        if name not in self._predefined:
            tested = _tested_names(self._lines) - self._macros.defined.keys() - self._predefined.keys()
            names = sorted(tested | {name})
            answers = self._ask(names)
            self._predefined.update({asked: answers.get(asked) for asked in names})
        return self._predefined[name]


def _literal(value: int) -> list[str]:
    return ["(", "-", str(-value - 1), "-", "1", ")"] if value < 0 else [str(value)]


def _directives(lines: list[list[Word]]) -> list[list[str]]:
    return [[text for text, _, _ in line[1:]] for line in lines if line[0][0] == "#" and len(line) > 2]


def _include_guards(lines: list[list[Word]]) -> set[str]:
    """Names that ``#ifndef`` tests only to define them as nothing, and that no driver defines."""
    return {
        test[1]
        for test, then in pairwise(_directives(lines))
        if test[0] == "ifndef" and then == ["define", test[1]] and _is_guard_name(test[1])
    }


def _is_guard_name(name: str) -> bool:
    is_header = name.upper().rstrip("_").endswith(("_H", "_CL", "_CLH", "_HPP", "_INCLUDED"))
    return is_header or name.startswith("SPLITCL_ONCE_")


def _tested_names(lines: list[list[Word]]) -> set[str]:
    """Every name that a condition mentions, directly or through a macro."""
    bodies: dict[str, list[str]] = {}
    pending: list[str] = []
    for name, *rest in _directives(lines):
        if name == "define":
            bodies.setdefault(rest[0], []).extend(rest[1:])
        elif name in (*_OPENERS, "elif"):
            pending += rest
    names: set[str] = set()
    while pending:
        word = pending.pop()
        if word.isidentifier() and word not in names:
            names.add(word)
            pending += bodies.get(word, ())
    return names - {"defined", "__VA_ARGS__", *_KEYWORDS}
