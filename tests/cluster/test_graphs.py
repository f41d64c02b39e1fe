"""What the graph looks like, what it is named, and what is refused while it is built."""

import gc
import os
import pickle
import subprocess
import sys
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import splitcl
from splitcl.cluster.frames import Grid
from splitcl.errors import ArgumentTypeError, ArgumentValueError, OutOfRangeError, SourceError, SplitWarning
from splitcl.language.regions import Box, Region
from splitcl.runtime.transfers import box_view
from tests.cluster.support import assert_lazy_matches_plain, tasks_of
from tests.support import HISTOGRAM, SAXPY, SCALE, SCATTER, STENCIL, needs, whole_numbers

GATHER = """
__kernel void gather(__global const int *at, __global const int *table, __global int *y) {
    y[get_global_id(0)] = table[at[get_global_id(0)]];
}"""


def filled(shape, chunks, value=1, dtype="i4"):
    return da.full(shape, value, dtype=dtype, chunks=chunks)


def stencil(shape, chunks):
    u, v = filled(shape, chunks), filled(shape, chunks, 0)
    return splitcl.Kernel(STENCIL).lazy(u, v, *shape, global_size=shape[::-1])


def edges(array):
    return sum(map(len, array.dask.get_all_dependencies().values()))


@settings(max_examples=300, deadline=None, database=None)
@given(st.data())
def test_the_cover_of_a_box_holds_each_of_its_bytes(data):
    chunks = data.draw(st.lists(st.lists(st.integers(0, 5), min_size=1).filter(any), min_size=1, max_size=3))
    grid = Grid([axis[:3] if any(axis[:3]) else [1] for axis in chunks], np.dtype("i2"))
    nbytes = grid.frame.nbytes
    box = Box(data.draw(st.integers(0, nbytes - 1)), data.draw(st.integers(1, 30)))
    for gap, count in data.draw(st.lists(st.tuples(st.integers(1, 40), st.integers(2, 20)), max_size=2)):
        box = box.repeated(box.stop - box.start + gap, count)
    region, touched, covered = Region((box,)).clip(0, nbytes), *np.zeros((2, nbytes), np.uint8)
    for part in region.boxes:
        box_view(touched, part.start, part)[...] = 1
    for index, rect in grid.cover(region).items():
        assert all(a <= low < high <= b for (low, high), (a, b) in zip(rect, grid.block(index), strict=True))
        grid.frame.view(covered, 0, rect)[...] = 1
        assert not grid.frame.is_inside(rect, region) or grid.frame.view(touched, 0, rect).all()
    assert (covered >= touched).all()


def test_an_output_that_is_surely_written_whole_never_computes_its_input():
    def refuse(block):
        raise AssertionError("the input was computed")

    chunks = ((5, 1000, 95, 300),)
    out = da.empty(1400, dtype="f4", chunks=chunks).map_blocks(refuse, meta=np.empty(0, "f4"))
    result = splitcl.Kernel(SCALE).lazy(filled(1400, chunks, dtype="f4"), out, global_size=1400)
    assert (len(tasks_of(result, "launch")), tasks_of(result, "assemble")) == (4, [])
    assert (result.compute() == 4).all()


def test_a_block_that_is_the_window_is_not_copied_on_the_way_in_or_out():
    x = filled(1 << 23, -1, dtype="f4").map_blocks(np.ascontiguousarray).persist()
    result = splitcl.Kernel(SCALE).lazy(x, da.empty_like(x), global_size=x.size, devices="cpu")
    result.persist(scheduler="sync")
    tracemalloc.start()
    try:
        result.persist(scheduler="sync")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert x.nbytes <= peak < 1.5 * x.nbytes


def test_a_halo_takes_only_a_row_of_each_neighbour():
    result = stencil((8 * 512, 512), (512, -1))
    assert len(tasks_of(result, "launch")) == 8
    assert [task.args[2][0][1] - task.args[2][0][0] for task in tasks_of(result, "piece")] == [1] * 14


@pytest.mark.parametrize("layout", ["rows", "columns", "tiles"])
def test_the_graph_grows_linearly_with_the_blocks(layout):
    def graph(n):
        shape = {"rows": (n * 256, 1024), "columns": (64, n * 4096), "tiles": (n * 64, 2048)}[layout]
        return stencil(shape, (64, 4096) if layout == "columns" else (256, -1 if layout == "rows" else 512))

    assert edges(graph(400)) < 10.5 * edges(graph(40)) < 400 * 12 * 1.05


def test_column_blocks_are_cut_along_the_columns():
    result = stencil((512, 16 * 4096), (-1, 4096))
    assert (len(tasks_of(result, "launch")), tasks_of(result, "assemble")) == (16, [])


def test_a_task_needs_a_bounded_part_of_an_array_whose_rows_of_tiles_are_huge():
    result = stencil((4096, 1 << 18), 2048)
    wanted = [
        sum(np.prod(np.diff(rect)) for need in task.args[2] for _, rect in need.inputs) * 4
        for task in tasks_of(result, "launch")
    ]
    assert max(wanted) < 1.1 * dask.utils.parse_bytes(dask.config.get("array.chunk-size"))


def test_an_array_that_is_read_whole_is_joined_once():
    at = filled(100_000, 1000)
    result = splitcl.Kernel(GATHER).lazy(at, filled(5000, 50, 7), da.empty_like(at), global_size=at.size)
    assert {len(task.dependencies) for task in tasks_of(result, "launch")} == {3}
    assert edges(result) < 700


def test_a_numpy_array_that_is_read_whole_is_in_the_graph_once():
    at, table = filled(100_000, 1000), np.arange(1 << 20, dtype="i4")
    result = splitcl.Kernel(GATHER).lazy(at, table, da.empty_like(at), global_size=at.size)
    assert len(pickle.dumps(result.dask)) < 1.1 * table.nbytes


def test_joining_a_huge_array_is_warned_of():
    at = filled(1000, 100)
    with pytest.warns(SplitWarning, match=r"'table'.*16 GiB.*access="):
        splitcl.Kernel(GATHER).lazy(at, filled(1 << 32, 1 << 25), da.empty_like(at), global_size=1000)


def test_accumulators_combine_in_a_tree():
    result = splitcl.Kernel(HISTOGRAM).lazy(filled(20_000, 100), np.zeros(9, "i4"), global_size=20_000)
    assert len(tasks_of(result, "launch")) == 200
    assert max(map(len, result.dask.get_all_dependencies().values())) <= 9


def test_a_scatter_has_few_tasks_as_each_returns_the_whole_output():
    at = filled(200_000, 1000)
    result = splitcl.Kernel(SCATTER).lazy(at, at.astype("f4"), at.astype("f4"), global_size=at.size)
    assert 8 <= len(tasks_of(result, "launch")) <= 16


def test_keys_change_with_everything_that_matters_and_with_nothing_else():
    def name(source=SAXPY, options=(), access=None, a=2, x=1, y=0, chunks=10, twice=False, **launch):
        first = filled(100, chunks, x, "f4")
        second = first if twice else np.full(100, y, "f4") if y else filled(100, chunks, 1, "f4")
        kernel = splitcl.Kernel(source, options=options, access=access)
        return kernel.lazy(a, first, second, **{"global_size": 50, **launch}).name

    def shifted(by):
        return {"x": lambda start, stop: (start, stop + by)}

    changes = [
        *({}, {"source": SAXPY.replace("+=", "-=")}, {"options": "-DX"}, {"options": "-cl-mad-enable"}),
        *({"a": 3}, {"a": 0.0}, {"a": -0.0}, {"x": 2}, {"y": 1}, {"y": 2}, {"chunks": 20}, {"twice": True}),
        *({"global_size": 60}, {"local_size": 5}, {"global_offset": 1}, {"check": True}),
        *({"devices": "cpu"}, {"shares": (1,)}, {"memory": "copy"}),
        *({"access": shifted(0)}, {"access": shifted(1)}),
    ]
    names = [name(**change) for change in changes]
    assert len(set(names)) == len(changes)
    assert names == [name(**change) for change in changes]
    assert name(a=np.float32(2)) == names[0]


def test_a_process_without_a_device_builds_the_same_keys():
    script = f"""
import dask.array as da, numpy as np, splitcl
from splitcl.runtime import process
process.forked = True  # every use of a driver now raises
u = da.ones((2048, 512), dtype="i4", chunks=512)
v = splitcl.Kernel({"#ifdef cl_khr_fp64" + chr(10) + "#endif" + STENCIL!r}).lazy(
    u, np.zeros(u.shape, "i4"), *u.shape, global_size=u.shape[::-1])
print(sorted(map(str, v.dask)))"""
    runs = [
        subprocess.run(
            [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed}, capture_output=True
        )
        for seed in "12"
    ]
    assert b"stencil_v" in runs[0].stdout, runs[0].stderr
    assert runs[0].stdout == runs[1].stdout


def branching(condition):
    return f"""
    __kernel void k(__global const int *x, __global int *y) {{
        int i = get_global_id(0);
    #if {condition}
        y[i] = x[i + 300];
    #else
        y[i] = x[i];
    #endif
    }}"""


@pytest.mark.parametrize(
    "condition",
    [
        "defined(cl_khr_fp64)",
        "!defined(cl_nv_pragma_unroll) && __ENDIAN_LITTLE__",
        "__OPENCL_VERSION__ >= CL_VERSION_1_2",
        "__OPENCL_VERSION__ < 120",
        " && ".join(f"!defined(cl_made_up_{n})" for n in range(20)),
    ],
)
def test_a_graph_provides_for_whichever_branch_a_device_takes(condition):
    args = [whole_numbers(900, np.int32), np.zeros(600, np.int32)]
    assert_lazy_matches_plain(branching(condition), args, [50, 50], global_size=600)


@pytest.mark.parametrize("spec", [pytest.param(spec, marks=needs(spec)) for spec in ("intel", "pocl", "gpu")])
def test_a_graph_provides_for_splitcls_own_macros(spec):
    kernel = splitcl.Kernel(branching("SPLITCL_CPU && SPLITCL_WIDTH > 1"))
    x, y = np.arange(900, dtype="i4"), np.zeros(600, "i4")
    result = kernel.lazy(da.from_array(x, 50), da.from_array(y, 50), global_size=600, devices=spec)
    kernel(x, y, global_size=600, devices=spec)
    np.testing.assert_array_equal(result.compute(), y)


def test_a_branch_that_was_not_foreseen_is_an_error_and_not_a_wrong_result():
    unlikely = "__OPENCL_VERSION__ && CHAR_BIT == 8"  # no reading defines CHAR_BIT, and every device does
    result = splitcl.Kernel(branching(unlikely)).lazy(filled(900, 50), filled(600, 50), global_size=600)
    with pytest.raises(splitcl.Error, match=r"uses 'x' in a way that the graph did not provide for.*-D"):
        result.compute()


def test_the_arguments_choose_between_types_that_depend_on_the_device():
    source = "#ifdef cl_khr_fp64\n#define float double\n#else\n#error no doubles\n#endif" + SCALE
    assert_lazy_matches_plain(source, [whole_numbers(90, "f8"), np.zeros(90)], [20, 20], global_size=90)


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("y[atomic_inc(y)] = 1;", ArgumentValueError, "cannot be split by block: line 1"),
        ("y[get_group_id(0)] = 1;", ArgumentValueError, "cannot be split by block.*local_size"),
        ("y[0] = = 1;", SourceError, "cannot be split by block, because it is not understood"),
        ("y[get_global_id(0) + 1] = 1;", OutOfRangeError, "element 100 of 'y'"),
    ],
)
def test_a_kernel_that_cannot_run_by_block_is_refused_at_once(body, error, message):
    with pytest.raises(error, match=message):
        splitcl.Kernel(f"__kernel void k(__global int *y) {{ {body} }}").lazy(
            filled(100, 10), global_size=100
        )


def test_wrong_arguments_are_refused_at_once():
    saxpy, x = splitcl.Kernel(SAXPY), filled(100, 10, dtype="f4")
    plain = np.ones(100, "f4")
    for args, launch, error, message in [
        ((2, x), {}, ArgumentTypeError, "takes 3 arguments"),
        ((2, x.astype("f8"), x), {}, ArgumentTypeError, "'x' is float64"),
        ((2, [1.0], x), {}, ArgumentTypeError, "'x' is a list"),
        ((2, x[x > 0], x), {}, ArgumentValueError, "'x' has unknown chunk sizes"),
        ((x.sum(), x, x), {}, ArgumentTypeError, "'a' is lazy"),
        ((2, x, x), {"devices": splitcl.devices()}, ArgumentTypeError, "each worker resolves"),
        ((2, x, x), {"shares": (-1,)}, ArgumentValueError, "0 or more"),
        ((2, da.ma.masked_less(x, 1), x), {}, ArgumentTypeError, "'x' is a masked array"),
        ((2, x, np.ma.ones(100, "f4")), {}, ArgumentTypeError, "'y' is a masked array"),
        ((2, plain, plain.reshape(10, 10)), {}, ArgumentValueError, "'x' and 'y' overlap"),
        ((2, x, x), {"memory": "fast"}, ArgumentValueError, "memory is 'fast'"),
    ]:
        with pytest.raises(error, match=message):
            saxpy.lazy(*args, global_size=100, **launch)


@pytest.mark.parametrize(
    ("lie", "message"), [(lambda b: b.view("i4"), "has a block of int32"), (lambda b: b[1:], r"shape \(9,\)")]
)
def test_a_block_that_is_not_what_its_array_declares_is_an_error(lie, message):
    x = filled(100, 10, dtype="f4")
    result = splitcl.Kernel(SCALE).lazy(x.map_blocks(lie, meta=x), da.empty_like(x), global_size=100)
    with pytest.raises(splitcl.Error, match=message):
        result.compute()


@pytest.mark.parametrize("enabled", [True, False])
def test_building_a_graph_leaves_the_garbage_collector_as_it_was(enabled):
    x = filled(1000, 100, dtype="f4")
    (gc.enable if enabled else gc.disable)()
    try:
        splitcl.Kernel(SCALE).lazy(x, da.empty_like(x), global_size=x.size)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
