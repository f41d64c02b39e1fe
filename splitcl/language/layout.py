"""From a linear address and the facts that bound it to a shape.

A bounded sum that the address holds as a whole, such as the ``x`` of ``y*w + x`` under ``x < w``, becomes
one level of the shape with that bound. Any other bound is dropped, and the shape is then not exact.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from splitcl.language.axes import Axis
from splitcl.language.cases import Case
from splitcl.language.forms import Atom, Division, proportion
from splitcl.language.regions import EVERYTHING
from splitcl.language.shapes import Shape

Factors = dict[Atom, int]

_DEPTH = 8  # Quotients nested deeper than this are taken at their whole range.


class _Sum(NamedTuple):
    factors: Factors
    low: int
    high: int


class Layout:
    """Where the addresses of a case lie, when the launch is cut along ``unit``."""

    def __init__(self, case: Case, unit: Atom) -> None:
        self._facts, self._unit = case.facts, unit
        self._axes: dict[Atom, Axis] = {}
        self._first, self._last = case.facts.range(unit)
        self._exact = True
        self._pitch = EVERYTHING.size  # The widest access for which the shape is exact.
        self._floor, self._ceiling = EVERYTHING.start, EVERYTHING.stop // 2
        self._address, fixed = self._varying(case.form.terms)
        self._start = case.form.constant + fixed
        self._sums = [self._sum(terms, *bounds) for terms, bounds in case.facts.binding_sums]
        self._sums.sort(key=lambda each: (self._address.keys().isdisjoint(each.factors), len(each.factors)))
        self._outermost: list[_Sum] = []
        while self._sums:
            self._take_in(self._sums.pop(0))
        for each in self._outermost:
            self._clip(each)
        self._unit_shape = self._shape()

    def is_exact(self, width: int) -> bool:
        """Whether the shape holds only what the facts allow, for accesses of ``width`` bytes."""
        return self._exact and width <= self._pitch

    def shape(self, start: int, stop: int) -> Shape | None:
        """The shape of the bytes from ``start`` to ``stop`` past each address, unless there are none."""
        shape = self._unit_shape
        if shape is None:
            return None
        floor = shape.floor if shape.floor == EVERYTHING.start else shape.floor + start
        ceiling = EVERYTHING.stop if shape.ceiling == EVERYTHING.stop // 2 else shape.ceiling + stop
        return shape._replace(start=shape.start + start, width=stop - start, floor=floor, ceiling=ceiling)

    def _axis(self, atom: Atom, depth: int = 0) -> Axis:
        if atom not in self._axes:
            low, high = self._facts.range(atom)
            if atom is self._unit:
                self._axes[atom] = Axis(1, 0, 0, 1, low, high)
            elif (
                isinstance(atom, Division)
                and not atom.is_remainder
                and self._unit in atom.roots
                and depth < _DEPTH
            ):
                dividend = self._total(atom.dividend.terms, atom.dividend.constant, depth + 1)
                self._axes[atom] = dividend.divided(atom.divisor).within(low, high)
            else:
                self._axes[atom] = Axis.fixed(low, high)
        return self._axes[atom]

    def _total(self, terms: Iterable[tuple[Atom, int]], constant: int = 0, depth: int = 0) -> Axis:
        total = Axis.fixed(constant, constant)
        for atom, factor in terms:
            total = total.plus(self._axis(atom, depth).times(factor))
        return total

    def _varying(self, terms: Iterable[tuple[Atom, int]]) -> tuple[Factors, int]:
        """The terms that have more than one value, and the sum of the others."""
        factors, fixed = {}, 0
        for atom, factor in terms:
            axis = self._axis(atom)
            if axis.floor == axis.ceiling and not axis.slope:
                fixed += factor * axis.floor
            else:
                factors[atom] = factor
        return factors, fixed

    def _sum(self, terms: Iterable[tuple[Atom, int]], low: int, high: int) -> _Sum:
        factors, fixed = self._varying(terms)
        common = math.gcd(*factors.values()) or 1
        factors = {atom: factor // common for atom, factor in factors.items()}
        return _Sum(factors, -((fixed - low) // common), (high - fixed) // common)

    def _take_in(self, bounded: _Sum) -> None:
        factors, low, high = bounded
        axis = self._total(factors.items())
        if low <= axis.floor and axis.ceiling <= high:
            return
        ratio, dense = proportion(self._address, factors), self._is_dense(factors)
        if ratio is None and factors:
            self._exact = False
        elif (
            not dense
            and ratio
            and all(
                abs(ratio) >= abs(factor) for atom, factor in self._address.items() if atom not in factors
            )
        ):
            self._outermost.append(bounded)
        else:
            self._exact &= dense
            self._replace(factors, axis.within(low, high))

    def _is_dense(self, factors: Factors) -> bool:
        """Whether a sum takes every value of its range, whatever the chunk."""
        reach = 0
        for atom in sorted(factors, key=lambda atom: (bool(self._axis(atom).slope), abs(factors[atom]))):
            if abs(factors[atom]) > reach + 1:
                return False
            axis = self._axis(atom)
            reach += 0 if axis.slope else abs(factors[atom]) * (axis.ceiling - axis.floor)
        return True

    def _replace(self, part: Factors, axis: Axis) -> None:
        """Put one new atom for a sum, everywhere."""
        atom = Atom(axis.floor, axis.ceiling)
        self._axes[atom] = axis if axis.slope else Axis.fixed(*axis.over(0, 0))
        self._first, self._last = axis.units(self._first, self._last)
        _put(self._address, part, atom)
        for others in (self._sums, self._outermost):
            kept = [each for each in others if _put(each.factors, part, atom)]
            self._exact &= len(kept) == len(others)
            others[:] = kept

    def _clip(self, bounded: _Sum) -> None:
        """Bound the address itself, by a sum with gaps such as the index of a grid-stride loop."""
        ratio = proportion(self._address, bounded.factors)
        if not ratio:
            self._exact = False
            return
        rest = self._total(
            (term for term in self._address.items() if term[0] not in bounded.factors), self._start
        )
        low, high = sorted((ratio * bounded.low, ratio * bounded.high))
        self._floor, self._ceiling = (
            max(self._floor, low + rest.floor),
            min(self._ceiling, high + rest.ceiling),
        )
        self._pitch = min(self._pitch, abs(ratio) - (rest.ceiling - rest.floor))
        self._exact &= bounded.low <= bounded.high

    def _shape(self) -> Shape | None:
        start, steps, moving = self._start, [], {}
        for atom, factor in self._address.items():
            axis = self._axis(atom)
            if axis.floor > axis.ceiling:
                return None
            if axis.slope:
                moving[atom] = factor
            else:
                start += min(factor * axis.floor, factor * axis.ceiling)
                steps.append((abs(factor), axis.ceiling - axis.floor + 1))
        stride = math.gcd(*moving.values())
        axis = self._total((atom, factor // stride) for atom, factor in moving.items())
        if axis.slope < 0:
            stride, axis = -stride, axis.times(-1)
        first, last = axis.units(self._first, self._last)
        return (
            Shape(start, 0, tuple(steps), stride, axis, first, last, self._floor, self._ceiling)
            if first <= last
            else None
        )


def _put(factors: Factors, part: Factors, atom: Atom) -> bool:
    """Write ``atom`` for ``part`` in a sum. Fails if the sum has its atoms in another proportion."""
    ratio = proportion(factors, part)
    if ratio:
        for each in part:
            del factors[each]
        factors[atom] = ratio
    return ratio is not None
