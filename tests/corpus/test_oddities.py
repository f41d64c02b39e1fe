"""Odd but legal kernels, each of which could mislead an analysis into a wrong answer."""

import numpy as np
import pytest

import splitcl
from tests.corpus.data import ints
from tests.support import PAIR, STRATEGIES, assert_identical, assert_matches_plain

N = 1024
SPLIT = {"global_size": N, "devices": PAIR, "shares": (3, 5)}

HELPERS = """
typedef struct { __global int *data; int at; } Cursor;
void put(Cursor *cursor, int value) { cursor->data[cursor->at++] = value; }
void advance(__global int **pointer, int by) { *pointer += by; }
"""

BODIES = {
    "a pointer in a struct": "Cursor c = {y, 2 * i}; put(&c, i); put(&c, x[i]);",
    "a pointer to a pointer": "advance(&y, i); advance(&y, 3); *y = x[i];",
    "an array of pointers": "__global int *both[2] = {x, y}; both[i & 1][i] = i;",
    "an index changed through its bytes": "((uchar *)&i)[1] ^= 4; y[i] = x[i];",
    "an index changed in a condition": "if (x[i] > 50 && (i += n)) {} y[i] = -1;",
    "a counter changed in its loop": "for (int k = 0; k < 4; k++) { y[4 * i + k] = -1; k += x[i] & 1; }",
    "a counter that wraps": "for (uchar c = 250; c != 4; c++) y[i] += x[i + 4 * c];",
    "cases that fall through": "switch (x[i] & 3) { case 0: i += n; default: i += n; case 2:; } y[i] = -1;",
    "a true vector comparison is minus one": "int2 c = (int2)(i) > (int2)(500); y[i] = x[n + c.x * n + i];",
    "a shift counts modulo the width": "y[i << (n / 32 + 1)] = x[i];",
    "negative numbers divide toward zero": "y[i] = x[n + (i - 500) / 7 + (i - 500) % 7 * 100];",
    "some components of a vector": "((__global int4 *)y)[i].yw = (int2)(i, -1);",
    "a product of 24 bits from short operands": "y[i] = x[mul24((uchar)i, (uchar)15)];",
    "an initializer that leaves fields out": "Cursor c = {.data = y + i}; put(&c, x[i]);",
    "a pointer lent in a loop's test": "for (int k = 0; advance(&y, n), k < 2; k++) y[i] = x[i];",
    "a short array indexed by data": "int at[2] = {i, i}; at[x[i] & 1] += n; y[at[0]] = x[at[1]];",
    "a flag left by a loop": "int k = 0, j = 0; while (1) { j = k * n; if (++k > i % 3) break; } y[i + j] = -1;",
    "an apostrophe in skipped text": "\n#if 0\n it's /* no comment\n#else\n i += n; /* */\n#endif\n y[i] = -1;",
    "a comment continued by a backslash": "// why\\\n i += n;\n y[i] = -1;",
    "a comment continued by a trigraph": "// why??/\n i += n;\n y[i] = -1;",
}


def kernel_with(body):
    return f"{HELPERS}__kernel void odd(__global int *x, __global int *y, int n) {{ int i = get_global_id(0); {body} }}"


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_an_odd_kernel_gives_the_one_device_answer(body):
    for memory in STRATEGIES:
        assert_matches_plain(
            kernel_with(body), [ints(4 * N), ints(4 * N), np.int32(N)], memory=memory, **SPLIT
        )


@pytest.mark.parametrize("memory", STRATEGIES)
def test_a_kernel_may_count_on_the_alignment_of_a_buffer(memory):
    kernel = splitcl.Kernel(kernel_with("y[i] = (size_t)(x + i) % 64 + x[i];"))
    x, y = splitcl.arrays.host_empty((N + 1,), np.int32)[1:], ints(N)
    x[:] = 0
    kernel(x, y, N, memory=memory, **SPLIT)
    assert_identical(y, np.arange(0, 4 * N, 4, np.int32) % 64)


@pytest.mark.parametrize("store", ["[i] = 3", "<:i:> = 3"], ids=["understood", "not understood"])
def test_a_write_that_casts_const_away_is_kept(store):
    source = (
        f"__kernel void k(__global const int *y) {{ int i = get_global_id(0); ((__global int *)y){store}; }}"
    )
    assert_matches_plain(source, [ints(N)], memory="copy", **SPLIT)
