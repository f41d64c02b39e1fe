"""Copies between users' arrays and staging slots on all cores, while the caller goes on.

Where a CPU runtime sees the host's memory at the host's addresses, a kernel does the copying. Its threads need
no GIL, and it can write results past the cache, which keeps the slots in it. Elsewhere Python threads copy.
"""

import itertools
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache

import numpy as np
import pyopencl as cl
from loguru import logger

from splitcl.runtime.building import build
from splitcl.runtime.connection import Connection
from splitcl.runtime.devices import staging_connection
from splitcl.runtime.flow import Commands
from splitcl.runtime.slots import Bytes

Pair = tuple[Bytes, Bytes]  # destination and source: equal shapes, with contiguous rows

_INLINE = 1 << 20  # bytes that are copied sooner than handed over
_BLOCK = 64 << 10
_ITEMS = 256  # always, as copies overlap and PoCL aborts on a growing grid: see ``quirks.private_text``
_WIDE_ROW = 256  # bytes
_NARROW_ROW = 64  # NumPy copies narrower rows faster than the kernel does
_THREAD_PART = 2 << 20

_SOURCE = """
typedef uint16 __attribute__((aligned(1))) loose;
#if defined(__clang__)
#define STREAM(value, to) __builtin_nontemporal_store(value, to)
#else
#define STREAM(value, to) (*(to) = (value))
#endif

static void copy_row(__global uchar *out, __global const uchar *in, long count, int stream) {
    if (count >= 64 && count < 1024) {  // too short for its ends to go byte by byte
        for (long i = 0; i < count - 64; i += 64)
            *(__global loose *)(out + i) = *(__global const loose *)(in + i);
        *(__global loose *)(out + count - 64) = *(__global const loose *)(in + count - 64);
        return;
    }
    long head = min(count, (long)(-(ulong)out & 63)), lines = (count - head) / 64;
    __global uint16 *line = (__global uint16 *)(out + head);
    __global const loose *source = (__global const loose *)(in + head);
    for (long i = 0; i < head; i++) out[i] = in[i];
    if (stream) for (long i = 0; i < lines; i++) STREAM((uint16)source[i], line + i);
    else for (long i = 0; i < lines; i++) line[i] = source[i];
    for (long i = head + 64 * lines; i < count; i++) out[i] = in[i];
}

// A part is a block of one long row, or a bunch of short rows. Each work-item copies a run of parts.
__kernel void copy(ulong to, long to_sheet, long to_row, ulong from, long from_sheet, long from_row,
                   long sheets, long rows, long width, long bunch, long block, int stream) {
    const long blocks = (width + block - 1) / block, parts = (sheets * rows + bunch - 1) / bunch * blocks;
    const long item = get_global_id(0), items = get_global_size(0);
    for (long part = parts * item / items; part < parts * (item + 1) / items; part++) {
        const long first = part % blocks * block, count = min(block, width - first);
        long next = part / blocks * bunch, sheet = next / rows, row = next % rows;
        for (long n = 0; n < bunch && sheet < sheets; n++) {
            copy_row((__global uchar *)(to + sheet * to_sheet + row * to_row + first),
                     (__global const uchar *)(from + sheet * from_sheet + row * from_row + first), count, stream);
            if (++row == rows) row = 0, sheet++;
        }
    }
}"""


class _Engine:
    """The copy kernel on the CPU. Several queues let consecutive copies overlap."""

    def __init__(self, connection: Connection) -> None:
        self._kernel = cl.Kernel(build(connection.context, _SOURCE), "copy")
        self._kernel.set_scalar_arg_dtypes([np.int64] * 11 + [np.int32])
        self._queues = itertools.cycle(
            [cl.CommandQueue(connection.context, connection.beside_card) for _ in range(16)]
        )
        self._lock = threading.Lock()
        ends = np.zeros((2, 1), np.uint8)
        self.start(ends[0], ends[1], False).wait()  # PoCL compiles at first use

    def start(self, to: Bytes, source: Bytes, stream: bool) -> cl.Event:
        sheets, rows, width = (1, 1, *to.shape)[-3:]
        bunch = max(1, _BLOCK // width)
        places = [n for end in (to, source) for n in (end.ctypes.data, *(0, 0, *end.strides)[-3:-1])]
        with self._lock:
            queue = next(self._queues)
            self._kernel.set_args(*places, sheets, rows, width, bunch, _BLOCK, stream)
            event = cl.enqueue_nd_range_kernel(queue, self._kernel, (_ITEMS,), (1,))
        queue.flush()
        return event


_starting = threading.Lock()


def engine() -> _Engine | None:
    with _starting:
        return _make_engine()


@cache
def _make_engine() -> _Engine | None:
    try:
        connection = staging_connection()
        return _Engine(connection) if connection and connection.addressing.same_addresses else None
    except cl.Error as error:
        logger.debug("staging falls back to threads: {}", error)
        return None


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(16, os.cpu_count() or 1), thread_name_prefix="splitcl-copy")


def _copy(to: Bytes, source: Bytes) -> None:
    if to.ndim > 1 and to.shape[-1] < _WIDE_ROW:  # NumPy is slow on short rows of bytes, and quick on records
        record = np.dtype((np.void, to.shape[-1]))
        to, source = to.view(record), source.view(record)
    np.copyto(to, source)


class Copy:
    """Copies under way. One that the driver fails is done again by hand, so this only fails if that does."""

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self._kernels: list[tuple[Commands, Pair]] = []
        self._futures: list[Future[None]] = []

    def start(self, pairs: Sequence[Pair], *, stream: bool) -> None:
        """``stream`` says that the destination will not be read soon."""
        for to, source in pairs:
            if to.size <= _INLINE:
                _copy(to, source)
            elif not self._start_kernel(to, source, stream):
                parts = min(len(to), -(-to.size // _THREAD_PART))
                for part in zip(np.array_split(to, parts), np.array_split(source, parts), strict=True):
                    try:
                        self._futures.append(_threads().submit(_copy, *part))
                    except RuntimeError:  # pools close when the main thread ends
                        _copy(*part)

    def _start_kernel(self, to: Bytes, source: Bytes, stream: bool) -> bool:
        try:
            cpu = engine() if to.shape[-1] >= _NARROW_ROW else None
            if cpu is not None:
                self._kernels.append((Commands([cpu.start(to, source, stream)]), (to, source)))
            return cpu is not None
        except Exception as error:
            logger.debug("a staging kernel did not start: {}", error)
            return False

    def done(self) -> bool:
        while self._kernels:
            commands, pair = self._kernels[-1]
            if commands.error is not None and commands.events[0].command_execution_status > 0:
                return False  # the wait failed, but the kernel is still writing
            if not commands.done():
                return False
            self._kernels.pop()
            if commands.error is not None:
                _copy(*pair)
                if not isinstance(commands.error, Exception):
                    self.error = commands.error
        while self._futures:
            if not self._futures[-1].done():
                return False
            self.error = self._futures.pop().exception() or self.error
        return True

    def wait(self) -> None:
        for commands, _ in self._kernels:
            commands.wait()
        if self._futures:
            wait(self._futures)
