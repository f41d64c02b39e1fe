"""What a worker runs: one ordinary split launch of a run of work-groups, on windows made from blocks."""

import hashlib
import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from splitcl.cluster import staging
from splitcl.cluster.arguments import for_planning
from splitcl.cluster.blocks import Rule
from splitcl.cluster.windows import Need, Window
from splitcl.errors import DeviceError
from splitcl.execution.check import run_checked
from splitcl.execution.job import Call, Job, prepare
from splitcl.execution.recipe import MustRunUnsplit, recipe_for
from splitcl.language.footprints import NDRange
from splitcl.language.ranges import Range
from splitcl.language.source import Source
from splitcl.language.translation import Translation
from splitcl.planning.plan import ArrayPlan, Merge
from splitcl.planning.planner import candidates, with_granule
from splitcl.planning.reaches import AccessFunction
from splitcl.planning.windows import Touch


@dataclass(frozen=True)
class Work:
    """What all the tasks of one lazy call share. It enters the graph once."""

    source: Source
    name: str | None
    access: Mapping[str, AccessFunction]
    call: Call  # with slots for its arrays
    check: bool
    ndrange: NDRange
    dimension: int
    granule: int
    foreseen: frozenset[str]  # the fingerprints of the readings that the graph was planned for
    rules: tuple[Rule, ...]


def fingerprint(translation: Translation) -> str:
    return hashlib.sha256(translation.text.encode()).hexdigest()


def launch(work: Work, items: Range, needs: Sequence[Need], *blocks: Any) -> Any:
    """Return a tuple of the blocks and patches that ``needs`` lists; or, if there is only one, that one."""
    while True:
        try:
            windows = _attempt(work, items, needs, blocks)
        except MustRunUnsplit:  # planning again finds out why, and reports it
            continue
        results = [result for window in windows for result in window.results()]
        return results[0] if len(results) == 1 else tuple(results)


def _attempt(work: Work, items: Range, needs: Sequence[Need], blocks: Sequence[Any]) -> list[Window]:
    began = time.perf_counter()
    job = prepare(recipe_for(work.source, work.name), work.access, for_planning(work.call))
    if not work.check:
        _narrow(job, work, items, needs)
    devices = [job.roster.devices[position] for position in job.roster.usable]
    shifts = all(device.connection.addressing.shifts_pointers for device in devices)
    remaining, windows = iter(blocks), []
    for operand, array, used, rule, need in zip(
        job.arguments.operands, job.plan.arrays, job.plan.whole, work.rules, needs, strict=True
    ):
        own = list(itertools.islice(remaining, len(need.inputs)))
        window = Window(rule, need, own, (used.start, used.stop), from_zero=not (shifts and array.shifted))
        operand.array, operand.origin, operand.needs_copy = window.data, window.origin, False
        operand.written = rule.merge is not Merge.NONE  # any other window may be a block of Dask's
        windows.append(window)
    if work.check:
        run_checked(job, began, progress=False)
    else:
        staging.run(job, windows, began)
    return windows


def _narrow(job: Job, work: Work, items: Range, needs: Sequence[Need]) -> None:
    """Limit a job to one task's work-items, and make sure that its devices need no more than was planned."""
    plans = candidates(job.request, work.access)
    if plans[0].refusal:
        raise _unforeseen(job, plans[0].refusal)
    plan = next(plan for plan in plans if plan.dimension == work.dimension)
    if plan.ndrange != work.ndrange:
        raise _unforeseen(job, f"it has work-groups of {plan.ndrange.local}")
    if items[0] % plan.granule:  # this reading's writes are disjoint between other cuts than the graph's
        plan = with_granule(plan, work.granule)
    job.plan = replace(plan, start=items[0], stop=items[1])
    foreseen = all(fingerprint(translation) in work.foreseen for translation in job.request.translations)
    for array, used, rule, need in zip(plan.arrays, job.plan.whole, work.rules, needs, strict=True):
        # The plan for all readings is sound for each, even where that one's own ranges were widened more.
        if (not foreseen or array.is_declared) and not _as_planned(array, used, rule, need):
            raise _unforeseen(job, f"it uses '{array.name}' in a way that the graph did not provide for")


def _as_planned(array: ArrayPlan, used: Touch, rule: Rule, need: Need) -> bool:
    if used.send - need.send or used.fetch - need.fetch:
        return False
    if rule.merge is Merge.RANGE and need.fetch - need.send - used.fetch:
        return False  # the graph counts on these bytes being written
    if rule.merge is Merge.CHANGED and array.written and array.cells != rule.cells:
        return False
    return not (used.send or used.fetch) or array.atomic == rule.atomic


def _unforeseen(job: Job, problem: str) -> DeviceError:
    names = " and ".join(job.roster.devices[position].name for position in job.roster.usable)
    return DeviceError(
        f"{job.plan.kernel} cannot run by block on {names}: {problem}. If the source tests a driver's macro, "
        "fix that macro with -D or -U in options. An access= function must give the same ranges on every worker."
    )
