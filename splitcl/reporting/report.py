"""The result of a launch: who ran which range, what moved, how long it took, and why."""

import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from splitcl.reporting import figures, summary, timeline, totals
from splitcl.reporting.document import as_html, as_text
from splitcl.reporting.plain import plain
from splitcl.reporting.records import ChunkRecord, Records
from splitcl.reporting.totals import DeviceReport
from splitcl.reporting.trace import trace

_NOTEBOOK_CHUNKS = 50

#: Each is called with the report of every launch that ends in this process, on the thread that made it.
listeners: list[Callable[[Report], None]] = []


class Report:
    """What one launch did. Small launches take microseconds, so all but ``seconds`` is worked out on demand.

    Attributes
    ----------
    seconds : float
        The whole launch, on the host's clock.
    """

    def __init__(self, seconds: float, records: Callable[[], Records]) -> None:
        self.seconds = seconds
        self._get_records = records
        for listener in tuple(listeners) if listeners else ():
            listener(self)

    @cached_property
    def records(self) -> Records:
        """Everything that the lanes wrote down."""
        return self._get_records()

    @property
    def reason(self) -> str:
        """Why the work was divided as it was, or why it was not."""
        return self.records.reason

    @property
    def chunks(self) -> list[ChunkRecord]:
        """Each chunk's device, range, windows and spans."""
        return self.records.chunks

    @cached_property
    def devices(self) -> list[DeviceReport]:
        """The totals of each chosen device, also of one that ran nothing."""
        return [totals.device_report(self.records, position) for position in range(len(self.records.devices))]

    @property
    def overlap(self) -> float:
        """Of the time in which any device worked, the part in which two or more did."""
        return totals.overlap(totals.spans_of(self.records, n) for n in range(len(self.records.devices)))

    @property
    def balance(self) -> float:
        """The first working device's finishing time over the last one's. 1 means that they ended together."""
        ends = [device.finished for device in self.devices if device.items]
        return min(ends) / max(ends) if any(ends) else 1.0

    def to_dict(self) -> dict[str, Any]:
        """The whole report, in the types that ``json`` writes."""
        records = self.records
        fields = {"kernel": records.kernel, "seconds": self.seconds, "reason": records.reason}
        fields |= {"dimension": records.dimension, "overlap": self.overlap, "balance": self.balance}
        devices = [
            {**plain(device), "spans": record.spans}
            for device, record in zip(self.devices, records.devices, strict=True)
        ]
        result: dict[str, Any] = plain({**fields, "devices": devices, "chunks": records.chunks})
        return result

    def details(self, limit: int | None = None) -> str:
        """A table of the chunks: range, strategy, buffer, byte offset, and the time of each phase.

        Parameters
        ----------
        limit : int, optional
            The most chunks to show.
        """
        return as_text(summary.chunk_table(self, limit))

    def save_trace(self, path: figures.Destination) -> None:
        """Write a trace for https://ui.perfetto.dev, with a track for each queue.

        Parameters
        ----------
        path : str or path
            The JSON file to write.
        """
        Path(path).write_text(json.dumps(trace(self.records, self.seconds)), encoding="utf-8")

    def plot(self, path: figures.Destination | None = None) -> Figure:
        """Draw the timeline. This needs the ``plot`` extra.

        Parameters
        ----------
        path : str or path, optional
            Also save it here, in the format that the name ends in.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return figures.save(timeline.figure(self, summary.headline(self)), path)

    def __str__(self) -> str:
        return as_text(summary.overview(self))

    def __repr__(self) -> str:
        return f"<Report of {summary.headline(self)}>"

    def _repr_html_(self) -> str:
        chunks = as_html(summary.chunk_table(self, _NOTEBOOK_CHUNKS))
        return (
            f"<div>{as_html(summary.overview(self))}{timeline.svg(self)}"
            f"<details><summary>Chunks</summary>{chunks}</details></div>"
        )

    def __reduce__(self) -> tuple[Callable[[float, Records], Report], tuple[float, Records]]:
        return _restore, (self.seconds, self.records)  # the callable may hold driver objects


def _restore(seconds: float, records: Records) -> Report:
    report = Report.__new__(Report)  # no launch has ended, so the listeners are not told
    report.seconds, report.records = seconds, records
    return report
