"""Proof that the shapes of different chunks share no byte.

Two chunks lie on the two sides of a cut. So it is enough that, for each pair of shapes, what the one covers
below any cut misses what the other covers above it.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from splitcl.language.axes import Axis
from splitcl.language.regions import Step
from splitcl.language.shapes import Shape

_TRIALS = 256  # Candidates tried before two shapes are taken to meet.


def disjoint(shapes: Sequence[Shape], granule: int) -> bool:
    """Whether chunks that are cut at multiples of ``granule`` units share no byte."""
    pairs = [(shape, _by_granules(shape, granule)) for shape in shapes]
    return all(
        _apart(below, above, granule) or _apart(coarse_below, coarse_above, 1)
        for below, coarse_below in pairs
        for above, coarse_above in pairs
    )


def _by_granules(shape: Shape, granule: int) -> Shape:
    """The shape with granules for units. A quotient such as ``i / 8`` may then move by whole numbers."""
    slope, low, high, divisor, floor, ceiling = shape.axis
    slope, high = slope * granule, high + slope * (granule - 1)
    if slope % divisor == 0:
        slope, low, high, divisor = slope // divisor, low // divisor, high // divisor, 1
    axis = Axis(slope, low, high, divisor, floor, ceiling)
    return shape._replace(axis=axis, first=shape.first // granule, last=shape.last // granule)


def _apart(below: Shape, above: Shape, granule: int) -> bool:
    lowest, highest = (below.first // granule + 1) * granule, above.last // granule * granule
    if lowest > highest:  # No cut has a unit of the one below it and a unit of the other above it.
        return True
    (start, stop), (other_start, other_stop) = below.hull(0, highest - 1), above.hull(lowest, above.last)
    if max(start, other_start) >= min(stop, other_stop):
        return True
    (start, count), (other_start, other_count) = (
        below.placed(0, highest - 1),
        above.placed(lowest, above.last),
    )
    moves = [(-abs(below.stride), count), (abs(above.stride), other_count)]
    return not _may_meet(below, above, other_start - start, moves) or _keep_distance(below, above, granule)


def _keep_distance(below: Shape, above: Shape, granule: int) -> bool:
    """The proof for shapes that move at one pace, so that only the distance between them matters."""
    if below.stride * above.stride <= 0:
        return False
    stride = math.gcd(below.stride, above.stride) * (1 if below.stride > 0 else -1)
    lower, upper = below.axis.times(below.stride // stride), above.axis.times(above.stride // stride)
    if (lower.slope, lower.divisor) != (upper.slope, upper.divisor):
        return False
    top = lower.high - lower.slope  # Of the last unit below a cut at 0.
    nearest = (top % math.gcd(lower.slope * granule, lower.divisor) + upper.low - top) // lower.divisor
    farthest = upper.over(above.first, above.last)[1] - lower.over(below.first, below.last)[0]
    gap = above.start - below.start + stride * nearest
    return nearest > farthest or not _may_meet(below, above, gap, [(stride, farthest - nearest + 1)])


def _may_meet(below: Shape, above: Shape, gap: int, moves: Iterable[Step]) -> bool:
    """Whether two shapes may share a byte, when their starts are ``gap`` plus some of ``moves`` apart."""
    spans: Counter[int] = Counter()
    for stride, count in (*moves, *above.steps, *((-stride, count) for stride, count in below.steps)):
        gap += min(stride, 0) * (count - 1)
        spans[abs(stride)] += count - 1
    levels = sorted((stride, span) for stride, span in spans.items() if stride and span)
    pending, trials = [(len(levels), 1 - above.width - gap, below.width - 1 - gap)], 0
    while pending:  # Is there a sum of the first so many levels from low to high?
        depth, low, high = pending.pop()
        if depth == 0:
            if low <= 0 <= high:
                return True
            continue
        common = math.gcd(*(stride for stride, _ in levels[:depth]))
        if high // common * common < low:
            continue
        stride, span = levels[depth - 1]
        inner = sum(each * rows for each, rows in levels[: depth - 1])
        first, last = max(0, -((inner - low) // stride)), min(span, high // stride)
        trials += max(last - first + 1, 0)
        if trials > _TRIALS:
            return True
        pending += [(depth - 1, low - row * stride, high - row * stride) for row in range(first, last + 1)]
    return False
