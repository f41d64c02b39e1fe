"""Results as text: the targets for a terminal, and everything in Markdown."""

from collections.abc import Sequence

from benchmarks.results import Results
from benchmarks.rows import Row, fastest, grouped, quantity, size_label
from benchmarks.sections import summary_of
from benchmarks.targets import judge

Cells = Sequence[str]

_TARGETS = ("Target", "Goal", "Measured", "Outcome", "Detail")
_AGAINST_PEERS = ("kernels", "expressions", "pinned")
_LEGEND = (
    "Times are medians of warm calls, with half the distance between the quartiles. GB/s counts the bytes of "
    "inputs plus outputs. A ratio between contenders is one of speeds unless it says time. A time after ~ is "
    "estimated from a smaller size, as that contender was too slow to wait for."
)


def targets_text(results: Results) -> str:
    """The targets in aligned columns."""
    lines = [_TARGETS, *judge(results)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=False)).rstrip() for line in lines)


def markdown(results: Results, pictures: Sequence[str]) -> str:
    """One machine's hardware, targets, plots and sections."""
    parts = [
        f"## {results.title}",
        _machine(results),
        _LEGEND,
        "### Targets",
        _table(_TARGETS, judge(results)),
    ]
    parts += [f"![{picture}]({picture})" for picture in pictures]
    for section in dict.fromkeys(row.section for row in results.rows):
        groups = list(grouped(results.rows, section).values())
        parts += [f"### {section}", summary_of(section)]
        if section in _AGAINST_PEERS:
            header = ("Case", "Size", "splitcl", "GB/s", "Best peer", "Its time", "Speed-up")
            parts.append(_table(header, [line for rows in groups if (line := _against_the_best(rows))]))
        header = ("Case", "Size", "Contender", "Median", "Calls", "GB/s", "First call", "Note")
        parts.append(_table(header, [_in_full(row) for rows in groups for row in rows]))
    return "\n\n".join(parts) + "\n"


def _machine(results: Results) -> str:
    machine = results.machine
    lines = [f"Host: {machine['processor']}, {machine['cores']} cores, {machine['system']}"]
    lines += [
        f"{d['name']}: {d['compute_units']} compute units, {d['memory'] / 2**30:.0f} GiB, driver {d['driver']}"
        for d in machine["devices"]
    ]
    lines.append(", ".join(f"{package} {version}" for package, version in machine["versions"].items()))
    lines += [f"`{command}`" for command in dict.fromkeys(results.commands)]
    return "\n".join(f"- {line}" for line in lines)


def _against_the_best(rows: Sequence[Row]) -> Cells | None:
    ours, peer = fastest(rows, "splitcl"), fastest(rows, "peer")
    if ours is None or peer is None:
        return None
    speedup = f"{peer.median / ours.median:.2f}"
    return (
        ours.case,
        size_label(ours.size),
        _median(ours),
        _rate(ours),
        peer.contender,
        _median(peer),
        speedup,
    )


def _in_full(row: Row) -> Cells:
    first = "" if row.first is None else quantity(row.first, row.unit)
    calls = str(row.samples or "")
    return row.case, size_label(row.size), row.contender, _median(row), calls, _rate(row), first, row.remark


def _median(row: Row) -> str:
    if row.status != "ok" or row.samples < 2 or not row.median:
        return row.figure()
    return f"{row.figure()} ±{(row.high - row.low) / 2 / row.median:.0%}"


def _rate(row: Row) -> str:
    return quantity(row.gigabytes_per_second, "") if row.status == "ok" and row.nbytes else ""


def _table(header: Cells, lines: Sequence[Cells]) -> str:
    lines = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
