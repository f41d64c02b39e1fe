"""Measures what each memory flag does to a buffer. Rates are GB/s, of bytes read plus bytes written."""

import mmap
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from splitcl.diagnostics.bench import Bench, best_seconds, seconds
from splitcl.runtime.slots import Bytes, host_bytes

SOURCE = """
__kernel void probe(__global const uint4 *in, __global uint4 *out, ulong first_in, ulong first_out) {
    out[first_out + get_global_id(0)] = in[first_in + get_global_id(0)] + 1;
}"""
ITEM = 16  # bytes
_ROUNDS = 15
_NUMPY_OFFSET = 16  # a large NumPy array starts this many bytes into a page
_HEAP_BYTES = 32 << 20  # up to this size, malloc may hand out memory that is resident already

NO_FLAG = "no flag"
PLACEMENTS = (NO_FLAG, "USE_HOST_PTR", "ALLOC_HOST_PTR", "COPY_HOST_PTR")
ACCESSES = ("READ_WRITE", "READ_ONLY", "WRITE_ONLY")


@dataclass(frozen=True)
class Placement:
    """One buffer, made with one flag. Where the flag takes an array, that is page-aligned.

    Attributes
    ----------
    host_bytes_created, host_bytes_used : int or None
        How much the process's resident memory had grown after creation, and after a kernel had used the
        buffer. None where the system does not say, and for a small buffer.
    first_use_rate, reuse_rate : float
        A kernel that reads and writes the whole buffer. The first use includes what the driver put off.
    map_seconds, unmap_seconds : float
        For reading and writing, after a kernel has written the buffer.
    maps_to_host_pointer, in_place : bool or None
        Whether a map returned the given array's address, and whether a kernel's writes reached that array
        with no map. None for a flag that takes no array.
    """

    flag: str
    create_seconds: float
    host_bytes_created: int | None
    host_bytes_used: int | None
    first_use_rate: float
    reuse_rate: float
    map_seconds: float
    unmap_seconds: float
    maps_to_host_pointer: bool | None
    in_place: bool | None


@dataclass(frozen=True)
class Access:
    """A kernel from one ``USE_HOST_PTR`` buffer to another, with the flag on the one that it suits.

    The arrays are aligned only as NumPy's are, and the first use includes creating the buffers: that is where
    Intel's runtime copies a ``READ_ONLY`` one.
    """

    flag: str
    first_use_rate: float
    reuse_rate: float


def bits(flag: str) -> int:
    """OpenCL's value of a flag."""
    return 0 if flag == NO_FLAG else int(getattr(cl.mem_flags, flag))


def measure_placements(bench: Bench, nbytes: int) -> list[Placement]:
    """Try each flag that says where a buffer lives."""
    _warm_up(bench, nbytes)
    # All stay alive: a driver may free late, which would upset the next count of host memory.
    candidates = [_Candidate(bench, flag, nbytes) for flag in PLACEMENTS]
    # They take turns, so that other load hits all alike, and none stays in the processor's cache.
    rounds = [[seconds(candidate.run) for candidate in candidates] for _ in range(_ROUNDS)]
    return [candidate.placement(min(times)) for candidate, *times in zip(candidates, *rounds, strict=True)]


def measure_accesses(bench: Bench, nbytes: int) -> list[Access]:
    """Try each flag that says what kernels may do. They take turns, so that other load hits all alike."""
    source, target = (_filled(nbytes + _NUMPY_OFFSET)[_NUMPY_OFFSET:] for _ in range(2))
    times: dict[str, list[tuple[float, float]]] = {flag: [] for flag in ACCESSES}
    for flag in ACCESSES * 3:
        reading = bits("USE_HOST_PTR") | bits(flag if flag == "READ_ONLY" else "READ_WRITE")
        writing = bits("USE_HOST_PTR") | bits(flag if flag == "WRITE_ONLY" else "READ_WRITE")
        start = time.perf_counter()
        pair = [cl.Buffer(bench.context, f, hostbuf=a) for f, a in ((reading, source), (writing, target))]
        run = partial(bench.run, nbytes // ITEM, *pair, 0, 0)
        run()
        times[flag].append((time.perf_counter() - start, best_seconds(run)))
        for buffer in pair:
            buffer.release()
    return [
        Access(flag, *(_rate(nbytes, min(t)) for t in zip(*times[flag], strict=True))) for flag in ACCESSES
    ]


def mapped(bench: Bench, buffer: cl.Buffer, flags: int, nbytes: int) -> tuple[Bytes, Callable[[], None]]:
    """The first bytes of a buffer as an array, and the call that unmaps them and waits."""
    # pyopencl's stubs leave out the event, and refuse combined flags.
    enqueue_map: Callable[..., Any] = cl.enqueue_map_buffer
    view, _ = enqueue_map(bench.queue, buffer, flags, 0, (nbytes,), np.uint8)
    return view, lambda: view.base.release(bench.queue).wait()


class _Candidate:
    """A buffer that has been created and used once, with what that cost."""

    def __init__(self, bench: Bench, flag: str, nbytes: int) -> None:
        self._bench, self._flag = bench, flag
        self._host = _filled(nbytes) if flag in ("USE_HOST_PTR", "COPY_HOST_PTR") else None
        before = _resident() if nbytes > _HEAP_BYTES else None
        start = time.perf_counter()
        self._buffer = cl.Buffer(bench.context, bits(flag), nbytes, hostbuf=self._host)
        self._create_seconds = time.perf_counter() - start
        self._created = _growth(before)
        self._first_use = seconds(self.run)
        self._used = _growth(before)

    def run(self) -> None:
        self._bench.run(self._buffer.size // ITEM, self._buffer, self._buffer, 0, 0)

    def placement(self, reuse_seconds: float) -> Placement:
        """Map the buffer too, and put the measurements together."""
        host, nbytes = self._host, self._buffer.size
        in_place = None if host is None else bool(host[:ITEM].any())
        maps, unmaps = [], []
        for _ in range(3):
            self.run()
            start = time.perf_counter()
            view, unmap = mapped(self._bench, self._buffer, cl.map_flags.READ | cl.map_flags.WRITE, nbytes)
            maps.append(time.perf_counter() - start)
            is_host = None if host is None else view.ctypes.data == host.ctypes.data
            unmaps.append(seconds(unmap))
        return Placement(
            flag=self._flag,
            create_seconds=self._create_seconds,
            host_bytes_created=self._created,
            host_bytes_used=self._used,
            first_use_rate=_rate(nbytes, self._first_use),
            reuse_rate=_rate(nbytes, reuse_seconds),
            map_seconds=min(maps),
            unmap_seconds=min(unmaps),
            maps_to_host_pointer=is_host,
            in_place=in_place,
        )


def _warm_up(bench: Bench, nbytes: int) -> None:
    """Compile for this very range, so that no first use pays for that."""
    buffer = cl.Buffer(bench.context, bits("USE_HOST_PTR"), hostbuf=_filled(nbytes))
    bench.run(nbytes // ITEM, buffer, buffer, 0, 0)
    bench.queue.finish()


def _filled(nbytes: int) -> Bytes:
    """Zeros, with every page already resident."""
    array = host_bytes(nbytes)
    array.fill(0)
    return array


def _rate(nbytes: int, elapsed: float) -> float:
    return 2 * nbytes / elapsed / 1e9


def _resident() -> int | None:
    try:
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    except OSError:
        return None


def _growth(before: int | None) -> int | None:
    now = _resident()
    return None if now is None or before is None else max(now - before, 0)
