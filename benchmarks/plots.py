"""Results as pictures."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.results import Results
from benchmarks.rows import Row, fastest, grouped, size_label

_LIBRARIES = ("splitcl", "numpy", "scipy", "numba", "cupy", "pyopencl cpu", "pyopencl gpu", "numexpr")
_COLUMNS = 3


def save_plots(results: Results, folder: Path, prefix: str) -> list[str]:
    """Draw what there are rows for, and return the files' names."""
    names = []
    rows = [row for row in results.rows if row.status == "ok" and row.unit == "s"]
    for name, figure in {"speedups": _speedups(rows), "sizes": _sizes(rows), "split": _split(rows)}.items():
        if figure.axes:
            figure.suptitle(results.title, fontsize="medium", wrap=True)
            names.append(f"{prefix}{name}.png")
            figure.savefig(folder / names[-1], dpi=110)
    return names


def _speedups(rows: Sequence[Row]) -> Figure:
    """splitcl against the best peer, at each case's largest size."""
    ratios = {}
    for section in ("kernels", "expressions", "pinned"):
        for (case, size), group in _at_largest(rows, section).items():
            if (ours := fastest(group, "splitcl")) and (peer := fastest(group, "peer")):
                name = f"pinned {case}" if section == "pinned" else case
                ratios[f"{name} {size_label(size)}, vs {peer.contender}"] = peer.median / ours.median
    figure = Figure((9, 1.5 + 0.3 * len(ratios)), layout="constrained")
    if ratios:
        axes = figure.subplots()
        colours = ["C0" if ratio >= 1 else "C7" for ratio in ratios.values()]
        axes.bar_label(axes.barh(list(ratios), list(ratios.values()), color=colours), fmt="%.2f", padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xlabel="speed of splitcl over the best peer's")
        axes.margins(x=0.1)
        axes.invert_yaxis()
    return figure


def _sizes(rows: Sequence[Row]) -> Figure:
    """Each contender's time against the size."""
    lines: dict[str, dict[str, list[Row]]] = {}
    for row in rows:
        if row.section in ("kernels", "expressions"):
            lines.setdefault(row.case, {}).setdefault(row.contender, []).append(row)
    figure = _sheet(len(lines))
    for axes, (case, contenders) in zip(_panels(figure, len(lines)), lines.items(), strict=True):
        for name, own in contenders.items():
            sizes, seconds = zip(*sorted((row.size, row.median) for row in own), strict=True)
            colour = next((n for n, library in enumerate(_LIBRARIES) if name.startswith(library)), 9)
            axes.loglog(sizes, seconds, ".-", label=name, color=f"C{colour}", linewidth=1 if colour else 2.5)
        axes.set(title=case, xlabel="size", ylabel="seconds")
        axes.minorticks_off()
        axes.legend(fontsize="x-small")
    return figure


def _split(rows: Sequence[Row]) -> Figure:
    """Single devices and fixed shares beside the adaptive split."""
    groups = {key: group for key, group in _at_largest(rows, "split").items() if fastest(group, "splitcl")}
    figure = _sheet(len(groups))
    for axes, ((case, size), group) in zip(_panels(figure, len(groups)), groups.items(), strict=True):
        names = ["adaptive" if row.role == "splitcl" else row.contender for row in group]
        axes.barh(
            names,
            [row.median * 1e3 for row in group],
            xerr=[[(r.median - r.low) * 1e3 for r in group], [(r.high - r.median) * 1e3 for r in group]],
            color=["C0" if row.role == "splitcl" else "C7" for row in group],
        )
        axes.set(title=f"{case} {size_label(size)}", xlabel="milliseconds")
        axes.invert_yaxis()
    return figure


def _at_largest(rows: Sequence[Row], section: str) -> dict[tuple[str, int], list[Row]]:
    groups = grouped(rows, section)
    return {key: groups[key] for key in dict(groups.keys()).items()}


def _sheet(panels: int) -> Figure:
    return Figure((11, 0.5 + 2.7 * -(-panels // _COLUMNS)), layout="constrained")


def _panels(figure: Figure, count: int) -> Iterator[Axes]:
    return (figure.add_subplot(-(-count // _COLUMNS), _COLUMNS, number + 1) for number in range(count))
