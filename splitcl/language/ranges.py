"""Sets of integers, kept as sorted half-open ranges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

Range = tuple[int, int]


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

    def __bool__(self) -> bool:
        return bool(self._ranges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ranges) and self._ranges == other._ranges

    def __hash__(self) -> int:
        return hash(self._ranges)

    def __repr__(self) -> str:
        return ", ".join(f"[{start}, {stop})" for start, stop in self) or "none"

    def __or__(self, other: Ranges) -> Ranges:
        if not other._ranges or self._ranges == other._ranges:
            return self
        return Ranges(self._ranges + other._ranges)

    def __sub__(self, other: Ranges) -> Ranges:
        if not self._ranges or not other._ranges:
            return self
        kept: list[Range] = []
        cuts, first = other._ranges, 0
        for start, stop in self._ranges:
            while first < len(cuts) and cuts[first][1] <= start:
                first += 1
            at = first
            while at < len(cuts) and cuts[at][0] < stop:
                if start < cuts[at][0]:
                    kept.append((start, cuts[at][0]))
                start = cuts[at][1]
                at += 1
            if start < stop:
                kept.append((start, stop))
        return Ranges(kept) if kept else NOTHING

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
