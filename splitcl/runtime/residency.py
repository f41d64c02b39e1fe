"""Where each range of a resident array is current: on the host, or in replicas on devices.

A write makes its range stale everywhere else. Ranges cross between devices through the host. A range that is
current nowhere is lost, which only a failed device can cause.

Locks are taken in one order: a device's, then a storage's.
"""

import threading
import time
import weakref
from collections.abc import Mapping

import pyopencl as cl

from splitcl.errors import CapacityError, DataLostError
from splitcl.language.ranges import NOTHING, Ranges, span
from splitcl.runtime import process
from splitcl.runtime.connection import Connection
from splitcl.runtime.pool import Block
from splitcl.runtime.slots import Bytes, host_bytes

_MOST_RANGES = 1024
_MOST_REPLICAS = 64  # on one device; launches on ever new ranges would pile them up


class Replica:
    """Bytes ``[start, stop)`` of a storage on one device, of which ``valid`` are current."""

    def __init__(self, storage: Storage, connection: Connection, block: Block, start: int, stop: int) -> None:
        self.connection = connection
        self.block = block
        self.start = start
        self.stop = stop
        self.valid = NOTHING
        self.users = 0
        self.last_use = time.perf_counter()
        self._storage = weakref.ref(storage)  # no cycle, so dropping an array frees its memory at once

    def evict(self) -> None:
        if (storage := self._storage()) is not None:
            storage.drop(self)


class Storage:
    """The bytes of one resident array. They start as zeros, which take no memory anywhere."""

    def __init__(self, nbytes: int, itemsize: int) -> None:
        self.nbytes = nbytes
        self.lock = threading.RLock()
        self.on_host = span(0, nbytes)
        self.blank = self.on_host  # never written
        self.replicas: list[Replica] = []
        self.placement: Mapping[Connection, float] = {}  # the shares of the last launch on it
        self._itemsize = itemsize
        self._host: Bytes | None = None

    @property
    def host(self) -> Bytes:
        with self.lock:
            if self._host is None:
                try:
                    self._host = host_bytes(self.nbytes, zeroed=True)
                except MemoryError:
                    raise CapacityError(
                        f"The host has no room for an Array of {self.nbytes:,} bytes."
                    ) from None
            return self._host

    def to_host(self, ranges: Ranges, *, must: bool = True) -> None:
        """Make ranges current on the host. A lost one is an error if it ``must`` be there."""
        with self.lock:
            missing = ranges - self.on_host
            failure = None
            for replica in self.replicas * 2 if missing else ():  # a read that fails is tried once more
                process.use_drivers()
                try:
                    self._save(replica, missing & replica.valid)
                except cl.Error as error:
                    failure = error
                missing -= self.on_host
            lost = self.lost(missing) if missing else missing
            if lost and must:
                raise DataLostError(
                    f"{self._name(lost)} on a device that failed. Overwrite them before reading them."
                )
            if missing != lost:
                problem = f"on a device that could not be read ({failure}). Nothing is discarded, so you can try again."
                raise DataLostError(f"{self._name(missing - lost)} {problem}") from failure

    def _name(self, ranges: Ranges) -> str:
        elements = Ranges((start // self._itemsize, -(-stop // self._itemsize)) for start, stop in ranges)
        return f"The flat elements {elements!r:.200} of an Array had their only copy"

    def _save(self, replica: Replica, ranges: Ranges) -> None:
        connection = replica.connection
        for start, stop in ranges:
            offset = start - replica.start
            cl.enqueue_copy(
                connection.queues.plain, self.host[start:stop], replica.block.buffer, src_offset=offset
            )
            self.on_host |= span(start, stop)
            connection.saved_bytes += stop - start

    def wrote(self, where: Replica | None, ranges: Ranges) -> None:
        """These ranges are now current in one replica alone, or on the host alone."""
        with self.lock:
            self.blank -= ranges
            self.on_host = self.on_host | ranges if where is None else self.on_host - ranges
            for replica in self.replicas:
                replica.valid = replica.valid | ranges if replica is where else replica.valid - ranges

    def defragment(self) -> None:
        """After many scattered reads or writes on the host, tracking them costs more than moving everything."""
        most = max(_MOST_RANGES, self.nbytes >> 20)
        with self.lock:
            if len(self.blank) > most:
                self.blank = Ranges(sorted(self.blank, key=lambda own: own[0] - own[1])[: most // 2])
            if len(self.on_host) > most:
                self.to_host(span(0, self.nbytes), must=False)
            for replica in self.replicas:
                if len(replica.valid) > most and not replica.users:
                    replica.valid -= self.on_host

    def lost(self, ranges: Ranges) -> Ranges:
        """Those of ``ranges`` that are current nowhere."""
        with self.lock:
            for replica in self.replicas:
                ranges -= replica.valid
            return ranges - self.on_host

    def fraction_on(self, connection: Connection | None) -> float:
        """How much of it a device, or the host, has or could fill with zeros."""
        with self.lock:
            present = self.on_host if connection is None else self.blank
            for replica in self.replicas:
                if replica.connection is connection:
                    present |= replica.valid
            return present.size / max(self.nbytes, 1)

    def find(self, connection: Connection, start: int, stop: int, alignment: int) -> Replica | None:
        """A replica on a device that holds a window."""
        for replica in self.replicas:
            holds = replica.start <= start and stop <= replica.stop and not replica.start % alignment
            if holds and replica.connection is connection:
                replica.last_use = time.perf_counter()
                return replica
        return None

    def grown(self, connection: Connection, start: int, stop: int) -> tuple[int, int]:
        """A window widened over replicas that it nearly covers, so that kernels with different halos share one."""
        slack = (stop - start) // 4
        for replica in list(self.replicas):
            low, high = min(start, replica.start), max(stop, replica.stop)
            overlaps = replica.start < stop and start < replica.stop
            if replica.connection is connection and overlaps and high - low - (stop - start) <= slack:
                start, stop = low, high
        return start, stop

    def adopt(self, connection: Connection, block: Block, start: int, stop: int) -> Replica:
        """Make a replica of a block from the pool. It takes over from the smaller ones that lie within it."""
        new = Replica(self, connection, block, start, stop)
        connection.pool.house(new)
        with self.lock:
            self.replicas = [*self.replicas, new]
            for old in self.replicas[:-1]:
                if old.connection is connection and start <= old.start and old.stop <= stop:
                    for first, end in old.valid:
                        cl.enqueue_copy(
                            connection.queues.plain,
                            block.buffer,
                            old.block.buffer,
                            byte_count=end - first,
                            src_offset=first - old.start,
                            dst_offset=first - start,
                        ).wait()
                    new.valid |= old.valid
                    old.valid = NOTHING
                    self.drop(old)
            idle = [old for old in self.replicas[:-1] if old.connection is connection and not old.users]
            if len(idle) >= _MOST_REPLICAS:
                self.drop(min(idle, key=lambda old: old.last_use))
        return new

    def claim(self, replica: Replica, ranges: Ranges) -> tuple[Ranges, Ranges]:
        """What a replica lacks of ``ranges``: the part to upload, and the part to fill with zeros.

        It counts as current from now on, so that a write elsewhere during the upload makes it stale again.
        """
        with self.lock:
            missing = ranges - replica.valid
            if not missing:
                return NOTHING, NOTHING
            self.to_host(missing)
            replica.valid |= missing
            return missing - self.blank, missing & self.blank

    def distrust(self, replica: Replica, spoiled: Ranges) -> None:
        """A lane failed: its uploads may not have arrived, and its kernels may have left ``spoiled`` half done."""
        with self.lock:
            replica.valid = replica.valid - self.on_host - spoiled

    def drop(self, replica: Replica) -> None:
        """Free a replica, once what only it has is on the host."""
        with self.lock:
            self._save(replica, replica.valid - self.on_host)
            self.replicas = [kept for kept in self.replicas if kept is not replica]
            replica.connection.pool.release(replica)


class HostClaim:
    """Lets kernels use a storage's host memory, between construction and ``release``."""

    def __init__(self, storage: Storage, needed: Ranges, changed: Ranges) -> None:
        self._storage = storage
        self._changed = changed
        with storage.lock:
            storage.to_host(needed)
            storage.to_host(changed, must=False)
            self._kept = changed & storage.on_host
            # From here on no replica may spill its old values over the new ones.
            storage.wrote(None, self._kept)

    def release(self, completed: bool) -> None:
        self._storage.wrote(None, self._changed if completed else self._kept)
