"""A lazy call gives what one plain launch gives, however its arrays are chunked."""

import dask
import dask.array as da
import numpy as np
import pyopencl as cl
import pytest

import splitcl
from splitcl.errors import MismatchError
from tests.cluster.support import GROUP_SUMS, assert_lazy_matches_plain
from tests.support import (
    HISTOGRAM,
    PAIR,
    SAXPY,
    SCALE,
    SCATTER,
    STENCIL,
    STRATEGIES,
    assert_identical,
    whole_numbers,
)


def ints(shape, seed=0):
    return whole_numbers(shape, np.int32, seed)


def on_ints(body):
    return f"__kernel void k(__global const int *x, __global int *y) {{ int i = get_global_id(0); {body} }}"


def random_chunks(rng, shape):
    """Uneven blocks along every axis, some of them empty."""
    cuts = ([0, *sorted(rng.integers(0, n + 1, rng.integers(0, 7))), n] for n in shape)
    return tuple(tuple(np.diff(axis).tolist()) for axis in cuts)


#: A kernel body, the work-items, and the elements of x and y.
PATTERNS = {
    "in place": ("y[i] += x[i];", 600, 600, 600),
    "reversed": ("y[599 - i] = x[i];", 600, 600, 600),
    "wide halo": ("if (i >= 170 && i < 430) y[i] = x[i - 170] + x[i] - x[i + 170];", 600, 600, 600),
    "periodic": ("y[i] = x[(i + 599) % 600] - x[(i + 1) % 600];", 600, 600, 600),
    "written if odd": ("if (x[i] & 1) y[i] = -1;", 600, 600, 600),
    "every third": ("y[3 * i + 1] = x[2 * i];", 200, 600, 600),
    "a prefix": ("y[i + 7] = x[i + 300];", 150, 600, 600),
    "planes": ("for (int k = 0; k < 3; k++) y[k * 200 + i] = x[(2 - k) * 200 + i] + k;", 200, 600, 600),
    "column sums": ("int s = 0; for (int r = 0; r < 20; r++) s += x[r * 30 + i]; y[i] = s;", 30, 600, 30),
    "transposed": ("for (int c = 0; c < 30; c++) y[c * 20 + i] = x[i * 30 + c];", 20, 600, 600),
    "grid stride": ("for (; i < 600; i += get_global_size(0)) y[i] = x[i] + 1;", 24, 600, 600),
    "gather": ("y[i] = x[x[i] * 6];", 600, 600, 600),
    "overlapping equal writes": ("y[i] = y[i + 1] = 5 + 0 * x[i];", 599, 600, 600),
    "local counters": ("atomic_add(&y[i / 7], x[i]);", 600, 600, 90),
    "minimum": ("atomic_min(&y[x[i] % 30], i - 50);", 600, 600, 30),
    "every other, to an odd end": ("if (i % 2 == 0) y[i / 2] = x[i];", 599, 600, 300),
    "rows, the last one short": ("if (i % 100 < 50) y[i / 100 * 50 + i % 100] = x[i];", 530, 600, 300),
    "guarded excess": ("if (i < 600) y[i] = x[i];", 4096, 600, 600),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_any_chunking_of_any_shape_gives_the_plain_result(pattern):
    body, items, *sizes = PATTERNS[pattern]
    rng = np.random.default_rng(len(pattern))
    for trial in range(12):
        shapes = [[(n,), (n // 30, 30), (3, n // 30, 10)][rng.integers(3)] for n in sizes]
        args = [ints(shape, seed) for seed, shape in enumerate(shapes)]
        chunks = [random_chunks(rng, shape) if rng.integers(5) else None for shape in shapes]
        launch = {"memory": STRATEGIES[trial % 2], "devices": PAIR, "shares": (1, trial % 3)}
        assert_lazy_matches_plain(on_ints(body), args, chunks, global_size=items, **launch)


@pytest.mark.parametrize(
    "chunks",
    [
        [(10, -1), (10, -1)],
        [(-1, 8), (-1, 8)],
        [(7, 9), (7, 9)],
        [(1, -1), (1, -1)],
        [(-1, 5), (6, -1)],
        [((3, 0, 30, 4), (1, 39)), (11, 13)],
        [None, (9, -1)],
        [(9, -1), None],
        [None, None],
    ],
    ids=str,
)
@pytest.mark.parametrize("memory", STRATEGIES)
def test_a_stencil_needs_no_depth_and_keeps_the_border(chunks, memory):
    args = [ints((37, 40)), ints((37, 40), 1), np.int32(37), np.int32(40)]
    assert_lazy_matches_plain(STENCIL, args, chunks, global_size=(40, 37), memory=memory, scheduler="threads")


@pytest.mark.parametrize("chunks", [(300, -1), (-1, 300), (512, 512)], ids=str)
def test_halos_of_large_blocks_arrive_as_pieces(chunks):
    args = [ints((1100, 1200)), ints((1100, 1200), 1), np.int32(1100), np.int32(1200)]
    with dask.config.set({"array.chunk-size": "1MiB"}):
        assert_lazy_matches_plain(STENCIL, args, [chunks, chunks], global_size=(1200, 1100))


@pytest.mark.parametrize("chunks", [(4, -1, -1), (-1, 5, -1), (-1, -1, 4), (5, 4, 3)], ids=str)
def test_a_volume_may_be_chunked_along_any_axis(chunks):
    source = """
    __kernel void k(__global const int *u, __global int *v) {
        int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), i = (z * 14 + y) * 12 + x;
        v[i] = u[i - 1] + u[i + 12] + u[i - 168] + u[i + 168];
    }"""
    args = [ints((16, 14, 12)), ints((16, 14, 12), 1)]
    assert_lazy_matches_plain(source, args, [chunks] * 2, global_size=(10, 12, 14), global_offset=(1, 1, 1))


@pytest.mark.parametrize("chunks", [[1000, None], [1000, -1], [64, 7], [-1, 5], [10, 100]], ids=str)
def test_groups_that_straddle_blocks_keep_their_ids(chunks):
    args = [ints(6400), ints(100), cl.LocalMemory(256)]
    assert_lazy_matches_plain(GROUP_SUMS, args, chunks, global_size=6400, local_size=64)


@pytest.mark.parametrize("chunks", [[50, None], [50, 30], [-1, 30]], ids=str)
def test_counts_already_in_an_accumulator_are_kept_once(chunks):
    assert_lazy_matches_plain(HISTOGRAM, [ints(5000), ints(100, 1)], chunks, global_size=5000)


@pytest.mark.parametrize("memory", STRATEGIES)
def test_a_scatter_keeps_what_it_does_not_write_and_stores_signed_zeros(memory):
    to = np.random.default_rng(0).permutation(900)[:600].astype(np.int32)
    x, y = whole_numbers(600), whole_numbers(900, seed=1)
    x[::2], y[::3] = -0.0, 0.0
    assert_lazy_matches_plain(SCATTER, [to, x, y], [30, 70, 200], global_size=600, memory=memory)


def test_tasks_may_write_different_bytes_of_one_record():
    source = """
    typedef struct { short a, b; int kept; } pair;
    __kernel void k(__global pair *p) { int i = get_global_id(0); p[i].a = i; p[i + 1].b = -i; }"""
    records = ints((100, 2)).view([("a", "i2"), ("b", "i2"), ("kept", "i4")])[:, 0]
    assert_lazy_matches_plain(source, [records], [13], global_size=99)


def test_blocks_may_end_inside_a_vector():
    source = "__kernel void k(__global const float4 *x, __global float4 *y) { %s }"
    source %= "y[get_global_id(0)] = x[get_global_id(0)].wzyx;"
    assert_lazy_matches_plain(source, [whole_numbers(400), whole_numbers(400)], [37, 51], global_size=100)


def test_a_constant_array_is_held_from_its_start():
    source = (
        "__kernel void k(__constant int *x, __global int *y) { y[get_global_id(0)] = x[get_global_id(0)]; }"
    )
    assert_lazy_matches_plain(source, [ints(900), ints(900, 1)], [100, 100], global_size=900)


def test_a_global_offset_shifts_the_ids():
    args = [np.float32(2), whole_numbers(1000), whole_numbers(1000, seed=1)]
    assert_lazy_matches_plain(SAXPY, args, [128, 90], global_size=600, global_offset=333)


def test_several_outputs_come_back_in_parameter_order():
    source = """
    __kernel void k(__global int *total, __global const int *x, __global int *y, __global int *z) {
        int i = get_global_id(0);
        z[i] = -x[i]; y[i] = 2 * x[i]; atomic_add(total, x[i]);
    }"""
    args = [np.array(5, np.int32), ints(500), ints(500, 1), ints(500, 2)]
    total, *_ = assert_lazy_matches_plain(source, args, [None, 100, 100, 70], global_size=500)
    assert total.shape == ()


def test_which_arrays_come_back_does_not_depend_on_the_arguments():
    kernel = splitcl.Kernel(
        "__kernel void k(__global int *a, __global int *b, int on) {"
        " a[get_global_id(0)] = 1; if (on) b[get_global_id(0)] = 2; }"
    )
    _, b = kernel.lazy(da.zeros(9, dtype="i4", chunks=4), np.full(9, 7, "i4"), 0, global_size=9)
    assert b.compute().tolist() == [7] * 9
    a, null = kernel.lazy(da.zeros(9, dtype="i4", chunks=4), None, 0, global_size=9)
    assert (a.compute().tolist(), null) == ([1] * 9, None)


def test_one_array_given_twice_is_one_buffer():
    x = ints(500)
    assert_lazy_matches_plain(
        on_ints("y[i] = 3; y[i] += x[i];").replace("const", ""), [x, x], [70], global_size=500
    )


def test_two_equal_dask_arrays_are_two_buffers():
    x, y = (da.ones(500, dtype="i4", chunks=70) for _ in range(2))
    result = splitcl.Kernel(on_ints("y[i] = 3; y[i] += x[i];")).lazy(x, y, global_size=500)
    assert x.name == y.name
    assert_identical(result.compute(), np.full(500, 4, "i4"))


def test_one_block_may_stand_at_different_places_of_two_inputs():
    block, other = da.from_array(ints(64)).persist(), da.from_array(ints(64, 1))
    a, b = da.concatenate([block, other]), da.concatenate([other, block])
    kernel = splitcl.Kernel(
        "__kernel void k(__global int *a, __global int *b, __global int *y) {"
        " int i = get_global_id(0); y[i] = a[i] + b[i + 64]; }"
    )
    assert_identical(kernel.lazy(a, b, np.zeros(64, "i4"), global_size=64).compute(), 2 * ints(64))


def test_transposed_broadcast_and_byte_swapped_arrays_are_seen_as_their_values():
    x = whole_numbers((20, 30))
    out = da.zeros((30, 20), dtype=">f4", chunks=(7, -1))
    result = splitcl.Kernel(SCALE).lazy(da.from_array(x, chunks=(-1, 7)).T, out, global_size=600)
    assert result.dtype == out.dtype
    np.testing.assert_array_equal(result.compute(), 3 * x.T + 1)


def test_numpy_arguments_are_taken_as_they_are_at_the_call():
    x, y = whole_numbers(300), np.broadcast_to(np.float32(1), 300)
    expected = 2 * x + 1
    result = splitcl.Kernel(SAXPY).lazy(2, x, y, global_size=300)
    x[:] = -1
    assert_identical(result.compute(), expected)


def test_a_resident_array_is_taken_by_value():
    x = whole_numbers(300)
    result = splitcl.Kernel(SCALE).lazy(
        splitcl.asarray(x), da.empty(300, dtype="f4", chunks=70), global_size=300
    )
    assert_identical(result.compute(), 3 * x + 1)


@pytest.mark.parametrize("size", [0, 10])
def test_an_empty_launch_returns_its_input(size):
    y = da.arange(size, dtype="f4", chunks=4)
    assert_identical(
        splitcl.Kernel(SCALE).lazy(y + 1, y, global_size=0).compute(), np.arange(size, dtype="f4")
    )


def test_an_empty_array_beside_others_is_accepted():
    kernel = splitcl.Kernel(on_ints("y[i] = i < 0 ? x[i] : i;"))
    result = kernel.lazy(da.zeros(0, dtype="i4"), da.zeros(9, dtype="i4", chunks=4), global_size=9)
    assert result.compute().tolist() == list(range(9))


def test_launches_chain():
    x = whole_numbers(500)
    y = da.from_array(x, chunks=77)
    for _ in range(3):
        y = splitcl.Kernel(SCALE).lazy(y[::-1], da.empty_like(y), global_size=500)
    assert_identical(y.compute(), 27 * x[::-1] + 13)


ROWS = """
__kernel void rows(__global const int *starts, __global const int *values, __global int *sums) {
    int row = get_global_id(0), sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at];
    sums[row] = sum;
}"""


def test_access_functions_choose_the_blocks():
    starts = np.cumsum([0, *ints(200) % 9], dtype=np.int32)
    access = {"values": lambda start, stop: (starts[start], starts[stop])}
    args = [starts, ints(starts[-1]), ints(200)]
    assert_lazy_matches_plain(ROWS, args, [None, 100, 30], access=access, global_size=200)


@pytest.mark.parametrize("n", [257, 1000, 100_003])
def test_an_output_with_declared_ranges_is_written_to_its_end(n):
    args, access = [np.arange(n, dtype=np.int32), ints(n)], {"y": lambda start, stop: (start, stop)}
    assert_lazy_matches_plain(on_ints("y[x[i]] = -i;"), args, [n // 4, n // 3], access=access, global_size=n)


@pytest.mark.parametrize("chunks", [333, 334, 335, 337])
def test_a_device_whose_writes_split_only_between_rows_takes_a_task_that_starts_inside_one(chunks):
    body = "\n#ifdef cl_made_up\n y[i] = 1;\n#else\n if (x[i]) y[i / 10 * 12 + i % 10] = -x[i];\n#endif\n"
    launch = {"global_size": 1000, "devices": PAIR, "memory": "copy", "shares": (1, 2)}
    assert_lazy_matches_plain(on_ints(body), [ints(1000) + 1, ints(1200)], [None, chunks], **launch)


def test_sizes_are_taken_as_they_are_at_the_call():
    x, size = whole_numbers(8), [8]
    result = splitcl.Kernel(SCALE).lazy(x, x.copy(), global_size=size)
    size[0] = 4
    assert_identical(result.compute(), 3 * x + 1)


def test_check_runs_as_one_task_and_finds_a_wrong_access_function():
    starts = np.arange(0, 804, 4, dtype=np.int32)
    args, launch = [starts, ints(800) + 1, ints(200)], {"global_size": 200, "check": True}
    right, wrong = {"values": lambda a, b: (4 * a, 4 * b)}, {"values": lambda a, b: (4 * a, 4 * b - 1)}
    assert_lazy_matches_plain(ROWS, args, [None, 100, 30], access=right, **launch)
    assert_lazy_matches_plain(HISTOGRAM, [ints(500), ints(100)], [50, 30], global_size=500, check=True)
    with pytest.raises(MismatchError, match="access="):
        assert_lazy_matches_plain(ROWS, args, [None, 100, 30], access=wrong, **launch)
