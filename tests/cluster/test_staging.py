"""Tasks that queue for a card copy through pinned memory. A CPU that gets copies stands in for the card."""

import threading
from contextlib import ExitStack
from weakref import WeakKeyDictionary

import numpy as np
import pytest

from splitcl.cluster import staging
from splitcl.reporting import report
from splitcl.runtime import pins
from tests.cluster.support import assert_lazy_matches_plain
from tests.support import HISTOGRAM, SAXPY, SCALE, SCATTER, STENCIL, whole_numbers

N = 60_000
CASES = {
    "output": (SCALE, [whole_numbers(N), whole_numbers(N)], N),
    "in place": (SAXPY, [np.float32(2), whole_numbers(N), whole_numbers(N, seed=1)], N),
    "stencil": (STENCIL, [*whole_numbers((2, N), "i4"), np.int32(300), np.int32(200)], (200, 300)),
    "accumulator": (HISTOGRAM, [whole_numbers(N, "i4"), whole_numbers(100, "i4")], N),
    "scatter": (SCATTER, [np.arange(N, dtype="i4")[::-1].copy(), *whole_numbers((2, N))], N),
}


class AlwaysBound(dict):
    """Verdicts that do not depend on how long anything took."""

    def __setitem__(self, devices, verdict):
        super().__setitem__(devices, True)


class Verdicts(WeakKeyDictionary):
    def setdefault(self, recipe, default):
        return super().setdefault(recipe, AlwaysBound())


@pytest.fixture
def strategies(monkeypatch):
    """The strategies of each launch's windows."""
    seen = []
    monkeypatch.setattr(staging, "_is_card", lambda device: True)
    monkeypatch.setattr(staging, "_SMALLEST", 0)
    monkeypatch.setattr(staging, "_areas", areas := staging._Areas())
    monkeypatch.setattr(staging, "_transfer_bound", WeakKeyDictionary())
    monkeypatch.setattr(
        report, "listeners", [lambda own: seen.append({w.strategy for c in own.chunks for w in c.windows})]
    )
    yield seen
    if areas._timer is not None:
        areas._timer.cancel()
    for area in areas._free.queue:
        area.free()


def compute(case, others, **launch):
    """While so many other tasks are under way."""
    source, args, size = CASES[case]
    chunks = [7000 + 1000 * (n % 2) for n, arg in enumerate(args) if isinstance(arg, np.ndarray)]
    with ExitStack() as stack:
        for _ in range(others):
            stack.enter_context(staging._areas.counted())
        assert_lazy_matches_plain(source, args, chunks, global_size=size, devices="cpu", **launch)


@pytest.mark.parametrize("case", CASES)
def test_a_crowd_of_tasks_gives_the_same_result_through_pinned_memory(case, strategies, monkeypatch):
    monkeypatch.setattr(staging, "_transfer_bound", Verdicts())
    compute(case, 8, memory="copy")
    assert "pinned copy" not in strategies[0]
    assert all("pinned copy" in used for used in strategies[1:])


def test_a_few_tasks_leave_the_staging_to_the_launch(strategies, monkeypatch):
    monkeypatch.setattr(staging, "_transfer_bound", Verdicts())
    compute("output", 2, memory="copy")
    assert set().union(*strategies) == {"copy"}


def test_launches_that_move_nothing_are_not_given_copies(strategies):
    compute("output", 8)
    assert [list(own.values()) for own in staging._transfer_bound.values()] == [[False]]
    assert not pins.any_pinned()


def test_pinned_memory_is_freed_once_no_task_comes(strategies, monkeypatch):
    freed, free = threading.Event(), staging._Area.free
    monkeypatch.setattr(staging, "_IDLE_SECONDS", 0.01)
    with staging._areas.counted(), staging._areas.borrowed() as area:
        area.divide([1000])
        monkeypatch.setattr(area, "free", lambda: (free(area), freed.set()))
        assert pins.any_pinned()
    assert freed.wait(120)
    assert not pins.any_pinned()
