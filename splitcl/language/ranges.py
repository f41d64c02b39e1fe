"""Sets of integers, kept as sorted half-open ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from operator import itemgetter

Range = tuple[int, int]

_START, _STOP = itemgetter(0), itemgetter(1)


class Ranges:
    """An immutable set of integers. Iteration gives its ranges: sorted, not empty and not touching."""

    __slots__ = ("_ranges",)

    def __init__(self, ranges: Iterable[Range] = ()) -> None:
        merged: list[Range] = []
        for start, stop in sorted(ranges):
            if start >= stop:
                continue
            if not merged or start > merged[-1][1]:
                merged.append((start, stop))
            elif stop > merged[-1][1]:
                merged[-1] = (merged[-1][0], stop)
        self._ranges = tuple(merged)

    def __iter__(self) -> Iterator[Range]:
        return iter(self._ranges)

    def __len__(self) -> int:
        """How many ranges it has."""
        return len(self._ranges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ranges) and self._ranges == other._ranges

    def __hash__(self) -> int:
        return hash(self._ranges)

    def __repr__(self) -> str:
        return ", ".join(f"[{start}, {stop})" for start, stop in self) or "none"

    def __or__(self, other: Ranges) -> Ranges:
        if not other._ranges or self._ranges == other._ranges:
            return self
        first, end = self._near(other)
        return self._spliced(first, end, Ranges(self._ranges[first:end] + other._ranges)._ranges)

    def __sub__(self, other: Ranges) -> Ranges:
        if not self._ranges or not other._ranges:
            return self
        kept: list[Range] = []
        cuts, (first, end) = other._ranges, self._near(other)
        for start, stop in self._ranges[first:end]:
            at = bisect_right(cuts, start, key=_STOP)
            while at < len(cuts) and cuts[at][0] < stop:
                if start < cuts[at][0]:
                    kept.append((start, cuts[at][0]))
                start = cuts[at][1]
                at += 1
            if start < stop:
                kept.append((start, stop))
        return self._spliced(first, end, tuple(kept))

    def _near(self, other: Ranges) -> tuple[int, int]:
        """The positions of the ranges that touch the other set's hull. A small change leaves the rest alone."""
        low, high = other._ranges[0][0], other._ranges[-1][1]
        return bisect_left(self._ranges, low, key=_STOP), bisect_right(self._ranges, high, key=_START)

    def _spliced(self, first: int, end: int, middle: tuple[Range, ...]) -> Ranges:
        spliced = Ranges.__new__(Ranges)
        spliced._ranges = self._ranges[:first] + middle + self._ranges[end:]
        return spliced

    def __and__(self, other: Ranges) -> Ranges:
        return self - (self - other)

    @property
    def size(self) -> int:
        """How many integers the set holds."""
        return sum(stop - start for start, stop in self._ranges)


NOTHING = Ranges()


def span(start: int, stop: int) -> Ranges:
    """The set of one range."""
    return Ranges(((start, stop),))
