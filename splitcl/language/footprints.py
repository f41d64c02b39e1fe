"""Which bytes of each array a chunk of a launch reads and writes. ``docs/footprints.md`` has the rules."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from splitcl.language import overlap, shapes
from splitcl.language.arithmetic import VAST
from splitcl.language.axes import Axis
from splitcl.language.cases import Splitter
from splitcl.language.cells import Store, cells
from splitcl.language.evaluation import Evaluator
from splitcl.language.forms import Atom, Form
from splitcl.language.launch import Launch, NDRange
from splitcl.language.layout import Layout
from splitcl.language.loops import Loop
from splitcl.language.machine import Access
from splitcl.language.regions import EMPTY, EVERYTHING, Region
from splitcl.language.shapes import Shape
from splitcl.language.sites import Site, lost_site, sites
from splitcl.language.translation import Translation
from splitcl.language.types import Scalar

__all__ = ["Analysis", "Atomic", "Footprint", "NDRange", "analyse"]

_UNKNOWN_TRIPS = 100
_GEOMETRIC_TRIPS = 8
_MOST_ITERATIONS = 1e18
_GROUP_FUNCTIONS = frozenset(("local_id", "group_id"))


class Atomic(NamedTuple):
    """The one commutative operation by which an array is changed."""

    operation: str  # "add", "min", "max", "and", "or" or "xor".
    dtype: np.dtype[Any]


class _Use(NamedTuple):
    """What one variant of a kernel does with one array."""

    reads: Sequence[Site]
    writes: Sequence[Site]


class Footprint:
    """The bytes of one array that the work-items ``[start, stop)`` along ``dim`` touch, not clipped to it.

    Shapes are made on the first query of a dimension, and each later query is a closed form.
    """

    def __init__(
        self, launch: Launch, uses: Sequence[_Use], atomic: Atomic | None, stores: Sequence[Store]
    ) -> None:
        self.atomic = atomic
        self._launch, self._uses, self._stores = launch, uses, stores
        self._shapes: dict[tuple[str, int], Sequence[Shape]] = {}
        self._sure: dict[int, list[Sequence[Shape]]] = {}
        self._layouts: dict[tuple[int, int], Layout] = {}

    @cached_property
    def cells(self) -> tuple[int, ...]:
        """The widths of the units of the changed-scalar merge, repeating from byte 0."""
        return cells(self._stores)

    @cached_property
    def note(self) -> str | None:
        """Why a range is not known."""
        return next(
            (site.note for use in self._uses for site in (*use.writes, *use.reads) if site.note), None
        )

    def reads(self, dim: int, start: int, stop: int) -> Region:
        """Every byte that may be read."""
        return self._region(self._may("reads", dim), dim, start, stop, fill=True)

    def may_write(self, dim: int, start: int, stop: int) -> Region:
        """Every byte that may be written."""
        return self._region(self._may("writes", dim), dim, start, stop)

    def surely_writes(self, dim: int, start: int, stop: int) -> Region:
        """Bytes that are written whatever the data."""
        if dim not in self._sure:
            variants = [] if self.atomic else [tuple(self._surely(use.writes, dim)) for use in self._uses]
            self._sure[dim] = list(dict.fromkeys(variants)) or [()]
        return reduce(_common, [self._region(each, dim, start, stop) for each in self._sure[dim]])

    def disjoint(self, dim: int, granule: int) -> bool:
        """Whether chunks cut at multiples of ``granule`` items surely have disjoint ``may_write`` regions."""
        unit = self._launch.unit_sizes[dim]
        return overlap.disjoint(self._may("writes", dim), math.lcm(granule, unit) // unit)

    def period(self, dim: int) -> int:
        """The items in one row, where writes take a flat id apart. Cuts between rows may be ``disjoint``."""
        axes = (shape.axis for shape in self._may("writes", dim))
        periods = (each.divisor // math.gcd(each.slope, each.divisor) for each in axes)
        return self._launch.unit_sizes[dim] * math.lcm(*periods)

    def certain(self) -> tuple[int, int] | None:
        """The lowest byte that the launch surely accesses, and one past the highest."""
        dim = len(self._launch.units) - 1
        hulls = []
        for use in self._uses:
            sure = self._surely([*use.reads, *use.writes], dim)
            whole = shapes.region(sure, 0, self._launch.units[dim].high)
            if not whole or 0 in self._launch.ndrange.size:
                return None
            hulls.append((whole.start, whole.stop))
        start, stop = max(start for start, _ in hulls), min(stop for _, stop in hulls)
        return (start, stop) if start < stop else None

    def _region(self, of: Sequence[Shape], dim: int, start: int, stop: int, fill: bool = False) -> Region:
        unit = self._launch.unit_sizes[dim]
        return shapes.region(of, start // unit, (stop - 1) // unit, fill) if of and start < stop else EMPTY

    def _layout(self, site: Site, dim: int) -> Layout:
        assert site.case is not None
        if (id(site), dim) not in self._layouts:
            self._layouts[id(site), dim] = Layout(site.case, self._launch.units[dim])
        return self._layouts[id(site), dim]

    def _may(self, kind: str, dim: int) -> Sequence[Shape]:
        if (kind, dim) not in self._shapes:
            own = [site for use in self._uses for site in (use.reads if kind == "reads" else use.writes)]
            if any(site.case is None for site in own):
                last = self._launch.units[dim].high
                self._shapes[kind, dim] = [
                    Shape(EVERYTHING.start, EVERYTHING.size, (), 0, Axis.fixed(0, 0), 0, last)
                ]
            else:
                found = (self._layout(site, dim).shape(*span) for site in own for span in site.may)
                self._shapes[kind, dim] = shapes.simplify(
                    filter(None, found), True, join_near=kind == "reads"
                )
        return self._shapes[kind, dim]

    def _surely(self, own: Iterable[Site], dim: int) -> list[Shape]:
        spans = ((self._layout(site, dim), span) for site in own for span in site.sure)
        found = (
            layout.shape(start, stop) for layout, (start, stop) in spans if layout.is_exact(stop - start)
        )
        return shapes.simplify(filter(None, found), widen=False)


@dataclass(frozen=True)
class Analysis:
    footprints: Mapping[int, Footprint]  # By buffer number.
    refusal: str | None  # Why this launch cannot be split.
    cost: float  # Rough operations for each work-item.
    used_nulls: Sequence[int]  # The null pointers that are surely dereferenced.


def analyse(
    translations: Sequence[Translation],
    scalars: Mapping[int, object],
    ndrange: NDRange,
    buffers: Mapping[int, int | None],
) -> Analysis:
    """The footprints of a launch, whichever of the variants in ``translations`` runs a chunk.

    ``scalars`` has the deciding arguments. ``buffers`` numbers the array of each global or constant pointer
    parameter, with None for a null pointer.
    """
    translations = list(dict.fromkeys(translations))
    grouped = any(each.trace.item_functions & _GROUP_FUNCTIONS for each in translations)
    launch = Launch(ndrange, grouped, scalars, buffers)
    splitter = Splitter(launch)
    variants = [(each, Evaluator(launch, splitter)) for each in translations]
    cost = min(_cost(*each) for each in variants)  # First, as it meets the loops in their order.
    refusals = [each.refusal for each in translations]
    footprints = {}
    for number in {number for number in buffers.values() if number is not None}:
        indices = [index for index, own in buffers.items() if own == number]
        footprints[number], refusal = _footprint(launch, variants, indices)
        refusals.append(refusal)
    nulls = [index for index, own in buffers.items() if own is None]
    used = [index for index in nulls if _footprint(launch, variants, [index])[0].certain()]
    return Analysis(footprints, next(filter(None, refusals), None), cost, used)


def _footprint(
    launch: Launch, variants: Sequence[tuple[Translation, Evaluator]], indices: Sequence[int]
) -> tuple[Footprint, str | None]:
    uses, stores, everything = [], [], []
    for translation, evaluator in variants:
        accesses = [access for index in indices for access in translation.trace.accesses[index]]
        reads = [access for access in accesses if access.kind != "write"]
        writes = [access for access in accesses if access.kind != "read"]
        element = translation.parameters[indices[0]].size
        try:
            uses.append(_Use(sites(reads, evaluator, precise=False), sites(writes, evaluator, precise=True)))
            stores += [Store(evaluator.loose(each.offset), each.extent, element) for each in writes]
        except RecursionError:
            lost = [lost_site(accesses[0].line)]
            uses.append(_Use(lost if reads else [], lost if writes else []))
            stores += [Store(Form.of(Atom(0, VAST)), each.extent, element) for each in writes]
        everything += accesses
    atomic, refusal = _atomic(everything, variants[0][0].parameters[indices[0]].name)
    return Footprint(launch, uses, atomic, stores), refusal


def _atomic(accesses: Sequence[Access], name: str) -> tuple[Atomic | None, str | None]:
    first = next((access for access in accesses if access.atomic), None)
    if first is None or first.atomic is None:
        return None, None
    operation, type_ = first.atomic.operation, first.atomic.type
    for access in accesses:
        use = access.atomic
        if use is None:
            return None, f"line {access.line}: '{name}' has both atomic and plain accesses"
        if (use.operation, use.type) != (operation, type_) or use.used:
            return None, f"line {access.line}: '{name}' has atomics of different kinds"
    if operation is None or not isinstance(type_, Scalar) or type_.kind == "f":
        return None, None  # The translation has the reason.
    return Atomic(operation, np.dtype(f"{type_.kind}{type_.size}")), None


def _cost(translation: Translation, evaluator: Evaluator) -> float:
    iterations: dict[Loop | None, float] = {None: 1.0}
    for loop in translation.trace.loops:
        try:
            trips = evaluator.most_trips(loop)
        except RecursionError:
            trips = VAST
        if trips >= VAST - 1:
            trips = _GEOMETRIC_TRIPS if loop.is_geometric else _UNKNOWN_TRIPS
        iterations[loop] = min(iterations[loop.parent] * trips, _MOST_ITERATIONS)
    return max(1.0, sum(work * iterations[loop] for loop, work in translation.trace.work.items()))


def _common(one: Region, other: Region) -> Region:
    """Bytes that two regions surely share."""
    shared = [box for box in one.boxes if box.steps and box in other.boxes]
    for plain, region in ((one, other), (other, one)):
        shared += [
            part for box in plain.boxes if not box.steps for part in region.clip(box.start, box.stop).boxes
        ]
    return Region.union(shared)
