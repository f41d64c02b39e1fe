"""How the range of an index moves with the unit, a work-item or a work-group, that computes it."""

from typing import NamedTuple

from splitcl.language.forms import Bounds


class Axis(NamedTuple):
    """For unit ``u``, the integers from ``(slope*u + low) // divisor`` to ``(slope*u + high) // divisor``
    that lie from ``floor`` to ``ceiling``.

    Each operation gives a superset. Where both divisors are 1, the ends are exact.
    """

    slope: int
    low: int
    high: int
    divisor: int
    floor: int
    ceiling: int

    @staticmethod
    def fixed(low: int, high: int) -> Axis:
        return Axis(0, low, high, 1, low, high)

    def over(self, first: int, last: int) -> Bounds:
        """The range for the units from ``first`` to ``last``, if the slope is not negative."""
        slope, low, high, divisor, floor, ceiling = self
        return max((slope * first + low) // divisor, floor), min((slope * last + high) // divisor, ceiling)

    def units(self, first: int, last: int) -> Bounds:
        """Those of the units from ``first`` to ``last`` whose range is not empty."""
        slope, low, high, divisor, floor, ceiling = self if self.slope >= 0 else self.times(-1)
        if floor > ceiling or (not slope and (low // divisor > ceiling or high // divisor < floor)):
            return 0, -1
        if not slope:
            return first, last
        return max(first, -((high - floor * divisor) // slope)), min(
            last, ((ceiling + 1) * divisor - 1 - low) // slope
        )

    def times(self, factor: int) -> Axis:
        slope, low, high, divisor, floor, ceiling = self
        if factor < 0:
            slope, low, high, floor, ceiling = -slope, divisor - 1 - high, divisor - 1 - low, -ceiling, -floor
            factor = -factor
        low = low * factor - (factor - 1) * (divisor - 1)
        return Axis(slope * factor, low, high * factor, divisor, floor * factor, ceiling * factor)

    def plus(self, other: Axis) -> Axis:
        mine, theirs = self.divisor, other.divisor
        rounding = mine * theirs if mine > 1 and theirs > 1 else 0
        return Axis(
            self.slope * theirs + other.slope * mine,
            self.low * theirs + other.low * mine - rounding,
            self.high * theirs + other.high * mine,
            mine * theirs,
            self.floor + other.floor,
            self.ceiling + other.ceiling,
        )

    def divided(self, by: int) -> Axis:
        return self._replace(divisor=self.divisor * by, floor=self.floor // by, ceiling=self.ceiling // by)

    def within(self, low: int, high: int) -> Axis:
        return self._replace(floor=max(self.floor, low), ceiling=min(self.ceiling, high))

    def hull(self, other: Axis) -> Axis:
        """What holds both of two axes of one slope and divisor."""
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Axis(
            self.slope,
            low,
            high,
            self.divisor,
            min(self.floor, other.floor),
            max(self.ceiling, other.ceiling),
        )
