"""Four ways to move an array to a device and back, and their speed at each size."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from splitcl.diagnostics.bench import Bench, best_seconds
from splitcl.diagnostics.flag_probes import mapped
from splitcl.runtime.slots import Bytes, host_bytes

METHODS = ("plain", "mapped", "pinned", "double-buffered")
DIRECTIONS = ("upload", "download")
SLOT = 4 << 20  # bytes


@dataclass(frozen=True)
class Transfer:
    """The best rate, in GB/s, at which a method moved ``nbytes`` in one direction."""

    method: str
    direction: str
    nbytes: int
    rate: float


class Route(NamedTuple):
    """Blocking copies between the start of a buffer and an array."""

    upload: Callable[[Bytes], object]
    download: Callable[[Bytes], object]


def measure_transfers(bench: Bench, sizes: Sequence[int]) -> list[Transfer]:
    """Time every method at every size, both ways. Pinning and allocating are not counted."""
    host = host_bytes(max(sizes))
    host.fill(1)
    buffer = cl.Buffer(bench.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
    transfers = []
    for method in METHODS:
        with route(method, bench, buffer, host) as copies:
            transfers += [
                Transfer(method, direction, nbytes, nbytes / best_seconds(partial(copy, host[:nbytes])) / 1e9)
                for direction, copy in zip(DIRECTIONS, copies, strict=True)
                for nbytes in sizes
            ]
    return transfers


@contextmanager
def route(method: str, bench: Bench, buffer: cl.Buffer, host: Bytes) -> Iterator[Route]:
    """Set a method up for copies between ``buffer`` and views of ``host``."""
    plain = Route(partial(_upload, bench, buffer), lambda array: cl.enqueue_copy(bench.queue, array, buffer))
    if method == "plain":
        yield plain
    elif method == "mapped":
        yield Route(partial(_write_mapped, bench, buffer), partial(_read_mapped, bench, buffer))
    elif method == "pinned":
        with _pinned(bench, host):
            yield plain
    else:
        slots = host_bytes(2 * min(SLOT, host.size)).reshape(2, -1)
        with _pinned(bench, slots):
            yield Route(partial(_stage_in, bench, buffer, slots), partial(_stage_out, bench, buffer, slots))


@contextmanager
def _pinned(bench: Bench, array: Bytes) -> Iterator[None]:
    """Pin as launches do: by holding a ``USE_HOST_PTR`` buffer that no command uses."""
    pin = cl.Buffer(bench.context, cl.mem_flags.USE_HOST_PTR, hostbuf=array)
    try:
        yield
    finally:
        pin.release()


def _upload(bench: Bench, buffer: cl.Buffer, array: Bytes) -> None:
    cl.enqueue_copy(bench.queue, buffer, array).wait()  # a blocking write may return before the data arrives


def _write_mapped(bench: Bench, buffer: cl.Buffer, array: Bytes) -> None:
    view, unmap = mapped(bench, buffer, cl.map_flags.WRITE_INVALIDATE_REGION, array.size)
    np.copyto(view, array)
    unmap()


def _read_mapped(bench: Bench, buffer: cl.Buffer, array: Bytes) -> None:
    view, unmap = mapped(bench, buffer, cl.map_flags.READ, array.size)
    np.copyto(array, view)
    unmap()


def _pieces(slots: Bytes, array: Bytes) -> list[tuple[int, Bytes, Bytes]]:
    """Each piece's offset, its part of the array, and its part of a slot. The slots alternate."""
    step = slots.shape[1]
    parts = [array[offset : offset + step] for offset in range(0, array.size, step)]
    return [(n * step, part, slots[n % 2, : part.size]) for n, part in enumerate(parts)]


def _stage_in(bench: Bench, buffer: cl.Buffer, slots: Bytes, array: Bytes) -> None:
    """Fill one slot while the other travels."""
    events: list[cl.Event] = []
    for offset, part, slot in _pieces(slots, array):
        if len(events) >= 2:
            events[-2].wait()
        np.copyto(slot, part)
        events.append(cl.enqueue_copy(bench.queue, buffer, slot, dst_offset=offset, is_blocking=False))
        bench.queue.flush()
    events[-1].wait()


def _stage_out(bench: Bench, buffer: cl.Buffer, slots: Bytes, array: Bytes) -> None:
    """Empty one slot while the other travels."""
    pieces = _pieces(slots, array)
    events: list[cl.Event] = []
    for number, (_, part, slot) in enumerate(pieces):
        for offset, _, ahead in pieces[len(events) : number + 2]:
            events.append(cl.enqueue_copy(bench.queue, ahead, buffer, src_offset=offset, is_blocking=False))
        bench.queue.flush()
        events[number].wait()
        np.copyto(part, slot)
