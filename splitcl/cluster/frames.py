"""Between an array's flat bytes, in which footprints are given, and the rectangles that its blocks are."""

import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from splitcl.language.ranges import Range
from splitcl.language.regions import Box, Region

Rect = tuple[Range, ...]  # a half-open range of indices on each axis
Index = tuple[int, ...]  # of a block

_UNROLLED_ROWS = 16


def sides(rect: Rect) -> tuple[int, ...]:
    return tuple([high - low for low, high in rect])


def volume(rect: Rect) -> int:
    return math.prod([high - low for low, high in rect])


def bounding(rects: Iterable[Rect]) -> Rect:
    return tuple((min(axis)[0], max(high for _, high in axis)) for axis in zip(*rects, strict=True))


def within(inner: Rect, outer: Rect) -> tuple[slice, ...]:
    """Where ``inner`` lies in an array that holds ``outer``."""
    return tuple(slice(low - base, high - base) for (low, high), (base, _) in zip(inner, outer, strict=True))


@dataclass(frozen=True)
class Frame:
    """A logical array in C order, with at least one axis."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @cached_property
    def strides(self) -> tuple[int, ...]:
        """In bytes."""
        return tuple(math.prod(self.shape[a + 1 :]) * self.dtype.itemsize for a in range(len(self.shape)))

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.strides[0]

    def hull(self, rect: Rect) -> Range:
        """A rectangle's first byte, and one past its last."""
        first = last = 0
        for (low, high), stride in zip(rect, self.strides, strict=True):
            first += low * stride
            last += (high - 1) * stride
        return first, last + self.dtype.itemsize

    def view(self, window: npt.NDArray[Any], origin: int, rect: Rect) -> npt.NDArray[Any]:
        """A rectangle of a window that starts at byte ``origin``. An extra axis has each element's bytes."""
        shape = (*sides(rect), self.dtype.itemsize)
        return np.ndarray(shape, window.dtype, window, self.hull(rect)[0] - origin, (*self.strides, 1))

    def is_inside(self, rect: Rect, region: Region) -> bool:
        """Whether every byte of a rectangle is surely in a region."""
        if volume(rect) * self.dtype.itemsize > region.size:
            return False
        box: Box | None = Box(self.hull(rect)[0], self.dtype.itemsize)
        for stride, count in zip(self.strides[::-1], sides(rect)[::-1], strict=True):
            box = box and box.repeated(stride, count)
        return box is not None and not Region((box,)) - region

    def rects(self, region: Region) -> list[Rect]:
        """A few rectangles that together hold a region. They may overlap."""
        return [rect for box in region.boxes for rect in self._box_rects(box)]

    def _box_rects(self, box: Box) -> list[Rect]:
        itemsize = self.dtype.itemsize
        if not box.steps:
            return _range_rects(box.start // itemsize, -(-box.stop // itemsize), self.shape)
        rect, (stride, count) = self._around(box), box.steps[-1]
        if count > _UNROLLED_ROWS or volume(rect) * itemsize <= 2 * box.size:
            return [rect]
        rows = (Box(box.start + row * stride, box.width, box.steps[:-1]) for row in range(count))
        return [rect for row in rows for rect in self._box_rects(row)]

    def _around(self, box: Box) -> Rect:
        """Long addition of a box's steps, with an axis for a digit. An axis that carries is taken whole."""
        start, moves = box.start, box.steps
        rect: list[Range] = []
        carry = box.width - 1
        for length in (self.dtype.itemsize, *self.shape[::-1]):
            start, low = divmod(start, length)
            last = low + carry + sum([stride % length * (count - 1) for stride, count in moves])
            moves = tuple([(stride // length, count) for stride, count in moves])
            carry = last // length
            rect.append((0, length) if carry else (low, last + 1))
        return tuple(rect[:0:-1])


def _range_rects(first: int, end: int, shape: tuple[int, ...]) -> list[Rect]:
    """Exactly the flat elements ``[first, end)``: the end of a row, whole rows, and the start of a row."""
    if len(shape) == 1:
        return [((first, end),)]
    inner = shape[1:]
    width = math.prod(inner)
    top, bottom = -(-first // width), end // width
    rects = [((top, bottom), *[(0, length) for length in inner])] if top < bottom else []
    for row in {top - 1, bottom}:
        low, high = max(first - row * width, 0), min(end - row * width, width)
        if low < high:
            rects += [((row, row + 1), *rect) for rect in _range_rects(low, high, inner)]
    return rects


class Grid:
    """The blocks of one array."""

    def __init__(self, chunks: Sequence[Sequence[int]], dtype: np.dtype[Any]) -> None:
        self.edges = [list(itertools.accumulate(axis, initial=0)) for axis in chunks]
        self.frame = Frame(tuple(edges[-1] for edges in self.edges), dtype)
        self.count = math.prod(map(len, chunks))
        self.largest_bytes = math.prod(map(max, chunks)) * dtype.itemsize

    def indices(self) -> Iterator[Index]:
        return itertools.product(*(range(len(edges) - 1) for edges in self.edges))

    def block(self, index: Index) -> Rect:
        return tuple([(edges[at], edges[at + 1]) for edges, at in zip(self.edges, index, strict=True)])

    def cover(self, region: Region) -> dict[Index, Rect]:
        """Each block that a region may meet, with a rectangle of it that holds all that they share."""
        found: dict[Index, Rect] = {}
        for rect in self.frame.rects(region):
            axes = [
                [
                    (at, (max(low, edges[at]), min(high, edges[at + 1])))
                    for at in _met(edges, low, high)
                    if edges[at] < edges[at + 1]
                ]
                for edges, (low, high) in zip(self.edges, rect, strict=True)
            ]
            for parts in itertools.product(*axes):
                index, part = zip(*parts, strict=True)
                found[index] = bounding((found[index], part)) if index in found else part
        return found

    def demand(self, region: Region) -> tuple[int, int]:
        """Roughly the bytes and the number of blocks that ``cover`` gives, without listing them."""
        rects = self.frame.rects(region)
        nbytes = sum(map(volume, rects)) * self.frame.dtype.itemsize
        blocks = sum(
            math.prod(len(_met(edges, *side)) for edges, side in zip(self.edges, rect, strict=True))
            for rect in rects
        )
        return min(nbytes, self.frame.nbytes), min(blocks, self.count)


def _met(edges: list[int], low: int, high: int) -> range:
    return range(bisect_right(edges, low) - 1, bisect_left(edges, high))
