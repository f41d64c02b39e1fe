"""Typed symbolic values, and C's operators and conversions on them.

A value is a type and a flat tuple of terms, its leaves. An integer has one leaf, an integer vector one for
each lane, a pointer two (what it points into, and a byte offset), and a struct those of its fields.
Floats, arrays and unions have none: nothing is known about them.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from splitcl.language import terms
from splitcl.language.limits import Refused
from splitcl.language.terms import Term
from splitcl.language.types import (
    BOOL,
    CHAR,
    INT,
    LONG,
    SHORT,
    UNKNOWN,
    Pointer,
    Record,
    Scalar,
    Type,
    Vector,
    is_integer,
)

# A pointer's first leaf has this type. Its number is a parameter's position, or one of those below.
BASE = Scalar("base", "i", 4)
NULL, ELSEWHERE = terms.const(-1, BASE), terms.const(-2, BASE)
ZERO = terms.const(0, LONG)

_SIGNED = {scalar.size: scalar for scalar in (CHAR, SHORT, INT, LONG)}
_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_NOT_FOLLOWED = "is computed in a way that is not followed"


class Value(NamedTuple):
    type: Type
    leaves: tuple[Term, ...] = ()

    @property
    def term(self) -> Term:
        """The one leaf of an integer."""
        return self.leaves[0]


def layout(type_: Type, offset: int = 0) -> Iterator[tuple[Scalar, int]]:
    """The type and the byte offset of each leaf."""
    if isinstance(type_, Scalar):
        if type_.kind != "f":
            yield type_, offset
    elif isinstance(type_, Pointer):
        yield from ((BASE, offset), (LONG, offset))
    elif isinstance(type_, Vector) and type_.element.kind != "f":
        yield from ((type_.element, offset + lane * type_.element.size) for lane in range(type_.lanes))
    elif isinstance(type_, Record) and not type_.union:
        for field in type_.fields:
            yield from layout(field.type, offset + field.offset)


def integer(term: Term) -> Value:
    return Value(term.type, (term,))


def constant(number: int, type_: Scalar = INT) -> Value:
    return integer(terms.const(number, type_))


def boolean(condition: Term, type_: Scalar = INT) -> Value:
    return integer(terms.select(condition, terms.const(1, type_), terms.const(0, type_)))


def unknown(type_: Type, reason: str = _NOT_FOLLOWED) -> Value:
    return Value(type_, tuple(terms.unknown(leaf, reason) for leaf, _ in layout(type_)))


def zero(type_: Type) -> Value:
    """What an object holds that its initializer leaves out."""
    return Value(type_, tuple(NULL if leaf is BASE else terms.const(0, leaf) for leaf, _ in layout(type_)))


def is_scalar(value: Value) -> bool:
    """Whether the value is surely no vector, so that ``&&``, ``||`` and ``?:`` branch on it."""
    return isinstance(value.type, Scalar | Pointer)


def truth(value: Value) -> Term:
    """The condition that a scalar is not zero."""
    if isinstance(value.type, Pointer):
        base = value.leaves[0].number
        if base is not None and base >= 0:
            return terms.nonzero(Term("present", INT, (), base))
        return terms.FALSE if base == NULL.number else terms.unknown_condition()
    return terms.nonzero(value.term) if is_integer(value.type) else terms.unknown_condition()


def convert(value: Value, type_: Type) -> Value:
    """An implicit conversion or a cast."""
    source = value.type
    if source is type_ or source == type_:
        return value
    if type_ is BOOL:
        return boolean(truth(value), BOOL)
    if isinstance(type_, Pointer):
        if isinstance(source, Pointer):
            return Value(type_, value.leaves)
        if is_integer(source) and value.term.number == 0:
            return Value(type_, (NULL, ZERO))
    elif isinstance(type_, Scalar) and type_.kind != "f" and isinstance(source, Scalar):
        if source.kind == "f":
            return unknown(type_, "is computed in floating point")
        return integer(terms.convert(value.term, type_))
    elif isinstance(type_, Vector) and is_integer(source) and source is not BOOL:
        return Value(type_, convert(value, type_.element).leaves * type_.lanes)
    return unknown(type_)


def promote(type_: Scalar) -> Scalar:
    return INT if type_.kind != "f" and type_.size < INT.size else type_


def common_type(left: Type, right: Type) -> Type:
    """The type in which two operands meet."""
    if isinstance(left, Scalar) and isinstance(right, Scalar):
        if left is right:
            return promote(left)
        return max(promote(left), promote(right), key=lambda it: (it.kind == "f", it.size, it.kind == "u"))
    if left == right:
        return left
    pointers = [type_ for type_ in (left, right) if isinstance(type_, Pointer)]
    if pointers:
        return max(pointers, key=lambda pointer: pointer.target.size)
    if isinstance(left, Vector) and isinstance(right, Scalar):
        return left
    return right if isinstance(right, Vector) and isinstance(left, Scalar) else UNKNOWN


def choose(condition: Term, yes: Value, no: Value) -> Value:
    """``condition ? yes : no``."""
    type_ = common_type(yes.type, no.type)
    pairs = zip(convert(yes, type_).leaves, convert(no, type_).leaves, strict=True)
    return Value(type_, tuple(terms.select(condition, *pair) for pair in pairs))


def lanewise(op: str, type_: Type, left: Value, right: Value) -> Value:
    """An operation on each lane of two operands, converted to ``type_``."""
    if left.type is right.type is type_ is INT:
        return Value(INT, (terms.arithmetic(op, left.leaves[0], right.leaves[0]),))
    if not isinstance(type_, Scalar | Vector):
        return Value(UNKNOWN)
    pairs = zip(convert(left, type_).leaves, convert(right, type_).leaves, strict=True)
    return Value(type_, tuple(terms.arithmetic(op, *pair) for pair in pairs))


def unary(op: str, value: Value) -> Value:
    if op == "!":
        return boolean(terms.negate(truth(value))) if is_scalar(value) else Value(UNKNOWN)
    return binary("+" if op == "+" else "-", constant(-1 if op == "~" else 0), value)


def binary(op: str, left: Value, right: Value) -> Value:
    """Any binary operator but ``&&``, ``||`` and the comma."""
    if isinstance(left.type, Pointer) or isinstance(right.type, Pointer):
        return _pointer_binary(op, left, right)
    type_ = common_type(left.type, right.type)
    if op in _COMPARISONS:
        if not isinstance(type_, Scalar):
            pairs = zip(convert(left, type_).leaves, convert(right, type_).leaves, strict=True)
            return _mask(type_, (_compare(op, *pair) for pair in pairs))
        if type_.kind == "f":
            return boolean(terms.unknown_condition())
        return boolean(_compare(op, convert(left, type_).term, convert(right, type_).term))
    if op in ("<<", ">>") and isinstance(left.type, Scalar) and isinstance(type_, Scalar):
        type_ = promote(left.type)
    elif op in ("&", "|") and type_ is INT:
        both = [condition for side in (left, right) if (condition := terms.as_condition(side.term))]
        if len(both) == 2:
            return boolean(terms.all_of(both) if op == "&" else terms.any_of(both))
    return lanewise(op, type_, left, right)


def logical(op: str, left: Value, right: Value) -> Value:
    """``&&`` or ``||`` on vectors."""
    if left.type != right.type:
        return Value(UNKNOWN)
    join = terms.all_of if op == "&&" else terms.any_of
    pairs = zip(left.leaves, right.leaves, strict=True)
    return _mask(left.type, (join(map(terms.nonzero, pair)) for pair in pairs))


def _mask(operands: Type, conditions: Iterable[Term]) -> Value:
    """What a test of integer vectors gives: -1 in each lane where its condition holds."""
    if not isinstance(operands, Vector) or not is_integer(operands.element):
        return Value(UNKNOWN)
    lane = _SIGNED[operands.element.size]
    yes, no = terms.const(-1, lane), terms.const(0, lane)
    return Value(Vector(lane, operands.lanes), tuple(terms.select(each, yes, no) for each in conditions))


def top_bit(term: Term) -> Term:
    """The condition that the most significant bit is set."""
    if term.op == "select" and (term.args[1].number, term.args[2].number) == (-1, 0):
        return term.args[0]
    signed = _SIGNED[term.type.size]
    return terms.less(terms.convert(term, signed), terms.const(0, signed))


def _compare(op: str, left: Term, right: Term) -> Term:
    if op in ("==", "!="):
        same = terms.negate(terms.nonzero(left)) if right.number == 0 else terms.equal(left, right)
        return same if op == "==" else terms.negate(same)
    less = terms.less(left, right) if op in ("<", ">=") else terms.less(right, left)
    return less if op in ("<", ">") else terms.negate(less)


def advance(offset: Term, count: Value, size: int) -> Term:
    """A byte offset, ``count`` elements of ``size`` bytes further."""
    distance = terms.arithmetic("*", convert(count, LONG).term, terms.const(size, LONG))
    return terms.arithmetic("+", offset, distance)


def _pointer_binary(op: str, left: Value, right: Value) -> Value:
    if op in _COMPARISONS:
        type_ = common_type(left.type, right.type)
        return boolean(_compare_pointers(op, convert(left, type_), convert(right, type_)))
    if op == "+" and not isinstance(left.type, Pointer):
        left, right = right, left
    if op not in ("+", "-") or not isinstance(left.type, Pointer):
        raise Refused(f"'{op}' is applied to a pointer")
    size = left.type.target.size or 1
    base, offset = left.leaves
    if not isinstance(right.type, Pointer):
        return Value(left.type, (base, advance(offset, right, size if op == "+" else -size)))
    distance = terms.arithmetic("/", terms.arithmetic("-", offset, right.leaves[1]), terms.const(size, LONG))
    return integer(terms.select(_same_array(left, right), distance, unknown(LONG).term))


def _compare_pointers(op: str, left: Value, right: Value) -> Term:
    if op in ("==", "!=") and NULL in (left.leaves[0], right.leaves[0]):
        present = truth(left if right.leaves[0] is NULL else right)
        return present if op == "!=" else terms.negate(present)
    offsets = _compare(op, left.leaves[1], right.leaves[1])
    same = _same_array(left, right)
    return offsets if same is terms.TRUE else Term("either", BOOL, (same, offsets, terms.unknown_condition()))


def _same_array(left: Value, right: Value) -> Term:
    """That two pointers surely point into one argument, so that their offsets can be compared."""
    base = left.leaves[0]
    return terms.all_of([terms.less(NULL, base), terms.equal(base, right.leaves[0])])
