"""``Kernel.lazy``: plans a launch for whatever devices may run it, and returns its outputs as Dask arrays."""

import gc
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.tokenize import tokenize
from dask.utils import parse_bytes

from splitcl.cluster import cutting, graph
from splitcl.cluster.arguments import ArraySlot, for_planning, separate
from splitcl.cluster.blocks import Rule
from splitcl.cluster.cutting import Cut
from splitcl.cluster.frames import Frame, Grid
from splitcl.cluster.readings import readings
from splitcl.cluster.task import Work, fingerprint
from splitcl.errors import ArgumentTypeError, ArgumentValueError, Error, SplitWarning
from splitcl.execution.job import Call, request_for
from splitcl.execution.recipe import Variant
from splitcl.planning.arguments import Arguments, bind
from splitcl.planning.plan import ArrayPlan, Merge, Plan
from splitcl.planning.planner import Request, candidates
from splitcl.planning.reaches import AccessFunction, Whole
from splitcl.planning.windows import Touch
from splitcl.units import size

if TYPE_CHECKING:
    from splitcl.kernel import Kernel

_dask: Any = da  # its functions have no annotations

_LARGE = 8  # times Dask's array.chunk-size, from which joining an array's blocks deserves a warning


def lazy(kernel: Kernel, call: Call, check: bool) -> Any:
    """The arrays that the kernel writes, as Dask arrays: one alone, or a tuple in parameter order."""
    variants = readings(kernel.source, kernel.name)
    written = frozenset().union(*(variant.written for variant in variants))
    given, call = separate(variants[0].name, variants[0].parameters, written, call)
    request, arguments = _request(variants, written, for_planning(call))
    arrays = [_plain(array) for array in given]
    if all(request.ndrange.size):
        plans = _plans(request, kernel.access)
        cut = _whole(plans[-1], request) if check else _cut(plans, arrays)
        frames = [Frame(array.shape, array.dtype) for array in arrays]
        work = Work(
            *(kernel.source, kernel.name, dict(kernel.access), call, check),
            *(request.ndrange, cut.plan.dimension, cut.plan.granule),
            frozenset(map(fingerprint, request.translations)),
            tuple(_rule(request.kernel, *pair) for pair in zip(cut.plan.arrays, frames, strict=True)),
        )
        arrays = _outputs(work, cut, arrays, arguments)
    slots = [call.args[index] for index in sorted(written)]
    results = {slot: _like(given[slot.number], arrays[slot.number]) for slot in set(slots) - {None}}
    return results.get(slots[0]) if len(slots) == 1 else tuple(map(results.get, slots))


def _request(variants: Sequence[Variant], written: frozenset[int], call: Call) -> tuple[Request, Arguments]:
    """Macros can give readings different parameters. Only those that the call fits can run."""
    fitting: list[tuple[Variant, Request, Arguments]] = []
    errors: list[Error] = []
    for variant in variants:
        try:
            arguments = bind(variant.name, variant.parameters, written, call.args)
            fitting.append((variant, request_for([variant], arguments, call), arguments))
        except (ArgumentTypeError, ArgumentValueError) as error:
            errors.append(error)
    if not fitting:
        raise errors[0]
    _, first, arguments = fitting[0]
    if any(request.ndrange != first.ndrange for _, request, _ in fitting):
        raise ArgumentValueError(
            f"{first.kernel} cannot be split by block: its reqd_work_group_size depends on the device. "
            "Pass the local_size that the workers' devices need."
        )
    return request_for([variant for variant, _, _ in fitting], arguments, call), arguments


def _plans(request: Request, access: Mapping[str, AccessFunction]) -> list[Plan]:
    plans = candidates(request, access)
    if plans[0].refusal:
        raise ArgumentValueError(
            f"{request.kernel} cannot be split by block: {plans[0].refusal}. Change that, or compute the arrays "
            "and call the kernel itself, which then runs unsplit."
        )
    return plans


def _plain(array: Any) -> Any:
    """With at least one axis, and in native byte order."""
    native = array.dtype.newbyteorder("=")
    array = array if array.ndim else array.reshape(1)
    return array if array.dtype == native else array.astype(native)


def _like(given: Any, result: Any) -> Any:
    """A new Dask array with the form of the argument."""
    if not isinstance(result, da.Array):
        result = _dask.from_array(result, chunks=-1)
    result = result if given.ndim else result.reshape(())
    if isinstance(given, da.Array) and result.chunks != given.chunks:
        result = result.rechunk(given.chunks, method="tasks")
    return result.copy() if result.dtype == given.dtype else result.astype(given.dtype)


def _cut(plans: Sequence[Plan], arrays: Sequence[Any]) -> Cut:
    is_lazy = [isinstance(array, da.Array) for array in arrays]
    grids = [Grid(getattr(a, "chunks", None) or [(n,) for n in a.shape], a.dtype) for a in arrays]
    task_bytes = parse_bytes(dask.config.get("array.chunk-size"))
    cut = cutting.choose(plans, grids, is_lazy, task_bytes)
    for array, grid, gathered in zip(cut.plan.arrays, grids, cut.gathered, strict=True):
        if gathered and array.nbytes > _LARGE * max(task_bytes, grid.largest_bytes):
            warnings.warn(
                f"{cut.plan.kernel}: each task may use much of '{array.name}' ({array.note or 'see kernel.plan'}), "
                f"so a worker must hold all {size(array.nbytes)} of it. If that is not so, pass access=.",
                SplitWarning,
                stacklevel=4,
            )
    return cut


def _whole(plan: Plan, request: Request) -> Cut:
    """One task that holds everything, as a comparison with an unsplit launch must."""
    arrays = tuple(
        replace(array, reach=Whole(), written=own.written, merge=Merge.RANGE if own.written else Merge.NONE)
        for array, own in zip(plan.arrays, request.buffers, strict=True)
    )
    return Cut(replace(plan, arrays=arrays), [(0, plan.length)], [True] * len(arrays))


def _rule(kernel: str, array: ArrayPlan, frame: Frame) -> Rule:
    label = f"{kernel}: argument '{array.name}'"
    atomic = array.atomic if array.merge is Merge.ACCUMULATE else None
    if atomic is not None and array.itemsize % atomic.dtype.itemsize:
        raise ArgumentTypeError(
            f"{label} is {frame.dtype}, so a block could end inside one of its {atomic.dtype} counters. "
            f"Pass it as {atomic.dtype}."
        )
    return Rule(label, frame, array.merge, atomic, array.cells)


@contextmanager
def _without_collections() -> Iterator[None]:
    """A graph has no cycles, and searching it for them as it grows takes longer than building it.

    Dask's own ``disable_gc`` can leave the collector off for good when two threads use it.
    """
    if not gc.isenabled():
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()


@_without_collections()
def _outputs(work: Work, cut: Cut, arrays: Sequence[Any], arguments: Arguments) -> list[Any]:
    """Each array as the launch leaves it."""
    plan = cut.plan
    touches = [[array.touch(plan.dimension, *items) for items in cut.tasks] for array in plan.arrays]
    inputs = list(map(_in_blocks, arrays, cut.gathered, touches, strict=True))
    slots = [arg.number if isinstance(arg, ArraySlot) else None for arg in work.call.args]
    token = tokenize(
        repr((work.source, work.name, work.check, work.call.devices, work.call.shares, work.call.memory)),
        ([getattr(value, "size", value) for value in arguments.values], slots, [a.name for a in inputs]),
        repr((work.ndrange, work.dimension, cut.tasks)),
        (work.access, repr(touches)) if work.access else None,  # such a function may look at data
    )
    wirings = [
        graph.Wiring(rule, array.name, Grid(array.chunks, array.dtype), used)
        for rule, array, used in zip(work.rules, inputs, touches, strict=True)
    ]
    name = f"{plan.kernel}-{token}"
    common = HighLevelGraph.from_collections(name, graph.launches(name, work, cut.tasks, wirings), inputs)
    for number, (array, wiring) in enumerate(zip(plan.arrays, wirings, strict=True)):
        if array.written:
            own, before = f"{plan.kernel}_{array.name}-{token}", inputs[number]
            layers = {**common.layers, own: MaterializedLayer(wiring.finish(own))}
            whole = HighLevelGraph(layers, {**common.dependencies, own: {name, *before.__dask_layers__()}})
            inputs[number] = _dask.Array(whole, own, before.chunks, meta=np.empty(0, before.dtype))
    return inputs


def _in_blocks(array: Any, gathered: bool, touches: Sequence[Touch]) -> Any:
    """A Dask array. One from NumPy is cut where the tasks' footprints start."""
    if isinstance(array, da.Array):
        return _dask.rechunk(array, -1, method="tasks") if gathered else array
    frame, chunks = Frame(array.shape, array.dtype), [(length,) for length in array.shape]
    regions = [] if gathered else [used.fetch or used.send for used in touches]
    corners = [min(frame.rects(region)) for region in regions if region]
    for axis, length in enumerate(array.shape):
        if starts := sorted({corner[axis][0] for corner in corners})[1:]:
            chunks[axis] = tuple(np.diff([0, *starts, length]).tolist())
            break
    return _dask.from_array(array, chunks=tuple(chunks))
