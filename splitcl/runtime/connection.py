"""What splitcl keeps for one device for the life of the process: its context, queues and memory."""

from __future__ import annotations

import threading
from functools import cached_property
from typing import NamedTuple

import pyopencl as cl

from splitcl.runtime import probes, quirks
from splitcl.runtime.pool import Pool
from splitcl.runtime.slots import Slots

_probing = threading.Lock()  # every device runs the same probe, which PoCL cannot do at once


class Queues(NamedTuple):
    """In-order queues. The first three overlap a lane's phases, and time them."""

    upload: cl.CommandQueue
    kernel: cl.CommandQueue
    download: cl.CommandQueue
    plain: cl.CommandQueue  # for commands that are waited for at once; profiling would slow them


class Connection:
    """Opens a device on first use. One lane at a time works on it, and holds ``lock`` while it does."""

    def __init__(self, device: cl.Device, kind: str, runtime: str, part: str) -> None:
        self.part = part  # tells a sub-device from the others; empty for a whole device
        self.device = device
        self.runtime = runtime
        self.on_host = kind in ("cpu", "simulator")  # its buffers are host memory, and it runs on host cores
        self.alignment = max(device.mem_base_addr_align // 8, 1)
        self.explicit_width = quirks.explicit_width(device)
        self.copies_read_only = self.on_host and quirks.copies_read_only(runtime)
        self.has_double = "cl_khr_fp64" in device.extensions
        self.largest_group = device.max_work_group_size
        self.largest_group_sides = tuple(device.max_work_item_sizes)
        self.local_memory = device.local_mem_size
        self.lock = threading.Lock()
        self.saved_bytes = 0  # of resident arrays, copied to the host so far
        self._opening = threading.Lock()
        self._context: cl.Context | None = None

    @cached_property
    def context(self) -> cl.Context:
        with self._opening:  # two threads may get here at once
            if self._context is None:
                self._context = cl.Context([self.device])
            return self._context

    @cached_property
    def queues(self) -> Queues:
        """A sub-device must be named: PoCL lists its parent as the device of its context."""
        timed = cl.command_queue_properties.PROFILING_ENABLE
        upload, kernel, download = (cl.CommandQueue(self.context, self.device, timed) for _ in range(3))
        return Queues(upload, kernel, download, cl.CommandQueue(self.context, self.device))

    @cached_property
    def pool(self) -> Pool:
        return Pool(
            self.context, 128 << 20 if self.on_host else min(self.device.global_mem_size // 8, 4 << 30)
        )

    @cached_property
    def slots(self) -> Slots:
        return Slots(None if self.on_host else self.context)

    @cached_property
    def placeholder(self) -> cl.Buffer:
        """Stands for an array that a chunk does not touch, whose pointer must still not be null."""
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, 128)

    @cached_property
    def addressing(self) -> probes.Addressing:
        with _probing:
            return probes.addressing(self.context, self.queues.plain, self.alignment)

    @property
    def may_share_memory(self) -> bool:
        """False for a discrete card, which saves opening it only to learn that."""
        try:
            return self.on_host or bool(self.device.host_unified_memory)
        except cl.Error:  # the query is deprecated since OpenCL 2.0
            return True

    @cached_property
    def shares_memory(self) -> bool:
        """Whether kernels can work in place on the host's arrays."""
        return self.may_share_memory and self.addressing.shares_memory
