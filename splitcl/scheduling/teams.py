"""Which devices take part in a launch.

Rates do not add up: the CPU's cores also feed the GPU, and both share the host's memory. So each team that could
plausibly win is tried, and teams are judged by their measured totals.
"""

from __future__ import annotations

import math
import statistics
from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from splitcl.scheduling.estimates import MERGE_RATE, TEAM_SECONDS, Load

Team = tuple[int, ...]

_SAMPLES = 5
_CROWDED = 5e9  # bytes a second of traffic, from which devices slow each other down
_BRIEF = 5e-3  # seconds; trying a bad team on so short a launch costs little
_TINY = 3e-4
_GRACE = 0.03
_RIVAL = 1.5
_WORTH_TRYING = 0.96
_SECOND_BUILD = 1.0  # seconds that a program which launches only once would lose to a second compiler


class Choice(NamedTuple):
    team: Team
    why: str
    patience: float  # launches for which the choice stands without another look
    deadline: float = math.inf  # seconds; a team on trial that is heading past this should hand over


class History:
    """The measurements of one kernel at one size on one list of devices.

    Times and rates are kept for each unit of ``work``, so launches of nearly the same size share them.
    """

    def __init__(self, rates: Mapping[int, float] | None = None) -> None:
        self.rates = dict(rates or {})  # each device's latest
        self.launches = 0
        self._team_rates: dict[tuple[Team, int], float] = {}
        self._times: dict[Team, deque[float]] = {}
        self._review = 8

    def rate(self, team: Team, device: int, load: Load) -> float | None:
        """A device's measured rate, in this team if it has run in it."""
        known = self._team_rates.get((team, device)) or self.rates.get(device)
        return known and known * load.length / work(load)

    def record_rate(self, team: Team, device: int, load: Load, rate: float, unhindered: float) -> None:
        """A device's rate in a team, and what it might reach in another."""
        self._team_rates[team, device] = rate * work(load) / load.length
        self.rates[device] = unhindered * work(load) / load.length

    def record_time(self, team: Team, load: Load, seconds: float) -> None:
        self._times.setdefault(team, deque(maxlen=_SAMPLES)).append(seconds / work(load))

    def choose(self, loads: Mapping[int, Load], *, splittable: bool = True) -> Choice:
        """The team for the next launch, out of the devices in ``loads``."""
        self.launches += 1
        teams = [team for team in self._teams(loads) if splittable or len(team) == 1]
        if len(teams) == 1:
            return Choice(teams[0], "it is the only choice", math.inf)
        size = work(next(iter(loads.values())))
        times = {
            team: statistics.median_low(list(self._times[team])) * size
            for team in teams
            if self._times.get(team)
        }
        if not times:
            first = min(
                teams, key=lambda team: self._predict(team, loads) + _SECOND_BUILD * _is_mixed(team, loads)
            )
            return self._trial(first, "that should be fastest", teams, loads)
        best, *others = sorted(times, key=times.__getitem__)
        hopes = [
            team for team in teams if team not in times and self._hope(team, loads, times[best]) < times[best]
        ]
        if hopes:
            hope = min(hopes, key=lambda team: self._predict(team, loads))
            return self._trial(hope, "that may be faster, so it is tried", teams, loads)
        rivals = [team for team in others if times[team] < _RIVAL * times[best]]
        if rivals and self.launches >= self._review:
            self._review = self.launches + min(self.launches, 256)
            rival = min(rivals, key=lambda team: len(self._times[team]))
            self._times[rival] = deque([times[rival] / size], maxlen=_SAMPLES)
            return Choice(rival, "that was nearly as fast, so it is tried again", 0)
        runner_up = f", and the next best choice {times[others[0]] * 1e3:.3g} ms" if others else ""
        patience = self._review - self.launches if rivals else math.inf
        return Choice(best, f"that took {times[best] * 1e3:.3g} ms{runner_up}", patience)

    def _trial(self, team: Team, why: str, teams: list[Team], loads: Mapping[int, Load]) -> Choice:
        """A CPU can be hundreds of times slower than guessed, where a GPU is mostly bound by its link."""
        cards = [other for other in teams if not any(loads[device].on_host for device in other)]
        if (
            not cards
            or not all(loads[device].on_host for device in team)
            or self._predict(team, loads) < _TINY
        ):
            return Choice(team, why, 0)
        return Choice(team, why, 0, 2 * min(self._predict(other, loads) for other in cards) + _GRACE)

    def _teams(self, loads: Mapping[int, Load]) -> list[Team]:
        """Everything; the host's devices; the others; and the fastest single device of each side."""
        teams = []
        for on_host in (True, False):
            if side := tuple(device for device, load in loads.items() if load.on_host == on_host):
                tried = [team for team in list(self._times) if len(team) == 1 and team[0] in side]
                teams += [tried[0] if tried else (min(side, key=lambda d: self._predict((d,), loads)),), side]
        return list(dict.fromkeys([*teams, tuple(loads)]))

    def _predict(
        self, team: Team, loads: Mapping[int, Load], guess_boost: float = 1, boost: float = 1
    ) -> float:
        rate = sum(
            (self.rate(team, device, loads[device]) or loads[device].guessed_rate * guess_boost) * boost
            for device in team
        )
        overhead = max(loads[device].latency for device in team)
        if len(team) > 1:
            overhead += TEAM_SECONDS + sum(loads[d].merged for d in team if loads[d].held) / MERGE_RATE
        return overhead + loads[team[0]].length / rate

    def _hope(self, team: Team, loads: Mapping[int, Load], best: float) -> float:
        """The least time that an untried team might take."""
        everyone = len(team) == len(loads)
        crowded = _is_mixed(loads, loads) and not everyone and loads[team[0]].touched / best > _CROWDED
        safe = everyone or best < _BRIEF  # in the full team, a slow device just gets no work
        return self._predict(team, loads, 8 if safe else 1, 2.5 if crowded else _WORTH_TRYING)


def _is_mixed(team: Iterable[int], loads: Mapping[int, Load]) -> bool:
    return len({loads[device].on_host for device in team}) > 1


def work(load: Load) -> float:
    return load.length * load.items_across * max(load.cost, 1)


class Histories:
    """One kernel's histories. A new size starts from the rates of a near one."""

    _LIMIT = 256

    def __init__(self) -> None:
        self._known: dict[tuple[object, int], History] = {}

    def get(self, setting: object, load: Load) -> History:
        size = int(math.log2(work(load)))
        history = self._known.get((setting, size))
        if history is None:
            if len(self._known) >= self._LIMIT:
                self._known.clear()
            near = (self._known.get((setting, size + step)) for step in (1, -1, 2, -2, 3, -3))
            history = self._known[setting, size] = History(next((h.rates for h in near if h), None))
        return history
