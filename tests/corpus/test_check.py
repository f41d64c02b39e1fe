"""``check=True`` passes right kernels, and explains wrong ones without touching the arrays."""

import re

import numpy as np
import pytest

import splitcl
from splitcl.errors import MismatchError
from tests.corpus.cases import CORPUS
from tests.corpus.data import floats, ints
from tests.support import PAIR, PAIRS, STRATEGIES, assert_identical, copies

N = 4096
ONE_OF_EACH_MERGE = {
    "streams/add",
    "streams/threshold",
    "stencils/jacobi",
    "algebra/transpose",
    "algebra/shortest_paths",
    "types/advance",
    "irregular/expand_frontier",
    "atomics/histogram",
    "atomics/take_tickets",
}

NEXT = """
__kernel void following(__global const int *x, __global int *y) {
    y[get_global_id(0)] = x[get_global_id(0) + 1];
}"""

# Each work-item of the second half reads what one of the first half writes.
RACY = """
__kernel void chain(__global int *x) {
    size_t i = get_global_id(0), other = (i + get_global_size(0) / 2) % get_global_size(0);
    x[i] = 1000 + x[other];
}"""

WAVES = """
__kernel void waves(__global const float *x, __global const int *to, __global float *y, __global float *z) {
    size_t i = get_global_id(0);
    y[i] = exp(x[i]) * sin(x[i]) + log(x[i] + 1) - pow(x[i], 1.7f);
    z[to[i]] = tan(x[i]) / cosh(x[i]) + native_cos(x[i]);
}"""


def mismatch(kernel, args, **launch):
    """The message of a check that must fail and leave the arrays as they were."""
    given = copies(args)
    with pytest.raises(MismatchError) as caught:
        kernel(*given, devices=PAIR, shares=(1, 1), check=True, **launch)
    for after, before in zip(given, args, strict=True):
        assert_identical(after, before)
    return str(caught.value)


@pytest.mark.parametrize("case", [c for c in CORPUS if c.path in ONE_OF_EACH_MERGE], ids=lambda c: c.path)
def test_a_right_kernel_passes_and_its_results_are_stored(case):
    for memory in STRATEGIES:
        report = case.assert_matches_plain(devices=PAIR, shares=(2, 3), memory=memory, check=True)
        assert sum(bool(device.items) for device in report.devices) == (1 if case.unsplit else 2)


@pytest.mark.parametrize("spec", PAIRS)
def test_devices_that_round_differently_raise_no_false_alarm(spec):
    n, random = 100_003, np.random.default_rng(0)
    x, to = random.uniform(0, 6, n).astype(np.float32), random.permutation(n).astype(np.int32)
    checked, unchecked = np.zeros((2, 2, n), np.float32)
    for outputs, check in ((checked, True), (unchecked, False)):
        splitcl.Kernel(WAVES)(x, to, *outputs, global_size=n, devices=spec, shares=(2, 3), check=check)
    assert checked.any(axis=1).all()
    assert_identical(checked, unchecked)


def test_a_right_declaration_passes():
    x, y = ints(N + 1), ints(N)
    kernel = splitcl.Kernel(NEXT, access={"x": lambda start, stop: (start + 1, stop + 1)})
    kernel(x, y, global_size=N, devices=PAIR, shares=(1, 1), check=True)
    assert_identical(y, x[1:])


@pytest.mark.parametrize("memory", STRATEGIES)
def test_an_input_that_is_declared_too_short_is_named_as_the_cause(memory):
    kernel = splitcl.Kernel(NEXT, access={"x": lambda start, stop: (start, stop)})
    message = mismatch(kernel, [ints(N + 1) + 1, ints(N)], global_size=N, memory=memory)
    device = re.escape(splitcl.devices(PAIR)[0].name)
    assert re.search(rf"'y'.* index {N // 8 - 1}, on {device}\. .*access=.*'x'", message)


def test_an_output_that_is_declared_too_short_is_named_as_the_cause():
    kernel = splitcl.Kernel(NEXT, access={"y": lambda start, stop: (min(start, 3000), min(stop, 3000))})
    message = mismatch(kernel, [ints(N + 1) + 100, ints(N)], global_size=N)
    assert re.search(r"'y'.* index 3000, on .*access=.*'y'", message)
    assert splitcl.devices(PAIR)[1].name in message


def test_a_race_between_work_groups_is_named_as_the_cause():
    n = 1 << 22  # more work-items than any device runs at once
    message = mismatch(splitcl.Kernel(RACY), [ints(n)], global_size=n, local_size=256, memory="copy")
    assert re.search(r"'x'.* index \d+, on .*race.*'x'", message)
    assert any(device.name in message for device in splitcl.devices(PAIR))


def test_a_sum_that_should_have_been_atomic_is_a_race():
    source = (
        "__kernel void total(__global const float *x, __global float *sum) { *sum += x[get_global_id(0)]; }"
    )
    args = [np.arange(N, dtype=np.float32), floats(1)]
    message = mismatch(splitcl.Kernel(source), args, global_size=N, local_size=1, memory="copy")
    assert re.search(r"'sum'.* index 0, .*race", message)
