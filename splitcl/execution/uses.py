"""What a repeated launch uses of its resident arrays, for each value of the scalars that decide its footprints."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from splitcl.execution.job import Job
from splitcl.language.ranges import Ranges
from splitcl.planning.layout import Layout, Mode
from splitcl.planning.plan import Plan
from splitcl.planning.planner import Request, in_one_piece

_Stored = tuple[
    tuple[int, int | None], ...
]  # each one's number, and its alignment unless it is used in place


class Use(NamedTuple):
    """One resident array's."""

    name: str
    parameters: tuple[int, ...]
    window: tuple[int, int, int] | None  # its start, stop and alignment, unless it is used in place
    needed: Ranges
    changed: Ranges


class Uses:
    """It holds no array. A launch that copies, or that has access functions, allows only its own scalars."""

    def __init__(self, job: Job, layout: Layout) -> None:
        plan, self._request = job.plan, job.request
        self._stored = tuple(
            (number, None if mode is Mode.IN_PLACE else layout.alignments[number])
            for number, (operand, mode) in enumerate(zip(job.arguments.operands, layout.modes, strict=True))
            if operand.storage is not None
        )
        self._fixed = plan.is_declared or plan.refusal or any(mode.is_copied for mode in layout.modes)
        self._cost, self._usual = plan.cost, _uses(job.request, plan, self._stored)

    def of(self, values: Sequence[Any]) -> list[Use] | None:
        """None if these packed arguments need planning. Raises if an access is surely out of range."""
        scalars = tuple([(index, values[index]) for index, _ in self._request.scalars])
        if scalars == self._request.scalars:
            return self._usual
        if self._fixed:
            return None
        cost, found = _analysed(self._request._replace(scalars=scalars), self._stored)
        alike = all(
            bool(a.needed or a.changed) == bool(b.needed or b.changed)
            for a, b in zip(found, self._usual, strict=True)
        )
        return (
            found if alike and cost <= 2 * self._cost else None
        )  # on costlier work another team may be faster


@lru_cache(maxsize=4096)
def _analysed(request: Request, stored: _Stored) -> tuple[float, list[Use]]:
    plan = in_one_piece(request)
    return plan.cost, _uses(request, plan, stored)


def _uses(request: Request, plan: Plan, stored: _Stored) -> list[Use]:
    found = []
    for number, alignment in stored:
        buffer, used = (
            request.buffers[number],
            plan.arrays[number].touch(plan.dimension, plan.start, plan.stop),
        )
        window = None if alignment is None else (used.base(alignment), used.stop, alignment)
        found.append(Use(buffer.name, buffer.parameters, window, used.needed, used.changed))
    return found
