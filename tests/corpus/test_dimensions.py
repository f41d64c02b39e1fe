"""The split dimension is the one that moves the fewest bytes, among those with enough work-groups."""

import itertools

import numpy as np
import pytest

from tests.corpus.data import ints
from tests.support import PAIR, assert_matches_plain, moved

SPLIT = {"devices": PAIR, "shares": (1, 1), "memory": "copy"}

OUTER = """
__kernel void outer(__global const int *a, __global const int *b, __global int *c, int depth) {
    int x = get_global_id(0), y = get_global_id(1), sum = 0;
    for (int k = 0; k < depth; k++) sum += a[x * depth + k] * b[y * depth + k];
    c[y * get_global_size(0) + x] = sum;
}"""

SMOOTH = """
__kernel void smooth(__global const int *u, __global int *v, int slow, int middle, int fast) {
    int i = (get_global_id(slow) * 32 + get_global_id(middle)) * 32 + get_global_id(fast);
    v[i] = u[i] + u[i + 1] + u[i + 32];
}"""


def outer(width, height, **launch):
    args = [ints((width, 200)), ints((height, 200)), ints((height, width)), np.int32(200)]
    return assert_matches_plain(OUTER, args, global_size=(width, height), **SPLIT, **launch)


@pytest.mark.parametrize(("width", "height", "dimension"), [(512, 64, 0), (64, 512, 1)])
def test_the_smaller_factor_of_a_product_is_the_one_sent_twice(width, height, dimension):
    report = outer(width, height)
    assert f"dimension {dimension}" in report.reason
    assert moved(report) == (4 * 200 * (512 + 2 * 64), 4 * 512 * 64)


def test_a_dimension_with_too_few_work_groups_is_passed_over():
    report = outer(256, 64, local_size=(256, 1))
    assert "dimension 1" in report.reason
    assert all(device.items for device in report.devices)


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))), ids=str)
def test_a_volume_is_cut_across_its_slowest_axis(axes):
    args = [ints(32**3 + 32), ints(32**3), *map(np.int32, axes)]
    report = assert_matches_plain(SMOOTH, args, global_size=(32, 32, 32), **SPLIT)
    assert f"dimension {axes[0]}" in report.reason
    assert moved(report) == (4 * (32**3 + 2 * 32), 4 * 32**3)
