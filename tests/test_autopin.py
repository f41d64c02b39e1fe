"""The arrays of a host loop get pinned unasked. Without a card, a CPU that gets copies stands in for one."""

import os
import threading
import weakref

import numpy as np
import pytest

import splitcl
from splitcl.execution import locking, shortcut
from splitcl.runtime import autopin, pins, quirks
from tests.faults import driver_error
from tests.support import PAIR, SCALE, SCATTER, assert_identical, whole_numbers

N = 1_200_000
COPYING = {"devices": splitcl.devices(PAIR)[1:], "memory": "copy"}
scale = splitcl.Kernel(SCALE)

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="arrays are pinned unasked only on Linux")


@pytest.fixture(autouse=True)
def card(monkeypatch):
    monkeypatch.setattr(quirks, "pins_in_place", lambda runtime: True)
    monkeypatch.setattr(locking, "would_gain", lambda job, seconds: True)
    autopin.reset()
    yield
    autopin.reset()
    assert not pins._pins


def strategies(x, y, **options):
    """How one launch on new values moved each array."""
    x[:] = whole_numbers(x.size, seed=int(x[0]) + 1)
    report = scale(x, y, global_size=x.size, **COPYING | options)
    assert_identical(y, 3 * x + 1)
    return {window.array: window.strategy for chunk in report.chunks for window in chunk.windows}


def loop(x, y, launches=4, **options):
    return [set(strategies(x, y, **options).values()) for _ in range(launches)][-1]


def pair():
    return np.zeros(N, np.float32), np.zeros(N, np.float32)


def test_the_fourth_launch_on_the_same_arrays_skips_staging():
    x, y = pair()
    assert [loop(x, y, 1) for _ in range(5)] == [{"copy"}] * 3 + [{"pinned copy"}] * 2


def test_the_pins_end_with_the_arrays_and_keep_nothing_alive():
    for _ in range(3):  # new arrays tend to get the old addresses
        x, y = pair()
        assert loop(x, y) == {"pinned copy"}
        alive, view = weakref.ref(x), y[5:]
        del x, y
        assert alive() is None
        assert pins.any_pinned()
        del view
        assert not pins.any_pinned()


def test_a_pin_ends_when_its_array_is_given_other_memory():
    x, y = pair()
    assert loop(x, y) == {"pinned copy"}
    start, stop = np.lib.array_utils.byte_bounds(x)
    x.__setstate__(y.__reduce__()[2])
    assert pins.borrow(start, stop) == []


def test_an_array_that_is_new_at_each_launch_is_never_pinned():
    x, _ = pair()
    seen = [strategies(x, np.empty(N, np.float32)) for _ in range(6)]
    assert seen[-1] == {"x": "pinned copy", "y": "copy"}


def test_views_pin_their_base_whole_if_they_cover_half_of_it():
    both = np.zeros((2, N), np.float32)
    assert loop(*both) == {"pinned copy"}
    assert [(pin.start, pin.stop) for pin in pins._pins] == [np.lib.array_utils.byte_bounds(both)]
    assert loop(*np.zeros((5, N), np.float32)[:2]) == {"copy"}


def test_memory_that_numpy_does_not_own_is_left_alone(tmp_path):
    mapped = np.memmap(tmp_path / "x", np.float32, "w+", shape=N)
    assert loop(mapped, np.frombuffer(bytearray(4 * N), np.float32)) == {"copy"}


def test_an_array_that_is_filled_at_computed_places_can_still_be_resized():
    (x, y), to, scatter = pair(), np.arange(N, dtype=np.int32), splitcl.Kernel(SCATTER)
    for _ in range(4):
        scatter(to, x, y, global_size=N, **COPYING)
    y.resize(10, refcheck=False)
    assert pins.any_pinned()


@pytest.mark.parametrize(("limit", "pinned"), [(0, 0), (6 * N, 1), (8 * N, 2)])
def test_no_more_is_pinned_than_the_limit(limit, pinned, monkeypatch):
    monkeypatch.setenv(autopin.VARIABLE, str(limit))
    x, y = pair()
    loop(x, y)
    assert list(strategies(x, y).values()).count("pinned copy") == pinned


def test_a_bad_limit_is_named_before_anything_is_written(monkeypatch):
    monkeypatch.setenv(autopin.VARIABLE, "4GB")
    x, y = pair()
    with pytest.raises(splitcl.Error, match="SPLITCL_PIN_LIMIT is '4GB'"):
        scale(x, y, global_size=N, **COPYING)
    assert not y.any()


def test_a_refusal_leaves_the_array_staged_and_is_not_asked_for_again(monkeypatch):
    asked = []

    def refuse(*args):
        asked.append(args)
        raise driver_error()

    monkeypatch.setattr(quirks, "buffer_over", refuse)
    assert loop(*pair(), launches=6) == {"copy"}
    assert len(asked) == 2


def test_they_mix_with_the_users_own_pins():
    x, y = pair()
    with splitcl.pinned(x[:1000]):
        loop(x, y)
        assert strategies(x, y) == {"x": "copy", "y": "pinned copy"}
    assert loop(x, y, 2) == {"pinned copy"}
    with splitcl.pinned(x[7:], y):
        autopin.reset()
        assert loop(x, y, 1) == {"pinned copy"}
    assert not pins.any_pinned()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_finds_nothing_pinned():
    x, y = pair()
    loop(x, y)
    if not (child := os.fork()):
        os._exit(int(pins.any_pinned() or y[-1] != 3 * x[-1] + 1))
    assert os.waitpid(child, 0)[1] == 0
    assert [loop(x, y, 1), loop(x, y, 3)] == [{"copy"}, {"pinned copy"}]


def test_threads_loop_over_arrays_that_come_and_go():
    shared, results = np.ones(N, np.float32), []

    def work():
        for _ in range(3):
            y = np.zeros(N, np.float32)
            for _ in range(5):
                y[:] = 0
                scale(shared, y, global_size=N, **COPYING)
                results.append((y == 4).all())

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [True] * 60
    assert sum(bool(pin.locks) for pin in pins._pins) == 1


def test_a_launch_on_arrays_that_cannot_be_pinned_leaves_no_shortcut_for_those_that_are(monkeypatch):
    monkeypatch.setattr(shortcut, "_BRIEF", 1e9)
    kernel, (x, y) = splitcl.Kernel(SCALE), pair()
    foreign = [np.frombuffer(bytearray(4 * N), np.float32) for _ in range(2)]
    with splitcl.pinned(x, y):
        for _ in range(3):
            kernel(*foreign, global_size=N, devices="cpu")
        assert not kernel._shortcuts
    kernel(*foreign, global_size=N, devices="cpu")
    assert kernel._shortcuts
