"""Lets tasks that queue for a GPU use their wait.

A launch on ordinary memory stages it through small pinned slots while it holds the device, and a block is too
short for that pipeline to reach its speed. So when many tasks are under way, and launches have been bound by
a GPU's transfers, each task copies its windows to and from pinned memory on its own thread. It then holds the
device only for direct transfers. With few tasks that loses, as the launch's own staging uses every core.
"""

import itertools
import mmap
import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from weakref import WeakKeyDictionary

import numpy as np

from splitcl.arrays import pinned
from splitcl.cluster.windows import Window
from splitcl.execution.job import Job
from splitcl.execution.launch import Launch
from splitcl.execution.recipe import Recipe
from splitcl.runtime.devices import Device
from splitcl.runtime.slots import Bytes, host_bytes

_CROWD = 8  # tasks under way, from which their threads copy faster than a launch does
_AREAS = 12
_SMALLEST, _LARGEST = 16 << 20, 512 << 20  # of a task's windows together
_IDLE_SECONDS = 30.0


class _Area:
    """Pinned memory for one task at a time."""

    def __init__(self) -> None:
        self._memory: Bytes = np.empty(0, np.uint8)
        self._pin = ExitStack()

    def divide(self, sizes: Sequence[int]) -> list[Bytes]:
        *starts, end = itertools.accumulate((n + -n % mmap.PAGESIZE for n in sizes), initial=0)
        if end > self._memory.size:
            self.free()
            self._memory = host_bytes(end + end // 64)  # blocks at an edge have a smaller halo
            self._memory[:: mmap.PAGESIZE] = 0  # pinning would touch them too, but with the GIL held
            self._pin.enter_context(pinned(self._memory))
        return [self._memory[start : start + n] for start, n in zip(starts, sizes, strict=True)]

    def free(self) -> None:
        self._pin.close()
        self._memory = np.empty(0, np.uint8)


class _Areas:
    """Counts the tasks under way, lends them areas, and frees those once no task has come for a while."""

    def __init__(self) -> None:
        self._free: queue.LifoQueue[_Area] = queue.LifoQueue()
        for _ in range(_AREAS):
            self._free.put(_Area())
        self._tasks = 0
        self._used = False
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()

    @contextmanager
    def counted(self) -> Iterator[int]:
        """Gives the number of tasks under way, this one included."""
        with self._lock:
            self._tasks += 1
            tasks = self._tasks
        try:
            yield tasks
        finally:
            with self._lock:
                self._tasks -= 1
                if self._used and self._timer is None:
                    self._watch()

    @contextmanager
    def borrowed(self) -> Iterator[_Area]:
        """Only within ``counted``."""
        self._used = True
        area = self._free.get()
        try:
            yield area
        finally:
            self._free.put(area)

    def _watch(self) -> None:
        self._used = False
        self._timer = threading.Timer(_IDLE_SECONDS, self._review)
        self._timer.daemon = True
        self._timer.start()

    def _review(self) -> None:
        with self._lock:
            if self._used or self._tasks:
                self._watch()
                return
            self._timer = None
            for area in self._free.queue:
                area.free()


_areas = _Areas()

#: For each kernel and list of devices, whether its latest launch on ordinary memory waited on a GPU's transfers.
_transfer_bound: WeakKeyDictionary[Recipe, dict[tuple[Device, ...], bool]] = WeakKeyDictionary()


def run(job: Job, windows: Sequence[Window], began: float) -> None:
    """Run a job whose operands are these windows."""
    nbytes, devices = sum(window.data.size for window in windows if window.dense), job.roster.devices
    eligible = _SMALLEST <= nbytes <= _LARGEST and any(map(_is_card, devices))
    verdicts = _transfer_bound.setdefault(job.recipe, {})
    with _areas.counted() as tasks:
        if eligible and tasks >= _CROWD and verdicts.get(devices):
            with _areas.borrowed() as area:
                _run_in(area, job, windows, began)
            return
        for window in windows:
            if window.blank and window.dense:  # fresh pages are slow to touch, so do it before the wait
                window.data[:: mmap.PAGESIZE] = 0
        report = Launch(job, began).run()
    if eligible:
        verdicts[devices] = any(
            _is_card(device) and 2 * (own.bytes_in + own.bytes_out) > nbytes
            for device, own in zip(devices, report.devices, strict=True)
            if 2 * own.kernel_seconds < own.busy_seconds
        )


def _is_card(device: Device) -> bool:
    return not device.connection.may_share_memory


def _run_in(area: _Area, job: Job, windows: Sequence[Window], began: float) -> None:
    staged = [pair for pair in zip(job.arguments.operands, windows, strict=True) if pair[1].dense]
    copies = area.divide([window.data.size for _, window in staged])
    for (operand, window), copy in zip(staged, copies, strict=True):
        if not window.blank:
            np.copyto(copy, window.data)
        operand.array = copy
    Launch(job, began).run()
    for (operand, window), copy in zip(staged, copies, strict=True):
        if operand.written:
            np.copyto(window.data, copy)
