"""What cannot be split runs on one device, gives the right answer, and says why."""

import re

import numpy as np
import pyopencl as cl
import pytest

import splitcl
from tests.corpus.data import floats, ints
from tests.support import PAIR, STRATEGIES, assert_identical, assert_matches_plain, needs

N = 1024
SPLIT = {"devices": PAIR, "shares": (1, 2)}

FLIP = """
__kernel void flip(__read_only image2d_t in, __write_only image2d_t out) {
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, 2 * read_imagef(in, nearest, (int2)(at.x, get_image_height(in) - 1 - at.y)));
}"""

SAMPLE = """
__kernel void sample(__read_only image2d_t in, sampler_t how, __global uint *out) {
    int x = get_global_id(0), y = get_global_id(1);
    out[y * get_global_size(0) + x] = read_imageui(in, how, (int2)(x + 1, y)).x;
}"""


def assert_unsplit(report, reason, on=1):
    assert [position for position, device in enumerate(report.devices) if device.items] == [on]
    assert re.search(f"unsplit.*{reason}", report.reason), report.reason


@pytest.mark.parametrize("memory", STRATEGIES)
def test_a_ticket_counter_hands_out_each_ticket_once(memory):
    source = """
    __kernel void tickets(__global int *counter, __global int *mine) {
        mine[get_global_id(0)] = atomic_add(counter, 1);
    }"""
    counter, mine = np.array([5], np.int32), ints(N)
    assert_unsplit(splitcl.Kernel(source)(counter, mine, global_size=N, memory=memory, **SPLIT), "atomic_add")
    assert (counter[0], sorted(mine)) == (5 + N, list(range(5, 5 + N)))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("atomic_cmpxchg(&y[x[i]], 0, 7);", "atomic_cmpxchg"),
        ("if (i % 2) atomic_min(&y[0], -x[i]); else atomic_max(&y[x[i] % 9 + 1], i);", "different kinds"),
        ("atomic_add(&y[x[i] % 9], 1); if (i == 0) y[x[0] + 10] = 3;", "atomic and plain"),
        ("if (atomic_inc(&y[0]) == get_global_size(0) - 1) atomic_inc(&y[1]);", "atomic_inc"),
    ],
)
def test_atomics_whose_order_could_matter_are_not_split(body, reason):
    source = f"__kernel void k(__global const int *x, __global int *y) {{ int i = get_global_id(0); {body} }}"
    args = [ints(N), np.zeros(200, np.int32)]
    assert_unsplit(assert_matches_plain(source, args, global_size=N, memory="copy", **SPLIT), reason)


@needs("intel/2")  # not every runtime has such variables
def test_a_program_scope_variable_is_seen_by_every_work_item():
    source = """
    __global int calls = 0;
    __kernel void count(__global int *order) { order[get_global_id(0)] = atomic_inc(&calls) % 1024; }"""
    order = ints(N)
    report = splitcl.Kernel(source, options="-cl-std=CL2.0")(
        order, global_size=N, devices="intel/2", shares=(2, 1)
    )
    assert_unsplit(report, "program-scope", on=0)
    assert sorted(order) == list(range(N))


@pytest.mark.parametrize("shape", [(24, 40), (24, 40, 4)])
def test_numpy_arrays_serve_as_images(shape):
    picture, out = floats(shape), floats(shape)
    assert_unsplit(splitcl.Kernel(FLIP)(picture, out, global_size=(40, 24), **SPLIT), "image")
    assert_identical(out, 2 * picture[::-1])


def test_pyopencl_images_and_samplers_of_the_users_own_context_serve_too():
    context = cl.Context([splitcl.devices("cpu")[0].cl_device])
    picture, out = ints((24, 40), np.uint8), ints((24, 40), np.uint32)
    layout = cl.ImageFormat(cl.channel_order.R, cl.channel_type.UNSIGNED_INT8)
    image = cl.create_image(context, cl.mem_flags.COPY_HOST_PTR, layout, (40, 24), hostbuf=picture)
    sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
    assert_unsplit(splitcl.Kernel(SAMPLE)(image, sampler, out, global_size=(40, 24), **SPLIT), "image")
    assert_identical(out, np.hstack([picture[:, 1:], picture[:, -1:]]).astype(np.uint32))


@pytest.mark.parametrize("memory", STRATEGIES)
@pytest.mark.parametrize(
    "statement",
    ["y[i] = " + "(" * 100 + "a * x[i]" + ")" * 100 + ";", "y<:i:> = a * x<:i:> + __extension__ 0;"],
    ids=["deep brackets", "digraphs"],
)
def test_source_that_only_the_driver_can_read_still_runs(statement, memory):
    source = f"""
    __kernel void odd(__global const int *x, __global int *y, int a) {{
        size_t i = get_global_id(0);
        {statement}
    }}"""
    args = [ints(N), ints(N), np.int32(3)]
    report = assert_matches_plain(source, args, global_size=N - 9, global_offset=4, memory=memory, **SPLIT)
    assert_unsplit(report, "not understood")
