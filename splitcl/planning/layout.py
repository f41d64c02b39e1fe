"""How one device holds each array of a plan, and how much work fits in its memory at once."""

import enum
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from splitcl.errors import CapacityError
from splitcl.planning.plan import Merge, Plan
from splitcl.planning.windows import WINDOW_ALIGNMENT, Touch, carrying_cost

_FEW_RANGES = 16
_FROM_ZERO = 1 << 62  # an alignment that rounds every window's start down to byte 0


class Mode(enum.Enum):
    IN_PLACE = "the host's own memory"
    STREAMED = "a window for each chunk"
    HELD = "one window for the whole launch"
    RESIDENT = "a window that outlives the launch"

    @property
    def is_copied(self) -> bool:
        """Whether the array travels anew at every launch."""
        return self in (Mode.STREAMED, Mode.HELD)


class Room(NamedTuple):
    """What a device can hold."""

    name: str
    largest_buffer: int
    budget: int
    shifts_pointers: bool = True


@dataclass(frozen=True, eq=False)
class Layout:
    """One plan on one device."""

    plan: Plan
    room: Room
    modes: tuple[Mode, ...]

    @cached_property
    def alignments(self) -> tuple[int, ...]:
        """What each array's windows start on a multiple of."""
        return tuple(
            max(WINDOW_ALIGNMENT, array.alignment)
            if array.shifted and self.room.shifts_pointers
            else _FROM_ZERO
            for array in self.plan.arrays
        )

    def sizes(self, touches: tuple[Touch, ...], mode: Mode) -> list[int]:
        """The sizes of the buffers that hold the windows of the arrays in one mode."""
        return [
            used.stop - used.base(alignment) if used.stop else 0
            for used, alignment, own in zip(touches, self.alignments, self.modes, strict=True)
            if own is mode
        ]

    @cached_property
    def spare(self) -> int:
        """The budget that held arrays leave."""
        return self.room.budget - sum(self.sizes(self.plan.whole, Mode.HELD))

    @cached_property
    def resident_limit(self) -> int:
        """What resident windows may take, and still leave room for a granule of the streamed ones."""
        return self.spare - max(
            self._with_slack(self.plan.touches(*run), Mode.STREAMED) for run in self._samples
        )

    @cached_property
    def resident_allowance(self) -> int:
        """What they should take, for streamed chunks to be of a good size."""
        return min(self.resident_limit, self.spare * 3 // 4) if Mode.STREAMED in self.modes else self.spare

    @cached_property
    def _samples(self) -> list[tuple[int, int]]:
        """The first, the middle and the last granule, which stand for all."""
        last = self.plan.granules - 1
        return [self.plan.run_of(at, at + 1) for at in sorted({0, last // 2, last})]

    def _with_slack(self, touches: tuple[Touch, ...], mode: Mode) -> int:
        """Another granule's windows may start further from a multiple of their alignment."""
        sizes = self.sizes(touches, mode)
        return sum(sizes) + WINDOW_ALIGNMENT * len(sizes) * (self.plan.length > self.plan.granule)

    @cached_property
    def shortfall(self) -> str | None:
        """Why the device cannot run even one granule."""
        if self._problem(self.plan.start, self.plan.stop) is None:
            return None
        return next(filter(None, (self._problem(*run) for run in self._samples)), None)

    def _problem(self, start: int, stop: int) -> str | None:
        touches = self.plan.touches(start, stop)
        total = (
            self.room.budget
            - self.spare
            + sum(self._with_slack(touches, m) for m in (Mode.STREAMED, Mode.RESIDENT))
        )
        for position, (array, mode) in enumerate(zip(self.plan.arrays, self.modes, strict=True)):
            used = (self.plan.whole if mode is Mode.HELD else touches)[position]
            size = used.stop - used.base(self.alignments[position])
            if size > self.room.largest_buffer:
                cause = f" ({array.note})" if array.note else ""
                return (
                    f"{self.room.name} must hold {size:,} bytes of '{array.name}' at once{cause}, and its "
                    f"largest buffer has {self.room.largest_buffer:,}"
                )
        if total > self.room.budget:
            names = [
                a.name
                for a, mode in zip(self.plan.arrays, self.modes, strict=True)
                if mode is not Mode.IN_PLACE
            ]
            return (
                f"{self.room.name} must hold {total:,} bytes of {', '.join(map(repr, names))} at once, and has "
                f"room for {self.room.budget:,}"
            )
        return None

    def fit(self, start: int, stop: int, free: int, depth: int) -> int:
        """Where a chunk from ``start`` must end for ``depth`` like it to fit in ``free`` bytes; or else one."""
        return self._shorten(start, stop, (Mode.STREAMED, Mode.IN_PLACE), free // depth, free)

    def segments(self, start: int, stop: int) -> list[tuple[int, int]]:
        """Cut a device's share into runs whose resident windows fit. The same share gives the same cuts."""
        cuts = []
        while start < stop:
            end = self._shorten(start, stop, (Mode.RESIDENT,), self.resident_allowance, self.resident_limit)
            cuts.append((start, end))
            start = end
        return cuts

    def _shorten(self, start: int, stop: int, modes: tuple[Mode, ...], wish: int, limit: int) -> int:
        """Halve a run until its windows fit ``wish``; or fit ``limit``, once halving stops helping."""
        granule = self.plan.granule
        total, allowed = self._measure(start, stop, modes)
        while total > wish or not allowed:
            half = start + -(-(stop - start) // (2 * granule)) * granule
            smaller = self._measure(start, half, modes) if half < stop else (total, allowed)
            if allowed and total <= limit and smaller[0] > 0.9 * total:
                break
            if half >= stop:
                raise CapacityError(
                    f"{self.plan.kernel}: "
                    + (self._problem(start, stop) or f"{self.room.name} has no room for {total:,} more bytes")
                )
            stop, (total, allowed) = half, smaller
        return stop

    def _measure(self, start: int, stop: int, modes: tuple[Mode, ...]) -> tuple[int, bool]:
        """The bytes of a run's windows in the first mode, and whether each in any of them fits in a buffer."""
        touches = self.plan.touches(start, stop)
        sizes = [self.sizes(touches, mode) for mode in modes]
        return sum(sizes[0]), all(size <= self.room.largest_buffer for group in sizes for size in group)

    def traffic(self, mode: Mode) -> list[tuple[int, int]]:
        """Bytes in and out for each array in one mode, were this device to run everything."""
        return [moved for moved, own in zip(self.plan.traffic, self.modes, strict=True) if own is mode]

    @cached_property
    def is_simple(self) -> bool:
        """Whether all that is copied for the whole launch is a few plain ranges, which are the same every time."""
        if self.plan.is_declared:
            return set(self.modes) == {Mode.IN_PLACE}
        boxes = [
            box
            for used, mode in zip(self.plan.whole, self.modes, strict=True)
            if mode.is_copied
            for box in (*used.send.boxes, *used.fetch.boxes)
        ]
        return len(boxes) <= _FEW_RANGES and not any(box.steps for box in boxes)

    @cached_property
    def halo(self) -> int:
        """What a chunk costs however small it is, in streamed bytes: its overlap, and starting its rows."""

        def cost(touches: tuple[Touch, ...]) -> int:
            streamed = (t for t, mode in zip(touches, self.modes, strict=True) if mode is Mode.STREAMED)
            return sum(carrying_cost(t.send) + carrying_cost(t.fetch) for t in streamed)

        plan = self.plan
        one = cost(plan.touches(*self._samples[len(self._samples) // 2]))
        return max(0, one - cost(plan.whole) * plan.granule // plan.length)


def lay_out(
    plan: Plan, room: Room, in_place: tuple[bool, ...], resident: tuple[bool, ...], alone: bool
) -> Layout:
    """Choose each array's mode. Shared arrays are held if they fit, and streamed again and again if not."""
    # A cache would keep alive the arrays that access functions look at.
    return (_lay_out.__wrapped__ if plan.is_declared else _lay_out)(plan, room, in_place, resident, alone)


@lru_cache(maxsize=128)
def _lay_out(
    plan: Plan, room: Room, in_place: tuple[bool, ...], resident: tuple[bool, ...], alone: bool
) -> Layout:
    def modes(hold_shared: bool) -> tuple[Mode, ...]:
        chosen = []
        for array, direct, stays in zip(plan.arrays, in_place, resident, strict=True):
            if direct and (alone or array.merge is not Merge.ACCUMULATE):
                chosen.append(Mode.IN_PLACE)
            elif stays:
                chosen.append(Mode.RESIDENT)
            else:
                chosen.append(
                    Mode.HELD if array.deferred or (array.shared and hold_shared) else Mode.STREAMED
                )
        return tuple(chosen)

    layout = Layout(plan, room, modes(hold_shared=True))
    cramped = layout.shortfall or (layout.spare < room.budget // 16 and Mode.STREAMED in layout.modes)
    return Layout(plan, room, modes(hold_shared=False)) if cramped else layout
