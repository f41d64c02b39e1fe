"""What one chunk needs of one array, and the form in which those bytes cross a link."""

from collections.abc import Iterator
from typing import NamedTuple

from splitcl.language.ranges import Ranges
from splitcl.language.regions import Box, Region

WINDOW_ALIGNMENT = 128
_NARROW_ROW = 64
_SPARSE = 32
_ROW_COST = 2048  # bytes; what a copy engine loses on a row that lies far from the one before


class Touch(NamedTuple):
    """One chunk's use of one array, in bytes. Its window is ``[start, stop)``."""

    start: int
    stop: int
    send: Region  # what it may read, and what it may write but not surely
    fetch: Region  # what it may write

    def base(self, alignment: int) -> int:
        """Where a buffer that holds the window starts."""
        return self.start - self.start % alignment

    @property
    def needed(self) -> Ranges:
        """What must be current where copies are tracked by plain ranges, which cannot tell a box from its holes."""
        boxes = [*self.send.boxes, *(box for box in self.fetch.boxes if box.steps)]
        return Ranges((box.start, box.stop) for box in boxes)

    @property
    def changed(self) -> Ranges:
        """Plain ranges that hold all that it may write."""
        return Ranges((box.start, box.stop) for box in self.fetch.boxes)

    @property
    def involved(self) -> Ranges:
        """Plain ranges that hold all that it needs or may write."""
        return self.needed | self.changed


def touch(send: Region, fetch: Region) -> Touch:
    if send and fetch:
        return Touch(min(send.start, fetch.start), max(send.stop, fetch.stop), send, fetch)
    either = send or fetch
    return Touch(either.start, either.stop, send, fetch) if either else Touch(0, 0, send, fetch)


def carried(box: Box) -> Box:
    """The box that travels for ``box``. A copy engine moves narrow rows slower than it moves the gaps too."""
    while box.steps and box.width < _NARROW_ROW and box.steps[0][0] <= _SPARSE * box.width:
        stride, count = box.steps[0]
        box = Box(box.start, (count - 1) * stride + box.width, box.steps[1:])
    return box


def carried_size(region: Region) -> int:
    return sum(carried(box).size for box in region.boxes)


def carrying_cost(region: Region) -> int:
    """The bytes that would travel, in one range, in the time that this region takes."""
    boxes = [carried(box) for box in region.boxes]
    return sum(box.size + box.size // box.width * _ROW_COST for box in boxes)


def cut(box: Box, limit: int) -> Iterator[Box]:
    """Cut a box along its outermost step into pieces that each travel as ``limit`` bytes or fewer."""
    size = carried(box).size
    if size <= limit:
        yield box
    elif not box.steps:
        for start in range(box.start, box.stop, limit):
            yield Box(start, min(limit, box.stop - start), ())
    else:
        *inner, (stride, count) = box.steps
        rows = max(1, min(count // 2, limit // -(-size // (count - 1))))
        for first in range(0, count, rows):
            taken = min(rows, count - first)
            steps = (*inner, (stride, taken)) if taken > 1 else tuple(inner)
            yield from cut(Box(box.start + first * stride, box.width, steps), limit)
