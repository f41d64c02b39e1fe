"""Parts of an object: the fields of a struct and the lanes of a vector."""

import math

from splitcl.language import values
from splitcl.language.limits import Refused
from splitcl.language.machine import Memory, Place, Slot
from splitcl.language.types import LANES, LONG, UNKNOWN, Array, Field, Record, Type, Vector
from splitcl.language.values import Value


def member(place: Place, name: str) -> Place:
    """``place.name``."""
    if isinstance(place.type, Vector):
        return _lanes(place, place.type, _swizzle(name, place.type.lanes))
    if isinstance(place, Value) and not isinstance(place.type, Record):
        return Value(UNKNOWN)
    route = _route(place.type, name)
    if route is None:
        raise Refused(f"the field '{name}' is not understood")
    for record, field in route:
        place = _field(place, record, field)
    return place


def subscript(place: Place, vector: Vector, index: Value) -> Place:
    """``place[index]``."""
    if isinstance(place, Slot) and place.picks:
        return Slot(vector.element, place.variable, place.picks, values.convert(index, LONG).term)
    return _lanes(place, vector, None)


def _lanes(place: Place, vector: Vector, chosen: tuple[int, ...] | None) -> Place:
    """Some lanes of a vector, or with None one lane that is not known."""
    count = len(chosen) if chosen else 1
    type_: Type = vector.element if count == 1 else Vector(vector.element, count)
    if chosen and max(chosen) >= vector.lanes:  # The fourth lane of a 3-vector's `.hi` or `.odd`.
        chosen = None
    if not isinstance(place, Memory):
        return _pick(place, type_, () if vector.element.kind == "f" else chosen)
    if place.vector:
        chosen = chosen and place.lanes and tuple(place.lanes[lane] for lane in chosen)
    return place._replace(type=type_, vector=place.vector or vector, lanes=chosen)


def _pick(place: Slot | Value, type_: Type, picks: tuple[int, ...] | None) -> Place:
    if isinstance(place, Value):
        return values.unknown(type_) if picks is None else Value(type_, tuple(place.leaves[n] for n in picks))
    if picks is None or place.picks is None:
        return Slot(type_, place.variable, None)
    return Slot(type_, place.variable, tuple(place.picks[n] for n in picks))


def _field(place: Place, record: Record, field: Field) -> Place:
    if isinstance(place, Memory):
        offset = values.advance(place.offset, values.constant(field.offset), 1)
        align = math.gcd(place.align, field.offset, field.type.align)
        return Memory(field.type, place.base, offset, align, place.space)
    if record.union or isinstance(field.type, Array):
        return Memory(field.type)
    first = sum(_leaf_count(other.type) for other in record.fields[: record.fields.index(field)])
    return _pick(place, field.type, tuple(range(first, first + _leaf_count(field.type))))


def _leaf_count(type_: Type) -> int:
    return sum(1 for _ in values.layout(type_))


def _route(type_: Type, name: str) -> list[tuple[Record, Field]] | None:
    """The fields that lead to ``name``, through any unnamed structs and unions."""
    if isinstance(type_, Record):
        for field in type_.fields:
            rest = [] if field.name == name else None if field.name else _route(field.type, name)
            if rest is not None:
                return [(type_, field), *rest]
    return None


def _swizzle(name: str, count: int) -> tuple[int, ...]:
    every = tuple(range(count + count % 2))
    halves = {
        "lo": every[: len(every) // 2],
        "hi": every[len(every) // 2 :],
        "even": every[::2],
        "odd": every[1::2],
    }
    if name in halves:
        return halves[name]
    alphabets, letters = (
        (("0123456789abcdef",), name[1:].lower()) if name[0] in "sS" else (("xyzw", "rgba"), name)
    )
    for alphabet in alphabets:
        if len(letters) in (1, *LANES) and set(letters) <= set(alphabet):
            return tuple(map(alphabet.index, letters))
    raise Refused(f"the lanes '{name}' are not understood")
