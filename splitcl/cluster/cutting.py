"""Chooses the dimension along which a launch is cut into tasks, and where.

Cuts follow the edges of blocks, so that most tasks read and write whole blocks. A few probes of a footprint
show how it moves through its array, and that line is solved for each edge. These are estimates: they decide
how fast a graph runs, and never what it computes.
"""

import itertools
import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from splitcl.cluster.frames import Grid
from splitcl.language.ranges import Range
from splitcl.language.regions import Region
from splitcl.planning.plan import ArrayPlan, Plan

_PROBES = 16
_SAMPLES = 5
_PAGE = 4096
_BLOCK_COST = 256 << 10  # bytes that could be copied in the time that Dask spends on one dependency
_WORKERS = 16  # beyond which more tasks are not taken to be faster
_ROOMY_WINDOW = 1 << 30  # a span that any device can hold in one buffer
_MANY_BLOCKS = 32


class Cut(NamedTuple):
    """A launch as tasks."""

    plan: Plan
    tasks: list[Range]  # work-items along the plan's dimension
    gathered: list[bool]  # for each array, whether it is joined into one block that all tasks share


class _Demand(NamedTuple):
    """What a typical task needs of one array."""

    nbytes: float
    blocks: float
    span: float  # from its first byte to its last
    paged: float  # the memory that it takes, in whole pages


def choose(plans: Sequence[Plan], grids: Sequence[Grid], lazy: Sequence[bool], task_bytes: int) -> Cut:
    """The cheapest cut. A task needs about ``task_bytes`` at most, unless the ``lazy`` arrays' blocks are larger."""
    task_bytes = max(task_bytes, 2 * sum(grid.largest_bytes for grid in itertools.compress(grids, lazy)))
    options = []
    for plan in reversed(plans):
        tasks = _tasks(plan, grids, task_bytes)
        demands = [_demand(plan, number, grid, tasks) for number, grid in enumerate(grids)]
        gathered = [_is_wide(demand, grid, len(tasks)) for demand, grid in zip(demands, grids, strict=True)]
        options.append((_cost(plan, demands, len(tasks)), Cut(plan, tasks, gathered)))
    return min(options, key=lambda option: option[0])[1]


def _used(plan: Plan, array: ArrayPlan, start: int, stop: int) -> Region:
    used = array.touch(plan.dimension, start, stop)
    return used.send | used.fetch


def _tasks(plan: Plan, grids: Sequence[Grid], task_bytes: int) -> list[Range]:
    granules = plan.granules
    growth, merged, shared_blocks = 0, 1, 1
    for array, grid in zip(plan.arrays, grids, strict=True):
        whole, _ = grid.demand(_used(plan, array, 0, plan.length))
        one, blocks = grid.demand(_used(plan, array, *plan.run_of(granules // 2, granules // 2 + 1)))
        growth += whole - one
        merged += one * array.deferred
        if 2 * one > whole:
            shared_blocks = max(shared_blocks, blocks)
    enough = max(
        _WORKERS, growth // merged
    )  # with more tasks, merging their results would be most of the work
    cuts = sorted(_leading_cuts(plan, grids))
    most = max(1, granules * task_bytes // max(growth, 1))
    if not cuts:  # no block is any task's own, so let the work be as divided as the data is
        most = min(most, -(-granules // min(shared_blocks, enough)))
    step = len(cuts) // enough + 1
    tasks: list[Range] = []
    for first, end in itertools.pairwise([0, *cuts[step - 1 :: step], granules]):
        count = -(-(end - first) // most)
        edges = [first + (end - first) * k // count for k in range(count + 1)]
        tasks += itertools.starmap(plan.run_of, itertools.pairwise(edges))
    return tasks


def _leading_cuts(plan: Plan, grids: Sequence[Grid]) -> set[int]:
    """An output's edges come first, as a block that one task writes needs no assembly."""
    cuts = [_edge_cuts(plan, array, grid) for array, grid in zip(plan.arrays, grids, strict=True)]
    finest = max(cuts, key=len, default=set())
    lead = max(itertools.compress(cuts, (array.written for array in plan.arrays)), key=len, default=finest)
    return lead | finest if len(finest) > 2 * len(lead) else lead


def _edge_cuts(plan: Plan, array: ArrayPlan, grid: Grid) -> set[int]:
    """The granules at which an array's footprint passes into another block."""
    granules, frame = plan.granules, grid.frame
    seen = []
    for at in sorted({(granules - 1) * k // _PROBES for k in range(_PROBES + 1)}):
        used = array.touch(plan.dimension, *plan.run_of(at, at + 1))
        if region := used.fetch or used.send:
            seen.append((at, region))
    if len(seen) < 2:
        return set()
    inset = int(len(seen) > 3)  # a guard or the array's end may have clipped the outer ones
    (first, early), (last, late) = seen[inset], seen[-1 - inset]
    for axis, period in enumerate((frame.nbytes, *frame.strides[:-1])):
        here, there = ((r.start % period + (r.stop - 1) % period + 1) / 2 for r in (early, late))
        if abs(there - here) >= frame.strides[axis]:
            pace = (last - first) / (there - here)
            cuts = {round(first + 0.5 + (edge - here) * pace) for edge in _edge_bytes(grid, axis)}
            return {cut for cut in cuts if 0 < cut < granules}
    return set()


def _edge_bytes(grid: Grid, axis: int) -> list[int]:
    """Where blocks start along an axis. Blocks that are one index thick lie in a row, so the next axis counts."""
    edges, stride = grid.edges[axis], grid.frame.strides[axis]
    thin = axis + 1 < len(grid.edges) and len(edges) > edges[-1]
    inner = [0, *_edge_bytes(grid, axis + 1)] if thin else [0]
    return [edge * stride + offset for edge in edges[:-1] for offset in inner][1:]


def _demand(plan: Plan, number: int, grid: Grid, tasks: Sequence[Range]) -> _Demand:
    samples = []
    for at in {len(tasks) * (2 * k + 1) // (2 * _SAMPLES) for k in range(_SAMPLES)}:
        region = _used(plan, plan.arrays[number], *tasks[at])
        nbytes, blocks = grid.demand(region)
        paged = sum(min(b.stop - b.start, b.size + b.size // b.width * _PAGE) for b in region.boxes)
        samples.append((nbytes, blocks, region.stop - region.start, max(nbytes, paged)))
    return _Demand(*map(fmean, zip(*samples, strict=True)))


def _is_wide(demand: _Demand, grid: Grid, tasks: int) -> bool:
    """Whether tasks each need much of an array, or a little of most of its blocks."""
    nbytes = grid.frame.nbytes
    repeated = demand.nbytes * min(4, tasks / 2) >= nbytes > 0
    crossed = 2 * demand.span >= nbytes and demand.blocks * tasks > _MANY_BLOCKS * (grid.count + tasks)
    return repeated or crossed


def _cost(plan: Plan, demands: Sequence[_Demand], tasks: int) -> tuple[bool, float]:
    each = sum(
        demand.paged * (3 if array.deferred else 1) + demand.blocks * _BLOCK_COST
        for array, demand in zip(plan.arrays, demands, strict=True)
    )
    return any(d.span > _ROOMY_WINDOW for d in demands), each * tasks / math.sqrt(min(tasks, _WORKERS))
