"""Which devices take part in a launch.

Rates do not add up: the CPU's cores also feed the GPU, and both share the host's memory. And a guess from the
source can be wrong a hundredfold. So guesses only choose the first team. After that, each team that the facts do
not rule out is tried, and teams are judged by their measured totals. A team on trial starts with small chunks and
has a deadline, so a hopeless one costs little.
"""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from splitcl.scheduling.estimates import MERGE_RATE, TEAM_SECONDS, Load
from splitcl.units import duration

Team = tuple[int, ...]
Loads = Mapping[int, Load]

_SAMPLES = 5
_CROWDED = 5e9  # bytes a second of traffic, from which devices slow each other down
_TINY = 5e-4  # seconds; so short a launch is not worth cutting up to test a device
BRIEF = 3e-3  # seconds; one sample of so short a launch says little, and another costs little
_GRACE = 0.03  # seconds by which a team on trial may be late
_RIVAL = 1.5
_ROUGH = 1.3  # how much slower than later ones a team's first launch may be
_CLOSE = 1.15  # the same for one device
_CHANCES = 3  # launches in which a team must live up to its members' rates
_WORTH_TRYING = 0.96
_SECOND_BUILD = 1.0  # seconds that a program which launches only once would lose to a second compiler


class Choice(NamedTuple):
    team: Team
    why: str
    patience: float = 0  # launches for which the choice stands without another look
    deadline: float = math.inf  # seconds; a team on trial that is heading past this should hand over


class _Standing(NamedTuple):
    """A choice that is made again with no new look, while its launches take about as long."""

    choice: Choice
    situation: object
    until: float
    least: float
    most: float


class History:
    """The measurements of one kernel at one size on one list of devices.

    Times and rates are kept for each unit of ``work``, so launches of nearly the same size share them.
    """

    def __init__(self, borrowed: Mapping[int, float] | None = None) -> None:
        self.rates: dict[int, float] = {}  # each device's latest
        self.launches = 0
        self._borrowed = dict(borrowed or {})  # rates at a size nearby
        self._team_rates: dict[tuple[Team, int], float] = {}
        self._times: dict[Team, deque[float]] = {}
        self._review = 8
        self._standing: _Standing | None = None

    def rate(self, team: Team, device: int, load: Load) -> float | None:
        """A device's measured rate, in this team if it has run in it."""
        known = self._team_rates.get((team, device)) or self.rates.get(device) or self._borrowed.get(device)
        return known and known * load.length / work(load)

    def expected_rate(self, team: Team, device: int, loads: Loads) -> float:
        """The measured rate; or the guess, corrected by as much as the guess for a device like it was wrong."""
        own = loads[device]
        for other in (device, *loads):
            if loads[other].on_host == own.on_host and (rate := self.rate(team, other, loads[other])):
                return rate * own.guessed_rate / loads[other].guessed_rate
        return own.guessed_rate

    def record_rate(self, team: Team, device: int, load: Load, rate: float, unhindered: float) -> None:
        """A device's rate in a team, and what it might reach in another."""
        self._team_rates[team, device] = rate * work(load) / load.length
        self.rates[device] = unhindered * work(load) / load.length

    def record_time(self, team: Team, load: Load, seconds: float) -> None:
        self._times.setdefault(team, deque(maxlen=_SAMPLES)).append(seconds / work(load))
        if (standing := self._standing) and not standing.least < seconds < standing.most:
            self._standing = None

    def seconds(self, loads: Loads) -> dict[Team, float]:
        """The usual time of each team that has been timed."""
        size = work(next(iter(loads.values())))
        samples = [(team, list(taken)) for team, taken in list(self._times.items())]
        return {team: _usual(taken) * size for team, taken in samples if taken}

    def inherit(self, other: History, loads: Loads) -> None:
        """Take over the times of teams that move nothing, from the same launch on other kinds of array."""
        for team, taken in list(other._times.items()):
            if all(device in loads and not loads[device].copied for device in team):
                self._times[team] = taken.copy()

    def choose(self, loads: Loads, *, splittable: bool = True) -> Choice:
        """The team for the next launch, out of the devices in ``loads``."""
        self.launches += 1
        standing, situation = self._standing, (tuple(loads.items()), splittable)
        if standing and self.launches < standing.until and standing.situation == situation:
            return standing.choice._replace(patience=standing.until - self.launches)
        teams = [team for team in self._teams(loads) if splittable or len(team) == 1]
        if len(teams) == 1:
            return Choice(teams[0], "it is the only choice", math.inf)
        times = {team: seconds for team, seconds in self.seconds(loads).items() if team in teams}
        if not times:
            return self._first_choice(teams, loads)
        best, *others = sorted(times, key=times.__getitem__)
        if trial := self._trial([team for team in teams if team not in times], loads, times[best]):
            return trial
        rivals = [
            team
            for team in others
            if times[team] < _RIVAL * times[best] and self._may_win(team, loads, times[best])
        ]
        if unsure := [team for team in others if self._is_unsure(team, loads, times[team], times[best])]:
            return Choice(unsure[0], "its first launches say little, so it is tried again")
        if rivals and self.launches >= self._review:
            self._review = self.launches + min(self.launches, 256)
            rival = min(rivals, key=lambda team: len(self._times[team]))
            self._times[rival] = deque([_usual(self._times[rival].copy())], _SAMPLES)
            return Choice(rival, "that was nearly as fast, so it is tried again")
        runner_up = f", and the next best choice {duration(times[others[0]])}" if others else ""
        patience = self._review - self.launches if rivals else math.inf
        if rivals and times[best] > BRIEF and len(self._times[best]) < _SAMPLES:
            patience = min(patience, _SAMPLES - len(self._times[best]))  # it may lead by one lucky launch
        choice = Choice(best, f"that took {duration(times[best])}{runner_up}", patience)
        self._standing = _Standing(
            choice, situation, self.launches + patience, times[best] / _ROUGH, times[best] * _ROUGH
        )
        return choice

    def _may_win(self, team: Team, loads: Loads, best: float) -> bool:
        """False for a team whose members, each at its best, could not make up for what a team costs."""
        return len(team) == 1 or self._predict(team, loads, unhindered=True) < best

    def _is_unsure(self, team: Team, loads: Loads, own: float, best: float) -> bool:
        """Whether a team deserves another launch at once. Its first ones make buffers, and learn its split."""
        samples = len(self._times[team])
        if len(team) > 1 and samples < _CHANCES and self._predict(team, loads) < best:
            return True
        return samples == 1 and (
            (best < BRIEF and own < _GRACE) or own < (_ROUGH if len(team) > 1 else _CLOSE) * best
        )

    def _teams(self, loads: Loads) -> list[Team]:
        """Everything; the host's devices; the others; and the fastest single device of each side."""
        teams = []
        for on_host in (True, False):
            if side := tuple(device for device, load in loads.items() if load.on_host == on_host):
                tried = [team for team in list(self._times) if len(team) == 1 and team[0] in side]
                teams += [tried[0] if tried else (min(side, key=lambda d: self._predict((d,), loads)),), side]
        return list(dict.fromkeys([*teams, tuple(loads)]))

    def _first_choice(self, teams: list[Team], loads: Loads) -> Choice:
        team = min(
            teams, key=lambda team: self._predict(team, loads) + _SECOND_BUILD * _is_mixed(team, loads)
        )
        cards = [_least_time(other, loads) for other in teams if not any(loads[d].on_host for d in other)]
        watched = (
            cards and all(loads[device].on_host for device in team) and self._predict(team, loads) > _TINY
        )
        return Choice(team, "that should be fastest", 0, 2 * min(cards) + _GRACE if watched else math.inf)

    def _trial(self, untried: list[Team], loads: Loads, best: float) -> Choice | None:
        """A team that may beat the best time. A side of which nothing is known comes before any other team."""
        timed = {device for team in list(self._times) for device in team}
        seen = timed | self._borrowed.keys() if best > BRIEF else timed
        sides = {loads[device].on_host for device in seen & loads.keys()}
        known = [team for team in untried if all(loads[device].on_host in sides for device in team)]
        hopes = [
            t for t in untried if t not in known and not _is_mixed(t, loads) and _least_time(t, loads) < best
        ]
        hopes = hopes or [team for team in known if self._hope(team, loads, best) < best]
        if not hopes and best > BRIEF and not any(load.staged for load in loads.values()):
            # A side that cannot win alone may still add to the other, where it takes none of that one's cores.
            hopes = [
                t
                for t in untried
                if t not in known and _is_mixed(t, loads) and _overhead(t, loads) < best / 4
            ]
        if not hopes:
            return None
        team = min(hopes, key=lambda team: self._predict(team, loads))
        watched = team not in known and best > _TINY
        return Choice(
            team, "that may be faster, so it is tried", 0, 2 * best + _GRACE if watched else math.inf
        )

    def _predict(self, team: Team, loads: Loads, boost: float = 1, *, unhindered: bool = False) -> float:
        rate = boost * sum(self.expected_rate(() if unhindered else team, device, loads) for device in team)
        return _overhead(team, loads) + loads[team[0]].length / rate

    def _hope(self, team: Team, loads: Loads, best: float) -> float:
        """The least time that an untried team might take. Its rates may come from a crowd, or another size."""
        hosts = {device for device, load in loads.items() if load.on_host}
        crowded = loads[team[0]].touched / best > _CROWDED or any(device not in self.rates for device in team)
        alone = _is_mixed(loads, loads) and not _is_mixed(team, loads)
        shares_cores = set(team) < hosts  # two runtimes, or sub-devices that a driver does not keep apart
        return self._predict(team, loads, 2.5 if shares_cores or (alone and crowded) else _WORTH_TRYING)


def _usual(samples: Iterable[float]) -> float:
    """The lower quartile, since whatever disturbs a launch makes it slower."""
    ordered = sorted(samples)
    return ordered[len(ordered) // 4]


def _overhead(team: Team, loads: Loads) -> float:
    seconds = max(loads[device].latency for device in team)
    if len(team) > 1:
        seconds += TEAM_SECONDS + sum(loads[d].merged for d in team if loads[d].held) / MERGE_RATE
    return seconds


def _least_time(team: Team, loads: Loads) -> float:
    """What a team would take if its kernels took no time, and both directions of each link ran at once."""
    load = loads[team[0]]
    return _overhead(team, loads) + load.moved / (2 * load.link * len(team))


def _is_mixed(team: Iterable[int], loads: Loads) -> bool:
    return len({loads[device].on_host for device in team}) > 1


def work(load: Load) -> float:
    return load.length * load.items_across * max(load.cost, 1)


class Histories:
    """One kernel's histories. A new one starts from the same launch with other pins, or from a size nearby."""

    _LIMIT = 256

    def __init__(self) -> None:
        self._known: dict[tuple[object, object, int], History] = {}
        self._latest: dict[tuple[object, int], History] = {}

    def get(self, setting: object, pinned: object, loads: Loads) -> History:
        size = int(math.log2(work(next(iter(loads.values())))))
        history = self._known.get((setting, pinned, size))
        if history is None:
            if len(self._known) >= self._LIMIT:
                self._known.clear()
                self._latest.clear()
            near = (self._latest.get((setting, size + step)) for step in (0, 1, -1, 2, -2, 3, -3))
            history = self._known[setting, pinned, size] = History(next((h.rates for h in near if h), None))
            if twin := self._latest.get((setting, size)):
                history.inherit(twin, loads)
        self._latest[setting, size] = history
        return history
