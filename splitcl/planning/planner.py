"""From footprints to a plan: the split dimension, the granule, and a merge rule for each array."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from splitcl.errors import ArgumentValueError, OutOfRangeError
from splitcl.language.footprints import Analysis, Footprint, NDRange, analyse
from splitcl.language.signature import Parameter
from splitcl.language.translation import Translation
from splitcl.planning import datatypes
from splitcl.planning.geometry import has_partial_groups
from splitcl.planning.plan import ArrayPlan, Merge, Plan
from splitcl.planning.reaches import AccessFunction, Declared, Whole
from splitcl.planning.windows import carried_size

_ENOUGH_GRANULES = 16
_DECLARED_GRANULES = 256
_UNKNOWN_COST = 100.0


class Buffer(NamedTuple):
    """What planning needs to know of an operand."""

    name: str
    parameters: tuple[int, ...]
    written: bool
    nbytes: int
    itemsize: int


class Request(NamedTuple):
    """Everything that a plan depends on. It holds no array, so it can key a cache."""

    kernel: str
    parameters: tuple[Parameter, ...]
    translations: tuple[Translation, ...]  # one for each variant of the source; none if it is not understood
    refusal: str | None
    scalars: tuple[tuple[int, bytes], ...]
    ndrange: NDRange
    buffers: tuple[Buffer, ...]


def make_plan(request: Request, access: Mapping[str, AccessFunction]) -> Plan:
    """The best plan for a launch. Access functions may look at data, so plans that use them are not kept."""
    return _best(candidates(request, access)) if access else _inferred_plan(request)


@lru_cache(maxsize=64)
def _inferred_plan(request: Request) -> Plan:
    return _best(candidates(request, {}))


def in_one_piece(request: Request) -> Plan:
    """The footprints of a launch that is not split. With no merge rules to find, it takes a fraction of the time."""
    analysis = _analyse(request)
    arrays = tuple(_array(request, number, analysis, {}) for number in range(len(request.buffers)))
    return replace(_unsplit(request, "it is repeated", analysis.cost), arrays=arrays)


def candidates(request: Request, access: Mapping[str, AccessFunction]) -> list[Plan]:
    """A plan for each dimension that could be split, or the one unsplit plan."""
    names = [p.name for p in request.parameters if p.space in ("global", "constant")]
    if unknown := sorted(set(access) - set(names)):
        raise ArgumentValueError(f"{request.kernel}: access names {unknown}, but the arrays are {names}.")
    if refusal := _refusal(request):
        return [_unsplit(request, refusal, _UNKNOWN_COST)]
    analysis = _analyse(request)
    if analysis.refusal:
        return [_unsplit(request, analysis.refusal, analysis.cost)]
    if request.ndrange.local is None and any(t.observes_groups for t in request.translations):
        reason = "the kernel observes its work-groups, and no local_size was given"
        return [_unsplit(request, reason, analysis.cost)]
    arrays = [_array(request, number, analysis, access) for number in range(len(request.buffers))]
    last = len(request.ndrange.size) - 1
    return [_along(request, dim, arrays, analysis.cost) for dim in range(last if access else 0, last + 1)]


def _refusal(request: Request) -> str | None:
    if 0 in request.ndrange.size:
        return "global_size is zero"
    if has_partial_groups(request.ndrange):
        return "local_size does not divide global_size"
    return request.refusal or next((t.refusal for t in request.translations if t.refusal), None)


@lru_cache(maxsize=64)
def _analyse(request: Request) -> Analysis:
    pointers = (i for i, p in enumerate(request.parameters) if p.space in ("global", "constant"))
    numbers: dict[int, int | None] = dict.fromkeys(pointers)
    numbers |= {index: number for number, buffer in enumerate(request.buffers) for index in buffer.parameters}
    scalars = {
        index: datatypes.unpack(request.parameters[index], packed) for index, packed in request.scalars
    }
    analysis = analyse(request.translations, scalars, request.ndrange, numbers)
    if analysis.used_nulls:
        name = request.parameters[analysis.used_nulls[0]].name
        raise OutOfRangeError(
            f"{request.kernel}: '{name}' is None, but the launch would access it. Pass an array."
        )
    for number, buffer in enumerate(request.buffers):
        _check_bounds(request.kernel, buffer, analysis.footprints[number].certain())
    return analysis


def _check_bounds(kernel: str, buffer: Buffer, certain: tuple[int, int] | None) -> None:
    if certain is not None and (certain[0] < 0 or certain[1] > buffer.nbytes):
        element = (certain[0] if certain[0] < 0 else certain[1] - 1) // buffer.itemsize
        raise OutOfRangeError(
            f"{kernel}: the launch would access element {element} of '{buffer.name}', which has "
            f"{buffer.nbytes // buffer.itemsize} elements. Check global_size, the scalar arguments and the "
            "array's size, or guard the access in the kernel."
        )


def _alignment(request: Request, buffer: Buffer) -> int:
    known = [t.alignment.get(index, 1) for t in request.translations for index in buffer.parameters]
    return max(known, default=128)


def _unsplit(request: Request, reason: str, cost: float) -> Plan:
    arrays = tuple(
        ArrayPlan(
            buffer.name,
            buffer.nbytes,
            buffer.itemsize,
            Whole(),
            read=True,
            written=buffer.written,
            alignment=_alignment(request, buffer),
            shifted=False,
            merge=Merge.RANGE if buffer.written else Merge.NONE,
        )
        for buffer in request.buffers
    )
    shape, length = request.ndrange, request.ndrange.size[-1]
    return Plan(request.kernel, shape, len(shape.size) - 1, length or 1, 0, length, arrays, cost, reason)


def _array(
    request: Request, number: int, analysis: Analysis, access: Mapping[str, AccessFunction]
) -> ArrayPlan:
    buffer, footprint = request.buffers[number], analysis.footprints[number]
    parameters = [request.parameters[index] for index in buffer.parameters]
    array = ArrayPlan(
        buffer.name,
        buffer.nbytes,
        buffer.itemsize,
        footprint,
        read=any(index in t.read for t in request.translations for index in buffer.parameters),
        written=buffer.written,
        alignment=_alignment(request, buffer),
        shifted=all(parameter.space == "global" for parameter in parameters),
        atomic=footprint.atomic,
        cells=footprint.cells,
        note=footprint.note,
    )
    # A declaration speaks for one parameter, so it cannot cover an array that is given twice.
    if len(parameters) > 1 or buffer.name not in access:
        return array
    label = f"{request.kernel}: access['{buffer.name}']"
    shape = request.ndrange
    declared = Declared(label, access[buffer.name], buffer.itemsize, shape.offset[-1], shape.size[-1])
    return replace(array, reach=declared, note="the ranges come from access=")


def _along(request: Request, dimension: int, arrays: list[ArrayPlan], cost: float) -> Plan:
    shape = request.ndrange
    length = shape.size[dimension]
    granule = shape.local[dimension] if shape.local else 1
    if any(array.written and array.is_declared for array in arrays):
        granule *= -(-length // (granule * _DECLARED_GRANULES))
    ruled = tuple(_with_rule(array, dimension, granule, length) for array in arrays)
    # Writes that take a flat id apart may be disjoint only between whole rows.
    overlapping = [a.reach for a in ruled if a.merge is Merge.CHANGED and isinstance(a.reach, Footprint)]
    rows = math.lcm(granule, *(reach.period(dimension) for reach in overlapping))
    if granule < rows <= length // 2 and any(reach.disjoint(dimension, rows) for reach in overlapping):
        granule, ruled = rows, tuple(_with_rule(array, dimension, rows, length) for array in arrays)
    return Plan(request.kernel, shape, dimension, granule, 0, length, ruled, cost)


def with_granule(plan: Plan, granule: int) -> Plan:
    """The plan for chunks that are cut on multiples of another granule, between which writes may overlap."""
    arrays = tuple(_with_rule(array, plan.dimension, granule, plan.length) for array in plan.arrays)
    return replace(plan, granule=granule, arrays=arrays)


def _with_rule(array: ArrayPlan, dimension: int, granule: int, length: int) -> ArrayPlan:
    """Inferred arrays are remembered even in a plan whose other arrays are declared."""
    return (_rule.__wrapped__ if array.is_declared else _rule)(array, dimension, granule, length)


@lru_cache(maxsize=256)
def _rule(array: ArrayPlan, dimension: int, granule: int, length: int) -> ArrayPlan:
    if not array.written or not array.touch(dimension, 0, length).fetch:
        array = replace(array, written=False)
    elif array.atomic is not None:
        return replace(array, merge=Merge.ACCUMULATE)
    elif array.reach.disjoint(dimension, granule):
        array = replace(array, merge=Merge.RANGE)
    else:
        return replace(array, merge=Merge.CHANGED, note=array.note or "chunks' writes may overlap")
    return replace(array, shared=_is_shared(array, dimension, granule, length))


def _is_shared(array: ArrayPlan, dimension: int, granule: int, length: int) -> bool:
    """Whether one small chunk from the middle needs far more than its part of the array."""
    if array.is_declared:
        return False
    granules = length // granule
    size, start = max(1, granules // 64) * granule, granules // 2 * granule
    part, whole = array.touch(dimension, start, start + size).send, array.touch(dimension, 0, length).send
    if not part or size == length:
        return False
    plain = not any(box.steps for box in part.boxes)
    return part.size >= whole.size or (plain and part.size * length > 4 * whole.size * size)


def _best(plans: list[Plan]) -> Plan:
    if len(plans) == 1:
        return plans[0]
    enough = min(_ENOUGH_GRANULES, max(plan.granules for plan in plans))
    able = [plan for plan in reversed(plans) if plan.granules >= enough]
    return min(able, key=bytes_moved)


def bytes_moved(plan: Plan) -> float:
    """What four devices with their own memory would move. Strided bytes and merged bytes cost more."""
    total = 0.0
    for start, stop in plan.even_chunks(4):
        for array, used, whole in zip(plan.arrays, plan.touches(start, stop), plan.whole, strict=True):
            if array.deferred:
                total += 3 * (whole.stop - whole.start)
                continue
            for region in (used.send, used.fetch):
                spread = bool(region) and region.stop - region.start > 2 * region.size
                total += carried_size(region) * (1.1 if spread else 1)
    return total
