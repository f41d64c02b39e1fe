"""Sums a launch's records by device, and measures how its work overlapped."""

from collections.abc import Iterable
from dataclasses import dataclass

from splitcl.reporting.records import Records, Span

Interval = tuple[float, float]


@dataclass(frozen=True)
class DeviceReport:
    """One device's totals.

    Attributes
    ----------
    name : str
    items : int
        The work-items that it ran.
    chunks : int
    bytes_in, bytes_out : int
        The bytes really copied to it and from it.
    kernel_seconds : float
        The time in which a kernel ran.
    busy_seconds : float
        The time in which it staged, copied or ran a kernel. Work done at once counts once.
    overlap : float
        The part of ``busy_seconds`` in which two or more phases ran at once.
    finished : float
        When its last work ended, in seconds since the launch began.
    notes : tuple of str
        Why it was left out, failed or got copies.
    """

    name: str
    items: int
    chunks: int
    bytes_in: int
    bytes_out: int
    kernel_seconds: float
    busy_seconds: float
    overlap: float
    finished: float
    notes: tuple[str, ...]


def spans_of(records: Records, device: int) -> list[Span]:
    """All the work of the device at this position."""
    chunks = (chunk for chunk in records.chunks if chunk.device == device)
    return [span for chunk in chunks for span in chunk.spans] + records.devices[device].spans


def device_report(records: Records, device: int) -> DeviceReport:
    own = records.devices[device]
    chunks = [chunk for chunk in records.chunks if chunk.device == device]
    spans = spans_of(records, device)
    phases: dict[str, list[Span]] = {}
    for span in spans:
        phases.setdefault(span.phase, []).append(span)
    return DeviceReport(
        name=own.name,
        items=int(sum(chunk.items for chunk in chunks)),
        chunks=len(chunks),
        bytes_in=int(own.bytes_in + sum(chunk.bytes_in for chunk in chunks)),
        bytes_out=int(own.bytes_out + sum(chunk.bytes_out for chunk in chunks)),
        kernel_seconds=_length(_union(phases.get("kernel", []))),
        busy_seconds=_length(_union(spans)),
        overlap=overlap(phases.values()),
        finished=float(max((span.stop for span in spans), default=0.0)),
        notes=tuple(own.notes),
    )


def overlap(groups: Iterable[list[Span]]) -> float:
    """Of the time in which any group worked, the part in which two or more did."""
    edges = sorted(
        edge for group in groups for start, stop in _union(group) for edge in ((start, 1), (stop, -1))
    )
    working, last, any_time, shared_time = 0, 0.0, 0.0, 0.0
    for time, change in edges:
        any_time += (time - last) * (working >= 1)
        shared_time += (time - last) * (working >= 2)
        working, last = working + change, time
    return shared_time / any_time if any_time else 0.0


def _union(spans: Iterable[Span]) -> list[Interval]:
    merged: list[Interval] = []
    for start, stop in sorted((float(span.start), float(span.stop)) for span in spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], stop))
        elif stop > start:
            merged.append((start, stop))
    return merged


def _length(intervals: list[Interval]) -> float:
    return sum((stop - start for start, stop in intervals), 0.0)
