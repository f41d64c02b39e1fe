"""Draws a launch: one row for each queue of each device, on one clock."""

import html
from typing import TYPE_CHECKING

lazy from matplotlib.figure import Figure

from splitcl import units
from splitcl.reporting.figures import literal, new_figure
from splitcl.reporting.tracks import COLOURS, Track, extent, tracks

if TYPE_CHECKING:
    from splitcl.reporting.report import Report

_MOST_SVG_BARS = 2000  # past this, neighbours are joined so that a notebook stays small
_SVG_LEFT, _SVG_WIDTH, _SVG_ROW = 80, 680, 18


def figure(report: Report, title: str) -> Figure:
    """The timeline as a matplotlib figure."""
    rows = _rows(report)
    length = extent([row for row in rows if isinstance(row, Track)], report.seconds)
    unit, scale = units.time_unit(length)
    drawing = new_figure(9, 1.1 + 0.34 * len(rows))
    axes = drawing.add_subplot()
    for y, row in enumerate(rows):
        if isinstance(row, Track):
            bars = [(span.start * scale, (span.stop - span.start) * scale) for span, _ in row.bars]
            colour = COLOURS[row.phase]
            # A white edge parts neighbours, but would hide a narrow bar.
            edges = ["white" if width > length * scale / 300 else colour for _, width in bars]
            axes.broken_barh(bars, (y - 0.4, 0.8), facecolor=colour, edgecolor=edges, linewidth=0.5)
        else:
            style = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            axes.text(0, y + 0.1, literal(row), va="center", weight="bold", fontsize=9, bbox=style)
    queues = {y: row.phase for y, row in enumerate(rows) if isinstance(row, Track)}
    axes.set_yticks(list(queues), list(queues.values()))
    axes.set(xlim=(0, length * scale), ylim=(max(len(rows), 1) - 0.4, -0.5), axisbelow=True)
    axes.set_xlabel(f"{unit.replace('u', 'µ')} since the launch began")
    axes.set_title(literal(title), loc="left", fontsize=11)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="0.9")
    axes.spines[["top", "right", "left"]].set_visible(False)
    return drawing


def svg(report: Report) -> str:
    """The timeline as inline SVG, which needs no matplotlib. Each bar has a tooltip."""
    rows = _rows(report)
    queues = [row for row in rows if isinstance(row, Track)]
    length = extent(queues, report.seconds)
    crowded = sum(len(track.bars) for track in queues) > _MOST_SVG_BARS
    parts = []
    for number, row in enumerate(rows):
        top = number * _SVG_ROW
        if isinstance(row, Track):
            parts.append(_svg_text(_SVG_LEFT - 6, top, row.phase, 'text-anchor="end"'))
            parts += [
                f'<rect x="{_SVG_LEFT + left:.1f}" y="{top + 2}" width="{max(right - left - 0.5, 0.5):.1f}" '
                f'height="{_SVG_ROW - 4}" fill="{COLOURS[row.phase]}"><title>{tip}</title></rect>'
                for left, right, tip in _svg_bars(row, _SVG_WIDTH / length, crowded)
            ]
        else:
            parts.append(_svg_text(0, top, row, 'font-weight="bold"'))
    bottom, right = len(rows) * _SVG_ROW, _SVG_LEFT + _SVG_WIDTH
    parts.append(f'<path d="M{_SVG_LEFT} {bottom}H{right}" stroke="currentColor"/>')
    parts.append(_svg_text(_SVG_LEFT, bottom, "0", ""))
    parts.append(_svg_text(right, bottom, units.duration(length), 'text-anchor="end"'))
    return f'<svg width="{right}" height="{bottom + _SVG_ROW}" font-size="12">{"".join(parts)}</svg>'


def _rows(report: Report) -> list[Track | str]:
    """Each device's caption, then its tracks."""
    queues = tracks(report.records)
    total = sum(device.items for device in report.devices)
    rows: list[Track | str] = []
    for position, device in enumerate(report.devices):
        work = f"{device.items / max(total, 1):.0%} of the items in {units.counted(device.chunks, 'chunk')}"
        rows.append(f"{device.name}: {work if device.items else 'ran nothing'}")
        rows += [track for track in queues if track.device == position]
    return rows


def _svg_bars(track: Track, scale: float, crowded: bool) -> list[tuple[float, float, str]]:
    bars: list[tuple[float, float, str]] = []
    for bar in track.bars:
        left, right = bar.span.start * scale, bar.span.stop * scale
        if crowded and bars and left <= bars[-1][1] + 1:
            bars[-1] = (bars[-1][0], max(bars[-1][1], right), track.phase)
        else:
            bars.append((left, right, f"{bar.label}: {units.duration(bar.span.stop - bar.span.start)}"))
    return bars


def _svg_text(x: int, top: int, text: str, style: str) -> str:
    return f'<text x="{x}" y="{top + 13}" fill="currentColor" {style}>{html.escape(text)}</text>'
