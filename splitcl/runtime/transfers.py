"""Moves boxes of bytes between host and device: directly from pinned memory, or else through staging slots."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, cast

import numpy as np
import pyopencl as cl

from splitcl.language.ranges import Range
from splitcl.language.regions import Box, Region
from splitcl.planning.windows import carried, cut
from splitcl.reporting.records import Phase, Span
from splitcl.runtime import bricks
from splitcl.runtime.bricks import Brick, Level
from splitcl.runtime.connection import Queues
from splitcl.runtime.copier import Copy, Pair
from splitcl.runtime.flow import Commands, Flow, Midway, Steps, until
from splitcl.runtime.slots import SLOT_BYTES, Bytes
from splitcl.scheduling.tuner import Tuner

_QUEUED, _START, _END = cl.profiling_info.QUEUED, cl.profiling_info.START, cl.profiling_info.END


class Route(NamedTuple):
    """A host array and a device buffer, each with the logical byte at which it starts."""

    host: Bytes
    origin: int
    buffer: cl.Buffer
    base: int
    pinned: Sequence[Range] = ()  # the host array's page-locked pieces, as offsets into it


class Move(NamedTuple):
    route: Route
    box: Box


class Ledger(Protocol):
    spans: list[Span]
    bytes_in: int
    bytes_out: int


Batch = list[tuple[Move, int]]  # moves that share a slot, each with its offset in it


class Cargo(NamedTuple):
    """One direction's moves, sorted by how they travel."""

    direct: list[Move]
    batches: list[Batch]


def load(moves: Sequence[Move]) -> Cargo:
    cargo, used = Cargo([], []), SLOT_BYTES
    for route, box in moves:
        if route.pinned and carried(box) == box:
            cargo.direct.extend(Move(route, piece) for piece in _within_pins(route, box))
            continue
        for piece in cut(box, SLOT_BYTES):
            size = carried(piece).size
            if used + size > SLOT_BYTES:
                cargo.batches.append([])
                used = 0
            cargo.batches[-1].append((Move(route, piece), used))
            used += size + -size % 64
    return cargo


def _within_pins(route: Route, box: Box) -> Sequence[Box]:
    if len(route.pinned) == 1:
        return (box,)
    pieces = (Region((box,)).clip(route.origin + start, route.origin + stop) for start, stop in route.pinned)
    return [part for piece in pieces for part in piece.boxes]


def _strides(box: Box, packed_as: Box | None = None) -> list[int]:
    """A box's strides, inner to outer, where it lies in its array; or in a slot that holds ``packed_as`` densely."""
    strides = [stride for stride, _ in box.steps]
    if packed_as is not None:
        size = packed_as.width
        for level in range(len(box.steps) - len(packed_as.steps), len(box.steps)):
            strides[level] = size
            size *= box.steps[level][1]
    return strides


def box_view(memory: Bytes, offset: int, box: Box, packed_as: Box | None = None) -> Bytes:
    """The bytes of a box whose first is at ``offset`` in ``memory``."""
    if not box.steps:
        return memory[offset : offset + box.width]
    shape = (*(count for _, count in reversed(box.steps)), box.width)
    return np.ndarray(shape, np.uint8, memory, offset, (*reversed(_strides(box, packed_as)), 1))


class Transfer:
    """The commands and copies of one chunk. It keeps them alive: dropping an unfinished event blocks."""

    def __init__(
        self, queues: Queues, tuner: Tuner, ledger: Ledger, began: float, slots: list[Bytes]
    ) -> None:
        self.slots = slots
        self.events: list[cl.Event] = []
        self.queues = queues
        self._tuner = tuner
        self._ledger = ledger
        self._began = began
        self._copies: list[Copy] = []
        self._timed: list[tuple[Phase, float, cl.Event, cl.Event]] = []

    def send(self, cargo: Cargo) -> Steps:
        """Ends once every upload is enqueued."""
        self._enqueue(True, [(move, None, 0) for move in cargo.direct], None)
        return self._through_slots(cargo.batches, self._send_batches)

    def fetch(
        self, cargo: Cargo, verify: Callable[[], Steps], on_write: Callable[[], None], updates: bool = False
    ) -> Steps:
        """Bring back what the commands so far produce. ``on_write`` is called before the host's array changes.

        A chunk that ``updates`` its own input can run again only until then, so it first waits for its kernel.
        """
        produced = list(self.events)
        after = produced[-1:]
        if cargo.direct:
            if updates:
                yield from until(Midway(produced))
                yield from verify()
            on_write()
        direct = self._enqueue(False, [(move, None, 0) for move in cargo.direct], after)

        def fetch_batches(slot: Bytes, batches: list[Batch]) -> Steps:
            for batch in batches:
                arrived = self._enqueue(False, [(move, slot, at) for move, at in batch], after)
                yield from until(Commands(produced + arrived))
                yield from verify()
                on_write()
                pairs = [
                    (
                        box_view(route.host, box.start - route.origin, box),
                        box_view(slot, at, box, carried(box)),
                    )
                    for (route, box), at in batch
                ]
                yield from self._copy("stage out", pairs)

        yield from self._through_slots(cargo.batches, fetch_batches)
        if direct or not cargo.batches:
            yield from until(Commands(produced + direct))
            yield from verify()

    def note(self, phase: Phase, enqueued: float, events: list[cl.Event]) -> None:
        """Keep commands that were enqueued together, to be timed once they end."""
        self._timed.append((phase, enqueued, events[0], events[-1]))

    def record_times(self) -> None:
        """Each device has its own clock, so a command's times count from when the host enqueued it."""
        now = time.perf_counter() - self._began
        for phase, enqueued, first, last in self._timed:
            start = _clock(first, _START)
            length = max(0, _clock(last, _END) - start) * 1e-9
            stop = min(
                now,
                enqueued - self._began + max(0, start - _clock(first, _QUEUED)) * 1e-9 + length,
            )
            self._ledger.spans.append(Span(phase, max(0.0, stop - length), stop))

    def settle(self) -> None:
        """After a failure, wait for the copies that are still running."""
        for copy in self._copies:
            while not copy.done():
                copy.wait()

    def _through_slots(self, batches: list[Batch], work: Callable[[Bytes, list[Batch]], Steps]) -> Steps:
        count = min(len(batches), len(self.slots))
        if count == 1:
            yield from work(self.slots[0], batches)
        elif count:
            yield from until(Flow(work(self.slots[n], batches[n::count]) for n in range(count)))

    def _send_batches(self, slot: Bytes, batches: list[Batch]) -> Steps:
        leaving: list[cl.Event] = []
        for batch in batches:
            if leaving:
                yield from until(Commands(leaving))
            pairs = [
                (box_view(slot, at, whole, whole), box_view(route.host, whole.start - route.origin, whole))
                for (route, box), at in batch
                for whole in (carried(box),)
            ]
            yield from self._copy("stage in", pairs)
            leaving = self._enqueue(True, [(move, slot, at) for move, at in batch], None)

    def _copy(self, phase: Phase, pairs: list[Pair]) -> Steps:
        start = time.perf_counter() - self._began
        self._copies.append(copy := Copy())
        copy.start(pairs, stream=phase == "stage out" or self._tuner.stream)
        yield from until(copy)
        self._ledger.spans.append(Span(phase, start, time.perf_counter() - self._began))

    def _enqueue(
        self, upload: bool, moves: list[tuple[Move, Bytes | None, int]], after: list[cl.Event] | None
    ) -> list[cl.Event]:
        """Start copies between buffers and slots, or the host's own array where no slot is given."""
        if not moves:
            return []
        queue = self.queues.upload if upload else self.queues.download
        enqueued, first, moved = time.perf_counter(), len(self.events), 0
        for (route, box), slot, at in moves:
            whole = carried(box)
            moved += whole.size
            memory, offset = (route.host, box.start - route.origin) if slot is None else (slot, at)
            strides = _strides(whole, None if slot is None else whole)
            levels = [
                Level(count, host, device) for (device, count), host in zip(whole.steps, strides, strict=True)
            ]
            for brick in bricks.commands(Brick(offset, box.start - route.base, whole.width, tuple(levels))):
                self.events.append(bricks.enqueue(queue, upload, memory, route.buffer, brick, after))
        queue.flush()
        if upload:
            self._ledger.bytes_in += moved
        else:
            self._ledger.bytes_out += moved
        self.note("upload" if upload else "download", enqueued, self.events[first:])
        return self.events[first:]


def _clock(event: cl.Event, moment: cl.profiling_info) -> int:
    return cast(int, event.get_profiling_info(moment))
