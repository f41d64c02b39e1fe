"""Chooses the devices of a round, and how its work is divided among them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import pyopencl as cl

from splitcl.errors import CapacityError
from splitcl.execution.job import Job
from splitcl.language.ranges import NOTHING, Range
from splitcl.planning.layout import Layout, Mode, Room, lay_out
from splitcl.runtime.slots import SLOT_BYTES
from splitcl.scheduling import estimates
from splitcl.scheduling.estimates import Load
from splitcl.scheduling.placement import Site, place
from splitcl.scheduling.schedule import Pace, divide
from splitcl.scheduling.teams import History, Team


class Assignment(NamedTuple):
    team: Team  # positions in the roster
    parts: list[list[Range]] | None  # each member's own ranges, or None if they pull from the same ones
    reason: str
    judged: bool = False  # its time counts when teams are compared
    patience: float = math.inf  # launches for which the same choice would be made again
    deadline: float = math.inf  # seconds; a team that is heading past this hands the rest over


class Squeeze(NamedTuple):
    """How far a device has been cut back after running out of memory."""

    times: int = 0
    budget: int | None = None


_loads: WeakKeyDictionary[Layout, dict[object, Load]] = WeakKeyDictionary()


def _load_of(layout: Layout, kind: str, compute_units: int, pinned: tuple[bool, ...]) -> Load:
    plan = layout.plan
    arrays = list(zip(map(sum, plan.traffic), plan.arrays, layout.modes, pinned, strict=True))
    return Load(
        kind,
        compute_units,
        plan.length,
        plan.items_across,
        math.prod(plan.ndrange.local or (1,)),
        plan.cost,
        sum(map(sum, plan.traffic)),
        tuple(layout.traffic(Mode.STREAMED)),
        layout.halo,
        sum(map(sum, layout.traffic(Mode.HELD))),
        merged=sum(moved for moved, array, _, _ in arrays if array.deferred),
        staged=sum(moved for moved, _, mode, locked in arrays if mode is Mode.STREAMED and not locked),
    )


@dataclass
class Staffing:
    job: Job
    pinned: tuple[bool, ...]
    squeezes: dict[int, Squeeze] = field(default_factory=dict)

    def __post_init__(self) -> None:
        job = self.job
        self.stored = tuple(operand.storage is not None for operand in job.arguments.operands)
        self._layouts: dict[object, Layout] = {}
        self._in_place: dict[int, tuple[bool, ...]] = {}
        for position in list(job.roster.usable):
            try:
                self._in_place[position] = self._can_work_in_place(position)
            except cl.Error as error:  # the probe is this device's first work
                job.roster.fail(position, error)
        self.loads = {position: self._load(position) for position in job.roster.usable}
        setting = (job.roster.devices, job.memory, self.stored, job.plan.refusal is None)
        self.history: History = job.recipe.histories.get(setting, self.pinned, self.loads)

    @property
    def best_seconds(self) -> float:
        """What the fastest team so far takes."""
        return min(self.history.seconds(self.loads).values(), default=math.inf)

    def _can_work_in_place(self, position: int) -> tuple[bool, ...]:
        job = self.job
        operands, notes = job.arguments.operands, job.roster.records[position].notes
        if job.memory == "copy":
            return (False,) * len(operands)
        if not job.roster.devices[position].connection.shares_memory:
            if job.memory == "sub-buffer":
                notes.append("gets copies: it does not share the host's memory")
            return (False,) * len(operands)
        aligned = []
        for operand, array in zip(operands, job.plan.arrays, strict=True):
            address = 0 if operand.array is None else operand.data.ctypes.data
            aligned.append(not (address | operand.origin) % array.alignment)
            if not aligned[-1]:
                notes.append(f"gets copies of '{array.name}': it is not aligned to {array.alignment} bytes")
        return tuple(aligned)

    def layout(
        self, position: int, resident: tuple[bool, ...], *, alone: bool, probed: bool = True
    ) -> Layout:
        """Before a device is ``probed``, which opens it, assume that it can shift pointers."""
        device = self.job.roster.devices[position]
        shifts = not probed or device.connection.addressing.shifts_pointers
        squeezed = self.squeezes.get(position, Squeeze()).budget
        key = (position, resident, alone, shifts, squeezed)
        if key not in self._layouts:
            for budget in filter(None, (squeezed, device.budget)):
                room = Room(device.name, device.largest_buffer, budget, shifts)
                self._layouts[key] = lay_out(self.job.plan, room, self._in_place[position], resident, alone)
                if not self._layouts[key].shortfall:
                    break
        return self._layouts[key]

    def _load(self, position: int) -> Load:
        device, layout = (
            self.job.roster.devices[position],
            self.layout(position, self.stored, alone=True, probed=False),
        )
        known, key = _loads.setdefault(layout, {}), (device.kind, device.compute_units, self.pinned)
        if key not in known:
            known[key] = _load_of(layout, *key)
        return known[key]

    def assign(self, todo: Sequence[Range]) -> Assignment:
        roster, plan = self.job.roster, self.job.plan
        self._drop_those_without_room()
        if roster.shares is not None:
            shares = {
                position: roster.shares[position] for position in roster.usable if roster.shares[position]
            }
            why = "the shares are fixed" if len(roster.devices) > 1 else "it is the only choice"
            return self._fixed(shares or {roster.usable[0]: 1.0}, todo, why)
        loads = {position: self.loads[position] for position in roster.usable}
        if any(
            stays and not direct
            for p in loads
            for stays, direct in zip(self.stored, self._in_place[p], strict=True)
        ):
            return self._follow_the_data(loads, todo)
        team, why, patience, deadline = self.history.choose(loads, splittable=plan.length > plan.granule)
        return Assignment(team, None, self._reason(team, why), True, patience, deadline)

    def _drop_those_without_room(self) -> None:
        roster = self.job.roster
        problems = {p: self.layout(p, self.stored, alone=True, probed=False).shortfall for p in roster.usable}
        lacking = {p: problem for p, problem in problems.items() if problem}
        needed = [problem for p, problem in lacking.items() if roster.shares and roster.shares[p]]
        if len(lacking) == len(problems) or (needed and not self.job.plan.refusal):
            unsplit = f" It runs unsplit, as {self.job.plan.refusal}." if self.job.plan.refusal else ""
            raise CapacityError(
                f"{self.job.plan.kernel} does not fit: {'; '.join(needed or lacking.values())}.{unsplit}"
            )
        for position, problem in lacking.items():
            roster.drop(position, f"left out: {problem}")

    def _fixed(self, shares: Mapping[int, float], todo: Sequence[Range], why: str) -> Assignment:
        plan = self.job.plan
        if plan.length <= plan.granule:
            shares = {max(shares, key=shares.__getitem__): 1.0}
        parts = dict(zip(shares, divide(todo, list(shares.values()), plan.granule), strict=True))
        team = tuple(position for position, part in parts.items() if part)
        return Assignment(team, [parts[position] for position in team], self._reason(team, why))

    def _follow_the_data(self, loads: Mapping[int, Load], todo: Sequence[Range]) -> Assignment:
        job = self.job
        held = [
            (operand.storage, used.stop - used.start)
            for operand, used in zip(job.arguments.operands, job.plan.whole, strict=True)
            if operand.storage is not None
        ]
        total = max(1, sum(size for _, size in held))
        link = min(load.link for load in loads.values())
        sites = {}
        for position, load in loads.items():
            device = job.roster.devices[position]
            on_host = all(
                direct for direct, stays in zip(self._in_place[position], self.stored, strict=True) if stays
            )
            present = (
                sum(s.fraction_on(None if on_host else device.connection) * size for s, size in held) / total
            )
            rate = self.history.expected_rate((), position, loads)
            capacity = math.inf if on_host else 0.9 * device.budget / total
            sites[position] = Site(load.length / rate, load.latency, total / link, present, capacity)
        positions: dict[object, int] = {
            device.connection: position for position, device in enumerate(job.roster.devices)
        }
        last: Mapping[object, float] = next(
            (s.placement for s, _ in sorted(held, key=lambda pair: -pair[1]) if s.placement), {}
        )
        shares = place(sites, {positions.get(connection, -1): share for connection, share in last.items()})
        for storage, _ in held:
            storage.placement = {job.roster.devices[p].connection: share for p, share in shares.items()}
        settled = all(position in self.history.rates for position in shares)
        return self._fixed(
            dict(sorted(shares.items())), todo, "the split follows the resident data"
        )._replace(patience=256 if settled else 0)

    def _reason(self, team: Team, why: str) -> str:
        plan, devices = self.job.plan, self.job.roster.devices
        if plan.refusal:
            return f"Ran unsplit on {devices[team[0]].name}: {plan.refusal}."
        if len(team) == 1:
            why = "there is only one work-group to share" if plan.length <= plan.granule else why
            return f"Ran on {devices[team[0]].name} alone: {why}."
        return f"Split along dimension {plan.dimension} across {len(team)} devices: {why}."

    def residency(self, assignment: Assignment) -> tuple[bool, ...]:
        """Which resident arrays can stay on the devices. Those that lanes write in among each other cannot."""
        plan = self.job.plan
        if len(assignment.team) == 1 or not any(self.stored):
            return self.stored
        if assignment.parts is None:
            return (False,) * len(self.stored)
        stays = []
        for number, (stored, array) in enumerate(zip(self.stored, plan.arrays, strict=True)):
            union, total = NOTHING, 0
            for part in assignment.parts if stored and array.written else ():
                # Hulls, since a lane's chunks may each write a different piece of its share's strided boxes.
                changed = plan.touches(part[0][0], part[-1][1])[number].changed
                union, total = union | changed, total + changed.size
            stays.append(stored and not array.deferred and union.size == total)
        return tuple(stays)

    def pace(self, position: int, team: Team) -> Pace:
        load = self.loads[position]
        staged = max((self.loads[p].staged for p in team if not self.loads[p].on_host), default=0)
        team = () if any(self.stored) else team
        rate, measured = (
            self.history.expected_rate(team, position, self.loads),
            self.history.rate(team, position, load),
        )
        pace = estimates.pace(load, rate, measured is not None, SLOT_BYTES, staged if load.on_host else 0)
        parts = 4 ** self.squeezes.get(position, Squeeze()).times
        if parts * self.job.least_chunks > 1:
            pace.most = max(1, min(pace.most, load.length // self.job.least_chunks) // parts)
        return pace
