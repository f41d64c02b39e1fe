"""Linear forms over bounded integers, and conditions on them. The arithmetic here never wraps."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

Bounds = tuple[int, int]  # Both ends are included.

_serials = itertools.count()


class Atom:
    """An integer from ``low`` to ``high``.

    A plain atom is an id or a loop counter, which takes every value of its range, or else data, which has a
    ``reason``. ``roots`` holds the plain atoms that an atom is a function of.
    """

    __slots__ = ("high", "low", "reason", "roots", "serial")

    def __init__(self, low: int, high: int, reason: str = "", inputs: Iterable[Atom] | None = None) -> None:
        self.low, self.high, self.reason = low, high, reason
        self.serial = next(_serials)
        self.roots: frozenset[Atom] = frozenset((self,))
        if inputs is not None:
            self.roots = frozenset().union(*(atom.roots for atom in inputs))

    @property
    def cause(self) -> str:
        """Why the value is not known, or nothing if it follows from ids and counters."""
        data = [root for root in self.roots if root.reason]
        return min(data, key=lambda root: root.serial).reason if data else self.reason


Terms = tuple[tuple[Atom, int], ...]


class Form(NamedTuple):
    """``constant`` plus each atom times its factor. As a condition, it says that this is not negative."""

    constant: int
    terms: Terms = ()

    @staticmethod
    def of(atom: Atom) -> Form:
        return Form(0, ((atom, 1),))

    @staticmethod
    def collect(constant: int, factors: Mapping[Atom, int]) -> Form:
        return Form(constant, tuple(sorted([item for item in factors.items() if item[1]], key=_age)))

    def plus(self, other: Form, times: int = 1) -> Form:
        constant = self.constant + other.constant * times
        if not other.terms:
            return Form(constant, self.terms)
        factors = dict(self.terms)
        for atom, factor in other.terms:
            factors[atom] = factors.get(atom, 0) + factor * times
        return Form.collect(constant, factors)

    def minus(self, other: Form) -> Form:
        return self.plus(other, -1)

    def shifted(self, by: int) -> Form:
        return Form(self.constant + by, self.terms)

    def times(self, number: int) -> Form:
        if number == 0:
            return Form(0)
        return Form(self.constant * number, tuple([(atom, factor * number) for atom, factor in self.terms]))

    def factor(self, atom: Atom) -> int:
        return dict(self.terms).get(atom, 0)

    def replace(self, atom: Atom, value: Form) -> Form:
        factor = self.factor(atom)
        return self.plus(value.minus(Form.of(atom)), factor) if factor else self

    @property
    def atoms(self) -> list[Atom]:
        return [atom for atom, _ in self.terms]

    @property
    def bounds(self) -> Bounds:
        return bounds_within(self.terms, {}, self.constant)


class All(NamedTuple):
    conditions: tuple[Condition, ...]
    conjunction: bool = True  # Tells it from an equal ``Any``, as both are tuples.


class Any(NamedTuple):
    conditions: tuple[Condition, ...]
    conjunction: bool = False


Condition = Form | All | Any
ALWAYS, NEVER = All(()), Any(())


class Division(Atom):
    """The quotient, rounded down, or the remainder of a form and a positive number."""

    __slots__ = ("dividend", "divisor", "is_remainder")

    def __init__(self, dividend: Form, divisor: int, is_remainder: bool) -> None:
        low, high = dividend.bounds
        low, high = (0, divisor - 1) if is_remainder else (low // divisor, high // divisor)
        super().__init__(low, high, inputs=dividend.atoms)
        self.dividend, self.divisor, self.is_remainder = dividend, divisor, is_remainder


Option = tuple[Condition, Form]


class Choice(Atom):
    """The form of whichever option has its condition met. ``kind`` is "min", "max" or empty."""

    __slots__ = ("kind", "options")

    def __init__(self, options: tuple[Option, ...], bounds: Bounds, kind: str) -> None:
        parts = [part for option in options for part in option]
        super().__init__(*bounds, inputs=[atom for part in parts for atom in atoms_of(part)])
        self.options, self.kind = options, kind


def _age(term: tuple[Atom, int]) -> int:
    return term[0].serial


def bounds_within(
    terms: Iterable[tuple[Atom, int]], ranges: Mapping[Atom, Bounds], constant: int = 0
) -> Bounds:
    """The bounds of a sum, where some atoms have narrower ``ranges`` than their own."""
    low = high = constant
    for atom, factor in terms:
        least, most = ranges.get(atom) or (atom.low, atom.high)
        low += factor * (least if factor > 0 else most)
        high += factor * (most if factor > 0 else least)
    return low, high


def proportion(factors: Mapping[Atom, int], part: Mapping[Atom, int]) -> int | None:
    """How many times a sum holds ``part``: 0 if it has none of its atoms, None if it has them otherwise."""
    ratio = None
    for atom, factor in part.items():
        own, rest = divmod(factors.get(atom, 0), factor)
        if rest or ratio not in (None, own):
            return None
        ratio = own
    return ratio


def grain(form: Form, depth: int = 4) -> int:
    """A number that divides every value of the form."""
    parts = [form.constant]
    for atom, factor in form.terms:
        options = (
            [grain(value, depth - 1) for _, value in atom.options]
            if depth and isinstance(atom, Choice)
            else [1]
        )
        parts.append(factor * math.gcd(*options))
    return math.gcd(*parts)


def atoms_of(condition: Condition) -> Iterator[Atom]:
    if isinstance(condition, Form):
        yield from condition.atoms
    else:
        for part in condition.conditions:
            yield from atoms_of(part)


def all_of(conditions: Iterable[Condition]) -> Condition:
    kept = tuple(dict.fromkeys(part for each in conditions for part in conjuncts(each)))
    return NEVER if NEVER in kept else kept[0] if len(kept) == 1 else All(kept)


def any_of(conditions: Iterable[Condition]) -> Condition:
    kept = tuple(dict.fromkeys(part for each in conditions for part in _alternatives(each)))
    return ALWAYS if ALWAYS in kept else kept[0] if len(kept) == 1 else Any(kept)


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return condition.conditions if isinstance(condition, All) else (condition,)


def _alternatives(condition: Condition) -> tuple[Condition, ...]:
    return condition.conditions if isinstance(condition, Any) else (condition,)


def not_negative(form: Form) -> Condition:
    """The condition ``form >= 0``, in its plainest shape."""
    low, high = form.bounds
    if low >= 0 or high < 0:
        return ALWAYS if low >= 0 else NEVER
    common = math.gcd(*[factor for _, factor in form.terms])
    if common > 1:
        form = Form(form.constant // common, tuple([(atom, factor // common) for atom, factor in form.terms]))
    atom, factor = form.terms[0]
    if len(form.terms) == 1 and isinstance(atom, Division) and not atom.is_remainder:
        edge = form.constant * atom.divisor + (atom.divisor - 1) * (factor < 0)
        return not_negative(atom.dividend.times(factor).shifted(edge))
    extremes = [
        term
        for term in form.terms
        if isinstance(term[0], Choice) and term[0].kind == ("min" if term[1] > 0 else "max")
    ]
    if len(extremes) == 1 and isinstance(extreme := extremes[0][0], Choice):
        return all_of(not_negative(form.replace(extreme, value)) for _, value in extreme.options)
    return form


def substitute(condition: Condition, atom: Atom, value: Form) -> Condition:
    if isinstance(condition, Form):
        replaced = condition.replace(atom, value)
        return condition if replaced is condition else not_negative(replaced)
    parts = [substitute(part, atom, value) for part in condition.conditions]
    return all_of(parts) if condition.conjunction else any_of(parts)
