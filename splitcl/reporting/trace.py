"""A launch in the Trace Event format, which https://ui.perfetto.dev opens."""

from typing import Any

from splitcl.reporting.plain import plain
from splitcl.reporting.records import Records
from splitcl.reporting.tracks import Bar, tracks

Event = dict[str, Any]


def trace(records: Records, seconds: float) -> dict[str, Any]:
    """Each device is a process, and each of its queues a thread."""
    events = [_name("process", 1, 1, "host"), _name("thread", 1, 1, "launch")]
    events.append(_slice(records.kernel, 1, 1, 0.0, seconds, {"reason": records.reason}))
    events += [_name("process", 2 + n, 0, device.name) for n, device in enumerate(records.devices)]
    thread = 1 + len(records.devices)  # Perfetto takes a thread with a process's id for its main thread
    for track in tracks(records):
        process = 2 + track.device
        for number, row in enumerate(_rows(track.bars), 1):
            thread += 1
            events.append(
                _name("thread", process, thread, track.phase + (f" {number}" if number > 1 else ""))
            )
            events += [
                _slice(bar.label, process, thread, bar.span.start, bar.span.stop, _details(bar))
                for bar in row
            ]
    return {"traceEvents": plain(events), "displayTimeUnit": "ms"}


def _rows(bars: list[Bar]) -> list[list[Bar]]:
    """Several threads stage at once, and Perfetto drops slices that overlap on one track."""
    rows: list[list[Bar]] = []
    for bar in bars:
        row = next((row for row in rows if row[-1].span.stop <= bar.span.start), None)
        if row is None:
            rows.append([bar])
        else:
            row.append(bar)
    return rows


def _details(bar: Bar) -> dict[str, Any]:
    if bar.chunk is None:
        return {}
    names = ("start", "stop", "items", "bytes_in", "bytes_out", "windows")
    return {name: getattr(bar.chunk, name) for name in names}


def _name(what: str, process: int, thread: int, name: str) -> Event:
    return {"ph": "M", "name": f"{what}_name", "pid": process, "tid": thread, "args": {"name": name}}


def _slice(name: str, process: int, thread: int, start: float, stop: float, args: dict[str, Any]) -> Event:
    # Whole nanoseconds, so that the viewer's own rounding cannot make neighbours overlap.
    first, last = round(start * 1e9), round(stop * 1e9)
    times = {"ts": first / 1e3, "dur": (last - first) / 1e3}
    return {"ph": "X", "name": name, "pid": process, "tid": thread, **times, "args": args}
