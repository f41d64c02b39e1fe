"""One device's pipeline: it pulls chunks, and overlaps their staging, upload, kernel and download.

Chunks start their kernels in order and merge in order, so a failure stops every later chunk and no earlier one.
A lane never raises. It leaves ``error``, and on each chunk how far it got.
"""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyopencl as cl

from splitcl.errors import CapacityError
from splitcl.language.ranges import Range
from splitcl.planning.arguments import Arguments
from splitcl.planning.layout import Layout, Mode
from splitcl.planning.windows import WINDOW_ALIGNMENT, Touch
from splitcl.reporting.records import ChunkRecord, DeviceRecord, WindowRecord
from splitcl.runtime import images, process, quirks, transfers
from splitcl.runtime.connection import Connection, Queues
from splitcl.runtime.flow import Flag, Flow, Steps, until
from splitcl.runtime.holders import Held, Holder, Resident, Window
from splitcl.runtime.pool import Block
from splitcl.runtime.programs import Program
from splitcl.runtime.transfers import Cargo, Transfer
from splitcl.scheduling.schedule import Schedule

_IDLE_SECONDS = 1e-3
_STAGES = 3  # chunks in flight that overlap an upload, a kernel and a download
_SPARE = 64 << 20  # small chunks reuse the buffers of large ones, as making and freeing one can stall a card


@dataclass(eq=False, slots=True)
class Chunk:
    record: ChunkRecord
    touches: tuple[Touch, ...]
    blocks: list[Block]
    transfer: Transfer | None = None
    launched: Flag = field(default_factory=Flag)
    verified: Flag = field(default_factory=Flag)  # its commands, and those of all earlier chunks, succeeded
    cold: bool = False  # its time may hold a compilation, or the making of a slot
    started: bool = False  # a kernel of it was enqueued
    touched: bool = False  # it has changed the user's data
    dirty: bool = False  # and among that data that it reads, so it cannot run again
    done: bool = False


@dataclass(eq=False)
class Lane:
    """Its owner holds the device's lock."""

    number: int  # in the schedule
    position: int  # in the report
    connection: Connection
    queues: Queues
    program: Program
    layout: Layout
    arguments: Arguments
    holders: Sequence[Holder]
    segments: Sequence[Range]  # no chunk crosses the end of one
    depth: int
    record: DeviceRecord
    began: float
    advance: Callable[[int], None] | None
    chunks: list[Chunk] = field(default_factory=list)
    error: BaseException | None = None

    def __post_init__(self) -> None:
        self._flow = Flow()
        self._updates = any(array.read and array.written for array in self.layout.plan.arrays)
        self._segment: Range = (0, 0)
        self._free_slots = self.depth
        self._free_bytes = self.layout.spare
        self._values: list[Any] = []
        self._pending: deque[Range] = deque()

    def prime(self, schedule: Schedule, chunks: int) -> None:
        """Give the device its first few chunks, and wait for nothing. Any thread may then ``run`` the lane."""
        try:
            self._values = images.on_device(self.connection, self.arguments.values)
            self.record.bytes_in += sum(picture.nbytes for picture, _ in self._pictures())
            self.connection.tuner.restart()
            while len(self.chunks) < chunks and self._flow.error is None and self._feed(schedule):
                pass
        except BaseException as error:
            self.error = error

    def run(self, schedule: Schedule) -> None:
        try:
            if self.error is None:
                self._pump(schedule)
        except BaseException as error:
            self.error = error
        schedule.leave(self.number)
        self._flow.wait()
        self.error = self._flow.error or self.error
        if self.error is not None:
            self._clean_up(self.chunks)
        if not self._collect():
            self._undo()
        self._leave_segment(completed=self.error is None and not schedule.cancelled)

    def _pump(self, schedule: Schedule) -> None:
        flow = self._flow
        while flow.error is None and not schedule.cancelled:
            if self._feed(schedule):
                continue
            if len(flow):
                flow.advance()
            elif schedule.has_work(self.number):
                schedule.closed.wait(_IDLE_SECONDS)  # too slow to be given work, unless the others slow down
            elif not self._pending:
                return

    def _feed(self, schedule: Schedule) -> bool:
        """Start another chunk, if there is one and room for it."""
        if process.closing:
            schedule.cancel()
        if len(self._flow) >= self.depth or not self._free_slots:
            return False
        if not self._pending and (taken := schedule.take(self.number, time.perf_counter())):
            self._pending.append(taken)
        return bool(self._pending) and self._start(schedule)

    def _start(self, schedule: Schedule) -> bool:
        """Start as much of the first pending range as fits. False if earlier chunks must end first."""
        pending = self._pending
        start, end = pending[0]
        if not self._segment[0] <= start < self._segment[1]:
            if len(self._flow):
                return False
            self._leave_segment(completed=True)
            self._enter_segment(
                next(segment for segment in self.segments if segment[0] <= start < segment[1])
            )
        plan = self.layout.plan
        stop = self.layout.fit(start, end, self._free_bytes, self.depth)
        touches = plan.touches(start, stop)
        sizes = [size for size in self.layout.sizes(touches, Mode.STREAMED) if size]
        budget, pool = self.layout.room.budget, self.connection.pool
        if len(self._flow) >= _STAGES and sum(sizes) * (len(self._flow) + 1) > pool.most_idle:
            return (
                False  # a column's window spans its array, and more such buffers would be made at each launch
            )
        blocks = pool.take(sizes, budget, spare=min(_SPARE, budget // 256)) if sizes else []
        if blocks is None:
            if len(self._flow):
                return False
            raise CapacityError(
                f"{plan.kernel}: {self.record.name} has no room for {sum(sizes):,} more bytes."
            )
        pending.popleft()
        if stop < end:
            pending.appendleft((stop, end))
        earlier = self.chunks[-1] if self.chunks else None
        chunk = Chunk(
            ChunkRecord(self.position, start, stop, (stop - start) * plan.items_across), touches, blocks
        )
        self.chunks.append(chunk)
        self._flow.resume(self._run_chunk(chunk, earlier, schedule))
        return True

    def _run_chunk(self, chunk: Chunk, earlier: Chunk | None, schedule: Schedule) -> Steps:
        def verify() -> Steps:
            if earlier is not None:
                yield from until(earlier.verified)
            chunk.verified.is_set = True

        try:
            windows = self._open(chunk)
            uploads = transfers.load([move for window in windows if window for move in window.uploads])
            downloads = transfers.load([move for window in windows if window for move in window.downloads])
            transfer = self._equip(chunk, chunk.record, uploads, downloads)
            self._fill_zeros(windows, transfer)
            yield from transfer.send(uploads)
            if earlier is not None:
                yield from until(earlier.launched)
            self._launch(chunk, windows, transfer)
            yield from transfer.fetch(
                downloads, verify, lambda: self._touch(chunk, Mode.STREAMED, Mode.HELD), self._updates
            )
            self._touch(chunk, Mode.RESIDENT)
            for holder, used in zip(self.holders, chunk.touches, strict=True):
                holder.commit(used)
        except BaseException as error:
            chunk.launched.fail(error)
            chunk.verified.fail(error)
            raise
        chunk.done = True
        record = chunk.record
        schedule.finish(self.number, record.stop - record.start, time.perf_counter(), timed=not chunk.cold)
        if uploads.batches and not chunk.cold:
            self.connection.tuner.observe(record.bytes_in + record.bytes_out, time.perf_counter())
        with suppress(cl.Error):
            transfer.record_times()
        self._release(chunk)
        if self.advance is not None:
            self.advance(record.items)

    def _open(self, chunk: Chunk) -> list[Window | None]:
        blocks = iter(chunk.blocks)
        windows: list[Window | None] = []
        for holder, used, mode, array in zip(
            self.holders, chunk.touches, self.layout.modes, self.layout.plan.arrays, strict=True
        ):
            window = holder.open(used, next(blocks) if mode is Mode.STREAMED else None) if used.stop else None
            windows.append(window)
            if window is not None:
                (handle, origin), start = window.parent, max(window.base, used.base(WINDOW_ALIGNMENT))
                chunk.record.windows.append(
                    WindowRecord(array.name, holder.strategy, handle, start - origin, start, used.stop)
                )
        return windows

    def _equip(self, chunk: Chunk, ledger: transfers.Ledger, *cargoes: Cargo) -> Transfer:
        """Give a chunk a transfer and its slots: several for a large one, but leaving some for the next chunk."""
        wanted = max(len(cargo.batches) for cargo in cargoes)
        transfer = chunk.transfer = Transfer(self.queues, self.connection.tuner, ledger, self.began, [])
        for _ in range(min(wanted, self._free_slots, max(1, (self.depth + 1) // 2))):
            chunk.cold |= not self.connection.slots.has_free
            transfer.slots.append(self.connection.slots.take())
            self._free_slots -= 1
        return transfer

    def _fill_zeros(self, windows: list[Window | None], transfer: Transfer) -> None:
        queue = transfer.queues.upload
        for window in windows:
            for first, end in window.zeros if window else ():
                assert window is not None
                for start in range(first, end, quirks.LARGEST_FILL):
                    offset, size = start - window.base, min(quirks.LARGEST_FILL, end - start)
                    pattern = np.zeros(1 if (offset | size) % 4 else 4, np.uint8)
                    transfer.events.append(
                        cl.enqueue_fill_buffer(queue, window.buffer, pattern, offset, size)
                    )
                queue.flush()

    def _launch(self, chunk: Chunk, windows: list[Window | None], transfer: Transfer) -> None:
        plan, queue = self.layout.plan, transfer.queues.kernel
        values, shifts = list(self._values), {}
        for operand, window in zip(self.arguments.operands, windows, strict=True):
            for index in operand.parameters:
                values[index] = window.buffer if window else self.connection.placeholder
                shifts[index] = window.base if window else 0
        cover = self.program.tiles(plan, chunk.record.start, chunk.record.stop)
        chunk.cold |= self.program.is_cold(cover)
        # Queues run in order, so this also waits for what earlier chunks sent.
        first, after, enqueued = len(transfer.events), transfer.events[-1:], time.perf_counter()
        for tile in cover:
            hidden = self.program.hidden_values(plan, tile, shifts)
            self.program.enqueue(queue, plan, tile, values + hidden, transfer.events, after)
            if not chunk.started:
                chunk.started = True
                self._touch(chunk, Mode.IN_PLACE)
        queue.flush()
        transfer.note("kernel", enqueued, transfer.events[first:])
        chunk.launched.is_set = True

    def _touch(self, chunk: Chunk, *modes: Mode, deferred: bool = False) -> None:
        """Note that the chunk's results for the arrays in some modes begin to replace the user's data."""
        for array, mode, used in zip(self.layout.plan.arrays, self.layout.modes, chunk.touches, strict=True):
            if used.fetch and mode in modes and (mode is Mode.HELD and array.deferred) == deferred:
                chunk.touched = True
                chunk.dirty |= array.read

    def _release(self, chunk: Chunk) -> None:
        self.connection.pool.give(chunk.blocks)
        chunk.blocks = []
        if chunk.transfer is not None:
            self.connection.slots.give(chunk.transfer.slots)
            self._free_slots += len(chunk.transfer.slots)
            chunk.transfer = None

    def _enter_segment(self, segment: Range) -> None:
        layout = self.layout
        touches = layout.plan.touches(*segment)
        self._segment = segment
        residents = [
            (h, used) for h, used in zip(self.holders, touches, strict=True) if isinstance(h, Resident)
        ]
        for exact in (False, True) if residents else ():
            if exact:  # replicas that are larger than this segment needs left too little room
                for holder, _ in residents:
                    holder.leave(completed=True)
                self.connection.pool.shrink(0)
            room = layout.room
            fits = all(
                h.acquire(used, room.budget, room.largest_buffer, exact=exact) for h, used in residents
            )
            taken = sum(holder.replica.block.size for holder, _ in residents if holder.replica)
            self._free_bytes = layout.spare - taken
            if fits and (exact or taken <= layout.resident_allowance):
                break
            if exact:
                raise CapacityError(f"{layout.plan.kernel}: {self.record.name} has no room for its arrays.")
        for holder_, used in zip(self.holders, touches, strict=True):
            holder_.enter(used)

    def _leave_segment(self, completed: bool) -> None:
        for holder in self.holders:
            holder.leave(completed)

    def _clean_up(self, chunks: Sequence[Chunk]) -> None:
        """After a failure, wait until nothing more can be written, then see what the broken chunks destroyed."""
        for queue in self.queues if chunks else ():
            with suppress(Exception):
                queue.finish()
        for chunk in chunks:
            if chunk.transfer is not None:
                for event in chunk.transfer.events:
                    with suppress(Exception):
                        event.wait()
                chunk.transfer.settle()
            if chunk.started and not chunk.done:
                for holder, used, array in zip(
                    self.holders, chunk.touches, self.layout.plan.arrays, strict=True
                ):
                    touched, dirty = holder.spoil(used, array.read)
                    chunk.touched, chunk.dirty = chunk.touched or touched, chunk.dirty or dirty
            self._release(chunk)

    def _pictures(self) -> list[tuple[images.Picture, cl.Image]]:
        pairs = zip(self.arguments.values, self._values, strict=False)
        return [(value, image) for value, image in pairs if isinstance(value, images.Picture)]

    def _collect(self) -> bool:
        """Bring back the results that wait for the lane's end. False if there are some, and they are gone."""
        moves = [move for holder in self.holders if isinstance(holder, Held) for move in holder.results()]
        pictures = [
            (picture, image) for picture, image in self._pictures() if picture.written and self.chunks
        ]
        if self.error is not None or not (moves or pictures):
            return not (moves or pictures)
        final = Chunk(ChunkRecord(self.position, 0, 0, 0), (), [])
        try:
            for picture, image in pictures:
                self.chunks[0].touched = self.chunks[0].dirty = True
                picture.download(self.connection, image)
                self.record.bytes_out += picture.nbytes
            if moves:
                cargo = transfers.load(moves)
                transfer = self._equip(final, self.record, cargo)
                flow = Flow([transfer.fetch(cargo, lambda: until(Flag(is_set=True)), self._touch_results)])
                flow.wait()
                if flow.error is not None:
                    raise flow.error
                with suppress(cl.Error):
                    transfer.record_times()
                self._release(final)
        except BaseException as error:
            self.error = error
            self._clean_up([final])
        return self.error is None

    def _touch_results(self) -> None:
        """A lane that ran alone needs no merge, so its results go straight into the user's arrays."""
        if any(isinstance(h, Held) and h.strategy == "whole copy" and h.result for h in self.holders):
            for chunk in self.chunks:
                self._touch(chunk, Mode.HELD, deferred=True)

    def _undo(self) -> None:
        """Part of every chunk's result is gone, so none is done."""
        for holder in self.holders:
            if isinstance(holder, Held):
                holder.result = None
        for chunk in self.chunks:
            if chunk.done and self.advance is not None:
                self.advance(-chunk.record.items)
            chunk.done = False
