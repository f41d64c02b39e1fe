"""Chooses how a kernel's ids are written for Intel's compiler, from the guards around its writes.

That compiler makes a guard around all of a kernel's work into the bounds of its loop over the work-items, which is up
to six times as fast. It gets plain bounds right. Other guards can crash it or run the wrong work-items, and so can
plain ones once an offset is added to the id.

It also gathers and scatters unless it sees that neighbouring ids are consecutive. In one dimension, a promise that
they are small shows it that. In several, or behind an upper bound, an id that is cut to 32 bits needs a 32-bit sum.
"""

import enum
from collections.abc import Iterable
from typing import NamedTuple

from splitcl.language import terms
from splitcl.language.machine import Access
from splitcl.language.terms import Term
from splitcl.language.types import ULONG

_FEW_IDS = 8


class IdStyle(NamedTuple):
    fenced: bool  # The compiler is kept from looking for guards.
    promised: bool  # It is told that the ids are small, if they are.
    narrow: frozenset[int]  # The positions of the calls that go through a 32-bit sum.


class _Guard(enum.IntEnum):
    NONE = 0
    UPPER_BOUND = 1
    OTHER_BOUND = 2
    RISKY = 3


def id_style(accesses: Iterable[Access], narrowed: Iterable[int], *, flat: bool, loops: bool) -> IdStyle:
    """``narrowed`` has the calls whose results are cut to 32 bits. A ``flat`` kernel uses one dimension."""
    paths = (terms.conjuncts(access.path) for access in accesses if access.kind != "read")
    guard = min(map(_guards, paths), default=_Guard.NONE)
    fenced = guard in (_Guard.NONE, _Guard.RISKY)
    narrow = guard is _Guard.UPPER_BOUND or (fenced and not flat)
    return IdStyle(fenced, fenced and (flat or not loops), frozenset(narrowed if narrow else ()))


def _guards(conditions: Iterable[Term]) -> _Guard:
    """All but plain bounds are risky, since the optimiser may fold them into any test."""
    guard, bounds = _Guard.NONE, dict[tuple[frozenset[int], bool], Term]()
    has_leader = False
    for condition in conditions:
        holds = condition.op != "not"
        test = condition if holds else condition.args[0]
        if any(name == "local_id" for name, _ in _leaves(test)):
            if not _picks_leader(condition):
                return _Guard.RISKY
            has_leader = True
        ids = _dimensions(test)
        if not ids:
            continue
        if test.op not in ("equal", "less") or (test.op == "equal" and holds):
            return _Guard.RISKY
        low, high = test.args if holds else test.args[::-1]
        is_upper = bool(_dimensions(low))
        side, bound = (low, high) if is_upper else (high, low)
        if not _is_id(side) or _dimensions(bound) or _may_cancel(bound):
            return _Guard.RISKY
        if test.op == "less":
            may_wrap = bound.type is ULONG and not is_upper and bound.number is None
            if may_wrap or (high.number is not None and high.number <= holds):
                return _Guard.RISKY
            if (ids, is_upper) in bounds or _may_meet(bound, bounds.get((ids, not is_upper))):
                return _Guard.RISKY
            bounds[ids, is_upper] = bound
        is_plain = test.op == "less" and is_upper and holds
        guard = max(guard, _Guard.UPPER_BOUND if is_plain else _Guard.OTHER_BOUND)
    if has_leader:
        return _Guard.OTHER_BOUND if guard is _Guard.NONE else _Guard.RISKY
    return guard


def _picks_leader(condition: Term) -> bool:
    """Whether it is ``get_local_id(d) == 0``. Fenced, the one item's loops would run in masked vectors."""
    return condition.op == "equal" and any(
        _is_id(side) and other.number == 0 for side, other in (condition.args, condition.args[::-1])
    )


def _is_id(term: Term) -> bool:
    while term.op == "convert":
        term = term.args[0]
    return term.op == "item"


def _may_cancel(bound: Term) -> bool:
    """Whether the optimiser may find a number in it, as in ``n - n`` and ``0 * n``."""
    pairs = (each for each in terms.reachable([bound], lambda term: term.args) if len(each.args) == 2)
    return any(
        0 in (left.number, right.number) or (pair.op not in ("+", "*") and _leaves(left) & _leaves(right))
        for pair in pairs
        for left, right in [pair.args]
    )


def _may_meet(bound: Term, other: Term | None) -> bool:
    """Whether the optimiser may find that bounds from both sides leave a single id."""
    if other is None:
        return False
    if bound.number is not None and other.number is not None:
        return abs(bound.number - other.number) < _FEW_IDS
    return _leaves(bound) == _leaves(other)


def _dimensions(term: Term) -> frozenset[int]:
    """Those of the global ids that it is computed from."""
    return frozenset(data[1] for data in _leaves(term) if data[0] == "global_id")


def _leaves(term: Term) -> set[tuple[int | str, int]]:
    """The scalars and work-item functions that it is computed from."""
    parts = terms.reachable([term], lambda each: each.args)
    return {each.data for each in parts if each.op in ("scalar", "item")}
