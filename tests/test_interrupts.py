"""Signals stop a launch cleanly, whenever they arrive, and the exception says how far it got."""

import random
import signal
import sys
import threading

import numpy as np
import pytest

import splitcl
from splitcl.execution import shortcut
from splitcl.runtime.roundtrip import RoundTrip
from tests.faults import assert_accurate, failing
from tests.support import HISTOGRAM, PAIR, SAXPY, assert_identical, whole_numbers

i32, f32 = np.int32, np.float32
N = 40_000
X = whole_numbers(N)
COPYING = {"devices": splitcl.devices(PAIR, memory_limit=100_000), "memory": "copy", "shares": (1, 1)}
saxpy = splitcl.Kernel(SAXPY)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def signal_at(call_number, number=signal.SIGINT):
    """For ``failing``: fails nothing, but signals the main thread at one call."""

    def when(count, *_):
        if count == call_number:
            signal.pthread_kill(threading.main_thread().ident, number)
        return False

    return when


@pytest.fixture
def raising_signal():
    def handler(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGUSR1, handler)
    yield signal.SIGUSR1
    assert signal.signal(signal.SIGUSR1, previous) is handler


@pytest.mark.parametrize("shares", [(1, 1), (1, 0), None])
@pytest.mark.parametrize("strided", [False, True])
def test_ctrl_c_ends_the_launch_with_exact_ranges(shares, strided):
    x = whole_numbers(50 * N)
    y = np.ones((x.size, 1 + strided), f32)[:, 0]
    with failing("kernel", signal_at(3)), pytest.raises(KeyboardInterrupt) as raised:
        saxpy(2, x, y, global_size=x.size, **{**COPYING, "shares": shares})
    assert raised.value.done
    assert raised.value.untouched
    assert not raised.value.uncertain
    assert "untouched" in raised.value.__notes__[0]
    saxpy(2, X, X + 1, global_size=N, **COPYING)  # anything still queued would have run by its end
    assert_accurate(raised.value, y, np.ones_like(x), 2 * x + 1)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_interrupted_histogram_can_be_resumed(raising_signal):
    values, counts, kernel = whole_numbers(50 * N, i32), np.zeros(100, i32), splitcl.Kernel(HISTOGRAM)
    with failing("kernel", signal_at(5, raising_signal)), pytest.raises(TimeoutError) as raised:
        kernel(values, counts, global_size=values.size, **COPYING)
    assert 0 < counts.sum() < values.size
    for start, stop in raised.value.untouched:
        kernel(values, counts, global_size=stop - start, global_offset=start)
    assert_identical(counts, np.bincount(values).astype(i32))


def test_an_interrupted_check_has_touched_nothing():
    y = X + 1
    with failing("kernel", signal_at(3)), pytest.raises(KeyboardInterrupt) as raised:
        saxpy(2, X, y, global_size=N, check=True, **COPYING)
    assert (raised.value.done, raised.value.untouched, len(raised.value.__notes__)) == ([], [(0, N)], 1)
    assert_identical(y, X + 1)


def test_ctrl_c_does_not_wait_for_a_device_that_another_thread_has():
    lock, taken, finish = splitcl.devices("cpu")[0].connection.lock, threading.Event(), threading.Event()

    def hold():
        with lock:
            taken.set()
            while not finish.wait(0.2):
                if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                    finish.wait()

    holder = threading.Thread(target=hold)
    holder.start()
    taken.wait()
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            splitcl.Kernel(SAXPY)(2, X, X + 1, global_size=N, devices="cpu")
    finally:
        finish.set()
        holder.join()
    assert raised.value.untouched == [(0, N)]


@pytest.mark.parametrize("call", ["kernel", "wait", "allocate", "copy"])
@pytest.mark.parametrize("kind", [np.array, splitcl.asarray])
@pytest.mark.parametrize("memory", ["auto", "copy"])
def test_a_repeated_small_launch_runs_once_or_not_at_all_when_a_handler_raises(
    call, kind, memory, raising_signal
):
    n, kernel, applied = 10_007, splitcl.Kernel(SAXPY), 0
    x, y = X[:n].copy(), kind(np.zeros(n, f32))
    for at in random.Random(0).choices(range(4), k=8):
        for _ in range(3):
            kernel(0, x, y, global_size=n, devices="cpu", memory=memory)
        try:
            with failing(call, signal_at(at, raising_signal)):
                kernel(1, x, y, global_size=n, devices="cpu", memory=memory)
            applied += 1
        except TimeoutError as error:
            applied += {(): 0, ((0, n),): 1}[tuple(vars(error)["done"])]
        assert_identical(y, applied * x)


@pytest.mark.parametrize("name", ["SIGUSR1", "SIGPROF"])
def test_a_handler_that_raises_is_no_device_fault_and_loses_no_buffer(name, monkeypatch):
    def handler(*_):
        raise TimeoutError

    def close(trip, close=RoundTrip.close):
        signal.raise_signal(number)
        close(trip)

    number, pool = getattr(signal, name), splitcl.devices("cpu")[0].connection.pool
    y, alone = X + 1, {"global_size": N, "devices": "cpu", "memory": "copy"}
    previous = signal.signal(number, handler)
    try:
        with failing("kernel", signal_at(3, number)), pytest.raises(TimeoutError):
            saxpy(2, X, X + 1, global_size=N, **COPYING)
        monkeypatch.setattr(shortcut, "_BRIEF", 1e9)
        saxpy(0, X, y, **alone)
        pool.shrink(0)
        before = pool.allocated
        monkeypatch.setattr(RoundTrip, "close", close)
        with pytest.raises(TimeoutError) as raised:
            saxpy(2, X, y, **alone)
    finally:
        signal.signal(number, previous)
    pool.shrink(0)
    assert (raised.value.done, pool.allocated) == ([(0, N)], before)
    assert_identical(y, 3 * X + 1)


def test_the_main_thread_never_waits_inside_a_driver_while_other_lanes_run():
    waiters = []
    with failing("wait", lambda *_: waiters.append(threading.current_thread())):
        saxpy(2, X, X + 1, global_size=N, **COPYING)
        waiters.clear()  # of what opens the devices
        saxpy(2, X, X + 1, global_size=N, **COPYING)
    assert threading.main_thread() not in waiters
