"""The copies of a launch that is too small to gain from a pipeline: all up, the kernel, and all down."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any, NamedTuple

import pyopencl as cl

from splitcl.planning.arguments import Operand, flat_bytes
from splitcl.planning.layout import Layout, Mode
from splitcl.runtime.connection import Connection
from splitcl.runtime.pool import Block
from splitcl.runtime.slots import Bytes


class _Copy(NamedTuple):
    argument: int
    block: int
    in_array: slice
    in_slot: slice
    in_block: int


class Itinerary:
    """What travels for a layout's copied arrays, were one chunk to do everything. It holds no array."""

    def __init__(self, layout: Layout, operands: Sequence[Operand]) -> None:
        self.budget = layout.room.budget
        self.parameters: list[list[int]] = []
        self.sizes: list[int] = []
        self.shifts: dict[int, int] = {}
        self.sends: list[_Copy] = []
        self.fetches: list[_Copy] = []
        self.nbytes = 0
        for operand, used, mode, alignment in zip(
            operands, layout.plan.whole, layout.modes, layout.alignments, strict=True
        ):
            if not mode.is_copied:
                continue
            base, first = used.base(alignment), operand.parameters[0]
            needed = used.involved if mode is Mode.HELD else used.needed
            for copies, ranges in ((self.sends, needed), (self.fetches, used.changed)):
                for start, stop in ranges:
                    in_slot = slice(self.nbytes, self.nbytes + stop - start)
                    copies.append(_Copy(first, len(self.sizes), slice(start, stop), in_slot, start - base))
                    self.nbytes = in_slot.stop
            self.parameters.append(operand.parameters)
            self.sizes.append(max(used.stop - base, 1))
            self.shifts.update(dict.fromkeys(operand.parameters, base))
        self.bytes_in = sum(copy.in_slot.stop - copy.in_slot.start for copy in self.sends)


class RoundTrip:
    """One journey, by the holder of the device's lock. Results wait in a slot until all of them have arrived."""

    def __init__(self, itinerary: Itinerary, connection: Connection, args: Sequence[Any]) -> None:
        self.arrived = False
        self.sent = self.computed = 0.0  # when those steps ended
        self._itinerary, self._connection, self._args = itinerary, connection, args
        self._queue = connection.queues.plain
        self._events: list[cl.Event] = []
        self._blocks: list[Block] = []
        self._slots: list[Bytes] = []

    def send(self, values: list[Any]) -> None:
        """Start the uploads, and put buffers in place of the arrays among ``values``."""
        itinerary = self._itinerary
        blocks = self._connection.pool.take(itinerary.sizes, itinerary.budget)
        if blocks is None:
            raise MemoryError
        self._blocks = blocks
        self._slots.append(slot := self._connection.slots.take())
        for argument, block, in_array, in_slot, in_block in itinerary.sends:
            slot[in_slot] = flat_bytes(self._args[argument])[in_array]
            self._events.append(
                cl.enqueue_copy(
                    self._queue, blocks[block].buffer, slot[in_slot], dst_offset=in_block, is_blocking=False
                )
            )
        for indices, own in zip(itinerary.parameters, blocks, strict=True):
            for index in indices:
                values[index] = own.buffer
        self.sent = perf_counter()

    def fetch(self, kernels: Sequence[cl.Event]) -> None:
        """Wait for the results. After an error this may be called again."""
        if self.arrived:
            return
        for event in (*kernels, *self._events):
            event.wait()
        self.computed, first = perf_counter(), len(self._events)
        for _, block, _, in_slot, in_block in self._itinerary.fetches:
            buffer, results = self._blocks[block].buffer, self._slots[0][in_slot]
            self._events.append(
                cl.enqueue_copy(self._queue, results, buffer, src_offset=in_block, is_blocking=False)
            )
        for event in self._events[first:]:
            event.wait()
        self.arrived = True

    def deliver(self) -> None:
        for argument, _, in_array, in_slot, _ in self._itinerary.fetches:
            flat_bytes(self._args[argument])[in_array] = self._slots[0][in_slot]

    def close(self) -> None:
        """Dropping an event waits for its copy, so nothing is given back while that uses it."""
        self._events.clear()
        self._connection.pool.give(self._blocks)
        self._connection.slots.give(self._slots)
