"""Shows memory measurements as tables and as a plot."""

from collections.abc import Sequence

lazy from matplotlib.figure import Figure

from splitcl.diagnostics import memory_findings as findings
from splitcl.diagnostics.memory_findings import DeviceMemory
from splitcl.diagnostics.result import yes_no
from splitcl.diagnostics.transfers import DIRECTIONS, METHODS
from splitcl.reporting.document import Document, Heading, Table
from splitcl.reporting.figures import literal, new_figure
from splitcl.units import duration, figure, size

_STYLES = {
    "plain": ("#555555", "o"),
    "mapped": ("#E69F00", "s"),
    "pinned": ("#0072B2", "^"),
    "double-buffered": ("#009E73", "D"),
}


def device_document(memory: DeviceMemory) -> Document:
    """Each table, followed by what it shows."""
    accesses = [[a.flag, figure(a.first_use_rate), figure(a.reuse_rate)] for a in memory.accesses]
    trials = memory.trials.at_limit, memory.trials.past_limit, memory.trials.past_limit_on_host
    limits = [[t.flag, t.verdict + (f": {t.detail}" if t.detail else ""), f"{t.nbytes:,}"] for t in trials]
    return [
        Heading(memory.device),
        _placement_table(memory),
        *findings.conclude_placements(memory.placements, memory.buffer_bytes),
        Table(["USE_HOST_PTR on a NumPy array", "creation and first use, GB/s", "reuse, GB/s"], accesses),
        *findings.conclude_accesses(memory.accesses, memory.trials),
        _transfer_table(memory),
        *findings.conclude_transfers(memory.transfers),
        Table(["largest buffer", "outcome", "bytes"], limits, labels=2),
        *findings.conclude_limit(memory.trials),
    ]


def bandwidth_figure(devices: Sequence[DeviceMemory]) -> Figure:
    """Bandwidth against size: a row for each device, and a column for each direction."""
    drawing = new_figure(10, 0.5 + 3 * len(devices))
    grid = drawing.subplots(len(devices), len(DIRECTIONS), sharey="row", squeeze=False)
    for row, memory in zip(grid, devices, strict=True):
        sizes = _sizes(memory)
        for axes, direction in zip(row, DIRECTIONS, strict=True):
            for method in METHODS:
                colour, marker = _STYLES[method]
                rates = _rates(memory, method, direction)
                axes.plot(sizes, rates, color=colour, marker=marker, markersize=4, label=method)
            axes.set_xscale("log", base=2)
            axes.set_xticks(sizes, [size(nbytes) for nbytes in sizes], fontsize=8)
            axes.set_title(literal(f"{memory.device}: {direction}"), loc="left", fontsize=10)
            axes.grid(color="0.9")
            axes.spines[["top", "right"]].set_visible(False)
        row[0].set(ylabel="GB/s", ylim=(0, 1.08 * max(transfer.rate for transfer in memory.transfers)))
    drawing.legend(handles=grid[0][0].lines, loc="outside upper center", ncols=len(METHODS), frameon=False)
    drawing.supxlabel("size of the transfer", fontsize=10)
    return drawing


def _placement_table(memory: DeviceMemory) -> Table:
    labels = [
        *("creation", "host memory, once created", "host memory, once used"),
        *("first kernel, GB/s", "later kernels, GB/s", "map", "unmap"),
        *("map returns your pointer", "kernels work in your array"),
    ]
    columns = [
        [
            *(duration(p.create_seconds), _mebibytes(p.host_bytes_created), _mebibytes(p.host_bytes_used)),
            *(
                figure(p.first_use_rate),
                figure(p.reuse_rate),
                duration(p.map_seconds),
                duration(p.unmap_seconds),
            ),
            *(yes_no(p.maps_to_host_pointer), yes_no(p.in_place)),
        ]
        for p in memory.placements
    ]
    head = [f"a buffer of {size(memory.buffer_bytes)}", *(p.flag for p in memory.placements)]
    return Table(head, list(zip(labels, *columns, strict=True)))


def _transfer_table(memory: DeviceMemory) -> Table:
    rows = [
        [f"{direction}, {method}", *(f"{rate:.1f}" for rate in _rates(memory, method, direction))]
        for direction in DIRECTIONS
        for method in METHODS
    ]
    return Table(["transfers, GB/s", *map(size, _sizes(memory))], rows)


def _sizes(memory: DeviceMemory) -> list[int]:
    return sorted({transfer.nbytes for transfer in memory.transfers})


def _rates(memory: DeviceMemory, method: str, direction: str) -> list[float]:
    return [t.rate for t in memory.transfers if (t.method, t.direction) == (method, direction)]


def _mebibytes(nbytes: int | None) -> str:
    return "-" if nbytes is None else f"{nbytes / 2**20:.0f} MiB"
