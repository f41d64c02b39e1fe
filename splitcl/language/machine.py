"""The state of a symbolic execution: variables, memory, and the record of what is accessed.

Memory holds no values. A load gives an unknown, and a pointer that is stored, or made an integer, *escapes*:
any pointer of unknown origin may then be that one.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from splitcl.language import terms, values
from splitcl.language.flow import Path, State, Variable
from splitcl.language.limits import Refused
from splitcl.language.loops import Loop
from splitcl.language.ranges import Range
from splitcl.language.terms import Term, Unknown
from splitcl.language.types import (
    BOOL,
    VOID,
    Array,
    Pointer,
    Record,
    Scalar,
    Type,
    Vector,
    data_spans,
    holds_double,
    is_integer,
)
from splitcl.language.values import BASE, ELSEWHERE, ZERO, Value


class Extent(NamedTuple):
    """The bytes of one access, counted from its address."""

    width: int  # All that it may touch.
    align: int
    sure: tuple[Range, ...]  # What it surely touches.
    stores: tuple[Range, ...]  # The pieces that a write changes as a whole.

    @staticmethod
    def plain(width: int, align: int) -> Extent:
        return Extent(width, align, ((0, width),), ((0, width),))


class AtomicUse(NamedTuple):
    name: str
    operation: str | None  # None if the order of such operations matters.
    type: Type
    used: bool  # Whether the kernel looks at the result.


class Access(NamedTuple):
    """A read, a write or an atomic, made wherever ``path`` holds, in each iteration of ``loop``."""

    kind: str
    base: Term
    offset: Term
    extent: Extent
    path: Path
    loop: Loop | None
    line: int
    atomic: AtomicUse | None = None


class Slot(NamedTuple):
    """Some leaves of a variable. ``picks`` is None where it is not known which.

    With an ``index``, it is the one among them that has that number.
    """

    type: Type
    variable: Variable
    picks: tuple[int, ...] | None
    index: Term | None = None  # type: ignore[assignment]


class Memory(NamedTuple):
    """An object in memory. For lanes of a vector, the address is that of the whole ``vector``."""

    type: Type
    base: Term = ELSEWHERE
    offset: Term = ZERO
    align: int = 1
    space: str = ""
    vector: Vector | None = None
    lanes: tuple[int, ...] | None = None

    @property
    def extent(self) -> Extent:
        if self.vector is None:
            return Extent(self.type.size, self.align, tuple(data_spans(self.type)), ((0, self.type.size),))
        size = self.vector.element.size  # A compiler may load and store the whole vector.
        pieces = tuple((lane * size, lane * size + size) for lane in self.lanes or range(self.vector.lanes))
        return Extent(self.vector.size, self.align, pieces if self.lanes else (), pieces)


Place = Slot | Memory | Value


class Machine:
    def __init__(self) -> None:
        self.state = State((), {})
        self.loop: Loop | None = None
        self.loops: list[Loop] = []
        self.line = 0
        self.accesses: list[Access] = []
        self.escaped: list[Term] = []
        self.exposed: list[Term] = []  # The bases of the pointers whose bits are looked at.
        self.work: Counter[Loop | None] = Counter()  # Operations in one iteration of each loop.
        self.refusal: str | None = None
        self.touches_double = False
        self.array_names: dict[int | None, str] = {}
        self.loans: dict[Term, Slot] = {}  # By the base of the pointer to each.
        self._tables: list[tuple[Scalar, Unknown]] = []

    def forget(self) -> None:
        """Drop what an execution that failed has recorded."""
        self.state, self.loop = State((), {}), None
        self.loops, self.accesses, self.work = [], [], Counter()

    def enter_loop(self) -> Loop:
        self.loop = Loop(self.loop, self.state.path)
        self.loops.append(self.loop)
        return self.loop

    def refuse(self, reason: str) -> None:
        """Note that the kernel cannot be split, though its body can still be followed."""
        self.refusal = self.refusal or f"line {self.line}: {reason}"

    def table(self, element: Scalar, numbers: Sequence[int], name: str) -> Term:
        """The base of a constant array: what is read from it lies among its numbers."""
        self._tables.append((element, Unknown(min(numbers), max(numbers), f"is read from '{name}'")))
        return terms.const(ELSEWHERE.data - len(self._tables), BASE)

    def lend(self, slot: Slot) -> Value:
        """A pointer to a variable, for a helper that does not keep it."""
        base = terms.const(ELSEWHERE.data, BASE)
        self.loans[base] = slot
        return Value(Pointer(slot.type), (base, ZERO))

    def target(self, pointer: Value) -> Memory:
        """What a pointer points to."""
        assert isinstance(pointer.type, Pointer)
        base, offset = pointer.leaves
        return Memory(pointer.type.target, base, offset, pointer.type.target_align, pointer.type.space)

    def access(self, kind: str, place: Memory, extent: Extent, atomic: AtomicUse | None = None) -> None:
        self.work[self.loop] += 1
        self.touches_double |= holds_double(place.type)
        base = place.base.number
        if (base is None or base >= 0) and place.space != "local" and not self.state.dead:
            self.accesses.append(
                Access(kind, place.base, place.offset, extent, self.state.path, self.loop, self.line, atomic)
            )

    def escape(self, value: Value) -> None:
        self.escaped += [leaf for leaf in value.leaves if leaf.type is BASE]

    def convert(self, value: Value, type_: Type) -> Value:
        """A conversion, which lets a pointer escape if the result is no pointer."""
        converted = values.convert(value, type_)
        if isinstance(type_, Pointer) and not type_.space and _hides_a_field(type_.target):
            source = value.type.target if isinstance(value.type, Pointer) else None
            if source is not type_.target and converted.leaves[0] is not values.NULL:
                raise Refused("a pointer is cast to one to a private struct")
        if converted.leaves is not value.leaves and type_ is not BOOL and type_ is not VOID:
            self.escape(value)
            if isinstance(value.type, Pointer) and is_integer(type_):
                self.exposed.append(value.leaves[0])
        return converted

    def load(self, place: Place) -> Value:
        if isinstance(place, Value):
            return place
        if isinstance(place, Slot):
            leaves = self.state.variables.get(place.variable)
            if leaves is None or place.picks is None:
                return values.unknown(place.type)
            picked = tuple([leaves[pick] for pick in place.picks])
            return Value(place.type, (terms.entry(picked, place.index),) if place.index else picked)
        if isinstance(place.type, Array):
            return Value(Pointer(place.type.element, place.space), (place.base, place.offset))
        self.access("read", place, place.extent)
        return self.content(place)

    def content(self, place: Memory) -> Value:
        """What a read of memory gives."""
        base = place.base.number
        if base is not None and base < ELSEWHERE.data:
            element, numbers = self._tables[ELSEWHERE.data - base - 1]
            entry = Term("unknown", element, (), numbers)
            if place.type is element:
                return values.integer(entry)
        name = self.array_names.get(base)
        return values.unknown(place.type, f"is read from '{name}'" if name else "is read from memory")

    def store(self, place: Slot | Memory, value: Value) -> Value:
        """Assign, and give the value assigned."""
        value = self.convert(value, place.type)
        if isinstance(place, Memory):
            self.escape(value)
            self.access("write", place, place.extent)
            return value
        variable = place.variable
        old = self.state.variables.get(variable)
        if old is None or place.picks is None:
            self.escape(Value(variable.type, old or ()))
            old = values.unknown(variable.type).leaves
        leaves = list(old)
        new = value.leaves
        if place.index:
            new = tuple(
                terms.select(terms.has_value(place.index, at), value.term, old[pick])
                for at, pick in enumerate(place.picks or ())
            )
        for pick, leaf in zip(place.picks or (), new, strict=False):
            leaves[pick] = leaf
        self.state.variables[variable] = tuple(leaves)
        return value


def _hides_a_field(type_: Type) -> bool:
    """Whether a struct starts with an array or a union. A pointer to that gives away its other fields."""
    if not isinstance(type_, Record) or type_.union or not type_.fields:
        return False
    first = type_.fields[0].type
    return isinstance(first, Array) or (isinstance(first, Record) and first.union) or _hides_a_field(first)
