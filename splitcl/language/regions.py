"""Sets of bytes, kept as a few strided boxes.

A box is what one rectangular copy moves. Every operation here works on whole rows at once, so its time
does not depend on how many rows a box has.
"""

from collections.abc import Iterable
from typing import NamedTuple

Step = tuple[int, int]

MAX_STEPS = 2
_MAX_FRAGMENTS = 4  # A union keeps a box whole, overlap and all, rather than cut it into more pieces.


class Box(NamedTuple):
    """``width`` contiguous bytes from ``start``, repeated by each ``(stride, count)`` of ``steps``.

    Steps run from inner to outer. Each stride is larger than the extent of what it repeats.
    """

    start: int
    width: int
    steps: tuple[Step, ...] = ()

    @property
    def stop(self) -> int:
        """One past the last byte."""
        stop = self.start + self.width
        for stride, count in self.steps:
            stop += stride * (count - 1)
        return stop

    @property
    def size(self) -> int:
        """How many bytes the box covers."""
        size = self.width
        for _, count in self.steps:
            size *= count
        return size

    def repeated(self, stride: int, count: int) -> Box | None:
        """Exactly ``count`` copies of the box, ``stride`` apart, or None if that is not a box."""
        if count == 1:
            return self
        start, width, steps = self
        if not steps:
            if stride <= width:
                return Box(start, width + stride * (count - 1))
            return Box(start, width, ((stride, count),))
        inner, rows = steps[-1]
        if stride % inner == 0 and stride <= inner * rows:
            return Box(start, width, (*steps[:-1], (inner, rows + stride // inner * (count - 1))))
        if len(steps) < MAX_STEPS and stride > self.stop - start:
            return Box(start, width, (*steps, (stride, count)))
        return None


class Region:
    """An immutable set of bytes: the union of ``boxes``, which are sorted by their starts."""

    __slots__ = ("boxes",)

    def __init__(self, boxes: tuple[Box, ...] = ()) -> None:
        self.boxes = boxes

    @staticmethod
    def span(start: int, stop: int) -> Region:
        """The bytes of one half-open range."""
        return Region((Box(start, stop - start),)) if start < stop else EMPTY

    @staticmethod
    def union(boxes: Iterable[Box]) -> Region:
        """Exactly the bytes of ``boxes``, coalesced."""
        ordered = sorted(boxes)
        kept = _coalesce([box for box in ordered if not box.steps])
        strided = [box for box in ordered if box.steps]
        if not strided:
            return Region(tuple(kept))
        for box in strided:
            kept = _add(kept, box)
        ranges = _coalesce(sorted(box for box in kept if not box.steps))
        return Region(tuple(sorted(ranges + [box for box in kept if box.steps])))

    def __bool__(self) -> bool:
        return bool(self.boxes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Region) and self.boxes == other.boxes

    def __hash__(self) -> int:
        return hash(self.boxes)

    def __repr__(self) -> str:
        return f"Region({self.boxes!r})"

    @property
    def start(self) -> int:
        """The first byte; 0 when empty."""
        return self.boxes[0].start if self.boxes else 0

    @property
    def stop(self) -> int:
        """One past the last byte; 0 when empty."""
        return max([box.stop for box in self.boxes], default=0)

    @property
    def size(self) -> int:
        """How many bytes the boxes cover. Bytes of boxes that could not be separated count twice."""
        return sum([box.size for box in self.boxes])

    def clip(self, start: int, stop: int) -> Region:
        """Exactly the bytes that lie in ``[start, stop)``."""
        for box in self.boxes:
            if box.start < start or box.stop > stop:
                return Region(tuple(sorted(part for box in self.boxes for part in _clip(box, start, stop))))
        return self

    def __or__(self, other: Region) -> Region:
        if not other.boxes or self.boxes == other.boxes:
            return self
        return Region.union(self.boxes + other.boxes) if self.boxes else other

    def __sub__(self, other: Region) -> Region:
        """A subset of this region that holds every byte not in ``other``."""
        if not self.boxes or not other.boxes:
            return self
        if self.boxes == other.boxes:
            return EMPTY
        return Region(tuple(sorted(_without(self.boxes, other.boxes))))


EMPTY = Region()
EVERYTHING = Region((Box(-(1 << 62), 1 << 63),))


def _coalesce(ranges: Iterable[Box]) -> list[Box]:
    """Join the sorted plain ranges that touch."""
    kept: list[Box] = []
    for box in ranges:
        if kept and box.start <= kept[-1].start + kept[-1].width:
            start, width, _ = kept[-1]
            kept[-1] = Box(start, max(width, box.start + box.width - start))
        else:
            kept.append(box)
    return kept


def _row(box: Box, index: int) -> Box:
    return Box(box.start + index * box.steps[-1][0], box.width, box.steps[:-1])


def _clip(box: Box, start: int, stop: int) -> list[Box]:
    start, stop = max(start, box.start), min(stop, box.stop)
    if start >= stop:
        return []
    if not box.steps:
        return [Box(start, stop - start)]
    stride, count = box.steps[-1]
    first = -((box.start - start) // stride)
    last = (stop - _row(box, 0).stop) // stride
    parts = []
    if first <= last:
        steps = box.steps[:-1] if first == last else (*box.steps[:-1], (stride, last - first + 1))
        parts.append(Box(box.start + first * stride, box.width, steps))
    for index in {first - 1, last + 1}:
        if 0 <= index < count:
            parts += _clip(_row(box, index), start, stop)
    return parts


def _without(boxes: Iterable[Box], cuts: Iterable[Box]) -> list[Box]:
    kept = list(boxes)
    for cut in cuts:
        kept = [part for box in kept for part in _subtract(box, cut)]
    return kept


def _subtract(box: Box, cut: Box) -> list[Box]:
    if box == cut:
        return []
    inside = _clip(box, cut.start, cut.stop)
    if not inside:
        return [box]
    left = [rest for part in inside for rest in _subtract_inside(part, cut)] if cut.steps else []
    if sum(part.size for part in left) == sum(part.size for part in inside):
        return [box]
    return _clip(box, box.start, cut.start) + left + _clip(box, cut.stop, box.stop)


def _subtract_inside(box: Box, cut: Box) -> list[Box]:
    """Subtract a strided box from one within its hull, where it is a pattern that repeats."""
    period = cut.steps[-1][0]
    first, last = (box.start - cut.start) // period, (box.stop - 1 - cut.start) // period
    if box.steps and box.steps[-1][0] % period == 0:
        row, (stride, count), tail = _row(box, 0), box.steps[-1], []
    elif last - first <= 2:
        return _without([box], (_row(cut, index) for index in range(first, last + 1)))
    elif not box.steps:
        row, stride, count = Box(box.start, period), period, box.width // period
        tail = _without(_clip(box, box.start + count * period, box.stop), [cut])
    else:
        return [box]
    rows = [part.repeated(stride, count) for part in _subtract(row, cut)]
    return [box] if None in rows else [part for part in rows if part] + tail


def _add(boxes: list[Box], new: Box) -> list[Box]:
    for at, box in enumerate(boxes):
        if joined := _join(*sorted((box, new))):
            return _add(boxes[:at] + boxes[at + 1 :], joined)
    boxes = [box for box in boxes if _subtract(box, new)]
    parts = _without([new], boxes)
    return boxes + (parts if len(parts) <= _MAX_FRAGMENTS else [new])


def _join(low: Box, high: Box) -> Box | None:
    """The union of two boxes, if it is a box: side by side, or one after the other."""
    shift = high.start - low.start
    if low.steps == high.steps and shift <= low.width:
        joined: Box | None = Box(low.start, max(low.width, shift + high.width))
        for step in low.steps:
            joined = joined and joined.repeated(*step)
        return joined
    if low.width != high.width or not low.steps or len(low.steps) != len(high.steps):
        return None
    (stride, count), (other_stride, other_count) = low.steps[-1], high.steps[-1]
    if (
        low.steps[:-1] != high.steps[:-1]
        or stride != other_stride
        or shift % stride
        or shift > stride * count
    ):
        return None
    return _row(low, 0).repeated(stride, max(count, shift // stride + other_count))
