"""A context of a probe's own, so that no experiment touches the ones that launches use."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyopencl as cl

from splitcl.errors import DeviceError
from splitcl.runtime.building import build

#: Every probe's range is a multiple of this.
GROUP = 64


class Bench:
    """One kernel, called ``probe``, and a queue for each device.

    PoCL takes about a second to compile a kernel, and compiles again for each local size. So a diagnostic has
    one kernel with one local size, whose arguments choose what it does.
    """

    def __init__(self, handles: Sequence[cl.Device], source: str) -> None:
        self.context = cl.Context(list(handles))
        self.queues = [cl.CommandQueue(self.context, handle) for handle in handles]
        self.queue = self.queues[0]
        self._kernel = cl.Kernel(build(self.context, source), "probe")
        largest = min(handle.max_work_group_size for handle in handles)
        self._group = min(GROUP, 1 << largest.bit_length() - 1)

    def start(self, items: int, *args: cl.Buffer | int, device: int = 0) -> cl.Event:
        """Launch without waiting. An int is passed as a ``ulong``."""
        values = [np.uint64(arg) if isinstance(arg, int) else arg for arg in args]
        event = self._kernel(self.queues[device], (items,), (self._group,), *values)
        self.queues[device].flush()
        return event

    def run(self, items: int, *args: cl.Buffer | int) -> None:
        self.start(items, *args).wait()


@contextmanager
def probing(name: str) -> Iterator[None]:
    """Turn a driver's error into splitcl's, naming the device."""
    try:
        yield
    except cl.Error as error:
        raise DeviceError(f"A probe failed on {name}: {error}. Run 'splitcl doctor'.") from error


def seconds(action: Callable[[], object]) -> float:
    """How long the action takes, on the host's clock."""
    start = time.perf_counter()
    action()
    return max(time.perf_counter() - start, 1e-9)


def best_seconds(action: Callable[[], object]) -> float:
    """The fastest of 3 to 50 runs: as many as fit in 50 ms."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < 50 and sum(times) < 0.05):
        times.append(seconds(action))
    return min(times)
