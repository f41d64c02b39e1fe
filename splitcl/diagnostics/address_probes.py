"""Measures where each device finds its part of one array, and what copying whole buffers back destroys."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from splitcl.diagnostics.bench import Bench, probing
from splitcl.diagnostics.choosing import halves
from splitcl.kernel import Kernel
from splitcl.runtime.devices import Device
from splitcl.runtime.slots import host_bytes

Strategy = Literal["whole buffer", "sub-buffer", "copy"]
View = Literal["host memory", "same memory, other address", "copy"]
Words = npt.NDArray[np.uint64]

STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
ELEMENT = 8  # bytes
PART = 4096  # elements for each device: 32 KiB, a multiple of every driver's sub-buffer alignment

SOURCE = """
__kernel void probe(__global ulong *buffer, ulong first, ulong store_address) {
    __global ulong *element = buffer + first + get_global_id(0);
    *element = store_address ? (ulong)element : *element + 1;
}"""
_INCREMENT, _STORE_ADDRESS = 0, 1

_SPLIT_SOURCE = "__kernel void increment(__global ulong *buffer) { buffer[get_global_id(0)] += 1; }"


@dataclass(frozen=True)
class AddressRange:
    """Where one device found elements ``[start, stop)`` of the array.

    Attributes
    ----------
    first_address, last_address : int
        What the kernel stored as ``&buffer[i]`` for the first and the last element.
    contiguous : bool
        Whether each element lay right after the one before.
    gap : int or None
        Bytes from the end of the previous range to this one. 0 means consecutive.
    host_address : int
        The host's address of the first element.
    view : str
        ``"host memory"``, ``"same memory, other address"`` or ``"copy"``.
    """

    device: str
    strategy: Strategy
    start: int
    stop: int
    first_address: int
    last_address: int
    contiguous: bool
    gap: int | None
    host_address: int
    view: View


@dataclass(frozen=True)
class SharedContext:
    """Two devices of one platform wrote their halves of one buffer at once. ``lost`` is None on an error."""

    runtime: str
    devices: list[str]
    elements: int
    lost: int | None
    error: str | None = None


@dataclass(frozen=True)
class Overwrite:
    """Of ``elements`` written, how many were missing at the end. ``splitcl_items``: what each device ran."""

    elements: int
    naive_lost: int
    splitcl_lost: int
    splitcl_items: list[int]
    shared_contexts: list[SharedContext]


class Sighting(NamedTuple):
    """One raw measurement: the addresses that a device stored, and whether it shares the host's memory."""

    addresses: Words
    shared: bool


class Subject(NamedTuple):
    """A device with a context of its own, as devices of two vendors must have."""

    name: str
    bench: Bench


def open_subject(device: Device) -> Subject:
    """Build the probe and run it once, which is when PoCL compiles."""
    with probing(device.name):
        bench = Bench([device.cl_device], SOURCE)
        bench.run(PART, _copy_of(bench, _zeros(PART)), 0, _INCREMENT)
    return Subject(device.name, bench)


def measure_ranges(subjects: Sequence[Subject]) -> list[AddressRange]:
    """Give each device its part of one array, by each strategy in turn."""
    host = _zeros(PART * len(subjects))
    names = [subject.name for subject in subjects]
    ranges = []
    for strategy in STRATEGIES:
        held: list[cl.Buffer] = []  # or a later buffer could get the address of an earlier one
        sightings = []
        for part, (name, bench) in enumerate(subjects):
            with probing(name):
                sightings.append(_sight(bench, strategy, host, part * PART, held))
        ranges += interpret(strategy, names, sightings, host.ctypes.data)
    return ranges


def interpret(
    strategy: Strategy, names: Sequence[str], sightings: Sequence[Sighting], host_address: int
) -> list[AddressRange]:
    """Describe consecutive parts of the array that begins at ``host_address``."""
    gaps = [int(b.addresses[0]) - int(a.addresses[-1]) - ELEMENT for a, b in pairwise(sightings)]
    ranges, start = [], 0
    for name, (stored, shared), gap in zip(names, sightings, [None, *gaps], strict=True):
        first, on_host = int(stored[0]), host_address + start * ELEMENT
        view: View = (
            "copy" if not shared else "host memory" if first == on_host else "same memory, other address"
        )
        contiguous = bool((np.diff(stored) == ELEMENT).all())
        stop = start + len(stored)
        ranges.append(
            AddressRange(name, strategy, start, stop, first, int(stored[-1]), contiguous, gap, on_host, view)
        )
        start = stop
    return ranges


def naive_lost(subjects: Sequence[Subject]) -> int:
    """Each device gets the whole array and writes its part. Then each whole buffer is copied back."""
    host = _zeros(PART * len(subjects))
    written = []
    for part, (name, bench) in enumerate(subjects):
        with probing(name):
            written.append(_copy_of(bench, host))
            bench.run(PART, written[-1], part * PART, _INCREMENT)
    for (name, bench), buffer in zip(subjects, written, strict=True):
        with probing(name):
            cl.enqueue_copy(bench.queue, host, buffer)
    return _lost(host)


def splitcl_lost(devices: Sequence[Device], elements: int) -> tuple[int, list[int]]:
    """The same job as a real launch, on copies too. Also returns the items that each device ran."""
    host = _zeros(elements)
    launch = Kernel(_SPLIT_SOURCE)
    report = launch(host, global_size=elements, devices=devices, shares=[1] * len(devices), memory="copy")
    return _lost(host), [device.items for device in report.devices]


def shared_contexts(devices: Sequence[Device]) -> list[SharedContext]:
    """Try one buffer in one context, on each platform that has two devices or can make two."""
    platforms: dict[cl.Platform, list[Device]] = {}
    for device in devices:
        platforms.setdefault(device.cl_device.platform, []).append(device)
    pairs = [group[:2] if len(group) > 1 else halves(group[0]) for group in platforms.values()]
    return [_share_context(pair) for pair in pairs if pair]


def _share_context(pair: Sequence[Device]) -> SharedContext:
    names, host = [device.name for device in pair], _zeros(2 * PART)
    try:
        bench = Bench([device.cl_device for device in pair], SOURCE)
        buffer = _copy_of(bench, host)
        cl.wait_for_events([bench.start(PART, buffer, n * PART, _INCREMENT, device=n) for n in range(2)])
        cl.enqueue_copy(bench.queue, host, buffer)
    except cl.Error as error:  # OpenCL leaves this undefined, so an error is an answer too
        return SharedContext(pair[0].runtime, names, host.size, None, " ".join(str(error).split()))
    return SharedContext(pair[0].runtime, names, host.size, _lost(host))


def _sight(bench: Bench, strategy: Strategy, host: Words, start: int, held: list[cl.Buffer]) -> Sighting:
    own = host[start : start + PART]
    if strategy == "copy":
        held.append(_copy_of(bench, own))
    else:
        held.append(cl.Buffer(bench.context, cl.mem_flags.USE_HOST_PTR, hostbuf=host))
        if strategy == "sub-buffer":
            held.append(held[-1].get_sub_region(start * ELEMENT, own.nbytes))
    buffer, first = held[-1], start if strategy == "whole buffer" else 0
    # Write on each side and read on the other, with no map. A driver that copies once fails round two.
    shared = True
    for value in (100, 200):
        own[:] = value
        bench.run(PART, buffer, first, _INCREMENT)
        shared &= bool((own == value + 1).all())
    bench.run(PART, buffer, first, _STORE_ADDRESS)
    stored = _zeros(PART)
    cl.enqueue_copy(bench.queue, stored, buffer, src_offset=first * ELEMENT)
    return Sighting(stored, shared)


def _zeros(elements: int) -> Words:
    return host_bytes(elements * ELEMENT, zeroed=True).view(np.uint64)


def _copy_of(bench: Bench, host: Words) -> cl.Buffer:
    return cl.Buffer(bench.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)


def _lost(host: Words) -> int:
    return int(np.count_nonzero(host != 1))
