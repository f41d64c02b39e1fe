"""A small launch that is repeated skips planning, whether it works in place or on copies."""

import gc
import warnings
import weakref

import numpy as np
import pytest

import splitcl
from splitcl import kernel as kernel_module
from splitcl.errors import OutOfRangeError, SplitWarning
from tests.faults import failing, on_device
from tests.support import (
    HISTOGRAM,
    PAIR,
    SAXPY,
    SCALE,
    SCATTER,
    STENCIL,
    assert_identical,
    copies,
    moved,
    plain_launch,
    whole_numbers,
)

i32, f32 = np.int32, np.float32
N = 3000
CARD = splitcl.devices(PAIR)[1]
COPYING = {"devices": [CARD], "memory": "copy"}

SHIFTED = """
__kernel void shifted(__global const float *x, __global float *y) {
    size_t i = get_global_id(0);
    if (x[i + 700] > 50) y[i + 1000] = x[i + 701];
}"""

#: For each, a function from a seed to its arguments, and the global size.
CASES = {
    "in place": (SAXPY, lambda seed: [f32(seed), *whole_numbers((2, N), seed=seed)], N),
    "one array twice": (SAXPY, lambda seed: [f32(2), *[whole_numbers(N, seed=seed)] * 2], N),
    "windows": (SHIFTED, lambda seed: list(whole_numbers((2, N), seed=seed)), 1500),
    "accumulator": (HISTOGRAM, lambda seed: [whole_numbers(N, i32, seed), whole_numbers(100, i32)], N),
    "scatter": (
        SCATTER,
        lambda seed: [np.random.default_rng(seed).permutation(N).astype(i32), *whole_numbers((2, N))],
        N // 2,
    ),
    "holes": (STENCIL, lambda seed: [*whole_numbers((2, N), i32, seed), i32(50), i32(60)], (60, 50)),
}


@pytest.fixture
def planned(monkeypatch):
    """Has an entry for each launch that is planned."""
    calls, prepare = [], kernel_module.prepare
    monkeypatch.setattr(kernel_module, "prepare", lambda *args: calls.append(None) or prepare(*args))
    monkeypatch.setattr("splitcl.execution.shortcut._BRIEF", 1e9)
    monkeypatch.setattr("splitcl.execution.shortcut._LATE", 1e9)
    return calls


@pytest.mark.parametrize("case", CASES)
def test_repeats_on_copies_move_the_same_bytes_and_give_the_plain_result(case, planned):
    source, make, size = CASES[case]
    kernel, traffic = splitcl.Kernel(source), set()
    for seed in range(5):
        args = copies(make(seed))
        expected = plain_launch(source, args, size)
        traffic.add(moved(kernel(*args, global_size=size, **COPYING)))
        for got, reference in zip(args, expected, strict=True):
            assert_identical(got, np.asarray(reference))
    assert len(traffic) == 1
    assert len(planned) == (5 if case == "holes" else 1)


def test_a_repeat_mixes_resident_arrays_with_copies(planned):
    kernel, total, expected = splitcl.Kernel(SAXPY), splitcl.zeros(N, f32), np.zeros(N, f32)
    for seed in range(5):
        x = whole_numbers(N, seed=seed)
        planned.clear()  # the first launches are, until the device's rate is known
        report = kernel(2, x, total, global_size=N, **COPYING)
        expected += 2 * x
    assert moved(report) == (x.nbytes, 0)
    assert [span.phase for span in report.chunks[0].spans] == ["upload", "kernel"]
    assert not planned
    assert_identical(total, expected)


@pytest.mark.parametrize("call", ["copy", "kernel", "wait"])
@pytest.mark.parametrize("start", range(3))
def test_a_repeat_on_copies_that_fails_is_redone_by_another_device(call, start, planned):
    kernel, x, y = splitcl.Kernel(SAXPY), whole_numbers(N), np.zeros(N, f32)
    options = {"global_size": N, "devices": PAIR, "memory": "copy", "shares": (0, 1)}
    kernel(1, x, y, **options)
    when = on_device(CARD, start * (call == "copy"))
    if call == "wait":
        when = lambda count, event: start <= count < start + 2  # noqa: E731
    with failing(call, when) as faults, warnings.catch_warnings(action="ignore", category=SplitWarning):
        kernel(1, x, y, **options)
    assert faults
    assert len(planned) == 2
    assert_identical(y, 2 * x)


def test_repeats_give_their_device_memory_back(planned):
    kernel, x, y, pool = splitcl.Kernel(SCALE), whole_numbers(N), np.zeros(N, f32), CARD.connection.pool
    pool.shrink(0)
    before = pool.allocated
    for _ in range(20):
        kernel(x, y, global_size=N, **COPYING)
    pool.shrink(0)
    assert pool.allocated == before


@pytest.mark.parametrize(("memory", "plans"), [("auto", 1), ("copy", 3)])
def test_declared_ranges_are_asked_for_again_unless_the_kernel_gets_whole_arrays(memory, plans, planned):
    kernel = splitcl.Kernel("""
    __kernel void pick(__global const int *at, __global const float *x, __global float *y) {
        y[get_global_id(0)] = x[at[get_global_id(0)]];
    }""")
    x, y = whole_numbers(4 * N), np.zeros(N, f32)
    for first in (0, N, 3 * N):
        at = np.arange(first, first + N, dtype=i32)
        declared = kernel.with_access({"x": lambda start, stop, at=at: (at[start], at[stop - 1] + 1)})
        declared(at, x, y, global_size=N, devices="cpu", memory=memory)
        assert_identical(y, x[at])
        alive = weakref.ref(at)
        del at, declared
        gc.collect()
        assert alive() is None
    assert len(planned) == plans


ROW = """
__kernel void row(__global const int *x, __global int *y, int k, int turns) {
    int i = get_global_id(0);
    for (int turn = 0; turn < turns; turn++) y[k * 50 + i] += x[(k + 1) * 50 - i - 1] + k;
}"""


@pytest.mark.parametrize("resident", [False, True], ids=["in place", "resident"])
def test_a_loop_over_a_scalar_that_moves_the_footprints_is_not_planned_at_each_step(resident, planned):
    kernel, (x, y) = splitcl.Kernel(ROW), whole_numbers((2, 60, 50), i32)
    expected, options = y.copy(), COPYING if resident else {"devices": "cpu"}
    args = [splitcl.asarray(x), splitcl.asarray(y)] if resident else [x, y]
    kernel(*args, 0, 0, global_size=50, **options)
    splitcl.evaluate("x + y", x=args[0], y=args[1], **options)  # puts all of both on the device
    planned.clear()
    for k in [*range(60), 7, 7, 3]:
        report = kernel(*args, k, 1, global_size=50, **options)
        assert all(w.start <= k * 200 and k * 200 + 200 <= w.stop for w in report.chunks[0].windows)
        expected[k] += x[k, ::-1] + k
        if k == 30:
            assert_identical(args[1], expected)
    assert len(planned) <= 2
    with pytest.raises(OutOfRangeError):
        kernel(*args, 60, 1, global_size=50, **options)
    assert_identical(args[1], expected)


def test_a_scalar_that_makes_the_work_far_costlier_is_planned_for(planned):
    kernel, args = splitcl.Kernel(ROW), whole_numbers((2, 60, 50), i32)
    for turns in (10, 11, 10_000):
        kernel(*args, 0, turns, global_size=50, devices="cpu")
    assert len(planned) == 2


def test_scalars_that_move_the_footprints_move_the_copies():
    kernel, (x, y) = splitcl.Kernel(ROW), whole_numbers((2, 60, 50), i32)
    expected = y + x[:, ::-1] + np.arange(60, dtype=i32)[:, None]
    for k in range(60):
        kernel(x, y, k, 1, global_size=50, **COPYING)
    assert_identical(y, expected)


@pytest.mark.parametrize("resident", [False, True], ids=["in place", "resident"])
def test_the_report_of_a_repeat_has_the_array_that_its_scalars_choose(resident):
    kernel = splitcl.Kernel("""
    __kernel void either(__global int *a, __global int *b, int m) {
        if (m) b[get_global_id(0) + m] = 1; else a[get_global_id(0)] = 1;
    }""")
    args = [(splitcl.zeros if resident else np.zeros)(2000, i32) for _ in "ab"]
    for m in (1000, 0, 0, 0, 1000):
        report = kernel(*args, m, global_size=64, **(COPYING if resident else {"devices": "cpu"}))
    assert any(w.array == "b" and w.start <= 4000 < w.stop for w in report.chunks[0].windows)
