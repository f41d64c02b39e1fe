"""What a repeated launch uses of its resident arrays, for each value of the scalars that decide its footprints."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from splitcl.execution.job import Job
from splitcl.language.ranges import Ranges
from splitcl.planning.layout import Layout, Mode
from splitcl.planning.plan import Plan
from splitcl.planning.planner import in_one_piece

_MOST_KEPT = 1024


class Use(NamedTuple):
    """One resident array's."""

    name: str
    parameters: list[int]
    window: tuple[int, int, int] | None  # its start, stop and alignment, unless it is used in place
    needed: Ranges
    changed: Ranges


class Uses:
    """It holds no array. A launch that copies, or that has access functions, allows only its own scalars."""

    def __init__(self, job: Job, layout: Layout) -> None:
        plan = job.plan
        self._plan = replace(plan, arrays=())
        self._stored = [
            (number, operand.parameters, None if mode is Mode.IN_PLACE else layout.alignments[number])
            for number, (operand, mode) in enumerate(zip(job.arguments.operands, layout.modes, strict=True))
            if operand.storage is not None
        ]
        fixed = plan.is_declared or plan.refusal or any(mode.is_copied for mode in layout.modes)
        self._request = None if fixed else job.request
        self._deciding = [index for index, _ in job.request.scalars]
        self._known = {tuple(packed for _, packed in job.request.scalars): self._under(plan)}

    def of(self, values: Sequence[Any]) -> list[Use] | None:
        """None if these packed arguments need planning. Raises if an access is surely out of range."""
        scalars = tuple([values[index] for index in self._deciding])
        found = self._known.get(scalars)
        if found is None and self._request is not None:
            request = self._request._replace(scalars=tuple(zip(self._deciding, scalars, strict=True)))
            plan = in_one_piece(request, self._plan)
            if plan.cost <= 2 * self._plan.cost:  # else another team may be faster
                found = self._under(plan)
                if len(self._known) < _MOST_KEPT:
                    self._known[scalars] = found
        return found

    def _under(self, plan: Plan) -> list[Use]:
        found = []
        for number, parameters, alignment in self._stored:
            array = plan.arrays[number]
            used = array.touch(plan.dimension, plan.start, plan.stop)
            window = None if alignment is None else (used.base(alignment), used.stop, alignment)
            found.append(Use(array.name, parameters, window, used.needed, used.changed))
        return found
