"""Pinned arrays, and arrays that stay on the devices."""

import operator
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

import splitcl
from splitcl.language.ranges import Ranges
from splitcl.runtime import pins
from tests.support import (
    HISTOGRAM,
    PAIR,
    SAXPY,
    SCALE,
    STENCIL,
    assert_identical,
    moved,
    stencil_step,
    whole_numbers,
)

i32, f32 = np.int32, np.float32
COPYING = {"devices": PAIR, "memory": "copy", "shares": (1, 1)}
saxpy, scale, stencil = splitcl.Kernel(SAXPY), splitcl.Kernel(SCALE), splitcl.Kernel(STENCIL)


def phases(report):
    return {span.phase for chunk in report.chunks for span in chunk.spans}


def test_pinned_arrays_and_their_views_skip_staging():
    x, y = whole_numbers(3_000_000), np.zeros(3_000_000, f32)
    with splitcl.pinned(x, y):
        assert phases(scale(x[5:], y[5:], global_size=x.size - 5, **COPYING)) == {
            "upload",
            "kernel",
            "download",
        }
    assert_identical(y[5:], 3 * x[5:] + 1)
    assert not y[:5].any()
    assert "stage in" in phases(scale(x, y, global_size=x.size, **COPYING))


def test_pins_nest_and_transfers_cross_their_seams():
    u, v = whole_numbers((300, 200), i32), np.zeros((300, 200), i32)
    expected = v.copy()
    stencil_step(u, expected)
    with splitcl.pinned(u.ravel()[1001:30_003], v.ravel()[777:20_001]):
        with splitcl.pinned(u, v, u):
            assert "stage out" not in phases(stencil(u, v, 300, 200, global_size=(200, 300), **COPYING))
        assert pins.any_pinned()
    assert_identical(v, expected)
    assert not pins.any_pinned()


def test_an_error_unpins_and_lets_the_array_go():
    x = np.zeros(1000)
    alive = weakref.ref(x)
    with pytest.raises(splitcl.Error, match="argument 1 is a list"), splitcl.pinned(x, [1]):
        pass
    with pytest.raises(ZeroDivisionError), splitcl.pinned(x, np.zeros(0), np.broadcast_to(1.0, 10)):
        raise ZeroDivisionError
    del x
    assert not pins.any_pinned()
    assert alive() is None


def test_a_stencil_loop_moves_only_halo_rows():
    height, width = 96, 64
    host = [whole_numbers((height, width), i32), whole_numbers((height, width), i32, seed=1)]
    arrays = [splitcl.asarray(array) for array in host]
    for step in range(100):
        sent, fetched = moved(stencil(*arrays, height, width, global_size=(width, height), **COPYING))
        stencil_step(*host)
        if step >= 2:
            assert 0 < sent <= 2 * width * 4
            assert 0 < fetched <= 2 * width * 4
        arrays.reverse()
        host.reverse()
    assert_identical(arrays[0], host[0])


def test_a_read_only_copy_is_sent_once_and_never_comes_back():
    x = whole_numbers(10_000)
    a, y = splitcl.asarray(x), np.zeros_like(x)
    assert moved(scale(a, y, global_size=x.size, **COPYING)) == (x.nbytes, y.nbytes)
    assert moved(scale(a, y, global_size=x.size, **COPYING)) == (0, y.nbytes)
    a[:10] = x[:10] = 7
    assert moved(scale(a, y, global_size=x.size, **COPYING)) == (40, y.nbytes)
    assert_identical(y, 3 * x + 1)


def test_scratch_arrays_never_reach_the_host():
    x = whole_numbers(10_000)
    scratch, total, y = splitcl.empty(x.shape, f32), splitcl.zeros(x.shape, f32), np.zeros_like(x)
    assert moved(scale(x, scratch, global_size=x.size, **COPYING)) == (x.nbytes, 0)
    assert moved(saxpy(2, scratch, total, global_size=x.size, **COPYING)) == (0, 0)
    assert moved(scale(total, y, global_size=x.size, **COPYING)) == (0, y.nbytes)
    assert scratch.storage._host is None
    assert total.storage._host is None
    assert_identical(y, 3 * (2 * (3 * x + 1)) + 1)


def test_asarray_and_reads_copy():
    x = whole_numbers((4, 5))
    a, before = splitcl.asarray(x), x.copy()
    x[:] = -1
    a[1][:] = -2
    np.asarray(a)[:] = -3
    assert_identical(a, before)
    assert_identical(pickle.loads(pickle.dumps(a.reshape(-1))), before.ravel())
    assert (a.shape, a.dtype, a[1, 2], a[[0, 2], 1].tolist()) == (
        (4, 5),
        f32,
        before[1, 2],
        before[[0, 2], 1].tolist(),
    )


def test_dropping_an_array_frees_its_device_memory():
    pools = [device.connection.pool for device in splitcl.devices(PAIR)]
    a = splitcl.zeros(1_000_000, f32)
    saxpy(1, a, a, global_size=a.size, **COPYING)
    before = sum(pool.allocated for pool in pools)
    del a
    assert before - sum(pool.allocated for pool in pools) >= 4_000_000


def test_an_array_larger_than_the_devices_spills_and_loses_nothing():
    devices = splitcl.devices(PAIR, memory_limit=50_000)
    x = whole_numbers(200_003)
    a, total = splitcl.asarray(x), splitcl.zeros(x.shape, f32)
    for _ in range(3):
        saxpy(1, a, total, global_size=x.size, **{**COPYING, "devices": devices})
        assert all(device.connection.pool.allocated <= 50_000 for device in devices)
    assert_identical(total, 3 * x)


def test_the_default_split_settles():
    a, total = splitcl.asarray(whole_numbers(4_000_000)), splitcl.zeros(4_000_000, f32)
    reports = [saxpy(1, a, total, global_size=a.size, devices=PAIR, memory="copy") for _ in range(40)]
    assert sum(moved(report) != (0, 0) for report in reports) <= 8
    assert_identical(total, 40 * np.asarray(a))


HEIGHT, WIDTH = 48, 40
SIZE = HEIGHT * WIDTH
OTHERS = """
__kernel void add(__global const int *x, __global int *y) { int i = get_global_id(0); y[i] = (y[i] + x[i]) % 1009; }
__kernel void reverse(__global const int *x, __global int *y, int n) {
    y[n - 1 - get_global_id(0)] = x[get_global_id(0)];
}
__kernel void transpose(__global const int *x, __global int *y, int height, int width) {
    int c = get_global_id(0), r = get_global_id(1);
    y[c * height + r] = x[r * width + c];
}
__kernel void gather(__global const int *x, __global int *y) { y[get_global_id(0)] = x[x[get_global_id(0)] % 1009]; }
__kernel void flag(__global const int *x, __global int *y) { y[x[get_global_id(0)] % 1009] = 7; }
"""
KERNELS = {name: splitcl.Kernel(OTHERS, name) for name in ("add", "reverse", "transpose", "gather", "flag")}
histogram = splitcl.Kernel(HISTOGRAM)

two = st.permutations(range(4)).map(lambda order: order[:2])
launch_options = st.fixed_dictionaries(
    {
        "devices": st.sampled_from([None, 26_000, 9_000]).map(
            lambda limit: splitcl.devices(PAIR, memory_limit=limit)
        ),
        "shares": st.sampled_from([None, (1, 1), (1, 1), (1, 0), (0, 1), (1, 4), (5, 2)]),
        "memory": st.sampled_from(["copy", "copy", "copy", "auto"]),
    }
)
indices = st.tuples(
    st.slices(HEIGHT) | st.integers(0, HEIGHT - 1),
    st.just(slice(None)) | st.slices(WIDTH) | st.integers(0, WIDTH - 1),
)


class ArraysAgainstNumPy(RuleBasedStateMachine):
    """Three resident arrays and an ordinary one, with a NumPy model of each."""

    def __init__(self):
        super().__init__()
        self.model = [whole_numbers((HEIGHT, WIDTH), i32, seed) for seed in range(4)]
        self.model[2][:] = 0
        self.real = [
            *map(splitcl.asarray, self.model[:2]),
            splitcl.zeros((HEIGHT, WIDTH), i32),
            self.model[3].copy(),
        ]

    def launch(self, kernel, pair, *scalars, **options):
        """The models of the two arrays; or, if the launch was refused for want of room, stand-ins."""
        try:
            kernel(*(self.real[n] for n in pair), *scalars, **options)
        except splitcl.errors.CapacityError as error:
            if getattr(error, "done", None):
                raise
            return [self.model[n].copy() for n in pair]
        return [self.model[n] for n in pair]

    @rule(pair=two, options=launch_options, n=st.sampled_from([SIZE, SIZE, 333]))
    def add(self, pair, options, n):
        x, y = (a.ravel() for a in self.launch(KERNELS["add"], pair, global_size=n, **options))
        y[:n] = (y[:n] + x[:n]) % 1009

    @rule(pair=two, options=launch_options)
    def stencil(self, pair, options):
        stencil_step(*self.launch(stencil, pair, HEIGHT, WIDTH, global_size=(WIDTH, HEIGHT), **options))

    @rule(pair=two, options=launch_options)
    def reverse(self, pair, options):
        x, y = self.launch(KERNELS["reverse"], pair, SIZE, global_size=SIZE, **options)
        y[:] = x[::-1, ::-1]

    @rule(pair=two, options=launch_options)
    def transpose(self, pair, options):
        x, y = self.launch(KERNELS["transpose"], pair, HEIGHT, WIDTH, global_size=(WIDTH, HEIGHT), **options)
        y.ravel()[:] = x.T.ravel()

    @rule(pair=two, options=launch_options)
    def gather(self, pair, options):
        x, y = (a.ravel() for a in self.launch(KERNELS["gather"], pair, global_size=SIZE, **options))
        y[:] = x[x % 1009]

    @rule(pair=two, options=launch_options)
    def flag(self, pair, options):
        x, y = (a.ravel() for a in self.launch(KERNELS["flag"], pair, global_size=SIZE, **options))
        y[x % 1009] = 7

    @rule(pair=two, options=launch_options)
    def count(self, pair, options):
        if self.model[pair[0]].max() < SIZE:
            x, y = (a.ravel() for a in self.launch(histogram, pair, global_size=SIZE, **options))
            np.add.at(y, x, 1)

    @rule(n=st.integers(0, 3), index=indices, value=st.integers(0, 99))
    def write(self, n, index, value):
        self.real[n][index] = self.model[n][index] = value

    @rule(n=st.integers(0, 3), index=indices)
    def read(self, n, index):
        np.testing.assert_array_equal(self.real[n][index], self.model[n][index])

    def teardown(self):
        for real, model in zip(self.real, self.model, strict=True):
            assert_identical(real, model)


TestArraysAgainstNumPy = ArraysAgainstNumPy.TestCase
TestArraysAgainstNumPy.settings = settings(
    max_examples=100, stateful_step_count=30, deadline=None, derandomize=True, database=None
)


def test_an_assignment_that_fails_halfway_leaves_one_set_of_values():
    a = splitcl.zeros(4, f32)
    scale(np.ones(4, f32), a, global_size=4, **COPYING)
    with pytest.raises(ValueError, match="convert"):
        a[: len(a[...])] = np.array([7, 8, "?", 9], object)
    seen, y = a[...], np.zeros(4, f32)
    scale(a, y, global_size=4, **COPYING)
    assert_identical(y, 3 * seen + 1)


def test_an_array_refuses_what_it_would_get_silently_wrong():
    a = splitcl.zeros(1, i32)
    with pytest.raises(splitcl.Error, match="no operators"):
        _ = a == 0
    with pytest.raises(splitcl.Error, match="mask"):
        splitcl.asarray(np.ma.masked_equal([1, 2], 1))
    assert not a


def test_resident_windows_leave_room_for_streamed_ones():
    source = """
    __kernel void k(__global int *a, __global const int *b, int h, int w) {
        int x = get_global_id(0), y = get_global_id(1);
        a[y * w + x] += b[(y + 1) % h * w + x] + b[(y + h - 1) % h * w + x];
    }"""
    b, a = whole_numbers((256, 256), i32), splitcl.zeros((256, 256), i32)
    devices = splitcl.devices(PAIR, memory_limit=b.nbytes * 11 // 10)
    splitcl.Kernel(source)(a, b, 256, 256, global_size=(256, 256), **{**COPYING, "devices": devices})
    assert_identical(a, np.roll(b, 1, 0) + np.roll(b, -1, 0))


@given(*[st.lists(st.tuples(st.integers(0, 60), st.integers(0, 9)))] * 2)
@settings(derandomize=True, database=None, deadline=None)
def test_ranges_behave_as_sets(first, second):
    def members(ranges):
        return {n for start, stop in ranges for n in range(start, stop)}

    a, b = (Ranges((start, start + length) for start, length in pairs) for pairs in (first, second))
    for operation in (operator.or_, operator.sub, operator.and_):
        assert operation(a, b) == Ranges((n, n + 1) for n in operation(members(a), members(b)))


def test_scattered_reads_and_writes_leave_few_ranges_to_track():
    options, expected = {"devices": splitcl.devices(PAIR)[1:], "memory": "copy"}, np.zeros(20_000, np.float32)
    blank, computed = splitcl.zeros(expected.size, np.float32), splitcl.zeros(expected.size, np.float32)
    splitcl.evaluate("x + 1", x=computed, out=computed, **options)
    for at in range(0, expected.size, 4):
        blank[at] = computed[at] = expected[at] = computed[at + 2] + at
    for storage in (blank.storage, computed.storage):
        tracked = [storage.blank, storage.on_host, *(replica.valid for replica in storage.replicas)]
        assert max(map(len, tracked)) < 1100
    assert_identical(splitcl.evaluate("x + 0", x=blank, **options), expected)
    assert_identical(splitcl.evaluate("x + 0", x=computed, **options), np.maximum(expected, 1))
