"""What a conjunction of conditions says about the ranges of atoms and of sums."""

from collections.abc import Iterable
from functools import cached_property

from splitcl.language.forms import (
    ALWAYS,
    NEVER,
    All,
    Any,
    Atom,
    Bounds,
    Condition,
    Division,
    Form,
    Terms,
    all_of,
    any_of,
    bounds_within,
    proportion,
)

_ROUNDS = 4


class Facts:
    """Conditions, restated without loss as ``ranges`` of atoms, ranges of ``sums``, and ``open`` choices.

    If ``possible`` is false they contradict each other. If it is true they still may.
    """

    def __init__(self, conditions: Iterable[Condition]) -> None:
        self.possible = True
        self.ranges: dict[Atom, Bounds] = {}
        self.sums: dict[Terms, Bounds] = {}
        self.open: list[Any] = []
        self.linear: list[Form] = []  # The conditions behind the ranges and the sums.
        for condition in conditions:
            self._add(condition)
        for _ in range(_ROUNDS):
            if not self.possible or not (self.sums or self.open) or not self._propagate():
                break

    def range(self, atom: Atom) -> Bounds:
        low, high = self.ranges.get(atom) or (atom.low, atom.high)
        if isinstance(atom, Division) and not atom.is_remainder:
            least, most = self.bounds(atom.dividend)
            return max(low, least // atom.divisor), min(high, most // atom.divisor)
        return low, high

    def bounds(self, form: Form) -> Bounds:
        low = high = form.constant
        factors = dict(form.terms)
        for terms in sorted(self.sums, key=len, reverse=True):
            if ratio := proportion(factors, dict(terms)):
                least, most = _meet(self.sums[terms], bounds_within(terms, self.ranges))
                low += ratio * (least if ratio > 0 else most)
                high += ratio * (most if ratio > 0 else least)
                for atom, _ in terms:
                    del factors[atom]
        least, most = bounds_within(factors.items(), self.ranges)
        return low + least, high + most

    @cached_property
    def binding_sums(self) -> list[tuple[Terms, Bounds]]:
        """The sums that say more than the ranges do."""
        free = ((terms, own, bounds_within(terms, self.ranges)) for terms, own in self.sums.items())
        return [
            (terms, _meet(own, wide)) for terms, own, wide in free if own[0] > wide[0] or own[1] < wide[1]
        ]

    def _add(self, condition: Condition) -> None:
        if isinstance(condition, All):
            for part in condition.conditions:
                self._add(part)
        elif isinstance(condition, Any):
            self.open.append(condition)
            self.possible &= bool(condition.conditions)
        else:
            self.linear.append(condition)
            self._bound(condition)

    def _bound(self, form: Form) -> None:
        if len(form.terms) == 1:
            ((atom, factor),) = form.terms
            self._narrow(atom, factor, -form.constant, max(factor * atom.low, factor * atom.high))
            return
        rising = form.terms[0][1] > 0
        terms = (form if rising else form.times(-1)).terms
        low, high = self.sums.get(terms) or bounds_within(terms, {})
        low, high = (max(low, -form.constant), high) if rising else (low, min(high, form.constant))
        self.sums[terms] = low, high
        self.possible &= low <= high

    def _narrow(self, atom: Atom, factor: int, low: int, high: int) -> bool:
        """Take in that ``factor * atom`` lies from ``low`` to ``high``. Tells whether that is news."""
        if factor < 0:
            factor, low, high = -factor, -high, -low
        old = self.ranges.get(atom) or (atom.low, atom.high)
        new = _meet(old, (-(-low // factor), high // factor))
        if new == old:
            return False
        self.ranges[atom] = new
        self.possible &= new[0] <= new[1]
        return True

    def _propagate(self) -> bool:
        news = False
        for terms, (low, high) in self.sums.items():
            least, most = bounds_within(terms, self.ranges)
            if low <= least and most <= high:
                continue
            for term in terms:
                own_least, own_most = bounds_within((term,), self.ranges)
                news |= self._narrow(*term, low - (most - own_most), high - (least - own_least))
        waiting, self.open = self.open, []
        for choice in waiting:
            reduced = self._reduce(choice)
            news |= not isinstance(reduced, Any)
            self._add(reduced)
        return news

    def _reduce(self, condition: Condition) -> Condition:
        """The condition, without the parts that these facts decide."""
        if isinstance(condition, Form):
            low, high = self.bounds(condition)
            return ALWAYS if low >= 0 else NEVER if high < 0 else condition
        parts = [self._reduce(part) for part in condition.conditions]
        return all_of(parts) if condition.conjunction else any_of(parts)


def _meet(first: Bounds, second: Bounds) -> Bounds:
    return max(first[0], second[0]), min(first[1], second[1])
