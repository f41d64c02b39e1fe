"""One round of a launch: a team's lanes run, then their results merge. A launch needs more only after a fault."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from splitcl.errors import CapacityError, DeviceError
from splitcl.execution import tasks
from splitcl.execution.job import lack_of_room
from splitcl.execution.staffing import Assignment, Staffing
from splitcl.language.ranges import Range
from splitcl.planning import merges
from splitcl.planning.layout import Layout, Mode
from splitcl.planning.plan import Merge
from splitcl.runtime import copier
from splitcl.runtime.holders import Held, Holder, InPlace, Resident, Streamed
from splitcl.runtime.lane import Lane
from splitcl.runtime.programs import Program
from splitcl.runtime.residency import HostClaim
from splitcl.runtime.slots import Bytes, host_bytes
from splitcl.runtime.transfers import Route
from splitcl.scheduling.schedule import Schedule

_SLOTS = 12  # shared by a round's lanes, which bounds the host memory that staging takes
_DEEPEST = 7
_PATIENCE = 0.05  # seconds between looks for an interrupt, while another launch has a device
_STAGED_BY_KERNEL = 1 << 20


class Unfit(Exception):
    """A device could not be made ready. No lane has started."""

    def __init__(self, position: int, cause: Exception) -> None:
        self.position = position
        self.cause = cause


class Round:
    def __init__(
        self,
        staffing: Staffing,
        assignment: Assignment,
        todo: Sequence[Range],
        pinned: Sequence[Sequence[Range]],
        began: float,
        advance: Callable[[int], None] | None,
    ) -> None:
        self.assignment = assignment
        self.lanes: list[Lane] = []
        self.seconds = 0.0
        self._job = job = staffing.job
        self._pinned = pinned
        self._began = began
        self._advance = advance
        self._snapshots: dict[int, Bytes] = {}
        self._resident = staffing.residency(assignment)
        team = assignment.team
        self._ready = [self._make_ready(staffing, position) for position in team]
        paces = [staffing.pace(position, team) for position in team]
        self._copying = max(1, sum(set(layout.modes) != {Mode.IN_PLACE} for _, layout in self._ready))
        parts = assignment.parts or [list(todo)] * len(team)
        self._segments = [
            [segment for whole in part for segment in layout.segments(*whole)]
            if Mode.RESIDENT in layout.modes
            else part
            for part, (_, layout) in zip(parts, self._ready, strict=True)
        ]
        plan = job.plan
        grain = plan.granule if plan.granule > 1 else 512 if plan.dimension == 0 else 4
        queues = self._segments if assignment.parts else [list(todo)]
        self.schedule = Schedule(paces, queues, plan.granule, grain, assignment.deadline)

    def _make_ready(self, staffing: Staffing, position: int) -> tuple[Program, Layout]:
        job = self._job
        device = job.roster.devices[position]
        try:
            program = job.recipe.program(device, job.plan)
            local_bytes = program.local_bytes + job.arguments.local_bytes
            if lack := lack_of_room(device, job.plan.ndrange, program.largest_group, local_bytes):
                raise DeviceError(f"{job.plan.kernel} {lack}.")
            layout = staffing.layout(position, self._resident, alone=len(self.assignment.team) == 1)
            if layout.shortfall:
                raise CapacityError(f"{job.plan.kernel} does not fit: {layout.shortfall}.")
            # What staging sets up once a process belongs with the build, not in some later launch's time.
            if not device.connection.on_host or staffing.loads[position].staged > _STAGED_BY_KERNEL:
                copier.engine()
        except Exception as error:
            raise Unfit(position, error) from error
        return program, layout

    def run(self) -> None:
        """Take the devices, in one order for all threads, and run."""
        job = self._job
        connections = [job.roster.devices[position].connection for position in self.assignment.team]
        if len(connections) > 1:
            tasks.load_dask()
        with ExitStack() as stack:
            for lock in sorted((connection.lock for connection in connections), key=id):
                while not lock.acquire(timeout=_PATIENCE):
                    if self.schedule.cancelled:
                        return
                stack.callback(lock.release)
            start = time.perf_counter()
            for operand, used, stays in zip(
                job.arguments.operands, job.plan.whole, self._resident, strict=True
            ):
                if operand.storage is not None and not stays:
                    claim = HostClaim(operand.storage, used.needed, used.changed)
                    stack.callback(lambda claim=claim: claim.release(self.completed))  # type: ignore[misc]
            lanes = [self._lane(number, stack) for number in range(len(connections))]
            self.lanes = lanes
            tasks.execute(lanes, self.schedule, self._merge)
            self.seconds = time.perf_counter() - start

    @property
    def completed(self) -> bool:
        return bool(self.lanes) and not self.schedule.cancelled and not any(lane.error for lane in self.lanes)

    def _lane(self, number: int, stack: ExitStack) -> Lane:
        job, position = self._job, self.assignment.team[number]
        connection, (program, layout) = job.roster.devices[position].connection, self._ready[number]
        depth = min(3 if connection.on_host else _DEEPEST, max(2, _SLOTS // self._copying))
        if Mode.IN_PLACE in layout.modes and Mode.STREAMED not in layout.modes:
            depth = 2  # the next chunk is queued while one runs
        with_card = any(not job.roster.devices[p].connection.on_host for p in self.assignment.team)
        try:
            stack.callback(connection.pool.rest)
            queues = connection.queues_beside_card if with_card else connection.queues
            holders = [self._holder(position, layout, index, stack) for index in range(len(layout.modes))]
            if not connection.on_host:
                connection.slots.reserve(depth)
        except Exception as error:
            raise Unfit(position, error) from error
        return Lane(
            number,
            position,
            connection,
            queues,
            program,
            layout,
            job.arguments,
            holders,
            self._segments[number],
            depth,
            job.roster.records[position],
            self._began,
            self._advance,
        )

    def _holder(self, position: int, layout: Layout, index: int, stack: ExitStack) -> Holder:
        job = self._job
        connection = job.roster.devices[position].connection
        operand, array, used = job.arguments.operands[index], job.plan.arrays[index], job.plan.whole[index]
        mode, alignment = layout.modes[index], layout.alignments[index]
        if mode is Mode.IN_PLACE:
            return InPlace(connection, operand, alignment, layout.room.largest_buffer)
        if mode is Mode.RESIDENT:
            return Resident(connection, operand.storage, alignment)
        if mode is Mode.STREAMED or not used.stop:
            return Streamed(operand, alignment, self._pinned[index], array.guarded)
        base = used.base(alignment)
        blocks = connection.pool.take(
            [used.stop - base], layout.room.budget, exact=layout.spare < used.stop * 2
        )
        if blocks is None:
            raise CapacityError(f"{job.plan.kernel}: {layout.room.name} has no room for '{array.name}'.")
        stack.callback(connection.pool.give, blocks)
        own = Route(operand.data, operand.origin, blocks[0].buffer, base, self._pinned[index])
        if not array.deferred or len(self._ready) == 1:
            return Held("whole copy", own, own if array.deferred else None)
        private = Route(host_bytes(used.stop - used.start), used.start, own.buffer, base)
        if array.atomic is not None:
            return Held(
                "accumulator",
                private._replace(host=merges.identity(array.atomic, private.host.size)),
                private,
            )
        if index not in self._snapshots:
            self._snapshots[index] = operand.data[
                used.start - operand.origin : used.stop - operand.origin
            ].copy()
        return Held("snapshot", private._replace(host=self._snapshots[index]), private)

    def _merge(self) -> None:
        job = self._job
        for lane in self.lanes:
            for index, holder in enumerate(lane.holders):
                if not isinstance(holder, Held) or holder.result is None or holder.strategy == "whole copy":
                    continue
                operand, array, origin = (
                    job.arguments.operands[index],
                    job.plan.arrays[index],
                    holder.result.origin,
                )
                for start, stop in holder.changed:
                    target = operand.data[start - operand.origin : stop - operand.origin]
                    part = slice(start - origin, stop - origin)
                    if array.merge is Merge.ACCUMULATE and array.atomic is not None:
                        merges.accumulate(target, holder.result.host[part], array.atomic)
                    else:
                        merges.merge_changed(
                            target, self._snapshots[index][part], holder.result.host[part], array.cells, start
                        )
