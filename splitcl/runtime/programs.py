"""A kernel built for one device, and the enqueues that run a chunk of it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import starmap
from operator import add
from typing import Any

import numpy as np
import pyopencl as cl

from splitcl.errors import BuildError
from splitcl.language.signature import Parameter
from splitcl.language.translation import Hidden
from splitcl.planning.geometry import GroupStyle, Tile, tiles
from splitcl.planning.plan import Plan
from splitcl.runtime import quirks
from splitcl.runtime.building import build
from splitcl.runtime.connection import Connection
from splitcl.runtime.devices import Device

_GROUP_OPERATIONS = 30_000  # below which a CPU spends more on handing a work-group out than on running it


@lru_cache(maxsize=256)
def built(connection: Connection, text: str, options: tuple[str, ...], cached: bool = True) -> cl.Program:
    """Programs are shared by every ``Kernel`` with the same text."""
    try:
        return build(
            connection.context,
            quirks.private_text(connection.runtime, text, connection.part),
            options,
            cached=cached,
        )
    except cl.Error as error:
        codes = cl.status_code
        if quirks.status_of(error) not in (codes.BUILD_PROGRAM_FAILURE, codes.INVALID_BUILD_OPTIONS):
            raise
        lines = (
            line for line in str(error).splitlines() if line and not line.startswith(("clBuild", "(source s"))
        )
        raise BuildError(
            "The source does not build.\n" + quirks.with_users_lines("\n".join(lines), text)
        ) from None


class Program:
    """Not thread-safe: only the holder of the device's lock may enqueue."""

    def __init__(
        self,
        device: Device,
        program: cl.Program,
        name: str,
        parameters: Sequence[Parameter],
        hidden: Sequence[Hidden] | None,
        offsets: bool = True,
    ) -> None:
        """``hidden`` is None for the user's own text, which can only run as one plain launch.

        With ``offsets``, the driver is given each tile's first ids, and the hidden ones are zeros.
        """
        self.kernel = cl.Kernel(program, name)
        types = [np.void if parameter.space == "private" else None for parameter in parameters]
        self.kernel.set_scalar_arg_dtypes(types + [np.int64] * len(hidden or ()))
        info = cl.kernel_work_group_info
        self.largest_group = self.kernel.get_work_group_info(info.WORK_GROUP_SIZE, device.cl_device)
        if quirks.understates_group_limit(device.runtime):
            self.largest_group = device.connection.largest_group
        self.local_bytes = self.kernel.get_work_group_info(info.LOCAL_MEM_SIZE, device.cl_device)
        self._hidden, self._offsets = hidden, offsets
        self._connection = device.connection
        self._compute_units = device.compute_units
        self._recompiles = quirks.recompiles_for_local_size(device.runtime)
        self._compiled: set[object] = set()

    def tiles(self, plan: Plan, start: int, stop: int) -> list[Tile]:
        shape = plan.ndrange
        if self._hidden is None:
            return [Tile((0,) * len(shape.size), shape.size, shape.local)]
        sides = self._connection.largest_group_sides
        if self._connection.on_host:
            least = max(1, int(_GROUP_OPERATIONS / max(plan.cost, 1)))
            style = GroupStyle(
                least, min(self.largest_group, 4096), sides, 8 * self._compute_units, self._recompiles
            )
        else:  # blocks rather than rows, as neighbours in both directions tend to share data
            sides = (min(sides[0], 256 if max(shape.size[1:], default=1) < 4 else 64), *sides[1:])
            style = GroupStyle(32, min(self.largest_group, 256), sides, self._compute_units, self._recompiles)
        return tiles(shape, plan.dimension, start, stop, style)

    def is_cold(self, cover: Sequence[Tile]) -> bool:
        """Whether running these for the first time may include a compilation or a load."""
        known = len(self._compiled)
        self._compiled.update(
            quirks.specialisation(tile.size, tile.local) if self._recompiles else None for tile in cover
        )
        return len(self._compiled) > known

    def hidden_values(self, plan: Plan, tile: Tile, shifts: Mapping[int, int]) -> list[int]:
        shape, values = plan.ndrange, []
        for kind, index in self._hidden or ():
            if kind == "shift":
                values.append(shifts.get(index, 0))
            elif index >= len(shape.size):
                values.append(int(kind in ("size", "groups")))
            else:
                side = shape.local[index] if shape.local else 1
                origin, size, offset = tile.origin[index], shape.size[index], shape.offset[index]
                answers = {
                    "first": 0 if self._offsets else offset + origin,
                    "group": origin // side,
                    "groups": size // side,
                }
                values.append({**answers, "size": size, "offset": offset}[kind])
        return values

    def enqueue(
        self,
        queue: cl.CommandQueue,
        plan: Plan,
        tile: Tile,
        values: Sequence[Any],
        events: list[cl.Event],
        after: list[cl.Event] | None = None,
    ) -> None:
        """Add one tile's event to ``events``. ``values`` are the user's arguments, then the hidden ones."""
        self.kernel.set_args(*values)
        first = tuple(map(add, plan.ndrange.offset, tile.origin, strict=False)) if self._offsets else ()
        offset = first if any(first) else None
        # With no Python code between the call and the list, no interrupt can lose the event.
        events.extend(
            starmap(cl.enqueue_nd_range_kernel, [(queue, self.kernel, tile.size, tile.local, offset, after)])
        )
