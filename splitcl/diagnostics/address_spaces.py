"""``splitcl addresses``: why two devices' halves of one buffer are not consecutive, and what is lost."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from splitcl.diagnostics import address_probes as probes
from splitcl.diagnostics.address_probes import AddressRange, Overwrite, SharedContext, View
from splitcl.diagnostics.choosing import to_split_over
from splitcl.diagnostics.result import Result, yes_no
from splitcl.reporting.document import Document, Heading, Table
from splitcl.runtime.devices import DeviceSpec
from splitcl.units import size

_VIEWS: dict[View, str] = {
    "host memory": "works in the host's memory itself, at the host's addresses",
    "same memory, other address": "works in the host's memory, but sees it at addresses of its own",
    "copy": "works on a copy: writes on one side do not reach the other until they are transferred",
}


@dataclass(frozen=True)
class Addresses(Result):
    """Where each device found its part of one array, and the elements that each way of merging lost."""

    ranges: list[AddressRange]
    overwrite: Overwrite
    notes: list[str]

    @property
    def ok(self) -> bool:
        """Whether splitcl kept every element."""
        return not self.overwrite.splitcl_lost

    @property
    def conclusions(self) -> list[str]:
        return self.notes + conclude_ranges(self.ranges) + conclude_overwrite(self.overwrite)

    def document(self) -> Document:
        document: Document = [Heading("Where each device found its part of one array"), *self.notes]
        document += [_range_table(strategy, self.ranges) for strategy in probes.STRATEGIES]
        document += conclude_ranges(self.ranges)
        document += [Heading("The whole-buffer overwrite"), _overwrite_table(self.overwrite)]
        return document + conclude_overwrite(self.overwrite)


def addresses(devices: DeviceSpec = None) -> Addresses:
    """Record ``&buffer[i]`` on each device under each strategy, and run the whole-buffer overwrite.

    Parameters
    ----------
    devices : str or list of Device, optional
        As for ``splitcl.devices``. A lone CPU is divided in two. Any other lone device is opened twice.

    Returns
    -------
    Addresses
    """
    chosen, notes = to_split_over(devices)
    opened = chosen if len(chosen) > 1 else chosen * 2
    if len(chosen) == 1:
        notes.append("The probes open it twice, in two contexts.")
    elements = probes.PART * len(opened)
    with ThreadPoolExecutor(1 + len(opened)) as pool:  # nearly all the time goes to opening and compiling
        split = pool.submit(probes.splitcl_lost, chosen, elements)
        subjects = list(pool.map(probes.open_subject, opened))
        ranges = probes.measure_ranges(subjects)
        naive = probes.naive_lost(subjects)
        lost, items = split.result()
    return Addresses(ranges, Overwrite(elements, naive, lost, items, probes.shared_contexts(chosen)), notes)


def conclude_ranges(ranges: Sequence[AddressRange]) -> list[str]:
    """What each device sees of a buffer over the host's array, and whether the parts join up."""
    whole = [r for r in ranges if r.strategy == "whole buffer"]
    sentences = list(dict.fromkeys(f"{r.device} {_VIEWS[r.view]}." for r in whole))
    if not any(r.gap for r in whole):
        if all(r.view == "host memory" for r in whole):
            sentences.append("The parts of the buffer are consecutive, because all use the host's addresses.")
        else:
            sentences.append(
                "The parts of the buffer are consecutive here, but OpenCL does not promise that."
            )
    else:
        sentences.append(
            "The parts of the buffer are not consecutive, because an address means something only in the "
            "address space of the device that took it. Store indices, not pointers."
        )
    if broken := list(dict.fromkeys(r.device for r in ranges if not r.contiguous)):
        return [*sentences, f"A range is not contiguous on {', '.join(broken)}."]
    return [*sentences, "Within each device's range, the addresses are contiguous."]


def conclude_overwrite(overwrite: Overwrite) -> list[str]:
    """What each way of bringing the parts together lost."""
    if overwrite.naive_lost:
        naive = (
            f"Copying whole buffers back lost {overwrite.naive_lost:,} of {overwrite.elements:,} elements: "
            "the last copy overwrote the other devices' results with its own stale values."
        )
    else:
        naive = "Copying whole buffers back lost nothing."
    if overwrite.splitcl_lost:
        split = f"splitcl lost {overwrite.splitcl_lost:,} elements. That is a fault: please report it."
    elif sum(items > 0 for items in overwrite.splitcl_items) > 1:
        split = "splitcl lost none, because it copies back only the range that each device wrote."
    else:
        split = "splitcl lost none, but it ran on one device, so it had nothing to merge."
    return [naive, split, *map(_conclude_shared, overwrite.shared_contexts)]


def _conclude_shared(shared: SharedContext) -> str:
    if shared.lost is None:
        outcome = f"failed ({shared.error})"
    else:
        outcome = f"lost {shared.lost:,} elements" if shared.lost else "kept both halves"
    return (
        f"Two {shared.runtime} devices that wrote one buffer in one context {outcome}. "
        "OpenCL leaves that undefined, so another driver may differ."
    )


def _range_table(strategy: probes.Strategy, ranges: Sequence[AddressRange]) -> Table:
    columns = [f"strategy: {strategy}", "sees", "elements", "host address", "first address", "last address"]
    rows = [
        [
            *(r.device, r.view, f"[{r.start}, {r.stop})"),
            *(f"{address:#x}" for address in (r.host_address, r.first_address, r.last_address)),
            *(yes_no(r.contiguous), "-" if r.gap is None else size(r.gap)),
        ]
        for r in ranges
        if r.strategy == strategy
    ]
    return Table([*columns, "contiguous", "gap"], rows, labels=3)


def _overwrite_table(overwrite: Overwrite) -> Table:
    ways: list[tuple[str, int, int | None]] = [
        ("naive: copy each whole buffer back", overwrite.elements, overwrite.naive_lost),
        ("splitcl: copy each device's range back", overwrite.elements, overwrite.splitcl_lost),
        *((f"one buffer in one {s.runtime} context", s.elements, s.lost) for s in overwrite.shared_contexts),
    ]
    rows = [[way, f"{written:,}", "failed" if lost is None else f"{lost:,}"] for way, written, lost in ways]
    return Table(["way", "written", "lost"], rows)
