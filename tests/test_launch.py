"""Split launches against one plain launch, on every pair of devices and under both strategies."""

import pickle
from dataclasses import replace
from unittest import mock

import dask
import numpy as np
import pyopencl as cl
import pytest

import splitcl
from splitcl.errors import BuildError, CapacityError
from splitcl.runtime import pool
from splitcl.scheduling import schedule, teams
from tests.support import (
    HISTOGRAM,
    PAIR,
    PAIRS,
    SAXPY,
    SCALE,
    SCATTER,
    STENCIL,
    STRATEGIES,
    assert_identical,
    assert_matches_plain,
    moved,
    needs,
    whole_numbers,
)

i32, f32 = np.int32, np.float32


@pytest.fixture(params=[(spec, memory) for spec in PAIRS for memory in STRATEGIES], ids="-".join)
def split(request):
    return {"devices": request.param[0], "memory": request.param[1], "shares": (2, 3)}


@pytest.fixture
def copying():
    return {"devices": PAIR, "memory": "copy", "shares": (1, 1)}


@pytest.mark.parametrize("n", [2, 1000, 100_003])
def test_saxpy_is_shared_out_at_any_size(split, n):
    report = assert_matches_plain(
        SAXPY, [f32(2), whole_numbers(n), whole_numbers(n, seed=1)], global_size=n, **split
    )
    assert [device.items for device in report.devices] == [round(0.4 * n), n - round(0.4 * n)]


def test_the_adaptive_schedule_runs_every_item_once(split):
    n = 6_000_011
    x, y = whole_numbers(n), np.zeros(n, f32)
    for _ in range(4):
        report = splitcl.Kernel(SAXPY)(2, x, y, global_size=n, **{**split, "shares": None})
        assert sum(device.items for device in report.devices) == n
    assert_identical(y, 8 * x)


def test_a_stencil_keeps_its_border(split):
    u, v = whole_numbers((131, 77), i32), whole_numbers((131, 77), i32, seed=1)
    report = assert_matches_plain(STENCIL, [u, v, i32(131), i32(77)], global_size=(77, 131), **split)
    assert all(device.items for device in report.devices)


def test_work_item_functions_answer_for_the_whole_launch(split):
    source = """
    int group(int d) { return get_group_id(d) + 100 * get_num_groups(d); }
    __kernel void ids(__global int *out) {
        size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
        size_t z = get_global_id(2) - get_global_offset(2);
        __global int *row = out + 4 * ((z * get_global_size(1) + y) * get_global_size(0) + x);
        row[0] = group(0) + 7 * group(1) + 13 * group(2);
        row[1] = get_global_id(0) + 100 * get_global_id(1) + 10000 * get_global_id(2);
        row[2] = get_local_id(0) + 10 * get_local_id(2) + 100 * get_local_size(1);
        row[3] = get_global_size(2) + get_work_dim();
    }"""
    sizes = {"global_size": (8, 6, 40), "local_size": (4, 3, 2), "global_offset": (5, 0, 11)}
    report = assert_matches_plain(source, [np.zeros(8 * 6 * 40 * 4, i32)], **sizes, **split)
    assert all(device.items for device in report.devices)


def test_a_scatter_merges_what_changed(split):
    n = 5003
    x = whole_numbers(n)
    x[:3] = np.nan, -0.0, np.inf
    to = np.random.default_rng(0).permutation(2 * n)[:n].astype(i32)
    report = assert_matches_plain(SCATTER, [to, x, np.zeros(2 * n, f32)], global_size=n, **split)
    assert all(device.items for device in report.devices)


def test_a_histogram_keeps_the_counts_that_were_there(split):
    args = [whole_numbers(50_000, i32), whole_numbers(100, i32, seed=1)]
    report = assert_matches_plain(HISTOGRAM, args, global_size=50_000, **split)
    assert {window.strategy for chunk in report.chunks for window in chunk.windows} >= {"accumulator"}


def test_local_memory_and_null_pointers_are_arguments(split):
    source = """
    __kernel void sums(__global const int *x, __global const int *bias, __local int *part, __global int *out) {
        part[get_local_id(0)] = x[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == 0) {
            int total = bias ? bias[0] : 0;
            for (int k = 0; k < get_local_size(0); k++) total += part[k];
            out[get_group_id(0)] = total;
        }
    }"""
    args = [whole_numbers(64 * 50, i32), None, cl.LocalMemory(256), np.zeros(50, i32)]
    report = assert_matches_plain(source, args, global_size=64 * 50, local_size=64, **split)
    assert [device.items for device in report.devices] == [64 * 20, 64 * 30]


def test_an_output_that_is_surely_written_is_not_uploaded(copying):
    x = whole_numbers(10_000)
    assert moved(assert_matches_plain(SCALE, [x, x * 0], global_size=x.size, **copying)) == (
        x.nbytes,
        x.nbytes,
    )


def test_only_halos_are_sent_twice(copying):
    u = whole_numbers((200, 300), i32)
    sent, fetched = moved(
        assert_matches_plain(STENCIL, [u, u * 0, i32(200), i32(300)], global_size=(300, 200), **copying)
    )
    assert u.nbytes < sent <= u.nbytes + 2 * 300 * 4
    assert fetched == 198 * 298 * 4


def test_an_array_that_is_read_whole_is_sent_once_to_each_device():
    source = """
    __kernel void gather(__global const int *at, __global const int *table, __global int *out) {
        out[get_global_id(0)] = table[at[get_global_id(0)]];
    }"""
    at, table = whole_numbers(100_000, i32), whole_numbers(100, i32, seed=1)
    devices = splitcl.devices(PAIR, memory_limit=100_000)
    report = assert_matches_plain(
        source, [at, table, at * 0], global_size=at.size, devices=devices, shares=(1, 1), memory="copy"
    )
    assert len(report.chunks) > 10
    assert moved(report)[0] == at.nbytes + 2 * table.nbytes


@pytest.mark.parametrize("width", [1, 5, 40, 1031])
def test_columns_travel_as_rectangles(split, width):
    source = """
    __kernel void transpose(__global const int *a, __global int *b, int rows, int columns) {
        int x = get_global_id(0), y = get_global_id(1);
        b[3 + x * rows + y] = a[y * columns + x];
    }"""
    a = whole_numbers((701, width), i32)
    args = [a, np.full(a.size + 9, -1, i32), i32(701), i32(width)]
    assert_matches_plain(source, args, global_size=(width, 701), **split)


@pytest.mark.parametrize("shape", [(211, 67, 101), (9, 1000, 19), (3000, 5, 130)], ids=str)
def test_a_stencil_in_three_dimensions_keeps_its_faces(split, shape):
    source = """
    __kernel void cube(__global const int *u, __global int *v, int depth, int height, int width) {
        int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
        if (x < 1 || y < 1 || z < 1 || x >= width - 1 || y >= height - 1 || z >= depth - 1) return;
        int i = (z * height + y) * width + x, plane = height * width;
        v[i] = u[i - 1] + 2 * u[i + 1] + 3 * u[i - width] + 5 * u[i + width] + 7 * u[i - plane] - u[i + plane];
    }"""
    args = [whole_numbers(shape, i32), np.full(shape, -1, i32), *map(i32, shape)]
    assert_matches_plain(source, args, global_size=shape[::-1], **split)


def test_buffers_too_large_to_keep_are_still_reused_within_a_launch(monkeypatch):
    [device] = devices = splitcl.devices(PAIR, memory_limit=1 << 20)[1:]
    device.connection.pool.shrink(0)
    monkeypatch.setattr(device.connection.pool, "most_idle", 0)
    x = whole_numbers(3_000_000)
    with mock.patch.object(pool, "Block", wraps=pool.Block) as made:
        report = assert_matches_plain(SCALE, [x, x * 0], global_size=x.size, devices=devices, memory="copy")
    assert made.call_count < len(report.chunks) / 2
    assert device.connection.pool.allocated == 0


def test_transfers_larger_than_a_staging_slot_arrive_whole(copying):
    source = """
    __kernel void rows(__global const int *a, __global int *b, int length) {
        size_t row = get_global_id(0) * (size_t)length;
        for (int k = 0; k < length; k++) b[row + k] = a[row + k] + k;
    }"""
    length = 9_000_001
    a = np.arange(2 * length, dtype=i32)
    report = assert_matches_plain(source, [a, a * 0, i32(length)], global_size=2, **copying)
    assert moved(report) == (a.nbytes, a.nbytes)


def test_in_place_moves_nothing():
    x = whole_numbers(10_000)
    report = assert_matches_plain(SCALE, [x, x * 0], global_size=x.size, devices="cpu/2", shares=(1, 1))
    assert moved(report) == (0, 0)
    second = report.chunks[-1].windows[0]
    assert (second.strategy, second.offset % 128, second.offset > 0) == ("sub-buffer", 0, True)


def test_an_array_that_is_not_aligned_for_its_vectors_is_copied():
    kernel = splitcl.Kernel("__kernel void twice(__global float16 *x) { x[get_global_id(0)] *= 2; }")
    block = splitcl.arrays.host_empty((16 * 100 + 1,), f32)
    for x in (block[:-1], block[:-1], block[:-1], block[1:]):
        x[:] = np.arange(x.size)
        report = kernel(x, global_size=100, devices="cpu")
        assert_identical(x, 2 * np.arange(x.size, dtype=f32))
    assert "not aligned" in report.devices[0].notes[0]


@pytest.mark.parametrize("shares", [None, (1, 2)])
def test_arrays_larger_than_device_memory_stream_through(shares):
    devices = splitcl.devices(PAIR, memory_limit=40_000)
    u = whole_numbers((500, 300), i32)
    args = [u, u * 0, i32(500), i32(300)]
    report = assert_matches_plain(
        STENCIL, args, global_size=(300, 500), devices=devices, shares=shares, memory="copy"
    )
    assert len(report.chunks) > 20
    assert all(
        device.connection.pool.allocated <= 40_000
        for device, r in zip(devices, report.devices, strict=True)
        if r.items
    )


@pytest.mark.parametrize("memory", STRATEGIES)
def test_arrays_larger_than_the_largest_buffer_stream_through(memory):
    devices = [replace(device, largest_buffer=30_000) for device in splitcl.devices(PAIR)]
    x = whole_numbers(100_003)
    report = assert_matches_plain(
        SAXPY, [f32(2), x, x + 1], global_size=x.size, devices=devices, shares=(1, 1), memory=memory
    )
    assert max(window.stop - window.start for chunk in report.chunks for window in chunk.windows) <= 30_000


def test_an_array_that_must_be_held_whole_and_fits_nowhere_is_refused():
    y = np.zeros(100_000, f32)
    devices = splitcl.devices(PAIR, memory_limit=100_000)
    with pytest.raises(CapacityError, match=r"400,\d\d\d bytes.*100,000"):
        splitcl.Kernel(SCATTER)(
            np.arange(10, dtype=i32), y[:10] + 1, y, global_size=10, devices=devices, memory="copy"
        )
    assert not y.any()


def test_memory_maps_are_arrays_like_any_other(split, tmp_path):
    x = whole_numbers(300_000)
    x.tofile(tmp_path / "x")
    y = np.memmap(tmp_path / "y", f32, "w+", shape=x.shape)
    splitcl.Kernel(SCALE)(np.memmap(tmp_path / "x", f32, "r"), y, global_size=x.size, **split)
    y.flush()
    assert_identical(np.fromfile(tmp_path / "y", f32), 3 * x + 1)


@pytest.mark.parametrize("offset", [2**31 - 500, 2**32 - 500])
def test_ids_past_32_bits_are_right(split, offset):
    kernel = splitcl.Kernel(
        "__kernel void ids(__global long *x) { x[get_global_id(0) - get_global_offset(0)] = get_global_id(0); }"
    )
    x = np.zeros(1000, np.int64)
    kernel(x, global_size=1000, global_offset=offset, **split)
    assert_identical(x, offset + np.arange(1000))


@pytest.mark.parametrize("memory", STRATEGIES)
def test_a_range_past_two_to_the_32_is_computed(memory):
    kernel = splitcl.Kernel(
        "__kernel void mark(__global uchar *x) { size_t i = get_global_id(0); x[i] = i ^ (i >> 29); }"
    )
    n = 2**32 + 100_003
    x = np.zeros(n, np.uint8)
    report = kernel(x, global_size=n, devices=PAIR, shares=(1, 1), memory=memory)
    assert sum(device.items for device in report.devices) == n
    pattern = np.arange(2**24).astype(np.uint8)
    for start in range(0, n, pattern.size):
        block = x[start : start + pattern.size]
        assert np.array_equal(block, pattern[: block.size] ^ np.uint8(start >> 29))


def test_a_kernel_that_observes_groups_runs_unsplit_without_a_local_size(copying):
    kernel = splitcl.Kernel(
        """__kernel void k(__global int *x) {
            x[get_global_id(0)] = get_group_id(0) * get_local_size(0) + get_local_id(0);
        }"""
    )
    x = np.zeros(4096, i32)
    report = kernel(x, global_size=x.size, **{**copying, "shares": (1, 2)})
    assert_identical(x, np.arange(x.size, dtype=i32))
    assert [device.items for device in report.devices] == [0, 4096]
    assert "local_size" in report.reason


def test_a_build_error_names_the_users_own_line():
    kernel = splitcl.Kernel("__kernel void k(__global int *x) {\n\n    x[get_global_id(0)] = missing;\n}")
    with pytest.raises(BuildError, match=r"(?s):3:.*missing"):
        kernel(np.zeros(4, i32), global_size=4)


def test_a_plan_runs_nothing_and_explains_itself():
    u, v = whole_numbers((64, 32), i32), np.zeros((64, 32), i32)
    text = str(splitcl.Kernel(STENCIL).plan(u, v, 64, 32, global_size=(32, 64)))
    assert "splits along dimension 1" in text
    assert "write [33, 63) x 31 every 32" in text
    assert not v.any()


def test_a_kernel_survives_pickling():
    x, y = whole_numbers(100), np.zeros(100, f32)
    pickle.loads(pickle.dumps(splitcl.Kernel(SCALE)))(x, y, global_size=100)
    assert_identical(y, 3 * x + 1)


def test_a_cpu_that_proves_slow_hands_the_rest_to_the_gpu(monkeypatch):
    monkeypatch.setattr(teams, "_GRACE", -1.0)  # so that any team on trial is too slow
    monkeypatch.setattr(schedule, "_EVIDENCE", 0)
    monkeypatch.setattr(teams, "_least_time", lambda *_: 0)
    monkeypatch.setattr(teams, "_TINY", 0)
    cpu, card = splitcl.devices(PAIR)
    x = whole_numbers(20_000_000)
    y = np.ones_like(x)
    kernel = splitcl.Kernel(SAXPY + "// with no history")
    devices = [cpu, replace(card, kind="gpu", compute_units=1)]
    monkeypatch.setattr(teams.History, "_predict", lambda self, team, *_: team[-1] + len(team))
    report = kernel(2, x, y, global_size=x.size, devices=devices)
    assert "too slow" in report.reason
    assert all(device.items for device in report.devices)
    assert_identical(y, 2 * x + 1)


def test_a_flat_id_that_is_taken_apart_splits_between_rows(copying):
    source = """
    __kernel void transpose(__global const int *a, __global int *b, int rows, int columns) {
        int i = get_global_id(0);
        b[i % columns * rows + i / columns] = a[i];
    }"""
    a = whole_numbers((301, 47), i32)
    report = assert_matches_plain(source, [a, a * 0, i32(301), i32(47)], global_size=a.size, **copying)
    assert [device.items % 47 for device in report.devices] == [0, 0]
    assert moved(report)[1] == a.nbytes


@needs("intel,pocl")
def test_a_work_group_size_that_one_device_requires_holds_for_all():
    source = """
    #if SPLITCL_WIDTH > 1
    __attribute__((reqd_work_group_size(4, 1, 1)))
    #endif
    __kernel void k(__global int *x) { x[get_global_id(0)] = get_local_id(0); }"""
    x = np.zeros(64, i32)
    report = splitcl.Kernel(source)(x, global_size=64, devices="intel,pocl", shares=(1, 1))
    assert (x.tolist(), [device.items for device in report.devices]) == ([0, 1, 2, 3] * 16, [32, 32])


@pytest.mark.parametrize("n", [1000, 100_003])
def test_a_brief_launch_on_one_device_is_one_chunk(n):
    x = whole_numbers(n)
    reports = [splitcl.Kernel(SCALE)(x, x * 0, global_size=n, devices="cpu") for _ in range(3)]
    assert len(reports[-1].chunks) == 1


def test_the_applications_dask_settings_do_not_reach_the_lanes(copying):
    x, y = whole_numbers(1000), np.zeros(1000, f32)
    with dask.config.set(cache={}, scheduler="synchronous", chunksize=8):
        for _ in range(2):
            splitcl.Kernel(SAXPY)(1, x, y, global_size=x.size, **copying)
    assert_identical(y, 2 * x)
