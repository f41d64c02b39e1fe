"""Puts a report into words and tables."""

from typing import TYPE_CHECKING

from splitcl.reporting.document import Document, Table
from splitcl.reporting.records import ChunkRecord
from splitcl.reporting.tracks import PHASES
from splitcl.units import counted, duration, size

if TYPE_CHECKING:
    from splitcl.reporting.report import Report


def headline(report: Report) -> str:
    items = sum(device.items for device in report.devices)
    working = sum(device.items > 0 for device in report.devices)
    return (
        f"{report.records.kernel}: {counted(items, 'work-item')} on {counted(working, 'device')} "
        f"in {duration(report.seconds)}"
    )


def overview(report: Report) -> Document:
    """The totals of each device, and why the work was divided so."""
    total = max(sum(device.items for device in report.devices), 1)
    columns = ["device", "share", "items", "chunks", "in", "out", "kernel", "busy", "overlap"]
    rows = [
        [
            *(device.name, f"{device.items / total:.0%}", f"{device.items:,}", f"{device.chunks:,}"),
            *(size(device.bytes_in), size(device.bytes_out)),
            *(duration(device.kernel_seconds), duration(device.busy_seconds), f"{device.overlap:.0%}"),
        ]
        for device in report.devices
    ]
    document: Document = [headline(report), Table(columns, rows), f"Why: {report.reason}"]
    if sum(device.items > 0 for device in report.devices) > 1:
        document.append(
            f"Devices worked at the same time for {report.overlap:.0%} of the busy time. "
            f"Balance: {report.balance:.0%}."
        )
    return document + [f"{device.name}: {note}" for device in report.devices for note in device.notes]


def chunk_table(report: Report, limit: int | None) -> Document:
    """A row for each array of each chunk, in the order of the range. Devices go by their position."""
    chunks = sorted(report.chunks, key=lambda chunk: chunk.start)
    used = {span.phase for chunk in chunks for span in chunk.spans}
    phases = [phase for phase in PHASES if phase in used]
    columns = ["device", f"range in dimension {report.records.dimension}", "array", "strategy", "buffer"]
    rows = []
    for chunk in chunks[:limit]:
        lead = [str(chunk.device), f"[{chunk.start:,}, {chunk.stop:,})"]
        times = [_phase_time(chunk, phase) for phase in phases]
        windows = [
            [w.array, w.strategy, f"{w.buffer:#x}", f"{w.offset:,}", size(w.stop - w.start)]
            for w in chunk.windows
        ]
        rows.append([*lead, *(windows[0] if windows else [""] * 5), *times])
        rows += [["", "", *window, *[""] * len(phases)] for window in windows[1:]]
    document: Document = [Table([*columns, "offset", "window", *phases], rows, labels=len(columns))]
    document += [f"Device {position} is {device.name}." for position, device in enumerate(report.devices)]
    if left_out := len(chunks) - len(chunks[:limit]):
        document.append(f"Not shown: {counted(left_out, 'chunk')}.")
    return document


def _phase_time(chunk: ChunkRecord, phase: str) -> str:
    spans = [span for span in chunk.spans if span.phase == phase]
    return duration(max(s.stop for s in spans) - min(s.start for s in spans)) if spans else ""
