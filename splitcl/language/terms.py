"""Symbolic integers and conditions: what a kernel computes, before any argument is known.

A term is a node of a graph, equal only to itself. Constructors fold constants. An integer's ``op`` is an
operator of C, or one of:

``const``    ``data`` is the number.
``scalar``   part of a by-value argument: ``data`` is the parameter and the byte offset.
``item``     a work-item function: ``data`` is its name and the dimension.
``present``  1 unless the pointer argument ``data`` is null.
``unknown``  ``data`` is an ``Unknown``.
``convert``, ``select``, ``min``, ``max``, ``mul24``.
``counter``, ``trips``, ``drift``, ``head``: see ``loops``.

A condition's ``op`` is ``less``, ``equal``, ``not``, ``all``, ``any``, or ``either``, which is ``select``
for conditions.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from splitcl.language.types import BOOL, Scalar

_serials = itertools.count()


class Term:
    """``serial`` grows with each term made, so one older than a loop cannot change within it."""

    __slots__ = ("args", "data", "op", "opposite", "serial", "type")

    def __init__(self, op: str, type_: Scalar, args: tuple[Term, ...] = (), data: Any = None) -> None:
        self.op, self.type, self.args, self.data = op, type_, args, data
        self.serial = next(_serials)
        self.opposite: Term | None = None

    @property
    def number(self) -> int | None:
        """The value of a constant."""
        return self.data if self.op == "const" else None


class Unknown(NamedTuple):
    """Some value from ``low`` to ``high``. ``reason`` completes "the index ..."."""

    low: int
    high: int
    reason: str


TRUE, FALSE = Term("all", BOOL), Term("any", BOOL)
TRUE.opposite, FALSE.opposite = FALSE, TRUE


def _divide(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - right * _divide(left, right),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "min": min,
    "max": max,
}


def fold(op: str, left: int, right: int, type_: Scalar) -> int | None:
    """The result of an operation on numbers, or None where OpenCL does not say."""
    if op not in _OPERATIONS or (op in ("/", "%") and right == 0):
        return None
    return type_.wrap(_OPERATIONS[op](left, right % (8 * type_.size) if op in ("<<", ">>") else right))


def const(number: int, type_: Scalar) -> Term:
    return Term("const", type_, (), type_.wrap(number))


def unknown(type_: Scalar, reason: str) -> Term:
    return Term("unknown", type_, (), Unknown(type_.low, type_.high, reason))


def unknown_condition() -> Term:
    return less(const(0, BOOL), unknown(BOOL, "depends on data"))


def arithmetic(op: str, left: Term, right: Term) -> Term:
    """An operation on two integers of one type."""
    if right.op == "const":
        if left.op == "const" and (number := fold(op, left.data, right.data, left.type)) is not None:
            return const(number, left.type)
        if (op, right.data) in (("+", 0), ("-", 0), ("*", 1)):
            return left
    elif op == "+" and left.number == 0:
        return right
    return Term(op, left.type, (left, right))


def convert(term: Term, type_: Scalar) -> Term:
    if term.type is type_:
        return term
    if term.op == "const":
        return const(term.data, type_)
    if (condition := as_condition(term)) is not None:
        return select(condition, const(1, type_), const(0, type_))
    return Term("convert", type_, (term,))


def select(condition: Term, yes: Term, no: Term) -> Term:
    if condition is TRUE or yes is no or (yes.op == "const" and yes.data == no.number):
        return yes
    return no if condition is FALSE else Term("select", yes.type, (condition, yes, no))


def entry(entries: Sequence[Term], index: Term) -> Term:
    """``entries[index]``. Of a table of numbers only the bounds are kept, which needs no cases."""
    numbers = [each.data for each in entries if each.op == "const"]
    if index.op != "const" and len(numbers) == len(entries):
        return Term(
            "unknown", entries[0].type, (), Unknown(min(numbers), max(numbers), "is read from a table")
        )
    result = entries[-1]
    for at, each in enumerate(entries[:-1]):
        result = select(has_value(index, at), each, result)
    return result


def has_value(term: Term, number: int) -> Term:
    return equal(term, const(number, term.type))


def as_condition(term: Term) -> Term | None:
    """The condition, if the term is 1 where one holds and 0 elsewhere."""
    if term.op == "select" and term.args[1].number == 1 and term.args[2].number == 0:
        return term.args[0]
    return None


def nonzero(term: Term) -> Term:
    if term.op == "select" and any(arm.op == "const" for arm in term.args[1:]):
        condition, yes, no = term.args[0], nonzero(term.args[1]), nonzero(term.args[2])
        if FALSE in (yes, no):
            return all_of([condition, yes] if no is FALSE else [negate(condition), no])
        return any_of([condition, no] if yes is TRUE else [negate(condition), yes])
    return negate(has_value(term, 0))


def less(left: Term, right: Term) -> Term:
    if left.op == right.op == "const":
        return TRUE if left.data < right.data else FALSE
    return Term("less", BOOL, (left, right))


def equal(left: Term, right: Term) -> Term:
    if left.op == right.op == "const":
        return TRUE if left.data == right.data else FALSE
    return Term("equal", BOOL, (left, right))


def negate(condition: Term) -> Term:
    """The opposite condition, always the same object."""
    if condition.opposite is None:
        condition.opposite = Term("not", BOOL, (condition,))
        condition.opposite.opposite = condition
    return condition.opposite


def rebuilt(term: Term, args: tuple[Term, ...]) -> Term:
    """The same operation on other operands."""
    if args == term.args:
        return term
    return negate(args[0]) if term.op == "not" else Term(term.op, term.type, args)


def all_of(conditions: Iterable[Term]) -> Term:
    return _join(conditions, TRUE, FALSE)


def any_of(conditions: Iterable[Term]) -> Term:
    return _join(conditions, FALSE, TRUE)


def _join(conditions: Iterable[Term], neutral: Term, decisive: Term) -> Term:
    kept = tuple(condition for condition in conditions if condition is not neutral)
    if decisive in kept:
        return decisive
    return Term(neutral.op, BOOL, kept) if len(kept) > 1 else kept[0] if kept else neutral


def conjuncts(conditions: Iterable[Term]) -> list[Term]:
    """The conditions, with each conjunction taken apart."""
    parts = sorted(reachable(conditions, _parts), key=lambda term: term.serial)
    return [term for term in parts if term is not TRUE and not _parts(term)]


def _parts(condition: Term) -> Sequence[Term]:
    if condition.op == "not" and condition.args[0].op == "any":
        return [negate(each) for each in condition.args[0].args]
    return condition.args if condition.op == "all" else ()


def reachable(roots: Iterable[Term], inputs: Callable[[Term], Iterable[Term]]) -> set[Term]:
    """The roots and all that ``inputs`` leads to from them."""
    seen: set[Term] = set()
    pending = list(roots)
    while pending:
        term = pending.pop()
        if term not in seen:
            seen.add(term)
            pending += inputs(term)
    return seen
