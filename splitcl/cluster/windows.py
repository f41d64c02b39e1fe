"""One task's window on one array: flat memory that is filled from blocks, and from which results are cut."""

import enum
import mmap
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from splitcl.cluster.blocks import Patch, Rule, as_block, checked, copy_into
from splitcl.cluster.frames import Rect, volume, within
from splitcl.language.ranges import Range
from splitcl.language.regions import Region
from splitcl.planning import merges
from splitcl.planning.arguments import flat_bytes
from splitcl.planning.plan import Merge
from splitcl.planning.windows import WINDOW_ALIGNMENT
from splitcl.runtime.slots import Bytes, host_bytes
from splitcl.runtime.transfers import box_view


class Form(enum.Enum):
    """How a rectangle of results leaves a task."""

    BLOCK = "a finished block"
    PATCH = "a patch in which every byte counts"
    MASKED = "a patch with a mask"


class Need(NamedTuple):
    """One task's use of one array, as the graph planned it."""

    send: Region
    fetch: Region
    inputs: tuple[tuple[Rect, Rect], ...]  # what each dependency holds, and what is wanted of it
    outputs: tuple[tuple[Rect, Form], ...]


class Window:
    """Holds the bytes ``reach`` of an array, and all that ``need`` names. ``data`` starts at byte ``origin``."""

    def __init__(self, rule: Rule, need: Need, blocks: Sequence[Any], reach: Range, from_zero: bool) -> None:
        self._rule, self._need = rule, need
        self.blank = not need.inputs and rule.atomic is None  # it holds nothing before the launch
        self.dense = True  # most of its bytes are in use
        arrays = [checked(rule, held, block) for (held, _), block in zip(need.inputs, blocks, strict=True)]
        rects = [wanted for _, wanted in need.inputs] + [rect for rect, _ in need.outputs]
        hulls = [rule.frame.hull(rect) for rect in rects] + ([reach] if reach[1] else [])
        start = 0 if from_zero else min(hulls, default=(0, 0))[0]
        stop = max((stop for _, stop in hulls), default=0)
        if len(arrays) == 1 and rule.merge is Merge.NONE and arrays[0].flags.c_contiguous:
            first, end = rule.frame.hull(need.inputs[0][0])
            if first <= start and stop <= end and end - first == arrays[0].nbytes:
                self.origin, self.data = first, flat_bytes(arrays[0])
                return
        self.origin = start - start % WINDOW_ALIGNMENT
        used = sum(volume(rect) for rect in dict.fromkeys(rects)) * rule.frame.dtype.itemsize
        self.dense = stop - self.origin <= max(2 * used, mmap.PAGESIZE)
        self.data = self._allocate(stop - self.origin)
        for (held, wanted), array in zip(need.inputs, arrays, strict=True):
            copy_into(self._view(self.data, wanted), array[within(wanted, held)])
        masked = any(form is Form.MASKED for _, form in need.outputs)
        self._snapshot = self.data.copy() if masked and rule.merge is Merge.CHANGED else None

    def _allocate(self, nbytes: int) -> Bytes:
        if self._rule.atomic is not None:
            return merges.identity(self._rule.atomic, nbytes)
        return host_bytes(nbytes) if self.dense else _sparse_zeros(nbytes)

    def _view(self, data: npt.NDArray[Any], rect: Rect) -> npt.NDArray[Any]:
        return self._rule.frame.view(data, self.origin, rect)

    def results(self) -> list[Any]:
        """A block or a patch for each of the planned outputs."""
        results: list[Any] = []
        for rect, form in self._need.outputs:
            values = self._view(self.data, rect)
            if not values.flags.c_contiguous or 2 * values.size < self.data.size:
                values = values.copy()  # a view would keep the whole window alive
            if form is Form.BLOCK:
                results.append(as_block(self._rule, values))
            else:
                mask = self._view(self._written, rect).copy() if form is Form.MASKED else None
                results.append(Patch(rect, values, mask))
        return results

    @cached_property
    def _written(self) -> npt.NDArray[np.bool_]:
        """For each byte of the window, whether it is this task's to give."""
        if self._snapshot is not None:
            marks = ~self.data  # differs in every byte, until the changed cells are merged into it
            merges.merge_changed(marks, self._snapshot, self.data, self._rule.cells, self.origin)
            return np.equal(marks, self.data)
        marks = _sparse_zeros(self.data.size)
        for box in self._need.fetch.boxes:
            box_view(marks, box.start - self.origin, box)[...] = 1
        return marks.view(np.bool_)


def _sparse_zeros(nbytes: int) -> Bytes:
    """Memory of which only the pages in use are real. NumPy asks for huge pages, which would fill the gaps."""
    memory = mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # only Linux has such pages, and not every build of it
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, np.uint8)
