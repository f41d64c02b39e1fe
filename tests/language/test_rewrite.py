"""A rewritten kernel, run piece by piece, against one plain launch."""

from itertools import pairwise, product

import numpy as np
import pyopencl as cl
import pytest

from splitcl.language.regions import Region
from splitcl.language.translation import Hidden
from tests.language.support import analyse_text, queues, read

pytestmark = pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")

FIELDS = 32
IDS = """
int late(void);
size_t sizes(uint d) { return get_global_size(d) * 1000 + get_num_groups(d); }
kernel void inner(global long *out) { *out = get_group_id(0) + late(); }
kernel void k(global long *const out, int zero) {
    size_t item = 0;
    for (int d = 2; d >= 0; d--) item = item * get_global_size(d) + get_global_id(d) - get_global_offset(d);
    global long *own = out + 32 * item;
    for (uint d = zero; d < 3; d++) {
        *own++ = get_global_id(d);
        *own++ = get_group_id(d) * 100 + get_local_id(d);
        *own++ = sizes(d);
    }
    int narrow = get_global_id(1) * 7 + get_global_id(0);
    *own++ = narrow;
    *own++ = get_global_id(2u) + get_global_size(1) + get_work_dim();
    *own++ = get_global_id(get_group_id(0) % 2);
    inner(own);
}
int late() { return get_global_id(0); }
kernel void outer(global long *out) { k(out, 0); }
"""


def run(queue, kernel, size, local, array, *arguments, offset=None):
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
    kernel(queue, size, local, buffer, *arguments, global_offset=offset)
    cl.enqueue_copy(queue, array, buffer)


def hidden_values(translation, starts, size, local, offset, shift=0):
    answers = {
        "first": [start + own for start, own in zip(starts, offset, strict=True)] + [0, 0],
        "group": [start // own for start, own in zip(starts, local, strict=True)] + [0, 0],
        "size": [*size, 1, 1],
        "groups": [whole // own for whole, own in zip(size, local, strict=True)] + [1, 1],
        "offset": [*offset, 0, 0],
    }
    return [
        np.int64(shift if kind == "shift" else answers[kind][index]) for kind, index in translation.hidden
    ]


def build(queue, text):
    return cl.Kernel(cl.Program(queue.context, text).build(), "k")


@pytest.mark.parametrize(
    ("size", "local", "offset"),
    [((12,), (2,), (5,)), ((6, 9), (2, 3), (0, 0)), ((4, 4, 6), (2, 1, 2), (1, 2, 3))],
)
def test_work_item_functions_answer_for_the_whole_launch_in_every_piece(size, local, offset):
    translation = read(IDS, "k")
    for queue in queues():
        expected, pieced = np.zeros((2, np.prod(size) * FIELDS), np.int64)
        run(queue, build(queue, IDS), size, local, expected, np.int32(0), offset=offset)
        kernel = build(queue, translation.text)
        for piece in product(*(pairwise((0, own, whole)) for whole, own in zip(size, local, strict=True))):
            hidden = hidden_values(translation, [start for start, _ in piece], size, local, offset)
            run(
                queue,
                kernel,
                tuple(stop - start for start, stop in piece),
                local,
                pieced,
                np.int32(0),
                *hidden,
            )
        np.testing.assert_array_equal(pieced, expected)


@pytest.mark.parametrize(
    ("parameter", "element"),
    [
        ("global ulong *restrict a", "a[i]"),
        ("global ulong a[]", "a[i]"),
        ("global ulong a[][2]", "a[i / 2][i % 2]"),
        ("fixed a", "a[i]"),
    ],
)
def test_a_shifted_pointer_keeps_global_indices_past_four_billion(parameter, element):
    text = f"""typedef global ulong *const fixed;
        kernel void k({parameter}) {{ size_t i = get_global_id(0); {element} = i; }}"""
    translation, first = read(text), 2**32 + 16
    for queue in queues():
        window = np.zeros(8, np.uint64)
        hidden = hidden_values(translation, [first], (2**33,), (8,), (0,), shift=first * 8)
        run(queue, build(queue, translation.text), (8,), (8,), window, *hidden)
        assert window.tolist() == list(range(first, first + 8))


EVERYDAY = """
#pragma OPENCL EXTENSION cl_khr_byte_addressable_store : enable
typedef unsigned int uint;
typedef struct Node Node;
struct Node { union { int whole; uchar4 bytes; }; enum Kind { LEAF, BRANCH = 1 << 2 } kind; };
__constant sampler_t unused = CLK_NORMALIZED_COORDS_FALSE | CLK_FILTER_NEAREST;
__constant float4 weights[2] = {(float4)(1.f, .5f, 1e-3f, 0x1p-2f), {1, 2, 3, 4}};
__constant int SIDE = 2;
static inline __attribute__((always_inline)) unsigned long place(const unsigned d) { return get_global_id(d); }
__attribute__((overloadable)) int twice(int x) { return 2 * x; }
__attribute__((overloadable)) float twice(float x) { return x + x; }
__kernel __attribute__((vec_type_hint(float4))) void k(volatile __global long int *__restrict out) {
    const size_t i = place(0);
    __private Node node = {.kind = BRANCH};
    const int N = 2 * SIDE;
    float4 v = (float4){1, 2, 3, 4} * weights[i & 1].wzyx, tile[2];
    node.whole = 'a' + vec_step(int4) + sizeof v + ((int2)(1, 2)).y;
    #pragma unroll 2
    for (int k = 0; k < N; ++k) tile[k % 2].s01 = v.lo;
    int4 mask = v > 1.f ? (int4)(1) : (int4)(0);
    if (i > INT_MAX || isnan(v.x)) printf("%d // %s\\n", mask.x, "no");
    out[twice((int)i) / 2] = node.bytes.x + node.kind + twice(tile[1].x) + any(mask) + M_PI_F + i;
}
"""


def test_everyday_syntax_is_read_and_compiles_to_the_same_results():
    translation = read(EVERYDAY)
    assert translation.refusal is None
    assert analyse_text(EVERYDAY, (8,)).footprints[0].surely_writes(0, 2, 4) == Region.span(16, 32)
    for queue in queues():
        expected, rewritten = np.zeros((2, 8), np.int64)
        run(queue, build(queue, EVERYDAY), (8,), (8,), expected)
        run(
            queue,
            build(queue, translation.text),
            (8,),
            (8,),
            rewritten,
            *[np.int64(0)] * len(translation.hidden),
        )
        np.testing.assert_array_equal(rewritten, expected)


def test_the_linear_id_counts_from_the_start_of_the_whole_launch():
    translation, queue = read("kernel void k(global int *a) { a[get_global_linear_id()] = 1; }"), queues()[0]
    marks = np.zeros((3, 4), np.int32)
    run(
        queue,
        build(queue, translation.text),
        (2, 1),
        None,
        marks,
        *hidden_values(translation, [1, 2], (4, 3), (1, 1), (7, 9)),
    )
    assert np.argwhere(marks).tolist() == [[2, 1], [2, 2]]


def test_only_what_is_needed_is_hidden_and_constant_pointers_are_not_shifted():
    translation = read(
        "kernel void k(constant int *a, global int *b, local int *c) { b[get_global_id(1)] = get_local_id(0); }"
    )
    assert translation.hidden == (Hidden("first", 1), Hidden("shift", 1))


def test_an_id_is_offset_in_32_bits_only_where_its_high_bits_are_dropped():
    text = "kernel void k(global long *a, int n) { %s i = %s; if (i < n) a[i + n * get_global_id(1)] = 0; }"
    assert "(uint)splitcl_first0" in read(text % ("int", "get_global_id(0) * 2 + 1")).text
    for declared in (
        ("long", "get_global_id(0)"),
        ("int", "get_global_id(0) / 3"),
        ("int", "get_global_id(0) * .5f"),
    ):
        assert "(uint)" not in read(text % declared).text
