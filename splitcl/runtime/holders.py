"""How a lane gives one array to its chunks: one class for each ``Mode`` of a layout."""

from collections.abc import Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from splitcl.errors import DataLostError
from splitcl.language.ranges import NOTHING, Range, Ranges
from splitcl.language.regions import Box, Region
from splitcl.planning.arguments import Operand
from splitcl.planning.windows import Touch, carried
from splitcl.reporting.records import Strategy
from splitcl.runtime.connection import Connection
from splitcl.runtime.pool import Block
from splitcl.runtime.residency import HostClaim, Replica, Storage
from splitcl.runtime.slots import Bytes
from splitcl.runtime.transfers import Move, Route

_DENSE = 0.99  # a region that fills this much of its span is sent sooner with its gaps than in pieces
_READ_ONLY = cl.mem_flags.USE_HOST_PTR | cl.mem_flags.READ_ONLY
_READ_WRITE = cl.mem_flags.USE_HOST_PTR | cl.mem_flags.READ_WRITE


class Window(NamedTuple):
    """One array, ready for one chunk."""

    buffer: cl.Buffer
    base: int  # the logical byte at which the buffer starts
    parent: tuple[
        int, int
    ]  # for the report: the allocation's handle, and the logical byte at which that starts
    uploads: Sequence[Move] = ()
    downloads: Sequence[Move] = ()
    zeros: Ranges = NOTHING  # to fill before the uploads


class Holder:
    """A lane calls ``open`` for each chunk, in order, between ``enter`` and ``leave`` of the chunk's segment."""

    strategy: Strategy

    def enter(self, segment: Touch) -> None:
        """A run of chunks begins."""

    def open(self, used: Touch, block: Block | None) -> Window:
        raise NotImplementedError

    def commit(self, used: Touch) -> None:
        """A chunk has ended well."""

    def spoil(self, used: Touch, read: bool) -> tuple[bool, bool]:
        """A chunk failed after its kernel began. Did that change resident data? And data that the chunk needs?"""
        return False, False

    def leave(self, completed: bool) -> None:
        """The run of chunks has ended, and no command is under way."""


def host_buffer(connection: Connection, data: Bytes, written: bool) -> cl.Buffer:
    """A buffer that is the host's own memory."""
    if not (written or connection.copies_read_only):
        return cl.Buffer(connection.context, _READ_ONLY, hostbuf=data)
    return cl.Buffer(
        connection.context, _READ_WRITE, hostbuf=data if data.flags.writeable else _unlocked(data)
    )


def _unlocked(data: Bytes) -> Bytes:
    """A read-only array's memory, seen as writeable. The kernel that gets it is known not to write."""
    interface = {**data.__array_interface__, "data": (data.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=data))


class InPlace(Holder):
    """Each chunk gets an aligned sub-buffer of one buffer over the user's array."""

    strategy = "sub-buffer"

    def __init__(self, connection: Connection, operand: Operand, alignment: int, largest: int) -> None:
        self._connection = connection
        self._operand = operand
        self._alignment = alignment
        self._largest = largest
        self._parent: Window | None = None
        self._claim: HostClaim | None = None

    def enter(self, segment: Touch) -> None:
        if self._operand.storage is not None:
            self._claim = HostClaim(self._operand.storage, segment.needed, segment.changed)

    def open(self, used: Touch, block: Block | None) -> Window:
        operand, parent = self._operand, self._parent
        base = max(used.base(self._alignment), operand.origin)
        if parent is None or base < parent.base or used.stop > parent.base + parent.buffer.size:
            start = operand.origin if operand.data.size <= self._largest else base
            data = operand.data[start - operand.origin :][: self._largest]
            buffer = host_buffer(self._connection, data, operand.written)
            parent = self._parent = Window(buffer, start, (buffer.int_ptr, start))
        base -= (base - parent.base) % max(self._connection.alignment, 128)
        if base == parent.base and used.stop == parent.base + parent.buffer.size:
            return parent
        return Window(parent.buffer.get_sub_region(base - parent.base, used.stop - base), base, parent.parent)

    def leave(self, completed: bool) -> None:
        if self._claim is not None:
            self._claim.release(completed)
            self._claim = None


def _moves(route: Route, region: Region) -> list[Move]:
    return [Move(route, box) for box in region.boxes]


def _plain_moves(route: Route, ranges: Ranges) -> list[Move]:
    return [Move(route, Box(start, stop - start, ())) for start, stop in ranges]


class Streamed(Holder):
    """Each chunk gets a buffer of its own, with only its ranges in it."""

    def __init__(self, operand: Operand, alignment: int, pinned: Sequence[Range], guarded: bool) -> None:
        self.strategy = "pinned copy" if pinned else "copy"
        self._operand = operand
        self._alignment = alignment
        self._pinned = pinned
        self._guarded = guarded

    def open(self, used: Touch, block: Block | None) -> Window:
        assert block is not None
        base, send = used.base(self._alignment), used.send
        route = Route(self._operand.data, self._operand.origin, block.buffer, base, self._pinned)
        if any(box.steps for box in send.boxes):  # interleaved boxes travel as one
            send = Region.union(map(carried, send.boxes))
            if send.size > _DENSE * (send.stop - send.start):
                send = Region.span(send.start, send.stop)
        zeros = Ranges([(base, used.stop)]) if self._guarded else NOTHING
        uploads, downloads = _moves(route, send), _moves(route, used.fetch)
        return Window(block.buffer, base, (block.buffer.int_ptr, base), uploads, downloads, zeros)


class Held(Holder):
    """One buffer serves every chunk, and no byte is sent twice."""

    def __init__(self, strategy: Strategy, source: Route, result: Route | None) -> None:
        """Results go to ``result`` when the lane ends; without it, back to ``source`` chunk by chunk."""
        self.strategy = strategy
        self.result = result
        self.changed = NOTHING
        self._source = source
        self._sent = NOTHING

    def open(self, used: Touch, block: Block | None) -> Window:
        route = self._source
        # Even what is surely written goes up: a merge compares it, and a later upload must not overwrite it.
        missing = used.involved - self._sent
        self._sent |= missing
        self.changed |= used.changed
        downloads = _moves(route, used.fetch) if self.result is None else ()
        return Window(
            route.buffer,
            route.base,
            (route.buffer.int_ptr, route.base),
            _plain_moves(route, missing),
            downloads,
        )

    def results(self) -> list[Move]:
        return [] if self.result is None else _plain_moves(self.result, self.changed)


class Resident(Holder):
    """Chunks use a replica that stays on the device. Only what is stale in it is sent, and nothing comes back."""

    strategy = "resident"

    def __init__(self, connection: Connection, storage: Storage, alignment: int) -> None:
        self.replica: Replica | None = None
        self._connection = connection
        self._storage = storage
        self._alignment = alignment
        self._claimed = NOTHING

    def acquire(self, segment: Touch, budget: int, largest: int, *, exact: bool) -> bool:
        """Find or make a replica that holds a segment's window. False if there is no room for one."""
        if not segment.stop:
            return True
        storage, connection = self._storage, self._connection
        start, stop = segment.base(self._alignment), segment.stop
        replica = storage.find(connection, start, stop, self._alignment)
        if replica is None:
            wider = storage.grown(connection, start, stop)
            if not exact and wider[1] - wider[0] <= largest and not wider[0] % self._alignment:
                start, stop = wider
            blocks = connection.pool.take([stop - start], budget, exact=True)
            if blocks is None:
                return False
            replica = storage.adopt(connection, blocks[0], start, stop)
        replica.users += 1
        self.replica, self._claimed = replica, NOTHING
        return True

    def open(self, used: Touch, block: Block | None) -> Window:
        replica = self.replica
        assert replica is not None
        needed = used.needed
        upload, zeros = self._storage.claim(replica, needed - self._claimed)
        self._claimed |= needed | used.changed
        buffer = replica.block.buffer
        uploads = _plain_moves(Route(self._storage.host, 0, buffer, replica.start), upload) if upload else ()
        return Window(buffer, replica.start, (buffer.int_ptr, replica.start), uploads, (), zeros)

    def commit(self, used: Touch) -> None:
        if used.fetch:
            self._storage.wrote(self.replica, used.changed)

    def spoil(self, used: Touch, read: bool) -> tuple[bool, bool]:
        if self.replica is None or not used.fetch:
            return False, False
        only_here = used.changed - self._storage.on_host
        if not read:  # a second run overwrites all that this one did, and the rest is worth saving
            with suppress(DataLostError):
                self._storage.to_host(only_here, must=False)
        self._storage.distrust(self.replica, used.changed)
        return bool(only_here), bool(only_here) and (read or bool(self._storage.lost(used.needed)))

    def leave(self, completed: bool) -> None:
        if self.replica is not None:
            if not completed:
                self._storage.distrust(self.replica, NOTHING)
            self.replica.users -= 1
            self.replica = None
