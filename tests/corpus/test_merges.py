"""Results that several devices write among each other: changed scalars, and atomics."""

import numpy as np
import pytest

import splitcl
from tests.corpus.data import ints
from tests.support import PAIR, SCATTER, STRATEGIES, assert_matches_plain, moved

N = 2048
SHUFFLED = np.random.default_rng(0).permutation(N).astype(np.int32)


def assert_split_matches_plain(source, args, **launch):
    """Under both strategies. Returns the report of the launch on copies."""
    for memory in sorted(STRATEGIES, key="copy".__eq__):
        report = assert_matches_plain(
            source, args, global_size=N, devices=PAIR, shares=(2, 3), memory=memory, **launch
        )
        assert all(device.items for device in report.devices), report.reason
    return report


@pytest.mark.parametrize(
    ("before", "stored"),
    [(0, 0x80000000), (0x80000000, 0), (0x7FC00001, 0x7FC00002), (0x7FC00001, 0), (0, 0xFFC12345)],
    ids=["minus zero", "plus zero", "another NaN", "over a NaN", "a NaN"],
)
def test_a_scatter_keeps_signed_zeros_and_the_payloads_of_nans(before, stored):
    x, y = np.full(N, stored, np.uint32), np.full(2 * N, before, np.uint32)
    assert_split_matches_plain(SCATTER, [2 * SHUFFLED, x.view(np.float32), y.view(np.float32)])


@pytest.mark.parametrize("culprits", [[], [0], [N - 1], [0, N - 1]], ids=str)
def test_a_flag_is_cleared_whichever_device_clears_it(culprits):
    source = """
    __kernel void all_positive(__global const int *x, __global int *flag) {
        if (x[get_global_id(0)] <= 0) *flag = 0;
    }"""
    x = np.ones(N, np.int32)
    x[culprits] = 0
    assert moved(assert_split_matches_plain(source, [x, np.ones(1, np.int32)])) == (x.nbytes + 8, 8)


def test_two_devices_write_different_fields_of_one_struct():
    source = """
    typedef struct { uchar seen, kind; short level; int parent; long weight; } Node;
    __kernel void visit(__global const int *order, __global Node *nodes) {
        int i = get_global_id(0), at = order[i] / 2;
        __global Node *node = &nodes[at];
        if (order[i] % 2) { node->seen = 200; node->level = -i; node->weight = (long)i << 33; }
        else { node->kind = 201; node->parent = ~i; }
    }"""
    fields = [("seen", "u1"), ("kind", "u1"), ("level", "i2"), ("parent", "i4"), ("weight", "i8")]
    assert_split_matches_plain(source, [SHUFFLED, np.ones(N // 2, fields)])


def test_two_devices_write_different_components_of_one_vector():
    """A store to a component may rewrite its whole vector, so each device writes one of the two."""
    source = """
    __kernel void fill(__global const int *order, __global uchar2 *pairs, int n) {
        int i = get_global_id(0);
        if (i < n) pairs[order[i]].x = 201; else pairs[order[i - n]].y = 200;
    }"""
    order, pairs = SHUFFLED[SHUFFLED < N // 2], ints(N, np.uint8)
    splitcl.Kernel(source)(order, pairs, N // 2, global_size=N, devices=PAIR, shares=(1, 1), memory="copy")
    assert pairs.tolist() == [201, 200] * (N // 2)


def test_two_devices_write_different_bytes_of_one_word_through_a_cast():
    source = """
    __kernel void poke(__global const int *order, __global uint *words) {
        ((__global uchar *)words)[order[get_global_id(0)]] = get_global_id(0) | 128;
    }"""
    assert_split_matches_plain(source, [SHUFFLED, ints(N // 4, np.uint32)])


@pytest.mark.parametrize(("c_type", "dtype"), [("ushort", "u2"), ("uint", "u4"), ("ulong", "u8")])
def test_the_bytes_of_two_stores_to_one_place_are_never_mixed(c_type, dtype):
    source = f"""
    __kernel void any_of(__global const {c_type} *x, __global {c_type} *winner) {{
        *winner = x[get_global_id(0)];
    }}"""
    candidates = np.array([1, np.iinfo(dtype).max // 2 + 1], dtype)  # they change bytes at opposite ends
    winner = np.zeros(1, dtype)
    report = splitcl.Kernel(source)(
        candidates.repeat(N // 2), winner, global_size=N, devices=PAIR, shares=(1, 1), memory="copy"
    )
    assert all(device.items for device in report.devices)
    assert winner[0] in candidates


def atomics_source(c_type, prefix):
    return f"""
    #pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
    #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
    #define BINS __global {c_type} *
    __kernel void tally(__global const int *bins, BINS x, BINS sums, BINS debts, BINS ups, BINS downs,
                        BINS least, BINS most, BINS common, BINS either, BINS parity, BINS balance) {{
        int bin = bins[get_global_id(0)];
        {c_type} value = x[get_global_id(0)];
        {prefix}_add(sums + bin, value);
        {prefix}_sub(debts + bin, value);
        {prefix}_inc(ups + bin);
        {prefix}_dec(downs + bin);
        {prefix}_min(least + bin, value);
        {prefix}_max(most + bin, value);
        {prefix}_and(common + bin, value);
        {prefix}_or(either + bin, value);
        {prefix}_xor(parity + bin, value);
        if (value & 1) {prefix}_inc(balance + bin); else {prefix}_sub(balance + bin, value);
    }}"""


@pytest.mark.parametrize(
    ("c_type", "dtype", "prefix"),
    [("int", "i4", "atomic"), ("uint", "u4", "atomic"), ("long", "i8", "atom"), ("ulong", "u8", "atom")],
)
def test_every_commutative_atomic_splits_and_keeps_what_was_there(c_type, dtype, prefix):
    """Values span the whole type, so sums wrap. With two to a bin, many bins are hit by one device or none."""
    limits, random = np.iinfo(dtype), np.random.default_rng(1)
    x, *results = (random.integers(limits.min, limits.max, size, dtype) for size in [N] + [N // 2] * 10)
    report = assert_split_matches_plain(atomics_source(c_type, prefix), [ints(N, below=N // 2), x, *results])
    assert moved(report)[1] == 2 * sum(result.nbytes for result in results)
