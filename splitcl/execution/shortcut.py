"""Repeats a brief launch without planning it again.

When a launch ran as one chunk on one device and moved little or nothing, the next call with arguments of the same
form needs only to check that form, set the arguments and enqueue. If nothing is copied, the scalars that decide
the footprints may differ too, as a loop's index does. Any other difference sends it the ordinary way.

Unless it copies, there is no time here to defer signals, so an exception may arrive between any two steps.
The list of events always tells exactly what was enqueued.
"""

import struct
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from time import perf_counter
from typing import Any

import numpy as np
import pyopencl as cl

from splitcl.errors import DeviceError, OutOfRangeError
from splitcl.execution import outcome, signals
from splitcl.execution.forms import Form
from splitcl.execution.job import Job
from splitcl.execution.launch import Launch
from splitcl.execution.uses import Use, Uses
from splitcl.language.ranges import NOTHING, Ranges, span
from splitcl.planning.layout import Mode
from splitcl.reporting.records import ChunkRecord, DeviceRecord, Phase, Records, Span, WindowRecord
from splitcl.reporting.report import Report
from splitcl.runtime import pins, process
from splitcl.runtime.holders import host_buffer
from splitcl.runtime.lane import Lane
from splitcl.runtime.residency import Replica, Storage
from splitcl.runtime.roundtrip import Itinerary, RoundTrip
from splitcl.scheduling import teams
from splitcl.scheduling.estimates import ROUND_TRIP_BYTES

_BRIEF = 0.05  # seconds
_LATE = 1e-3
_FAULTS = (cl.Error, MemoryError)
#: The ordinary way explains these.
_MISFITS = (*_FAULTS, TypeError, ValueError, OverflowError, struct.error, OutOfRangeError)

_Write = tuple[Storage, Replica | None, Ranges]


def shortcut_for(launch: Launch, args: Sequence[Any]) -> Shortcut | None:
    """A shortcut that repeats a finished launch, if it was of the kind that has one."""
    job = launch.job
    if len(launch.rounds) != 1 or len(launch.rounds[0].lanes) != 1 or launch.troubled:
        return None
    round_ = launch.rounds[0]
    lane = round_.lanes[0]
    if len(lane.chunks) != 1 or round_.seconds > _BRIEF or not round_.assignment.patience:
        return None
    # Declared ranges may differ at the next call, and a resident array keeps track of its ranges.
    stored = launch.staffing is not None and any(launch.staffing.stored)
    if launch.awaits_pins or not lane.layout.is_simple or (stored and job.plan.is_declared):
        return None
    if not job.trusts_const and not all(operand.written for operand in job.arguments.operands):
        return None  # the next call's arrays may be writeable, and so be written
    if any(parameter.space in ("image", "sampler") for parameter in job.variant.parameters):
        return None
    for operand, mode in zip(job.arguments.operands, lane.layout.modes, strict=True):
        if operand.storage is None:
            fits = isinstance(args[operand.parameters[0]], np.ndarray) and not operand.needs_copy
        else:
            fits = mode in (Mode.IN_PLACE, Mode.RESIDENT)
        if not fits or (mode is Mode.IN_PLACE and not 0 < operand.nbytes <= lane.layout.room.largest_buffer):
            return None
    itinerary = Itinerary(lane.layout, job.arguments.operands)
    return Shortcut(launch, args, itinerary) if itinerary.nbytes <= ROUND_TRIP_BYTES else None


def _repeated(job: Job, lane: Lane) -> dict[int, WindowRecord]:
    """The windows as a repeat has them, by parameter: it stages pinned arrays too, and takes whole arrays in place."""
    first, windows = {window.array: window for window in lane.chunks[0].record.windows}, {}
    for operand, mode in zip(job.arguments.operands, lane.layout.modes, strict=True):
        if mode is Mode.IN_PLACE:
            windows[operand.parameters[0]] = WindowRecord(operand.name, "sub-buffer", 0, 0, 0, operand.nbytes)
        elif window := first.get(operand.name):
            windows[operand.parameters[0]] = (
                window._replace(strategy="copy") if window.strategy == "pinned copy" else window
            )
    return windows


class Shortcut:
    def __init__(self, launch: Launch, args: Sequence[Any], itinerary: Itinerary) -> None:
        job, round_ = launch.job, launch.rounds[0]
        lane, plan = round_.lanes[0], job.plan
        assert launch.staffing is not None
        self._form = Form(job, args, lane.connection, copied=itinerary.shifts)
        self._itinerary = itinerary
        self._history = launch.staffing.history
        self._until = self._history.launches + round_.assignment.patience
        self._judged, self._load = round_.assignment.judged, launch.staffing.loads[lane.position]
        self._too_slow = 3 * round_.seconds + _LATE
        self._pins = pins.generation  # with other pins, another team may be faster
        self._plan = replace(plan, arrays=())  # an access function would keep alive the arrays that it reads
        self._program, self._connection = lane.program, lane.connection
        self._queue = lane.connection.queues.plain
        self._tiles = lane.program.tiles(plan, plan.start, plan.stop)
        self._usual = self._hidden(itinerary.shifts)
        self._reason = round_.assignment.reason
        self._devices = [(record.name, tuple(record.notes)) for record in job.roster.records]
        self._position, self._windows = lane.position, _repeated(job, lane)
        self._repeatable = all(  # until the results are delivered, a failure has changed nothing
            operand.parameters[0] in itinerary.shifts for operand in job.arguments.operands if operand.written
        )
        self._uses = Uses(job, lane.layout)

    def _hidden(self, shifts: dict[int, int]) -> list[list[int]]:
        return [self._program.hidden_values(self._plan, tile, shifts) for tile in self._tiles]

    def run(self, args: Sequence[Any]) -> Report | None:
        """None, with nothing changed, unless the arguments have the remembered form."""
        began = perf_counter()
        if self._history.launches >= self._until or self._pins != pins.generation or process.forked:
            return None
        events: list[cl.Event] = []
        try:
            with self._connection.lock:
                values = self._form.values(args)
                if values is None or (residents := self._uses.of(values)) is None:
                    return None
                start = perf_counter()
                trip = RoundTrip(self._itinerary, self._connection, args) if self._itinerary.sizes else None
                if not (self._travel if trip else self._launch)(values, residents, trip, events):
                    return None
            stop = perf_counter()
            self._history.launches += 1
            if self._judged and stop - start > teams.BRIEF:
                self._history.record_time((self._position,), self._load, stop - start)
            if stop - start > self._too_slow:  # the data has made it costlier, so another team may be better
                self._until = 0
            handles = [values[index].int_ptr for index in self._windows]
            times = (start, stop) if trip is None else (start, trip.sent, trip.computed, stop)
            return Report(
                stop - began, lambda: self._records([time - began for time in times], handles, residents)
            )
        except BaseException as error:
            if not events and isinstance(error, _MISFITS):
                return None
            if hasattr(error, "done"):
                raise
            raise outcome.annotate(
                error, self._plan, self._everything if events else NOTHING, NOTHING
            ) from None

    @property
    def _everything(self) -> Ranges:
        return span(self._plan.start, self._plan.stop)

    def _travel(self, values: list[Any], residents: list[Use], trip: Any, events: list[cl.Event]) -> bool:
        """Signals wait, as an exception at the wrong step would lose the trip's buffers."""
        raised: list[BaseException] = []
        try:
            with signals.deferred(raised.append), closing(trip):
                return self._launch(values, residents, trip, events)
        finally:
            if raised:
                raise raised[0]

    def _launch(
        self, values: list[Any], residents: list[Use], trip: RoundTrip | None, events: list[cl.Event]
    ) -> bool:
        """False, with nothing changed, if a resident array is stale here."""
        if trip is not None:
            trip.send(values)  # first, as its buffers may push resident arrays out
        writes: list[_Write] = []
        hidden = self._locate(values, residents, writes) if residents else self._usual
        if hidden is None:
            return False
        complete = partial(self._complete, values, hidden, trip, events, writes)
        try:
            complete()
        except BaseException as error:
            if events:
                self._recover(complete, error, trip, events, writes)
            if not events or not isinstance(error, _FAULTS):
                raise
        return True

    def _locate(
        self, values: list[Any], residents: list[Use], writes: list[_Write]
    ) -> list[list[int]] | None:
        """Put buffers in place of resident arrays. Returns the hidden arguments, or None if any is stale here."""
        shifts: dict[int, int] = {}
        for _, indices, window, needed, changed in residents:
            storage, replica = values[indices[0]].storage, None
            if window is None:
                if (needed | changed) - storage.on_host:
                    return None
                buffer = host_buffer(self._connection, storage.host, bool(changed))
            else:
                replica = storage.find(self._connection, *window)
                if replica is None or needed - replica.valid:
                    return None
                buffer = replica.block.buffer
                shifts.update(dict.fromkeys(indices, replica.start))
            for index in indices:
                values[index] = buffer
            if changed:
                writes.append((storage, replica, changed))
        return self._hidden(shifts | self._itinerary.shifts) if any(shifts.values()) else self._usual

    def _complete(
        self,
        values: list[Any],
        hidden: list[list[int]],
        trip: RoundTrip | None,
        events: list[cl.Event],
        writes: list[_Write],
    ) -> None:
        """Enqueue the tiles that are not in ``events`` yet, and wait for all."""
        for number in range(len(events), len(self._tiles)):
            self._program.enqueue(
                self._queue, self._plan, self._tiles[number], values + hidden[number], events
            )
        if trip is None:
            for event in events:
                event.wait()
        else:
            trip.fetch(events)
            trip.deliver()
        for storage, replica, changed in writes:
            storage.wrote(replica, changed)

    def _recover(
        self,
        complete: Callable[[], None],
        cause: BaseException,
        trip: RoundTrip | None,
        events: list[cl.Event],
        writes: list[_Write],
    ) -> None:
        """Part of the launch is under way, so see it through. If the device cannot, say what that leaves."""
        self._until = 0
        try:
            complete()
        except BaseException as error:
            with suppress(Exception):
                self._queue.finish()
            if self._repeatable and not (trip and trip.arrived):
                events.clear()
                raise (cause if isinstance(error, _FAULTS) else error) from None
            for storage, replica, changed in writes:
                if replica is None:
                    storage.wrote(None, changed)
                else:
                    storage.distrust(replica, changed)
            if isinstance(error, _FAULTS):
                failure = DeviceError(
                    f"{self._devices[self._position][0]} failed while it changed the data: {error}"
                )
                raise outcome.annotate(failure, self._plan, NOTHING, self._everything) from error
            raise outcome.annotate(error, self._plan, NOTHING, self._everything) from None

    def _records(self, times: list[float], handles: list[int], residents: list[Use]) -> Records:
        plan = self._plan
        windows, reached = [], {own.name: own.window[:2] for own in residents if own.window}
        for window, handle in zip(self._windows.values(), handles, strict=True):
            start, stop = reached.get(window.array, (window.start, window.stop))
            offset = window.offset + start - window.start
            windows.append(window._replace(buffer=handle, offset=offset, start=start, stop=stop))
        sent, fetched = self._itinerary.bytes_in, self._itinerary.nbytes - self._itinerary.bytes_in
        phases: tuple[Phase, ...] = ("upload", "kernel", "download") if len(times) > 2 else ("kernel",)
        idle = {"upload": not sent, "download": not fetched}
        spans = [
            Span(phase, *pair)
            for phase, pair in zip(phases, pairwise(times), strict=True)
            if not idle.get(phase)
        ]
        items = plan.length * plan.items_across
        chunk = ChunkRecord(self._position, plan.start, plan.stop, items, windows, spans, sent, fetched)
        devices = [DeviceRecord(name, list(notes)) for name, notes in self._devices]
        return Records(plan.kernel, self._reason, plan.dimension, devices, [chunk])
