"""``check=True``: runs on copies, and compares each device's part with an unsplit run on that same device."""

import time
from dataclasses import replace

import numpy as np
import numpy.typing as npt

from splitcl.errors import MismatchError
from splitcl.execution import outcome, signals
from splitcl.execution.job import Job, Roster
from splitcl.execution.launch import Launch
from splitcl.language.ranges import NOTHING, span
from splitcl.language.signature import Parameter
from splitcl.planning import datatypes
from splitcl.planning.arguments import Operand
from splitcl.planning.plan import ArrayPlan, Merge, Plan
from splitcl.planning.planner import make_plan
from splitcl.reporting.report import Report
from splitcl.runtime.slots import Bytes, host_bytes
from splitcl.runtime.transfers import box_view

Mask = npt.NDArray[np.bool_]

# A CPU runtime rounds a work-item differently when it falls in a group's scalar tail than in its vector body.
_ROUNDING = 16
_CHUNKS = 8  # a launch that is one chunk could show no fault of splitting


def run_checked(job: Job, began: float, *, progress: bool) -> Report:
    """The user's arrays change only once every result has passed."""
    if job.plan.refusal:
        return Launch(job, began).run(progress=progress)
    try:
        report, results = _run_on_copies(job, began, progress)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) or hasattr(error, "done"):  # it speaks of the copies
            outcome.annotate(error, job.plan, NOTHING, NOTHING)
        raise
    raised: list[BaseException] = []
    with signals.deferred(raised.append):
        for operand, result in results:
            operand.data[:] = result
            operand.write_back()
            if operand.storage is not None:
                operand.storage.wrote(None, span(0, operand.nbytes))
        job.finished = True
    if raised:
        raise outcome.annotate(raised[0], job.plan, span(job.plan.start, job.plan.stop), NOTHING)
    report.seconds = time.perf_counter() - began
    return report


def _run_on_copies(job: Job, began: float, progress: bool) -> tuple[Report, list[tuple[Operand, Bytes]]]:
    """The split launch's report, and what it computed for each written array."""
    split = replace(_on_copies(job, *_guarded(job), job.roster), least_chunks=_CHUNKS)
    report = Launch(split, began).run(progress=progress)
    unsplit = make_plan(job.request._replace(refusal="it is the reference of check=True"), {})
    references = {}
    for position in sorted({chunk.device for chunk in report.chunks}):
        device = replace(job.roster.devices[position], memory_limit=None)
        references[position] = _on_copies(job, unsplit, "auto", Roster.of((device,), True, None))
        Launch(references[position], began).run()
    results = []
    for number, operand in enumerate(job.arguments.operands):
        if operand.written:
            results.append((operand, split.arguments.operands[number].data))
            expected = {
                position: other.arguments.operands[number].data for position, other in references.items()
            }
            _compare(job, number, results[-1][1], expected, report)
    return report, results


def _guarded(job: Job) -> tuple[Plan, str]:
    """A wrong ``access=`` shows only on copies, and must not reach outside their buffers."""
    if not job.plan.is_declared:
        return job.plan, job.memory
    arrays = tuple(replace(array, guarded=array.is_declared) for array in job.plan.arrays)
    return replace(job.plan, arrays=arrays), "copy"


def _on_copies(job: Job, plan: Plan, memory: str, roster: Roster) -> Job:
    operands = []
    for operand in job.arguments.operands:
        if operand.storage is not None:
            operand.storage.to_host(span(0, operand.nbytes))
        data = operand.data
        if operand.written:
            data = host_bytes(operand.nbytes)
            data[:] = operand.data
        operands.append(
            Operand(operand.name, operand.parameters, operand.written, operand.nbytes, operand.itemsize, data)
        )
    return replace(
        job, plan=plan, memory=memory, roster=roster, arguments=job.arguments._replace(operands=operands)
    )


def _compare(job: Job, number: int, result: Bytes, expected: dict[int, Bytes], report: Report) -> None:
    array, operand = job.plan.arrays[number], job.arguments.operands[number]
    parameter = job.variant.parameters[operand.parameters[0]]
    differs = {position: _differs(result, reference, parameter) for position, reference in expected.items()}
    wrong = np.logical_and.reduce(list(differs.values()))  # where no device is known to own it, any may
    first, *others = expected.values()
    if array.merge is Merge.ACCUMULATE and any(not np.array_equal(first, other) for other in others):
        return  # the devices round items into different bins, so no one device's counts are the answer
    owners = np.full(result.size if array.merge is Merge.RANGE else 0, -1, np.int16)
    for chunk in report.chunks if array.merge is Merge.RANGE else ():
        for box in array.touch(job.plan.dimension, chunk.start, chunk.stop).fetch.boxes:
            part = box_view(differs[chunk.device].view(np.uint8), box.start, box)
            box_view(wrong.view(np.uint8), box.start, box)[...] = part
            if part.any():
                owners[box.start : box.stop][owners[box.start : box.stop] < 0] = chunk.device
    if wrong.any():
        at = int(wrong.argmax())
        owned = array.merge is Merge.RANGE and owners[at] >= 0
        names = " or ".join(job.roster.devices[p].name for p in ([int(owners[at])] if owned else expected))
        raise MismatchError(
            f"{job.plan.kernel}: check found that '{array.name}' differs from an unsplit run, first at flat index "
            f"{at // array.itemsize}, on {names}. Likely cause: {_cause(job.plan, array)}. No array was changed."
        )


def _differs(result: Bytes, reference: Bytes, parameter: Parameter) -> Mask:
    """For each byte, whether it differs by more than one device's own rounding."""
    differs: Mask = result != reference
    dtype = parameter.dtype
    if (
        dtype is not None and (padding := datatypes.padding(parameter)).any()
    ):  # a store may put anything there
        differs &= ~np.resize(padding, differs.size)
    if dtype is not None and dtype.kind == "f" and differs.any() and not result.size % dtype.itemsize:
        got, wanted = result.view(dtype), reference.view(dtype)
        tolerance = _ROUNDING * float(np.finfo(dtype).eps)
        finite = np.abs(wanted[np.isfinite(wanted)])
        typical = float(np.median(finite)) if finite.size else 0.0  # what cancellation leaves an error beside
        differs &= ~np.isclose(got, wanted, tolerance, tolerance * typical, equal_nan=True).repeat(
            dtype.itemsize
        )
    return differs


def _cause(plan: Plan, array: ArrayPlan) -> str:
    if declared := [f"'{other.name}'" for other in plan.arrays if other.is_declared]:
        return f"access= leaves out elements of {' or '.join(declared)} that the kernel uses"
    if array.merge is Merge.CHANGED:
        return f"a race: several work-groups write the same element of '{array.name}'"
    if raced := [f"'{other.name}'" for other in plan.arrays if other.read and other.written]:
        return f"a race: one work-group reads elements of {' or '.join(raced)} that another writes"
    return "the kernel uses uninitialised memory or addresses, or reads outside an array"
