"""Repeats a brief launch without planning it again.

When a launch ran as one chunk on one device and moved nothing, the next call with arguments of the same form
needs only to check that form, set the arguments and enqueue. Any difference sends it the ordinary way.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from time import perf_counter
from typing import Any

import numpy as np
import pyopencl as cl

from splitcl.errors import DeviceError
from splitcl.execution import outcome
from splitcl.execution.launch import Launch
from splitcl.language.ranges import NOTHING, span
from splitcl.planning import datatypes
from splitcl.planning.arguments import Resident
from splitcl.planning.layout import Mode
from splitcl.reporting.records import ChunkRecord, DeviceRecord, Records, Span
from splitcl.reporting.report import Report
from splitcl.runtime import pins, process
from splitcl.runtime.holders import host_buffer
from splitcl.runtime.residency import HostClaim

_BRIEF = 0.05  # seconds
_CONTIGUOUS, _OWNS_DATA, _WRITEABLE = 0x1, 0x4, 0x400  # bits of ``ndarray.flags.num``
_MALLOC_ALIGNMENT = 16
_NUMBERS = frozenset({int, float, bool, *(np.dtype(code).type for code in "bBhHiIlLqQefd")})


def shortcut_for(launch: Launch, args: Sequence[Any]) -> Shortcut | None:
    """A shortcut that repeats a finished launch, if it was of the kind that has one."""
    if len(launch.rounds) != 1 or len(launch.rounds[0].lanes) != 1:
        return None
    round_, job = launch.rounds[0], launch.job
    lane = round_.lanes[0]
    if len(lane.chunks) != 1 or round_.seconds > _BRIEF or not round_.assignment.patience:
        return None
    if any(parameter.space in ("image", "sampler") for parameter in job.variant.parameters):
        return None
    for operand, mode in zip(job.arguments.operands, lane.layout.modes, strict=True):
        whole = mode is Mode.IN_PLACE and 0 < operand.nbytes <= lane.layout.room.largest_buffer
        plain = operand.storage is not None or isinstance(args[operand.parameters[0]], np.ndarray)
        if not (whole or mode is Mode.RESIDENT) or not plain or operand.needs_copy:
            return None
    return Shortcut(launch, args)


class Shortcut:
    """Holds no array of the user's, only their forms."""

    def __init__(self, launch: Launch, args: Sequence[Any]) -> None:
        job, round_ = launch.job, launch.rounds[0]
        lane, plan = round_.lanes[0], job.plan
        assert launch.staffing is not None
        self._history = launch.staffing.history
        self._until = self._history.launches + round_.assignment.patience
        self._too_slow = 3 * round_.seconds + 1e-3
        self._plan, self._program, self._connection = plan, lane.program, lane.connection
        self._queue = lane.connection.queues.plain
        self._tiles = lane.program.tiles(plan, plan.start, plan.stop)
        self._unshifted = self._with_hidden({})
        self._count = len(args)
        self._reason = round_.assignment.reason
        self._devices = [(record.name, tuple(record.notes)) for record in job.roster.records]
        self._position, self._windows = lane.position, lane.chunks[0].record.windows
        self._pins = pins.generation

        deciding, parameters = dict(job.request.scalars), job.variant.parameters
        self._scalars = [
            (
                index,
                datatypes.packer(p),
                deciding.get(index),
                p.lanes > 1 or p.dtype is None or p.dtype.kind == "V",
            )
            for index, p in enumerate(parameters)
            if p.space == "private"
        ]
        self._locals = [(index, args[index].size) for index, p in enumerate(parameters) if p.space == "local"]
        self._nulls = [index for index, arg in enumerate(args) if arg is None]
        self._aliases = [
            (o.parameters[0], index) for o in job.arguments.operands for index in o.parameters[1:]
        ]
        operands = zip(job.arguments.operands, plan.whole, strict=True)
        self._firsts = [operand.parameters[0] for operand, used in operands if used.stop]
        self._arrays, self._residents = [], []
        for operand, array, used, mode, alignment in zip(
            job.arguments.operands,
            plan.arrays,
            plan.whole,
            lane.layout.modes,
            lane.layout.alignments,
            strict=True,
        ):
            index = operand.parameters[0]
            form = (index, args[index].dtype, args[index].shape)
            if operand.storage is None:
                flags = _CONTIGUOUS | (_WRITEABLE if operand.written else 0)
                self._arrays.append((*form, flags, array.alignment, operand.written))
            else:
                window = None if mode is Mode.IN_PLACE else (used.base(alignment), used.stop, alignment)
                self._residents.append((*form, operand.parameters, window, used.needed, used.changed))
        self._any_address_fits = all(array.alignment <= _MALLOC_ALIGNMENT for array in plan.arrays)

    def _with_hidden(self, shifts: dict[int, int]) -> list[list[int]]:
        return [self._program.hidden_values(self._plan, tile, shifts) for tile in self._tiles]

    def run(self, args: Sequence[Any]) -> Report | None:
        """None, with nothing changed, unless the arguments have the remembered form."""
        began = perf_counter()
        if len(args) != self._count or self._history.launches >= self._until or process.forked:
            return None
        if self._pins != pins.generation:  # another team may be faster now
            return None
        try:
            values = self._values(args)
        except Exception:  # the ordinary way explains what is wrong
            return None
        if values is None:
            return None
        with self._connection.lock:
            start = perf_counter()
            ran = (
                self._run_resident(args, values)
                if self._residents
                else self._enqueue(values, self._unshifted)
            )
        if not ran:
            return None
        stop = perf_counter()
        self._history.launches += 1
        if stop - start > self._too_slow:  # the data has made it costlier, so another team may now be better
            self._until = 0
        handles = [values[index].int_ptr for index in self._firsts]
        return Report(stop - began, lambda: self._records(start - began, stop - began, handles))

    def _values(self, args: Sequence[Any]) -> list[Any] | None:
        values = list(args)
        for index, pack, fixed, composite in self._scalars:
            if not composite and type(args[index]) not in _NUMBERS:
                return None
            values[index] = packed = pack(args[index])
            if fixed is not None and packed != fixed:
                return None
        for index, size in self._locals:
            if type(args[index]) is not cl.LocalMemory or args[index].size != size:
                return None
        for index in self._nulls:
            if args[index] is not None:
                return None
        owners = set()
        for index, dtype, shape, wanted, _, written in self._arrays:
            array = args[index]
            flags = array.flags.num
            if (
                type(array) is not np.ndarray
                or array.dtype != dtype
                or array.shape != shape
                or flags & wanted != wanted
            ):
                return None
            if flags & _OWNS_DATA:
                owners.add(id(array))
            values[index] = host_buffer(self._connection, array, written)
        # Distinct arrays that own their memory cannot overlap, which saves looking up addresses.
        if (len(owners) < len(self._arrays) or not self._any_address_fits) and not self._addresses_fit(args):
            return None
        for first, index in self._aliases:
            if args[index] is not args[first]:
                return None
            values[index] = values[first]
        return values

    def _addresses_fit(self, args: Sequence[Any]) -> bool:
        """Whether every array is aligned, and none overlaps one that is written."""
        extents = []
        for index, _, _, _, alignment, written in self._arrays:
            address = args[index].ctypes.data
            if address % alignment:
                return False
            extents.append((address, address + args[index].nbytes, written))
        return not any(a[0] < b[1] and b[0] < a[1] and (a[2] or b[2]) for a, b in combinations(extents, 2))

    def _run_resident(self, args: Sequence[Any], values: list[Any]) -> bool:
        replicas, on_host, shifts = [], [], {}
        for index, dtype, shape, indices, window, needed, changed in self._residents:
            array = args[index]
            if not isinstance(array, Resident) or array.dtype != dtype or array.shape != shape:
                return False
            storage = array.storage
            if window is None:
                if (needed | changed) - storage.on_host:
                    return False
                on_host.append((storage, needed, changed))
                buffer = host_buffer(self._connection, storage.host, bool(changed))
            else:
                replica = storage.find(self._connection, *window)
                if replica is None or needed - replica.valid:
                    return False
                replicas.append((storage, replica, changed))
                buffer = replica.block.buffer
                shifts.update(dict.fromkeys(indices, replica.start))
            for index_ in indices:
                values[index_] = buffer
        if len({id(entry[0]) for entry in replicas + on_host}) < len(self._residents):
            return False
        claims = [HostClaim(*entry) for entry in on_host]
        hidden = self._with_hidden(shifts) if any(shifts.values()) else self._unshifted

        def settle(completed: bool) -> None:
            for claim in claims:
                claim.release(completed)
            for storage, replica, changed in replicas:
                if completed:
                    storage.wrote(replica, changed)
                else:
                    storage.distrust(replica, changed)

        return self._enqueue(values, hidden, settle)

    def _enqueue(self, values: list[Any], hidden: list[list[int]], settle: Any = None) -> bool:
        events: list[cl.Event] = []
        try:
            for tile, extra in zip(self._tiles, hidden, strict=False):
                events.append(self._program.enqueue(self._queue, self._plan, tile, values + extra))
            for event in events:
                event.wait()
            if settle is not None:
                settle(True)
        except BaseException as error:
            return self._recover(error, events, settle)
        return True

    def _recover(self, error: BaseException, events: list[cl.Event], settle: Any) -> bool:
        """False if nothing ran, and True if all did. Otherwise raises, and says what state the data is in."""
        self._until = 0
        interrupted, completed = not isinstance(error, Exception), False
        if not interrupted and not events:
            return False
        with suppress(Exception):
            self._queue.finish()
            statuses = [event.command_execution_status for event in events]
            completed = statuses == [cl.command_execution_status.COMPLETE] * len(self._tiles)
        if settle is not None:
            settle(completed)
        if completed and not interrupted:
            return True
        everything = span(self._plan.start, self._plan.stop)
        done, uncertain = (everything, NOTHING) if completed else (NOTHING, everything)
        if interrupted:
            raise outcome.annotate(error, self._plan, done, uncertain)
        failure = DeviceError(f"{self._devices[self._position][0]} failed while it changed the data: {error}")
        raise outcome.annotate(failure, self._plan, done, uncertain) from error

    def _records(self, start: float, stop: float, handles: list[int]) -> Records:
        plan = self._plan
        windows = [window._replace(buffer=h) for window, h in zip(self._windows, handles, strict=True)]
        items, spans = plan.length * plan.items_across, [Span("kernel", start, stop)]
        chunk = ChunkRecord(self._position, plan.start, plan.stop, items, windows, spans)
        devices = [DeviceRecord(name, list(notes)) for name, notes in self._devices]
        return Records(plan.kernel, self._reason, plan.dimension, devices, [chunk])
