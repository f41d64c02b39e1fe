"""Work ranges: checking the user's, and covering a chunk with enqueues whose local sizes suit a device."""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.language.footprints import NDRange

Sizes = int | Sequence[int]

_LARGEST_RANGE = 1 << 62
_LADDER = (512, 64, 8, 1)
_TINY = 4096  # work-items for which one more enqueue costs more than any local size saves


def ndrange(
    kernel: str,
    global_size: Sizes,
    local_size: Sizes | None,
    global_offset: Sizes | None,
    required: tuple[int, int, int] | None,
) -> NDRange:
    """Check the sizes, and fill in a ``reqd_work_group_size``."""
    size = _sizes(kernel, "global_size", global_size, 0, None)
    local = None if local_size is None else _sizes(kernel, "local_size", local_size, 1, len(size))
    offset = (
        (0,) * len(size)
        if global_offset is None
        else _sizes(kernel, "global_offset", global_offset, 0, len(size))
    )
    if math.prod(size) + max(offset) > _LARGEST_RANGE:
        raise ArgumentValueError(f"{kernel}: global_size {size} and offset {offset} pass the limit of 2**62.")
    if required is not None:
        local = local or required[: len(size)]
        if (*local, 1, 1)[:3] != required:
            raise ArgumentValueError(
                f"{kernel} has reqd_work_group_size{required}, but this launch has work-groups of {local}."
            )
    return NDRange(size, local, offset)


def _sizes(kernel: str, name: str, given: Any, least: int, dimensions: int | None) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, given if hasattr(given, "__len__") else (given,)))
    except TypeError:
        raise ArgumentTypeError(f"{kernel}: {name} is {given!r}. Pass an int, or a tuple of ints.") from None
    if not 1 <= len(sizes) <= 3 or min(sizes) < least:
        raise ArgumentValueError(f"{kernel}: {name} is {sizes}. It takes 1 to 3 sizes of {least} or more.")
    if dimensions not in (None, len(sizes)):
        raise ArgumentValueError(f"{kernel}: {name} is {sizes}, but global_size has {dimensions} dimensions.")
    return sizes


def has_partial_groups(shape: NDRange) -> bool:
    return shape.local is not None and any(n % side for n, side in zip(shape.size, shape.local, strict=True))


class GroupStyle(NamedTuple):
    """The work-groups that suit one kernel on one device, where the user named none."""

    least: int  # work-items below which a group wastes the device
    most: int
    sides: tuple[int, ...]  # the longest side in each dimension
    wanted: int  # groups that it takes to occupy the device
    few_sizes: bool  # every new local size costs a compilation


class Tile(NamedTuple):
    """One enqueue. ``origin`` counts work-items from the start of the launch."""

    origin: tuple[int, ...]
    size: tuple[int, ...]
    local: tuple[int, ...] | None


def tiles(shape: NDRange, dimension: int, start: int, stop: int, style: GroupStyle) -> list[Tile]:
    """Cover a chunk exactly. A launch is never padded: what is left over runs on its own."""
    origin = tuple(start if axis == dimension else 0 for axis in range(len(shape.size)))
    size = tuple(stop - start if axis == dimension else n for axis, n in enumerate(shape.size))
    if shape.local is not None:
        return [Tile(origin, size, shape.local)]
    return [
        Tile(tuple(map(operator.add, origin, tile.origin, strict=False)), tile.size, tile.local)
        for tile in _cover(size, dimension, style)
    ]


@lru_cache(maxsize=512)
def _cover(size: tuple[int, ...], dimension: int, style: GroupStyle) -> list[Tile]:
    items = math.prod(size)
    room = min(style.most, max(style.least, items // style.wanted))
    axes = []
    for axis, length in enumerate(size):
        side = max(1, min(room, style.sides[axis]))
        side = 1 << side.bit_length() - 1
        if not style.few_sizes:
            runs = _free_runs(length, side)
        elif items <= _TINY:
            runs = [(0, length, next(step for step in _LADDER if step <= side and not length % step))]
        elif axis != dimension and length <= side:
            runs = [(0, length, length)]  # the same for every chunk
        else:
            runs = _ladder_runs(length, side, items // length)
        axes.append(runs)
        room //= max(local for _, _, local in runs)
    return [Tile(*zip(*runs, strict=True)) for runs in itertools.product(*axes)]


def _free_runs(length: int, side: int) -> list[tuple[int, int, int]]:
    """Runs of (start, length, local size) along one axis."""
    if length <= side:
        return [(0, length, length)]
    for local in (side, side // 2, side // 4):
        if local >= min(side, 32) and not length % local:
            return [(0, length, local)]
    rest = length % side
    return [(0, length - rest, side), (length - rest, rest, rest)]


def _ladder_runs(length: int, side: int, items_across: int) -> list[tuple[int, int, int]]:
    runs: list[tuple[int, int, int]] = []
    done = 0
    for step in _LADDER:
        rest = length - done
        negligible = done and rest * items_across <= _TINY and rest % step
        if step <= min(side, rest) and not negligible:
            runs.append((done, rest - rest % step, step))
            done += runs[-1][1]
    return runs
