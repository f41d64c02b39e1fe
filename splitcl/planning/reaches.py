"""Reaches that do not come from the analysis: the whole array, and what ``access=`` declares."""

import operator
import threading
from collections.abc import Callable
from dataclasses import dataclass

from splitcl.errors import ArgumentValueError
from splitcl.language.ranges import Ranges
from splitcl.language.regions import EMPTY, EVERYTHING, Region

AccessFunction = Callable[[int, int], tuple[int, int]]


class _Calling(threading.local):
    active = False


#: Whether this thread is inside an access function. Lanes call those while they hold their devices.
calling = _Calling()


class Whole:
    """Any element may be read or written."""

    def reads(self, dim: int, start: int, stop: int, /) -> Region:
        return EVERYTHING

    may_write = reads

    def surely_writes(self, dim: int, start: int, stop: int, /) -> Region:
        return EMPTY

    def disjoint(self, dim: int, granule: int, /) -> bool:
        return False


@dataclass(frozen=True)
class Declared:
    """A user's function from global ids of the last dimension to flat elements."""

    label: str
    function: AccessFunction
    itemsize: int
    offset: int
    length: int

    def reads(self, dim: int, start: int, stop: int, /) -> Region:
        ids = (start + self.offset, stop + self.offset)
        calling.active = True
        try:
            first, end = map(operator.index, self.function(*ids))
        except Exception as error:
            raise ArgumentValueError(
                f"{self.label} failed for the ids {ids}: {error!r}. It must return two integers, (first, end)."
            ) from error
        finally:
            calling.active = False
        if first > end:
            raise ArgumentValueError(
                f"{self.label} gave ({first}, {end}) for the ids {ids}: first is past end."
            )
        return Region.span(first * self.itemsize, end * self.itemsize)

    may_write = reads

    def surely_writes(self, dim: int, start: int, stop: int, /) -> Region:
        return EMPTY

    def disjoint(self, dim: int, granule: int, /) -> bool:
        """A function cannot be reasoned about, so ask it for every granule: the ranges must lie in order."""
        regions = [
            self.reads(dim, at, min(at + granule, self.length)) for at in range(0, self.length, granule)
        ]
        ranges = [(region.start, region.stop) for region in regions if region]
        apart = Ranges(ranges).size == sum(stop - start for start, stop in ranges)
        return apart and ranges in (sorted(ranges), sorted(ranges, reverse=True))
