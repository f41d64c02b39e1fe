"""What lanes write down about a launch. Times are seconds since the launch began, on the host's clock."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Phase = Literal["stage in", "upload", "kernel", "download", "stage out"]
Strategy = Literal["sub-buffer", "copy", "pinned copy", "whole copy", "snapshot", "accumulator", "resident"]


class Span(NamedTuple):
    """One stretch of work. Each phase has its own queue on a device."""

    phase: Phase
    start: float
    stop: float


class WindowRecord(NamedTuple):
    """Where a chunk found one array: bytes ``[start, stop)`` of it lay at ``offset`` in ``buffer``."""

    array: str
    strategy: Strategy
    buffer: int  # the driver's handle; for a sub-buffer, its parent's
    offset: int
    start: int
    stop: int


@dataclass(slots=True)
class ChunkRecord:
    """One chunk: work-items ``[start, stop)`` of the split dimension, without the global offset."""

    device: int  # a position in ``Report.devices``
    start: int
    stop: int
    items: int
    windows: list[WindowRecord] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    bytes_in: int = 0
    bytes_out: int = 0


@dataclass(slots=True)
class DeviceRecord:
    """One chosen device, and the traffic that belongs to none of its chunks, such as a final merge."""

    name: str
    notes: list[str] = field(default_factory=list)  # why it was left out, failed or got copies
    spans: list[Span] = field(default_factory=list)
    bytes_in: int = 0
    bytes_out: int = 0


class Records(NamedTuple):
    """Everything recorded about one launch."""

    kernel: str
    reason: str
    dimension: int
    devices: list[DeviceRecord]
    chunks: list[ChunkRecord]
