"""The bytes that an access touches, as a closed form of the chunk.

A shape is a box with one level whose position and length follow the chunk. Whatever has to be widened is
widened here, once. A query is then exact for the shape, so that what is proved of shapes holds for regions.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from splitcl.language import limits
from splitcl.language.axes import Axis
from splitcl.language.regions import EVERYTHING, MAX_STEPS, Box, Region, Step

_UNROLLED = 8  # A level that a box has no room for becomes separate shapes if it has at most this many rows.
_SPARE_BYTES = 256  # Reads are joined if that adds at most a quarter and this.


class Shape(NamedTuple):
    """The bytes ``start + stride*t + [0, width)``, repeated by ``steps``, that lie in ``[floor, ceiling)``.

    ``t`` runs over ``axis``, for those units of a chunk that lie from ``first`` to ``last``.
    """

    start: int
    width: int
    steps: tuple[Step, ...]
    stride: int
    axis: Axis
    first: int
    last: int
    floor: int = EVERYTHING.start
    ceiling: int = EVERYTHING.stop

    def placed(self, first: int, last: int) -> tuple[int, int]:
        """For a chunk, the lowest address and how many values ``t`` has, which may be none."""
        first, last = max(first, self.first), min(last, self.last)
        if first > last:
            return 0, 0
        low, high = self.axis.over(first, last)
        return self.start + self.stride * (low if self.stride > 0 else high), high - low + 1

    def hull(self, first: int, last: int) -> tuple[int, int]:
        """The first byte of a chunk and one past its last."""
        start, count = self.placed(first, last)
        stop = Box(start, self.width, (*self.steps, (abs(self.stride), count))).stop
        return (max(start, self.floor), min(stop, self.ceiling)) if count > 0 else (0, 0)


def region(shapes: Sequence[Shape], first: int, last: int, fill: bool = False) -> Region:
    """The bytes of regular shapes, for the units from ``first`` to ``last``.

    With ``fill``, a plain range takes in a thin fringe of strided boxes, which would each cost a copy.
    """
    boxes: list[Box] = []
    for shape in shapes:
        start, count = shape.placed(first, last)
        if count <= 0:
            continue
        stride = abs(shape.stride)
        if not shape.steps and stride <= shape.width:
            stop = min(start + shape.width + stride * (count - 1), shape.ceiling)
            start = max(start, shape.floor)
            if start < stop:
                boxes.append(Box(start, stop - start))
            continue
        box = _stack(
            Box(start, shape.width), sorted([*shape.steps, (stride, count)], key=lambda step: step[0])
        )
        assert box is not None
        boxes += Region((box,)).clip(shape.floor, shape.ceiling).boxes
    if len(boxes) < 2 or len(shapes) < 2:
        return Region(tuple(boxes))
    if fill and any(box.steps for box in boxes):
        start, stop = min(box.start for box in boxes), max(box.stop for box in boxes)
        if any(not box.steps and 5 * box.width >= 4 * (stop - start) for box in boxes):
            return Region.span(start, stop)
    return Region.union(boxes)


def _stack(box: Box, steps: Iterable[Step]) -> Box | None:
    for step in steps:
        repeated = box.repeated(*step)
        if repeated is None:
            return None
        box = repeated
    return box


def simplify(shapes: Iterable[Shape], widen: bool, join_near: bool = False) -> list[Shape]:
    """Few and regular shapes for the same bytes.

    With ``widen`` they may hold more bytes, and without it fewer. ``join_near`` also joins shapes that do
    not quite touch.
    """
    pending = list(dict.fromkeys(map(_folded, shapes)))
    if len(pending) > 4 * limits.SHAPES:
        pending = _overview(pending) if widen else pending[: 4 * limits.SHAPES]
    while len(joined := _join_all(pending, join_near)) < len(pending):
        pending = joined
    regular = [each for shape in pending for each in _regular(shape, widen)]
    if len(regular) > limits.SHAPES:
        return _overview(regular) if widen else regular[: limits.SHAPES]
    return regular


def _overview(shapes: Sequence[Shape]) -> list[Shape]:
    """One plain range for the shapes of each motion."""
    hulls: dict[tuple[int, ...], Shape] = {}
    for shape in shapes:
        width = Box(0, shape.width, shape.steps).stop
        plain = shape._replace(width=max(width, abs(shape.stride)), steps=())
        key = _motion(shape)
        hulls[key] = _hull(hulls[key], plain, [0], plain.start - hulls[key].start) if key in hulls else plain
    return list(hulls.values())


def _motion(shape: Shape) -> tuple[int, ...]:
    return shape.stride, shape.axis.slope, shape.axis.divisor


def _folded(shape: Shape) -> Shape:
    """Merge the levels that run into each other, where that is exact."""
    width, steps = shape.width, list[Step]()
    for stride, count in sorted(shape.steps):
        below = Box(0, width, tuple(steps[-1:])).repeated(stride, count)
        if below is not None and len(below.steps) == len(steps[-1:]):
            width, steps[-1:] = below.width, below.steps
        elif count > 1:
            steps.append((stride, count))
    return shape._replace(width=width, steps=tuple(steps))


def _is_regular(shape: Shape) -> bool:
    """Whether every chunk of a folded shape is exactly one box."""
    stride, count = abs(shape.stride), max(shape.placed(shape.first, shape.last)[1], 1)
    inner = [step for step in shape.steps if step[0] <= stride]
    outer = shape.steps[len(inner) :]
    box = _stack(Box(0, shape.width), [*inner, (stride, count)])
    if box is None or len(box.steps) + len(outer) > MAX_STEPS:
        return False
    if not box.steps and len(outer) == 1:
        return True
    extent, dense = box.stop, not box.steps
    for step, rows in outer:
        if step < extent or (step == extent and not dense):
            return False
        extent, dense = extent + step * (rows - 1), dense and step == extent
    return True


def _regular(shape: Shape, widen: bool) -> Iterator[Shape]:
    if _is_regular(shape):
        yield shape
        return
    stride, count = shortest = min(shape.steps, key=lambda step: step[1])
    if count <= _UNROLLED and len(shape.steps) <= MAX_STEPS + 1:
        steps = tuple(step for step in shape.steps if step is not shortest)
        for row in range(count):
            yield from _regular(_folded(shape._replace(start=shape.start + row * stride, steps=steps)), widen)
    elif widen:
        yield from _regular(_folded(_coarser(shape)), widen)


def _coarser(shape: Shape) -> Shape:
    """A superset with a level less. The gaps in which other chunks lie are the last to be filled."""
    stride, steps = abs(shape.stride), shape.steps
    if steps[0][0] <= stride:
        return shape._replace(width=Box(0, shape.width, steps[:1]).stop, steps=steps[1:])
    if len(steps) == 1:
        return shape._replace(width=stride)
    common = math.gcd(steps[-2][0], steps[-1][0])
    return shape._replace(steps=(*steps[:-2], (common, Box(0, 0, steps[-2:]).stop // common + 1)))


def _join_all(shapes: Sequence[Shape], near: bool) -> list[Shape]:
    kept: list[Shape] = []
    for shape in sorted(shapes):
        for at, other in enumerate(kept):
            if joined := _join(other, shape, near):
                kept[at] = _folded(joined)
                break
        else:
            kept.append(shape)
    return kept


def _join(one: Shape, other: Shape, near: bool) -> Shape | None:
    """One shape for two, if that is exact, or if it is ``near`` enough."""
    if _motion(one) != _motion(other) or [step[0] for step in one.steps] != [step[0] for step in other.steps]:
        return None
    if near:
        most = (_volume(one) + _volume(other)) * 5 // 4 + _SPARE_BYTES
        hulls = (_hull(one, other, *_offset(one, other, halves, True)) for halves in (1, 0))
        return next((hull for hull in hulls if _volume(hull) <= most), None)
    if one[3:] != other[3:]:
        return None
    shifts, rest = _offset(one, other, 1, False)
    levels = [(rest, one.width, other.width)]
    levels += [
        (shift, mine, theirs)
        for shift, (_, mine), (_, theirs) in zip(shifts, one.steps, other.steps, strict=False)
    ]
    differing = [(shift, mine, theirs) for shift, mine, theirs in levels if shift or mine != theirs]
    if len(differing) > 1 or not all(-theirs <= shift <= mine for shift, mine, theirs in differing):
        return None
    return _hull(one, other, shifts, rest)


def _offset(one: Shape, other: Shape, halves: int, moving: bool) -> tuple[list[int], int]:
    """How many rows further ``other`` starts on each level, the ``moving`` one last, and how many bytes.

    Rows are rounded down after adding ``halves``.
    """
    strides = [*(stride for stride, _ in one.steps), one.stride * moving]
    rest, shifts = other.start - one.start, [0] * len(strides)
    for level in sorted(range(len(strides)), key=lambda level: -abs(strides[level])):
        if stride := strides[level]:
            shifts[level] = (2 * rest + halves * stride) // (2 * stride)
            rest -= shifts[level] * stride
    return shifts, rest


def _hull(one: Shape, other: Shape, shifts: Sequence[int], rest: int) -> Shape:
    """What holds both, where ``other`` starts ``shifts`` rows further on each level, and ``rest`` bytes."""
    start, steps = one.start + min(rest, 0), []
    for shift, (stride, mine), (_, theirs) in zip(shifts, one.steps, other.steps, strict=False):
        start += min(shift, 0) * stride
        steps.append((stride, max(mine, shift + theirs) - min(shift, 0)))
    return Shape(
        start,
        max(one.width, rest + other.width) - min(rest, 0),
        tuple(steps),
        one.stride,
        one.axis.hull(other.axis.plus(Axis.fixed(shifts[-1], shifts[-1]))),
        min(one.first, other.first),
        max(one.last, other.last),
        min(one.floor, other.floor),
        max(one.ceiling, other.ceiling),
    )


def _volume(shape: Shape) -> int:
    """Roughly the bytes of one unit."""
    rows = (shape.axis.high - shape.axis.low) // shape.axis.divisor
    row = shape.width + rows * min(abs(shape.stride), shape.width)
    return row * math.prod(count for _, count in shape.steps)
