"""What splitcl keeps for one device for the life of the process: its context, queues and memory."""

import threading
from functools import cached_property
from typing import Any, NamedTuple

import pyopencl as cl

from splitcl.runtime import probes, process, quirks
from splitcl.runtime.pool import Pool
from splitcl.runtime.slots import Slots
from splitcl.scheduling.tuner import Tuner

_opening = threading.RLock()  # for all devices, as each runs the same probe, which PoCL cannot do at once


class _once[T](cached_property[T]):
    """A cached property that two threads cannot both compute."""

    def __get__(self, instance: Any, owner: Any = None) -> T:  # type: ignore[override]
        with _opening:
            value: T = super().__get__(instance, owner)
            return value


def partition(device: cl.Device, sizes: list[int]) -> list[cl.Device]:
    """Sub-devices with so many compute units. They must live as long as the process."""
    kinds = cl.device_partition_property
    properties: list[Any] = [kinds.BY_COUNTS, *sizes, kinds.BY_COUNTS_LIST_END]
    if sizes[0] * len(sizes) == device.max_compute_units:
        properties = [kinds.EQUALLY, sizes[0]]
    return list(device.create_sub_devices(properties))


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
        self.lock = process.device_lock()
        self.tuner = Tuner()
        self.saved_bytes = 0  # of resident arrays, copied to the host so far

    @_once
    def context(self) -> cl.Context:
        return cl.Context([self.device])

    @_once
    def queues(self) -> Queues:
        return self._make_queues(self.device)

    @_once
    def beside_card(self) -> cl.Device:
        """The part of this device that works while a card is being fed. It shares this context's programs."""
        units = self.device.max_compute_units
        cores = quirks.cores_beside_card(self.runtime, units) if self.on_host and not self.part else units
        return self.device if cores == units else partition(self.device, [cores])[0]

    @_once
    def queues_beside_card(self) -> Queues:
        return self.queues if self.beside_card is self.device else self._make_queues(self.beside_card)

    def _make_queues(self, device: cl.Device) -> Queues:
        """A sub-device must be named: PoCL lists its parent as the device of its context."""
        timed = cl.command_queue_properties.PROFILING_ENABLE
        upload, kernel, download = (cl.CommandQueue(self.context, device, timed) for _ in range(3))
        return Queues(upload, kernel, download, cl.CommandQueue(self.context, device))

    @_once
    def pool(self) -> Pool:
        return Pool(
            self.context, 128 << 20 if self.on_host else min(self.device.global_mem_size // 8, 4 << 30)
        )

    @_once
    def slots(self) -> Slots:
        return Slots(None if self.on_host else self.context)

    @_once
    def placeholder(self) -> cl.Buffer:
        """Stands for an array that a chunk does not touch, whose pointer must still not be null."""
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, 128)

    @_once
    def addressing(self) -> probes.Addressing:
        return probes.addressing(self.context, self.queues.plain, self.alignment)

    @property
    def may_share_memory(self) -> bool:
        """False for a discrete card, which saves opening it only to learn that."""
        try:
            return self.on_host or bool(self.device.host_unified_memory)
        except cl.Error:  # the query is deprecated since OpenCL 2.0
            return True

    @_once
    def shares_memory(self) -> bool:
        """Whether kernels can work in place on the host's arrays."""
        return self.may_share_memory and self.addressing.shares_memory
