"""The scheduler on simulated devices, with a simulated clock."""

import heapq
import random

import numpy as np
import pytest

from splitcl.scheduling.estimates import Load, pace
from splitcl.scheduling.placement import Site, place
from splitcl.scheduling.schedule import Pace, Schedule, divide
from splitcl.scheduling.teams import Histories, History
from splitcl.scheduling.tuner import Tuner

LENGTH = 10_000_000
OVERHEAD = 1e-4


def simulate(rates, *, guesses=None, cost=np.ones(100), slowdown=None, depth=1):  # noqa: B008
    """The time that devices take. A second's work for a rate of 1 is the whole range; ``cost`` varies along it."""
    work = np.concatenate([[0], np.cumsum(cost) / np.sum(cost)])
    known = guesses is None
    paces = [Pace(LENGTH * rate, known, 256, LENGTH, 0.2) for rate in guesses or rates]
    schedule = Schedule(paces, [[(0, LENGTH)]], 1, 256)
    now, flying, free_at, covered = 0.0, [], [0.0] * len(rates), []
    while True:
        for lane, rate in enumerate(rates):
            while sum(entry[1] == lane for entry in flying) < depth and (chunk := schedule.take(lane, now)):
                amount = np.diff(np.interp(chunk, np.linspace(0, LENGTH, work.size), work))[0]
                start = max(now, free_at[lane])
                slow = slowdown[2] if slowdown and lane == slowdown[0] and start > slowdown[1] else 1
                free_at[lane] = start + OVERHEAD + amount / rate * slow
                heapq.heappush(flying, (free_at[lane], lane, chunk))
        if not flying:
            break
        now, lane, chunk = heapq.heappop(flying)
        schedule.finish(lane, chunk[1] - chunk[0], now)
        covered.append(chunk)
    edges = [edge for chunk in sorted(covered) for edge in chunk]
    assert (edges[0], edges[-1], edges[1:-1:2]) == (0, LENGTH, edges[2::2])
    return now


@pytest.mark.parametrize("gpus", [1, 2, 4, 8])
@pytest.mark.parametrize("ratio", [1, 3, 30, 1000])
@pytest.mark.parametrize("depth", [1, 8])
def test_devices_finish_together_at_any_speed_ratio(gpus, ratio, depth):
    rates = [1 / ratio] + [1 + 0.1 * gpu for gpu in range(gpus)]
    assert simulate(rates, depth=depth) < 1.01 / sum(rates) + 50 * OVERHEAD


@pytest.mark.parametrize("guess", [1e-5, 1e-3, 3e-2])
def test_a_first_launch_survives_a_bad_guess_at_a_cpu_that_is_a_thousand_times_slower(guess):
    assert simulate([1e-2, 10], guesses=[10 * guess, 10]) < 1.3 / 10


def test_a_device_that_slows_down_midway_gets_less():
    ideal = 0.25 + 0.5 / 1.25
    assert simulate([1, 1], slowdown=(0, 0.25, 4)) < 1.08 * ideal


@pytest.mark.parametrize(
    "cost",
    [np.linspace(1, 50, 100), np.linspace(50, 1, 100), 1 + 40 * np.exp(-(np.linspace(-3, 3, 100) ** 2))],
    ids=["rising", "falling", "peaked"],
)
@pytest.mark.parametrize("rates", [[1, 1], [5, 5], [1, 8], [1, 2, 3, 4]], ids=str)
def test_work_whose_cost_varies_along_the_range_stays_balanced(cost, rates):
    assert simulate(rates, cost=cost, depth=2) < 1.06 / sum(rates)


def test_a_device_that_would_finish_last_gets_nothing():
    schedule = Schedule(
        [Pace(1.0, True, 100, 1000, 0.2), Pace(1e6, True, 100, 1000, 0.2)], [[(0, 1000)]], 100, 100
    )
    assert schedule.take(0, 0.0) is None
    schedule.leave(1)
    assert schedule.take(0, 0.0) == (0, 100)


def test_fixed_shares_cut_on_granules_and_cover_everything():
    assert divide([(0, 1000)], (3, 1), 10) == [[(0, 750)], [(750, 1000)]]
    assert divide([(0, 20), (50, 75)], (1, 0, 4), 10) == [[(0, 10)], [], [(10, 20), (50, 75)]]


def streaming(items):
    cpu = Load("cpu", 16, items, 1, 1, 4.0, 8 * items, (), 0, 0)
    return {0: cpu, 1: cpu._replace(kind="gpu", compute_units=132, streams=((4 * items, 0), (0, 4 * items)))}


def teams_chosen(loads, speeds, launches=40):
    """``speeds`` has each team's members' GB/s when they work together."""
    history, rng, chosen = History(), random.Random(0), []
    for _ in range(launches):
        team = history.choose(loads).team
        for device, speed in zip(team, speeds[team], strict=True):
            history.record_rate(team, device, loads[device], speed * 1e9 / 8, speed * 1e9 / 8)
        seconds = loads[0].touched / sum(speeds[team]) / 1e9 + (6e-4 if len(team) > 1 else 2e-5)
        history.record_time(team, loads[0], seconds * rng.uniform(1, 1.03))
        chosen.append(team)
    return chosen


@pytest.mark.parametrize(
    ("speeds", "best"),
    [
        ({(0,): [77], (1,): [61], (0, 1): [25, 30]}, (0,)),
        ({(0,): [77], (1,): [88], (0, 1): [45, 65]}, (0, 1)),
        ({(0,): [2], (1,): [61], (0, 1): [1, 50]}, (1,)),
    ],
    ids=["staging crowds the CPU out", "pinned", "slow CPU"],
)
def test_teams_are_judged_by_their_measured_totals(speeds, best):
    chosen = teams_chosen(streaming(1 << 28), speeds)
    assert chosen[4:7] == [best] * 3
    assert chosen.count(best) >= 34
    assert speeds[0,][0] > 10 or chosen.count((0,)) == 1


def test_a_cpu_on_trial_hands_over_once_it_proves_slow():
    loads = streaming(1 << 28)
    choice = History().choose(loads)
    assert choice.team == (0,)
    schedule = Schedule(
        [pace(loads[0], loads[0].guessed_rate, False, 0, 0)], [[(0, 1 << 28)]], 1, 512, choice.deadline
    )
    now = 0.0
    while chunk := schedule.take(0, now):
        now += (chunk[1] - chunk[0]) * 8 / 2e9
        schedule.finish(0, chunk[1] - chunk[0], now)
    assert schedule.gave_up
    assert now < 0.05  # of the second that it would have taken


def test_one_late_chunk_does_not_make_a_fast_cpu_hand_over():
    loads = streaming(1 << 28)
    schedule = Schedule([pace(loads[0], loads[0].guessed_rate, False, 0, 0)], [[(0, 1 << 28)]], 1, 512, 0.08)
    now = 0.008
    first = schedule.take(0, 0.0)
    schedule.finish(0, first[1], now)
    while chunk := schedule.take(0, now):
        now += 3e-4 + (chunk[1] - chunk[0]) * 8 / 8e10
        schedule.finish(0, chunk[1] - chunk[0], now)
    assert not schedule.gave_up


@pytest.mark.parametrize("cost", [0.01, 4, 5000])
@pytest.mark.parametrize(
    ("speeds", "best"),
    [({(0,): [70], (1,): [35], (0, 1): [30, 20]}, (0,)), ({(0,): [0.4], (1,): [8], (0, 1): [0.1, 7]}, (1,))],
)
def test_the_best_team_is_found_however_wrong_the_guessed_cost(cost, speeds, best):
    loads = {device: load._replace(cost=cost) for device, load in streaming(1 << 27).items()}
    assert teams_chosen(loads, speeds)[4:7] == [best] * 3


@pytest.mark.parametrize(("plain", "streamed", "best"), [(80, 52, False), (35, 45, True), (3, 5, None)])
def test_staging_keeps_the_way_of_storing_that_measures_faster(plain, streamed, best):
    tuner, now = Tuner(), 0.0
    for _ in range(4):
        tuner.restart()
        for chunk in range(64):
            cold = 3 if chunk < 20 else 1
            now += cold * (1 << 25) / 1e9 / (streamed if tuner.stream else plain)
            tuner.observe(1 << 25, now)
    assert (tuner.stream if tuner.settled else None) == best


def test_a_gpu_gets_thousands_of_columns_at_once_however_long_they_are():
    columns = Load("gpu", 132, 16384, 1, 1, 5e4, 2**31, ((2**30, 0), (0, 2**30)), 0, 0)
    assert pace(columns, columns.guessed_rate, True, 32 << 20, 0).least >= 4096


def test_costly_work_on_little_data_is_cut_up_for_a_cpu_that_gets_copies():
    rows = Load("cpu", 8, 512, 512, 1, 1e4, 2**21, ((2**20, 0), (0, 2**20)), 0, 0)
    assert pace(rows, 512 / 0.15, True, 32 << 20, 0).most <= 512 / 4


def test_a_tiny_launch_never_opens_the_gpu():
    assert set(teams_chosen(streaming(1000), {(0,): [10]})) == {(0,)}


def test_resident_data_stays_put_unless_moving_pays():
    def sites(second):
        return {0: Site(0.010, 4e-5, 0.02, 0.5, 9), 1: Site(second, 4e-5, 0.02, 0.5, 9)}

    even = {0: 0.5, 1: 0.5}
    assert place(sites(0.011), even) == even
    assert place(sites(0.030), even) == pytest.approx({0: 0.75, 1: 0.25})
    assert place({0: Site(0.025, 4e-5, 0.04, 1, 9e9), 1: Site(0.0008, 4e-5, 0.04, 0, 30)}, None) == {1: 1}


def test_data_too_large_for_one_device_is_spread_so_that_it_fits():
    shares = place({0: Site(0.001, 4e-5, 1, 0, 0.6), 1: Site(0.004, 4e-5, 1, 0, 0.6)}, None)
    assert shares == pytest.approx({0: 0.6, 1: 0.4})


def test_a_trial_that_held_a_compilation_is_repeated():
    loads, history = streaming(30_000), History()
    history.record_rate((1,), 1, loads[1], 4e7, 4e7)
    history.record_time((1,), loads[1], 8e-4)
    assert history.choose(loads).team == (0,)
    history.record_rate((0,), 0, loads[0], 1e6, 1e6)  # from its few small chunks; it has no time
    assert history.choose(loads).team == (0,)


def test_a_card_that_cannot_win_alone_is_tried_beside_the_cpu_only_if_it_needs_no_staging():
    speeds, loads = {(0,): [110], (0, 1): [80, 50]}, streaming(1 << 28)
    assert teams_chosen(loads, speeds)[3:7] == [(0, 1)] * 4
    loads[1] = loads[1]._replace(staged=loads[1].moved)
    assert set(teams_chosen(loads, speeds)) == {(0,)}


def test_pinning_keeps_what_is_known_of_the_cpu_and_tries_both_devices_first():
    histories, loads = Histories(), streaming(1 << 28)
    staged = histories.get("setting", False, loads)
    for device, speed in ((0, 20), (1, 40)):
        staged.record_rate((device,), device, loads[device], speed * 1e9 / 8, speed * 1e9 / 8)
        staged.record_time((device,), loads[device], loads[0].touched / speed / 1e9)
    pinned = histories.get("setting", True, loads)
    assert pinned.seconds(loads) == {(0,): staged.seconds(loads)[0,]}
    assert pinned.choose(loads).team == (0, 1)


def test_a_team_that_leads_by_one_lucky_launch_is_timed_again():
    loads, history = streaming(1 << 28), History()
    for team, seconds in (((1,), 0.1), *[((0, 1), 0.035)] * 3, ((0,), 0.034)):
        history.record_time(team, loads[0], seconds)
    choice = history.choose(loads)
    assert (choice.team, choice.patience) == ((0,), 4)
    for _ in range(4):  # as a shortcut repeats it
        history.launches += 1
        history.record_time((0,), loads[0], 0.04)
    assert history.choose(loads).team == (0, 1)


def test_a_cpu_that_adds_less_than_a_team_costs_is_not_tried_again():
    speeds = {(0,): [4], (1,): [50], (0, 1): [3, 45]}
    assert set(teams_chosen(streaming(50_000_000), speeds)[4:]) == {(1,)}


def test_a_device_that_trails_by_little_after_one_launch_gets_a_second():
    loads, history = streaming(1 << 28), History()
    for team, seconds in (((0,), 0.5), *[((0, 1), 0.040)] * 3, ((1,), 0.044)):
        history.record_time(team, loads[0], seconds)
    assert history.choose(loads).team == (1,)
    history.record_time((1,), loads[0], 0.044)
    assert history.choose(loads).team == (0, 1)
