"""One round of a launch: a team's lanes run, then their results merge. A launch needs more only after a fault."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial

from splitcl.errors import CapacityError, DeviceError, Error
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

_SLOTS = 20  # shared by a round's lanes, which bounds the host memory that staging takes
_DEEPEST = 8
_STAGED_BY_KERNEL = 1 << 20


class Unfit(Exception):
    """A device could not be made ready. No lane has started."""

    def __init__(self, position: int, cause: Exception) -> None:
        self.position = position
        self.cause = cause


def is_fatal(error: BaseException) -> bool:
    """Whether an error ends the launch, rather than one device's part in it."""
    return not isinstance(error, Exception) or (
        isinstance(error, Error) and not isinstance(error, CapacityError)
    )


@cache
def lane_pool() -> ThreadPoolExecutor:
    """Only a launch that holds a device's lock has a task here for it, so tasks never queue."""
    return ThreadPoolExecutor(256, thread_name_prefix="splitcl-lane")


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
        staged = max(
            sum(
                sum(moved)
                for moved, mode, pins in zip(job.plan.traffic, layout.modes, pinned, strict=True)
                if mode is Mode.STREAMED and not pins and not staffing.loads[position].on_host
            )
            for position, (_, layout) in zip(team, self._ready, strict=True)
        )
        paces = [staffing.pace(position, team, staged) for position in team]
        parts = assignment.parts or [list(todo)] * len(team)
        self._segments = [
            [segment for whole in part for segment in layout.segments(*whole)]
            if Mode.RESIDENT in layout.modes
            else part
            for part, (_, layout) in zip(parts, self._ready, strict=True)
        ]
        plan = job.plan
        grain = plan.granule if plan.granule > 1 else 512 if plan.dimension == 0 else 4
        self.schedule = Schedule(paces, self._segments if assignment.parts else [todo], plan.granule, grain)

    def _make_ready(self, staffing: Staffing, position: int) -> tuple[Program, Layout]:
        job = self._job
        device = job.roster.devices[position]
        try:
            program = job.recipe.program(device, plain=job.plan.refusal is not None)
            local_bytes = program.local_bytes + job.arguments.local_bytes
            if lack := lack_of_room(device, job.plan.ndrange, program.largest_group, local_bytes):
                raise DeviceError(f"{job.plan.kernel} {lack}.")
            layout = staffing.layout(position, self._resident, alone=len(self.assignment.team) == 1)
            if layout.shortfall:
                raise CapacityError(f"{job.plan.kernel} does not fit: {layout.shortfall}.")
            if staffing.loads[position].moved > _STAGED_BY_KERNEL:
                copier.engine()
        except Exception as error:
            raise Unfit(position, error) from error
        return program, layout

    def run(self) -> None:
        """Take the devices, in one order for all threads, and run."""
        job = self._job
        connections = [job.roster.devices[position].connection for position in self.assignment.team]
        execute = _run_alone if len(connections) == 1 else _as_dask_tasks()
        with ExitStack() as stack:
            for connection in sorted(connections, key=id):
                stack.enter_context(connection.lock)
            start = time.perf_counter()
            for operand, used, stays in zip(
                job.arguments.operands, job.plan.whole, self._resident, strict=True
            ):
                if operand.storage is not None and not stays:
                    claim = HostClaim(operand.storage, used.needed, used.changed)
                    stack.callback(lambda claim=claim: claim.release(self.completed))  # type: ignore[misc]
            lanes = [self._lane(number, stack) for number in range(len(connections))]
            self.lanes = lanes
            execute(lanes, self.schedule, self._merge)
            self.seconds = time.perf_counter() - start

    @property
    def completed(self) -> bool:
        return bool(self.lanes) and not self.schedule.cancelled and not any(lane.error for lane in self.lanes)

    def _lane(self, number: int, stack: ExitStack) -> Lane:
        job, position = self._job, self.assignment.team[number]
        connection, (program, layout) = job.roster.devices[position].connection, self._ready[number]
        try:
            holders = [self._holder(position, layout, index, stack) for index in range(len(layout.modes))]
        except Exception as error:
            raise Unfit(position, error) from error
        depth = min(3 if connection.on_host else _DEEPEST, max(2, _SLOTS // len(self._ready)))
        if all(mode is Mode.IN_PLACE for mode in layout.modes):
            depth = 1
        return Lane(
            number,
            position,
            connection,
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


def _run_lane(lane: Lane, schedule: Schedule) -> None:
    lane.run(schedule)
    if lane.error is not None and is_fatal(lane.error):
        schedule.cancel()


def _run_alone(lanes: Sequence[Lane], schedule: Schedule, merge: Callable[[], None]) -> None:
    _run_lane(lanes[0], schedule)


@cache
def _as_dask_tasks() -> Callable[[Sequence[Lane], Schedule, Callable[[], None]], None]:
    """Dask takes long to import, and a launch with one lane does without it."""
    import threading

    from dask import threaded
    from dask.task_spec import Task, TaskRef

    def execute(lanes: Sequence[Lane], schedule: Schedule, merge: Callable[[], None]) -> None:
        running = [threading.Lock() for _ in range(len(lanes) + 1)]
        merged: list[bool] = []

        def lane_task(number: int) -> None:
            with running[number]:
                _run_lane(lanes[number], schedule)

        def merge_task(*_lanes: None) -> None:
            with running[-1]:
                if not merged:
                    merged.append(True)
                    merge()

        keys = [("lane", number) for number in range(len(lanes))]
        graph = {key: Task(key, partial(lane_task, key[1])) for key in keys}
        graph["merge", 0] = Task(("merge", 0), merge_task, *map(TaskRef, keys))
        try:
            threaded.get(graph, ("merge", 0), pool=lane_pool(), callbacks=(), chunksize=1)
        except BaseException:  # such as one from a signal handler: no lane may outlive the launch
            schedule.cancel()
            for lock in running[:-1]:
                with lock:
                    pass
            merge_task()
            raise

    return execute
