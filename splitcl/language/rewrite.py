"""Rewrite a kernel so that a chunk of a launch behaves as its part of the whole.

The edits are made on the very tokens that were analysed. Work-item functions take their answers from hidden
parameters, which are passed on to each function that needs them. Each global pointer is moved back by a
hidden shift, so that the kernel keeps its global indices. Functions that the kernel never calls are dropped.

Intel's compiler needs more, as ``guards`` explains, and one of two headers in front of the text turns that on. With
``TRUE_OFFSETS`` a launch passes the driver's own offset, and zeros as the hidden first ids.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from splitcl.language.guards import IdStyle
from splitcl.language.limits import Unreadable
from splitcl.language.signature import Parameter
from splitcl.language.syntax import Function, Program, declarator, position
from splitcl.language.tokens import render
from splitcl.language.trace import Trace


class Hidden(NamedTuple):
    """A ``long`` parameter after the user's. ``index`` is a parameter for a shift, else a dimension."""

    kind: str  # "first", "group", "size", "groups", "offset" or "shift".
    index: int  # type: ignore[assignment]

    @property
    def name(self) -> str:
        return f"splitcl_{self.kind}{self.index}"


class _Answer(NamedTuple):
    kind: str
    relative: bool  # Whether the hidden value is added to the driver's answer, rather than put in its place.
    beyond: int  # The hidden value past the third dimension.


_ANSWERS = {
    "get_global_id": _Answer("first", True, 0),
    "get_group_id": _Answer("group", True, 0),
    "get_global_size": _Answer("size", False, 1),
    "get_num_groups": _Answer("groups", False, 1),
    "get_global_offset": _Answer("offset", False, 0),
}
_LINEAR_ID = "get_global_linear_id"
_LEADING_PRAGMA = re.compile(r"#pragma (OPENCL|STDC|clang fp|float_control)\b")  # Some must open their block.
_DIMENSIONS = (0, 1, 2)

TRUE_OFFSETS = "#define splitcl_fenced\n#define splitcl_true_offsets\n"
SMALL_IDS = "#define splitcl_fenced\n#define splitcl_small_ids\n"

#: ``SMALL_IDS`` promises that every id is under this.
LARGE_ID = 2**31 - 2**16

_BOUNDED = """#ifdef splitcl_small_ids
size_t splitcl_small_{kind}({kind} id) {{ __builtin_assume(id < {bound}); return id; }}
#else
#define splitcl_small_{kind}
#endif
"""
_FENCE = """#ifdef splitcl_fenced
#define splitcl_fence __asm__ volatile("");
#else
#define splitcl_fence
#endif
"""
_ADDED = """#ifdef splitcl_true_offsets
#define splitcl_added(first) 0
#else
#define splitcl_added(first) first
#endif
"""


def rewrite(program: Program, kernel: Function, trace: Trace) -> tuple[str, tuple[Hidden, ...]]:
    """The text that devices compile, and the kernel's hidden parameters."""
    return _Rewriter(program, kernel, trace.ids).run(trace.parameters)


class _Rewriter:
    def __init__(self, program: Program, kernel: Function, ids: IdStyle) -> None:
        self._program, self._kernel, self._ids = program, kernel, ids
        self._words = [token.text for token in program.tokens]
        self._helpers: dict[str, str] = {}

    def run(self, parameters: Sequence[Parameter]) -> tuple[str, tuple[Hidden, ...]]:
        program, kernel = self._program, self._kernel
        hidden = self._answer_all()
        shifts = [Hidden("shift", index) for index, each in enumerate(parameters) if each.space == "global"]
        self._shift_pointers(shifts)
        if self._ids.fenced:
            self._helpers["fence"] = _FENCE
            self._words[position(kernel.body)] += " splitcl_fence"
        hidden[kernel.name] += shifts
        for function in program.functions:
            if function.name in hidden:
                self._pass_on(function, hidden)
            elif function.body:
                self._drop(function)
        pairs = zip(program.tokens, self._words, strict=True)
        tokens = (token if word is token.text else token._replace(text=word) for token, word in pairs)
        return "".join(self._helpers.values()) + render(tokens), tuple(hidden[kernel.name])

    def _answer_all(self) -> dict[str, list[Hidden]]:
        """Rewrite the work-item functions. Gives what each live function needs, with its callees."""
        definitions = self._program.definitions
        live = sorted(self._program.called_from(self._kernel.name) & definitions.keys())
        callers: dict[str, set[str]] = {name: set() for name in live}
        pending: list[tuple[str, Hidden]] = []
        for name in live:
            for call in (call for function in definitions[name] for call in function.calls):
                if call.name in callers:
                    callers[call.name].add(name)
                else:
                    pending += [(name, each) for each in self._answer(call.name, position(call))]
        needs: dict[str, set[Hidden]] = {name: set() for name in live}
        while pending:
            name, needed = pending.pop()
            if needed not in needs[name]:
                needs[name].add(needed)
                pending += [(caller, needed) for caller in callers[name]]
        return {name: sorted(own) for name, own in needs.items()}

    def _answer(self, name: str, at: int) -> list[Hidden]:
        """Rewrite one call, if it is of a work-item function, and give what it now needs."""
        if name not in _ANSWERS and name != _LINEAR_ID:
            return []
        close = self._closing(at)
        if name == _LINEAR_ID:
            self._replace(at, close, _linear_id())
            return [Hidden(kind, index) for kind in ("first", "offset", "size") for index in _DIMENSIONS]
        answer, argument = _ANSWERS[name], self._words[at + 2].rstrip("uU")
        if close == at + 3 and argument in ("0", "1", "2"):
            needed = Hidden(answer.kind, int(argument))
            self._replace(at, close, self._value(name, argument, needed.name, at in self._ids.narrow))
            return [needed]
        needs = [Hidden(answer.kind, index) for index in _DIMENSIONS]
        value = _expression(name, "d", f"(d == 0 ? x : d == 1 ? y : d == 2 ? z : {answer.beyond})")
        self._helpers[name] = f"size_t splitcl_{name}(uint d, long x, long y, long z) {{ return {value}; }}\n"
        self._words[at] = f"splitcl_{name}"
        self._append(at + 1, [each.name for each in needs])
        return needs

    def _value(self, name: str, dimension: str, hidden: str, narrow: bool) -> str:
        if name == "get_global_id" and not narrow:
            self._helpers["added"], hidden = _ADDED, f"splitcl_added({hidden})"
        value = _expression(name, dimension, hidden, narrow)
        if name == "get_global_id" and self._ids.promised:
            kind = "uint" if narrow else "size_t"
            self._helpers[kind] = _BOUNDED.format(kind=kind, bound=LARGE_ID)
            return f"splitcl_small_{kind}{value}"
        return value

    def _pass_on(self, function: Function, hidden: dict[str, list[Hidden]]) -> None:
        self._append(function.opening, [f"long {each.name}" for each in hidden[function.name]])
        for call in function.calls:
            if hidden.get(call.name):
                opening = self._program.partners[self._closing(position(call))]
                self._append(opening, [each.name for each in hidden[call.name]])

    def _shift_pointers(self, shifts: Iterable[Hidden]) -> None:
        """Rename each pointer, which may be const, and declare its shifted twin first thing in the body."""
        spans, opening = list(self._parameter_spans()), position(self._kernel.body)
        for at in itertools.count(opening + 1):
            if not _LEADING_PRAGMA.match(self._words[at]):
                break
            self._words[opening] += f"\n{self._words[at]}\n"
            self._words[at] = ""
        for shift in shifts:
            at = position(declarator(self._kernel.declaration.type.args.params[shift.index]))
            start, stop = spans[shift.index]
            name, after = self._words[at], at + 1
            if self._words[after] == "[":
                name, after = f"(*{name})", self._program.partners[after] + 1
            twin = " ".join([*self._words[start:at], name, *self._words[after:stop]])
            self._words[at] = f"splitcl_at_{self._words[at]}"
            moved = f"(__global void *)((__global char *){self._words[at]} - {shift.name})"
            self._words[opening] += f" {twin} = {moved};"

    def _parameter_spans(self) -> Iterator[tuple[int, int]]:
        partners = self._program.partners
        start = at = self._kernel.opening + 1
        while at <= partners[self._kernel.opening]:
            if self._words[at] in (",", ")"):
                yield start, at
                start = at + 1
            at = max(at, partners.get(at, at)) + 1

    def _drop(self, function: Function) -> None:
        body = position(function.body)
        for at in range(function.start, function.stop):
            word = self._words[at]
            lasting = word.startswith(("#undef", "#pragma OPENCL EXTENSION")) or (
                word[0] == "#" and at < body
            )
            self._words[at] = word if lasting else ""

    def _closing(self, name: int) -> int:
        if self._program.tokens[name + 1].text != "(":
            raise Unreadable(f"line {self._program.tokens[name].line}: a function's name is in parentheses")
        return self._program.partners[name + 1]

    def _replace(self, first: int, last: int, text: str) -> None:
        self._words[first : last + 1] = [text] + [""] * (last - first)

    def _append(self, opening: int, items: Sequence[str]) -> None:
        """Add to a list of parameters or arguments."""
        close = self._program.partners[opening]
        if items:
            empty = [token.text for token in self._program.tokens[opening + 1 : close]] in ([], ["void"])
            self._replace(opening + 1 if empty else close, close, ", " * (not empty) + ", ".join(items) + ")")


def _expression(name: str, dimension: str, hidden: str, narrow: bool = False) -> str:
    if not _ANSWERS[name].relative:
        return f"((size_t){hidden})"
    if narrow:
        return f"((size_t)((uint){name}({dimension}) + (uint){hidden}))"
    return f"({name}({dimension}) + (size_t){hidden})"


def _linear_id() -> str:
    text = "0"
    for index in reversed(_DIMENSIONS):
        first, offset, size = (Hidden(kind, index).name for kind in ("first", "offset", "size"))
        text = f"({text} * (size_t){size} + get_global_id({index}) + (size_t)({first} - {offset}))"
    return text
