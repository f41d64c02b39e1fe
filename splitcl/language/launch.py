"""The values that one launch gives to a kernel's terms: its ids, its sizes and its arguments."""

import sys
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from splitcl.language.forms import Atom, Form
from splitcl.language.types import Scalar


class NDRange(NamedTuple):
    """One to three dimensions. ``local`` divides ``size``, and is None where the driver may choose."""

    size: tuple[int, ...]
    local: tuple[int, ...] | None
    offset: tuple[int, ...]


class Launch:
    """Along each dimension a launch is cut between ``units``: work-groups if ``grouped``, else work-items."""

    def __init__(
        self,
        ndrange: NDRange,
        grouped: bool,
        scalars: Mapping[int, object],
        buffers: Mapping[int, int | None],
    ) -> None:
        self.ndrange, self.buffers, self._scalars = ndrange, buffers, scalars
        self.unit_sizes = ndrange.local if grouped and ndrange.local else (1,) * len(ndrange.size)
        pairs = zip(ndrange.size, self.unit_sizes, strict=True)
        self.units = [Atom(0, max(size // unit - 1, 0)) for size, unit in pairs]
        self._members = [Atom(0, unit - 1) for unit in self.unit_sizes]
        self.ids = frozenset(self.units + self._members)

    def item(self, function: str, dimension: int) -> Form:
        """The answer of the work-item function ``get_<function>``."""
        sizes, local, offsets = self.ndrange
        if function == "work_dim":
            return Form(len(sizes))
        if dimension >= len(sizes):
            return Form(int(function in ("global_size", "local_size", "num_groups")))
        size, unit, member = sizes[dimension], Form.of(self.units[dimension]), self._members[dimension]
        within = Form.of(member) if member.high else Form(0)
        if function == "global_id":
            return within.plus(unit, self.unit_sizes[dimension]).shifted(offsets[dimension])
        if function in ("global_size", "global_offset"):
            return Form(size if function == "global_size" else offsets[dimension])
        if local is None:
            least = int(not function.endswith("_id"))
            return Form.of(Atom(least, max(size, 1) - 1 + least, "depends on a local size that is not given"))
        if function.endswith("_id"):
            return unit if function == "group_id" else within
        return Form(local[dimension] if function == "local_size" else size // local[dimension])

    def scalar(self, parameter: int, offset: int, type_: Scalar) -> int:
        """The integer that lies ``offset`` bytes into a by-value argument."""
        value = self._scalars[parameter]
        if isinstance(value, int):
            return type_.wrap(value)
        raw = np.asarray(value).tobytes()[offset : offset + type_.size]
        return int.from_bytes(raw, sys.byteorder, signed=type_.signed)
