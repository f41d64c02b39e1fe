"""A launch's plan: plain data that says how it may be cut, and how each array's results come together."""

import enum
import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from splitcl.language.footprints import Atomic, NDRange
from splitcl.language.regions import EMPTY, Region
from splitcl.planning.reaches import Declared
from splitcl.planning.windows import Touch, carried_size, touch

_REMEMBERED_CHUNKS = 256


class Merge(enum.Enum):
    """How an array's results return from devices that have their own memory."""

    NONE = "nothing comes back"
    RANGE = "each chunk's own range comes back"
    CHANGED = "what differs from a snapshot comes back"
    ACCUMULATE = "private accumulators are combined"


class Reach(Protocol):
    """The bytes of an array that work-items ``[start, stop)`` along a dimension touch."""

    def reads(self, dim: int, start: int, stop: int, /) -> Region: ...
    def may_write(self, dim: int, start: int, stop: int, /) -> Region: ...
    def surely_writes(self, dim: int, start: int, stop: int, /) -> Region: ...
    def disjoint(self, dim: int, granule: int, /) -> bool: ...


@dataclass(frozen=True)
class ArrayPlan:
    """The plan for one buffer."""

    name: str
    nbytes: int
    itemsize: int
    reach: Reach
    read: bool
    written: bool
    alignment: int  # what its widest access needs
    shifted: bool  # its pointers can be moved, so a window need not start at byte 0
    merge: Merge = Merge.NONE
    shared: bool = False  # chunks read much the same bytes, so a device should get them once a launch
    guarded: bool = False  # devices hold all of it, zeroed outside the ranges, as those may be wrong
    atomic: Atomic | None = None
    cells: tuple[int, ...] = (1,)
    note: str | None = None
    _touches: dict[tuple[int, int, int], Touch] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @property
    def deferred(self) -> bool:
        """Its results can only be merged once a device has run all of its chunks."""
        return self.merge in (Merge.CHANGED, Merge.ACCUMULATE)

    @property
    def is_declared(self) -> bool:
        """Its ranges come from an access function."""
        return isinstance(self.reach, Declared)

    def touch(self, dimension: int, start: int, stop: int) -> Touch:
        found = self._touches.get((dimension, start, stop))
        if found is None:
            if len(self._touches) >= _REMEMBERED_CHUNKS:
                self._touches.clear()
            found = self._touches[dimension, start, stop] = self._touch(dimension, start, stop)
        return found

    def _touch(self, dimension: int, start: int, stop: int) -> Touch:
        send = self.reach.reads(dimension, start, stop) if self.read else EMPTY
        fetch = EMPTY
        if self.written:
            fetch = self.reach.may_write(dimension, start, stop)
            if unsure := fetch - self.reach.surely_writes(dimension, start, stop):
                send |= unsure
        touched = touch(send, fetch)
        if touched.start < 0 or touched.stop > self.nbytes:
            touched = touch(send.clip(0, self.nbytes), fetch.clip(0, self.nbytes))
        return touched._replace(start=0, stop=self.nbytes) if self.guarded else touched


@dataclass(frozen=True, eq=False)
class Plan:
    """What ``kernel.plan`` returns. Printing it explains the launch.

    Attributes
    ----------
    dimension : int
        The dimension that chunks are cut along.
    granule : int
        Chunks are multiples of this many work-items of that dimension.
    start, stop : int
        The work-items of that dimension to run, counted without the global offset.
    refusal : str or None
        Why the launch must run unsplit, if it must.
    """

    kernel: str
    ndrange: NDRange
    dimension: int
    granule: int
    start: int
    stop: int
    arrays: tuple[ArrayPlan, ...]
    cost: float  # rough operations for each work-item
    refusal: str | None = None

    @property
    def length(self) -> int:
        return self.stop - self.start

    @property
    def granules(self) -> int:
        """How many granules the work has. The last may be short."""
        return -(-self.length // self.granule)

    def run_of(self, first: int, end: int) -> tuple[int, int]:
        """The work-items of granules ``[first, end)``."""
        return self.start + first * self.granule, min(self.stop, self.start + end * self.granule)

    @property
    def is_declared(self) -> bool:
        """Whether it uses access functions. Those may look at data, so such a plan serves one launch."""
        return any(array.is_declared for array in self.arrays)

    @cached_property
    def items_across(self) -> int:
        """Work-items in one step along the split dimension."""
        return math.prod(n for axis, n in enumerate(self.ndrange.size) if axis != self.dimension)

    @cached_property
    def whole(self) -> tuple[Touch, ...]:
        """Each array's use by all the work together."""
        return self.touches(self.start, self.stop)

    @cached_property
    def traffic(self) -> tuple[tuple[int, int], ...]:
        """For each array, the bytes that one device would receive and return."""
        return tuple((carried_size(used.send), carried_size(used.fetch)) for used in self.whole)

    def touches(self, start: int, stop: int) -> tuple[Touch, ...]:
        """Each array's use by one chunk."""
        return tuple([array.touch(self.dimension, start, stop) for array in self.arrays])

    def even_chunks(self, count: int) -> list[tuple[int, int]]:
        """The work in ``count`` nearly equal chunks, or in as many as it has granules."""
        count = max(1, min(count, self.granules))
        cuts = [self.granules * k // count for k in range(count + 1)]
        return list(itertools.starmap(self.run_of, itertools.pairwise(cuts)))

    def __str__(self) -> str:
        head = f"{self.kernel} over {self.ndrange.size} work-items"
        if self.refusal:
            lines = [f"{head} runs unsplit: {self.refusal}."]
        else:
            lines = [f"{head} splits along dimension {self.dimension}, in multiples of {self.granule}."]
        halves = self.even_chunks(2)
        for position, array in enumerate(self.arrays):
            operation = (
                f" by {array.atomic.operation}" if array.merge is Merge.ACCUMULATE and array.atomic else ""
            )
            remarks = [array.merge.value + operation, array.shared and "sent once a launch", array.note]
            size = array.nbytes // array.itemsize
            lines.append(f"  {array.name} ({size} elements): " + "; ".join(r for r in remarks if r))
            for start, stop in halves:
                used = self.touches(start, stop)[position]
                needs, writes = (_elements(region, array.itemsize) for region in (used.send, used.fetch))
                lines.append(f"    items [{start}, {stop}) need {needs}, and write {writes}")
        return "\n".join(lines)

    __repr__ = __str__


def _elements(region: Region, itemsize: int) -> str:
    def amount(nbytes: int) -> str:
        return f"{nbytes / itemsize:.2f}" if nbytes % itemsize else str(nbytes // itemsize)

    described = [
        f"[{amount(box.start)}, {amount(box.start + box.width)})"
        + "".join(f" x {count} every {amount(stride)}" for stride, count in box.steps)
        for box in region.boxes
    ]
    return " and ".join(described) or "nothing"
