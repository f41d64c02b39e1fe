"""The types of OpenCL C, with their sizes and alignments on a 64-bit device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

LANES = (2, 3, 4, 8, 16)


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number. ``kind`` is NumPy's letter for it."""

    name: str
    kind: str
    size: int

    @property
    def align(self) -> int:
        return self.size

    @cached_property
    def signed(self) -> bool:
        return self.kind == "i"

    @cached_property
    def low(self) -> int:
        return -(1 << 8 * self.size - 1) if self.signed else 0

    @cached_property
    def high(self) -> int:
        return 1 if self.kind == "b" else self.low + (1 << 8 * self.size) - 1

    def wrap(self, number: int) -> int:
        """The value of this type that has the low bits of ``number``."""
        return (number - self.low) % (1 << 8 * self.size) + self.low


@dataclass(frozen=True)
class Vector:
    element: Scalar
    lanes: int

    @property
    def name(self) -> str:
        return f"{self.element.name}{self.lanes}"

    @property
    def size(self) -> int:
        return self.element.size * (4 if self.lanes == 3 else self.lanes)

    @property
    def align(self) -> int:
        return self.size


@dataclass(frozen=True)
class Pointer:
    """``space`` is the address space of the target, or empty where none is written."""

    target: Type
    space: str = ""
    const: bool = False
    promised: int = 0  # The alignment of the target, where a typedef sets one.
    name = "pointer"
    size = 8
    align = 8

    @property
    def target_align(self) -> int:
        return self.promised or self.target.align


@dataclass(frozen=True)
class Array:
    element: Type
    length: int | None
    name = "array"

    @property
    def size(self) -> int:
        return self.element.size * (self.length or 0)

    @property
    def align(self) -> int:
        return self.element.align


class Field(NamedTuple):
    name: str
    type: Type
    offset: int


@dataclass(eq=False)
class Record:
    """A struct or a union. It has no fields until its definition is read."""

    name: str
    union: bool
    fields: tuple[Field, ...] = ()
    size: int = 0
    align: int = 1
    parts: int = 1  # Its fields, with theirs counted too.

    def lay_out(self, members: Sequence[tuple[str, Type, int]], align: int) -> None:
        """Place members, each given with its alignment, in a record aligned to ``align`` or more."""
        fields, end = [], 0
        for name, type_, alignment in members:
            offset = 0 if self.union else _round_up(end, alignment)
            fields.append(Field(name, type_, offset))
            end, align = max(end, offset + type_.size), max(align, alignment)
        self.fields, self.size, self.align = tuple(fields), _round_up(end, align), align
        self.parts = 1 + sum(_parts(field.type) for field in fields)


@dataclass(frozen=True)
class Opaque:
    """A type with no layout: void, an image, an event, or the type of what is not understood."""

    name: str
    size = 0
    align = 1


Type = Scalar | Vector | Pointer | Array | Record | Opaque

BOOL = Scalar("bool", "b", 1)
CHAR, UCHAR = Scalar("char", "i", 1), Scalar("uchar", "u", 1)
SHORT, USHORT = Scalar("short", "i", 2), Scalar("ushort", "u", 2)
INT, UINT = Scalar("int", "i", 4), Scalar("uint", "u", 4)
LONG, ULONG = Scalar("long", "i", 8), Scalar("ulong", "u", 8)
HALF, FLOAT, DOUBLE = Scalar("half", "f", 2), Scalar("float", "f", 4), Scalar("double", "f", 8)
VOID, UNKNOWN = Opaque("void"), Opaque("unknown")
LONG_LONG = Opaque("long long")  # Reserved: some compilers give it 64 bits, and some 128.

_NUMBERS = (CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG, HALF, FLOAT, DOUBLE)
_IMAGES = ("1d", "1d_array", "1d_buffer", "2d", "2d_array", "2d_depth", "2d_array_depth", "3d")
_HANDLES = ("sampler_t", "event_t", "queue_t", "clk_event_t", "ndrange_t", "reserve_id_t")

BUILTIN_TYPES: dict[str, Type] = {
    **{scalar.name: scalar for scalar in (BOOL, *_NUMBERS)},
    **{f"{scalar.name}{lanes}": Vector(scalar, lanes) for scalar in _NUMBERS for lanes in LANES},
    **{f"atomic_{scalar.name}": scalar for scalar in (INT, UINT, LONG, ULONG, FLOAT, DOUBLE)},
    **{name: Opaque(name) for name in (*_HANDLES, *(f"image{image}_t" for image in _IMAGES))},
    **dict.fromkeys(("size_t", "uintptr_t"), ULONG),
    **dict.fromkeys(("ptrdiff_t", "intptr_t"), LONG),
    **dict.fromkeys(("cl_mem_fence_flags", "memory_order", "memory_scope"), UINT),
    "atomic_flag": INT,
    "void": VOID,
}


def builtin_type(words: Sequence[str]) -> Type | None:
    """The type that specifiers such as ``unsigned long int`` name."""
    core = [word for word in words if word not in ("signed", "unsigned")]
    if len(core) > 1 and "int" in core:
        core.remove("int")
    if core == ["long", "long"]:
        return LONG_LONG
    if len(core) > 1 or not words:
        return None
    return BUILTIN_TYPES.get("u" * ("unsigned" in words) + (core[0] if core else "int"))


def is_integer(type_: Type) -> bool:
    return isinstance(type_, Scalar) and type_.kind != "f"


def holds_double(type_: Type) -> bool:
    """Whether using a value of the type, or what it points to, takes double precision."""
    if isinstance(type_, Pointer):
        return not isinstance(type_.target, Record) and holds_double(type_.target)
    if isinstance(type_, Vector | Array):
        return holds_double(type_.element)
    return type_ is DOUBLE


def data_spans(type_: Type) -> list[tuple[int, int]]:
    """Byte ranges that a copy of the type surely covers. Padding is left out, and so is what is in doubt."""
    if isinstance(type_, Vector):
        return [(0, type_.element.size * type_.lanes)]
    if isinstance(type_, Array):
        spans = data_spans(type_.element)
        return [(0, type_.size)] if sum(stop - start for start, stop in spans) == type_.element.size else []
    if isinstance(type_, Record):
        return [
            (field.offset + start, field.offset + stop)
            for field in (type_.fields[:1] if type_.union else type_.fields)
            for start, stop in data_spans(field.type)
        ]
    return [(0, type_.size)]


def _parts(type_: Type) -> int:
    if isinstance(type_, Array):
        return _parts(type_.element)
    return type_.parts if isinstance(type_, Record) else 1


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
