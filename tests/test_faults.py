"""A failing device gives the right result or an accurate error."""

import random
import warnings

import numpy as np
import pyopencl as cl
import pytest

import splitcl
from splitcl.errors import DataLostError, DeviceError, SplitWarning
from tests.faults import (
    CALLS,
    assert_accurate,
    driver_error,
    failing,
    forget_programs,
    mask,
    on_device,
    out_of_memory,
)
from tests.support import PAIR, SAXPY, SCALE, STRATEGIES, assert_identical, whole_numbers

i32, f32 = np.int32, np.float32
N = 40_000
X = whole_numbers(N)
SMALL = splitcl.devices(PAIR, memory_limit=100_000)
COPYING = {"devices": SMALL, "memory": "copy", "shares": (1, 1)}
saxpy, scale = splitcl.Kernel(SAXPY), splitcl.Kernel(SCALE)

MIXED = """
__kernel void add(__global const int *x, __global int *y, __global int *z) { int i = get_global_id(0); y[i] += x[i]; }
__kernel void set(__global const int *x, __global int *y, __global int *z) {
    y[get_global_id(0)] = x[get_global_id(0)] + 1;
}
__kernel void count(__global const int *x, __global int *y, __global int *z) { atomic_inc(z + x[get_global_id(0)]); }
__kernel void flag(__global const int *x, __global int *y, __global int *z) {
    int i = get_global_id(0);
    z[x[i]] = -1;
    y[i] += x[i];
}"""


@pytest.mark.parametrize("call", ["copy", "kernel"])
@pytest.mark.parametrize("shares", [(1, 1), (1, 0)])
def test_the_other_device_redoes_what_a_failed_one_had_not_merged(call, shares):
    y = X + 1
    with (
        failing(call, on_device(SMALL[0], start=7 if call == "copy" else 2)) as faults,
        pytest.warns(SplitWarning, match="injected"),
    ):
        report = saxpy(2, X, y, global_size=N, **{**COPYING, "shares": shares})
    assert faults
    assert_identical(y, 3 * X + 1)
    assert "failed" in report.reason
    assert 0 < report.devices[0].items < N // 2
    assert "failed" in report.devices[0].notes[0]
    assert all(device.items for device in saxpy(2, X, y, global_size=N, **COPYING).devices)


def test_a_device_that_cannot_build_leaves_the_work_to_the_other():
    forget_programs()
    y, kernel = np.zeros(N, f32), splitcl.Kernel(SCALE)
    kernel(X, X * 0, global_size=N, devices=PAIR, shares=(0, 1), memory="copy")
    with failing("build", lambda *_: True), pytest.warns(SplitWarning):
        report = kernel(X, y, global_size=N, devices=PAIR, shares=(1, 1), memory="copy")
    assert [device.items for device in report.devices] == [0, N]
    assert_identical(y, 3 * X + 1)


def test_running_out_of_memory_shrinks_the_chunks():
    x = whole_numbers(400_000)
    y, devices = x + 1, splitcl.devices(PAIR)
    saxpy(0, x, y, global_size=x.size, devices=devices, shares=(1, 1), memory="copy")
    for device in devices:
        device.connection.pool.shrink(0)
    with failing("allocate", lambda count, context, flags, size=0: size > 150_000, out_of_memory) as faults:
        report = saxpy(2, x, y, global_size=x.size, devices=devices, shares=(1, 1), memory="copy")
    assert faults
    assert "smaller chunks" in report.devices[0].notes[0]
    assert_identical(y, 3 * x + 1)


def test_when_every_device_fails_the_error_lists_the_ranges():
    y = X + 1
    with (
        failing("kernel", lambda count, *_: count >= 5),
        pytest.raises(DeviceError, match="untouched") as raised,
    ):
        saxpy(2, X, y, global_size=N, **COPYING)
    assert raised.value.done
    assert raised.value.untouched
    assert not raised.value.uncertain
    assert_accurate(raised.value, y, X + 1, 3 * X + 1)


def test_a_chunk_that_failed_in_place_is_not_applied_twice():
    y = X + 1
    saxpy(0, X, y, global_size=N, devices="cpu/2", shares=(1, 1))
    with (
        failing("flush", lambda count, *_: count == 0),
        pytest.raises(DeviceError, match="cannot run again") as raised,
    ):
        saxpy(2, X, y, global_size=N, devices="cpu/2", shares=(1, 1))
    assert mask(raised.value.uncertain, N).sum() == N // 2
    assert_accurate(raised.value, y, X + 1, 3 * X + 1)


def test_a_lost_range_raises_on_every_read_until_it_is_overwritten():
    a, options = splitcl.asarray(X), {"global_size": N, "devices": PAIR, "shares": (1, 1), "memory": "copy"}
    saxpy(1, a, a, **options)
    kernel_queue = SMALL[1].connection.queues.kernel.int_ptr
    with failing("flush", lambda count, queue: queue.int_ptr == kernel_queue), pytest.raises(DeviceError):
        saxpy(1, a, a, **options)
    assert_identical(a[: N // 2], 4 * X[: N // 2])
    for read in (lambda: a[-1], lambda: np.asarray(a), lambda: scale(a, X * 0, **options)) * 2:
        with pytest.raises(DataLostError, match="Overwrite"):
            read()
    a[N // 2 : -5] = 1
    assert a[-6] == 1
    scale(X, a, **options)
    assert_identical(a, 3 * X + 1)


def test_a_thousand_random_faults_give_the_right_result_or_an_accurate_error():
    rng, x = random.Random(1), whole_numbers(N, i32)
    counts = np.bincount(x, minlength=100).astype(i32)
    expected = {"add": (2 * x, 0), "set": (x + 1, 0), "count": (x, counts), "flag": (2 * x, -1)}
    kernels = {name: splitcl.Kernel(MIXED, name) for name in expected}
    injected, recovered, kinds = 0, 0, set()
    while injected < 1000:
        name, call = rng.choice(list(expected)), rng.choice([call for call in CALLS if call != "build"])
        options = {
            "devices": rng.choice([SMALL, SMALL, splitcl.devices(PAIR), splitcl.devices(PAIR)[:1]]),
            "memory": rng.choice(["copy", *STRATEGIES]),
        }
        options["shares"] = (
            rng.choice([None, (1, 1), (3, 1), (0, 1)]) if len(options["devices"]) == 2 else None
        )
        y, z = (
            rng.choice([np.array, np.array, splitcl.asarray])(x),
            rng.choice([np.zeros, splitcl.zeros])(100, i32),
        )
        first, length = int(rng.expovariate(0.3)), rng.choice([1, 1, 3, 10**9])
        error = rng.choice([driver_error, driver_error, out_of_memory])
        if call == "allocate":
            for device in SMALL:
                device.connection.pool.shrink(0)
        failure = None
        with (
            splitcl.pinned(*([x, y] if isinstance(y, np.ndarray) and rng.random() < 0.3 else [])),
            failing(call, lambda count, *_, a=first, b=first + length: a <= count < b, error) as faults,
            warnings.catch_warnings(action="ignore", category=SplitWarning),
        ):
            try:
                kernels[name](x, y, z, global_size=N, **options)
            except splitcl.Error as raised:
                failure = raised
        injected += bool(faults)
        kinds |= {call} if faults else set()
        if failure is None:
            recovered += bool(faults)
            assert_identical(y, expected[name][0])
            assert_identical(z, np.zeros(100, i32) + expected[name][1])
            continue
        assert faults
        if not failure.uncertain:
            assert_accurate(failure, np.asarray(y), x, expected[name][0])
            if name == "count":
                assert_identical(z, np.bincount(x[mask(failure.done, N)], minlength=100).astype(i32))
        for ranges, values in ((failure.done, expected[name][0]), (failure.untouched, x)):
            for start, stop in ranges:
                assert_identical(y[start:stop], values[start:stop])
    assert kinds == set(CALLS) - {"build"}
    assert recovered > 400


def test_the_launch_after_a_failed_build_tries_that_device_again():
    forget_programs()
    kernel, options = splitcl.Kernel(SCALE), {"global_size": 1000, "devices": "cpu/2", "shares": (1, 1)}
    splitcl.Kernel(SAXPY)(0, X, X * 0, **options)
    with failing("build", lambda count, *_: count == 0), pytest.warns(SplitWarning):
        kernel(X, X * 0, **options)
    assert [device.items for device in kernel(X, X * 0, **options).devices] == [500, 500]


def test_a_failed_write_to_some_columns_of_an_array_spares_the_others():
    source = "__kernel void k(__global int *a, int v) { a[get_global_id(1) * 64 + get_global_id(0)] = v; }"
    kernel, a = splitcl.Kernel(source), splitcl.zeros((64, 64), i32)
    options = {"devices": PAIR, "shares": (0, 1), "memory": "copy"}
    kernel(a, 1, global_size=(64, 64), **options)
    with failing("flush", lambda count, *_: count == 0), pytest.warns(SplitWarning):
        kernel(a, 2, global_size=(10, 64), **options)
    assert_identical(a, np.where(np.arange(64) < 10, 2, 1).astype(i32) * np.ones((64, 1), i32))


def test_a_read_that_fails_discards_nothing():
    a = splitcl.zeros(N, f32)
    scale(X, a, global_size=N, devices=PAIR, shares=(0, 1), memory="copy")
    with failing("copy", lambda *_: True), pytest.raises(DataLostError, match="try again"):
        a[0]
    with failing("copy", lambda count, *_: count == 0):
        assert_identical(a, 3 * X + 1)


def test_an_update_of_pinned_arrays_is_redone_if_its_kernel_fails():
    y, card = X + 1, splitcl.devices(PAIR)[1]
    queue = card.connection.queues.kernel

    def on_its_kernel_queue(count, event):
        return event.get_info(cl.event_info.COMMAND_QUEUE) == queue

    with splitcl.pinned(X, y), failing("status", on_its_kernel_queue), pytest.warns(SplitWarning):
        splitcl.Kernel(SAXPY)(2, X, y, global_size=N, devices=PAIR, shares=(1, 1), memory="copy")
    assert_identical(y, 3 * X + 1)
