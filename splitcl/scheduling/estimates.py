"""Guesses at a device's speed, and the chunk sizes that suit it. Measurements replace the guesses."""

import math
from typing import NamedTuple

from splitcl.scheduling.schedule import Pace

#: What it costs to run lanes as tasks on several threads.
TEAM_SECONDS = 1e-3

#: Bytes a second at which the host takes a snapshot and merges a result.
MERGE_RATE = 3e9

#: The most bytes that a repeated launch copies with no pipeline, and so with no planning.
ROUND_TRIP_BYTES = 8 << 20

_OPERATIONS = {"cpu": 4e9, "simulator": 1e6}  # a second, for each compute unit
_GPU_OPERATIONS = 1e11
_STAGING_RATE = 8e10
_GPU_WAVE = 2048  # work-items that one compute unit of a GPU runs at once
_GPU_FEWEST = 4096  # work-items; fewer wait on the card's memory for longer than their data takes to arrive
_PIECE = 16 << 20  # of one array. Smaller ones wait on Python, and larger ones overflow the last-level cache.
_STREAMING = 1e9  # bytes a second on each core, from which a kernel's speed is the memory's, and so even
_SMALLEST_TRANSFER = 6 << 20  # takes as long to move as a chunk takes to handle
_LONGEST = 0.2  # seconds for a chunk
_CPU_BRIEFER = 0.05  # a CPU is filled by far less work than a GPU, so its chunks may be this much shorter
_LARGEST_CHUNK = 1 << 31  # work-items; some drivers count work-groups in 32 bits


class Load(NamedTuple):
    """One launch as one device would see it, were it to run everything."""

    kind: str
    compute_units: int
    length: int  # along the split dimension
    items_across: int
    group_items: int
    cost: float  # operations for each work-item
    touched: int  # bytes that the kernel reads and writes
    streams: tuple[tuple[int, int], ...]  # bytes in and out for each array that moves chunk by chunk
    halo: int  # what every chunk costs, however small, in streamed bytes
    held: int  # bytes that move once, whatever the device's share
    merged: int = 0  # bytes that the host must compare or combine for it, if it does not run alone
    staged: int = 0  # those of the streamed bytes that pass through staging slots

    @property
    def on_host(self) -> bool:
        return self.kind in _OPERATIONS

    @property
    def moved(self) -> int:
        return sum(sent + fetched for sent, fetched in self.streams)

    @property
    def copied(self) -> int:
        return self.moved + self.held

    @property
    def link(self) -> float:
        """Bytes a second to and from the device."""
        return 1e10 if self.on_host else 5e10

    @property
    def latency(self) -> float:
        """Seconds that any share takes."""
        return (5e-4 if self.copied else 4e-5) + self.held / self.link

    @property
    def repeat_seconds(self) -> float:
        """What repeating the launch alone, as one chunk with no planning, takes beside its kernel."""
        copied = self.copied
        return 4e-5 + (5e-5 + copied / 8e9 if copied else 0) if copied <= ROUND_TRIP_BYTES else math.inf

    @property
    def guessed_rate(self) -> float:
        speed = _OPERATIONS.get(self.kind, _GPU_OPERATIONS) * self.compute_units
        bandwidth = (5e9 if self.on_host else 1.5e10) * self.compute_units
        operations = self.length * self.items_across * max(self.cost, 1)
        return self.length / max(operations / speed, self.touched / bandwidth, self.moved / self.link)


def pace(load: Load, rate: float, measured: bool, slot_bytes: int, staged: int) -> Pace:
    """Chunk sizes for a device. A CPU whose cores have ``staged`` bytes to copy for a GPU takes short ones."""
    if load.on_host:
        items = max(
            load.compute_units * load.group_items, (3e-4 if measured else 5e-5) * rate * load.items_across
        )
    else:  # the costlier the arithmetic is beside the transfers, the more it matters to fill the GPU
        intensity = load.cost * load.length * load.items_across / max(load.moved, 1)
        items = max(_GPU_FEWEST, load.compute_units * _GPU_WAVE * min(4, intensity / 2000))
    least = items / load.items_across
    most = _LARGEST_CHUNK / load.items_across
    if load.moved:
        step = load.length / max(
            map(sum, zip(*load.streams, strict=True))
        )  # for a byte in the busier direction
        brief = rate * (_LONGEST if measured else 5 * _LONGEST)  # costly work hides any transfer
        worthwhile = min(
            _SMALLEST_TRANSFER * step, brief * (_CPU_BRIEFER if load.on_host and measured else 1)
        )
        least = max(least, worthwhile, min(brief, 4 * load.halo * step))
        filling = (0.25 if load.on_host else 0.97) * slot_bytes * step  # a CPU's buffers are host memory too
        widest = load.length / max(map(max, load.streams))  # for a byte of the largest array
        if load.staged:
            filling = min(filling, _PIECE * widest)
        elif not load.on_host:  # it needs no slot, and each array costs Python time in every chunk
            filling = slot_bytes * widest
        most = min(most, max(least, min(filling, load.length / 6)))
    sizes = max(1, int(least)), max(1, int(most))
    staging = staged / load.length / _STAGING_RATE
    cores = load.compute_units if load.on_host else 16
    even = measured and rate * load.touched / load.length > _STREAMING * cores
    return Pace(rate, measured, *sizes, 2e-3 if staged else _LONGEST, staging, even)
