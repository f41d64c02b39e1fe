"""Lays a launch's spans out in rows, for the trace, the plot and the notebook."""

from typing import NamedTuple, get_args

from splitcl.reporting.records import ChunkRecord, Phase, Records, Span

PHASES: tuple[Phase, ...] = get_args(Phase)

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS: dict[Phase, str] = {
    "stage in": "#56B4E9",
    "upload": "#0072B2",
    "kernel": "#009E73",
    "download": "#D55E00",
    "stage out": "#E69F00",
}


class Bar(NamedTuple):
    span: Span
    chunk: ChunkRecord | None  # None for work that belongs to no chunk

    @property
    def label(self) -> str:
        return self.span.phase + (f" [{self.chunk.start:,}, {self.chunk.stop:,})" if self.chunk else "")


class Track(NamedTuple):
    """One phase of one device, with its bars in order of their starts."""

    device: int
    phase: Phase
    bars: list[Bar]


def tracks(records: Records) -> list[Track]:
    """A track for each queue that did any work, by device and then in the order that data flows."""
    bars: dict[tuple[int, Phase], list[Bar]] = {}
    for chunk in records.chunks:
        for span in chunk.spans:
            bars.setdefault((chunk.device, span.phase), []).append(Bar(span, chunk))
    for position, device in enumerate(records.devices):
        for span in device.spans:
            bars.setdefault((position, span.phase), []).append(Bar(span, None))
    return [
        Track(device, phase, sorted(bars[device, phase], key=lambda bar: bar.span.start))
        for device in range(len(records.devices))
        for phase in PHASES
        if (device, phase) in bars
    ]


def extent(rows: list[Track], seconds: float) -> float:
    """The length of a time axis that holds the launch and all its bars."""
    return max([seconds, 1e-9, *(bar.span.stop for track in rows for bar in track.bars)])
