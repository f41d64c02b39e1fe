"""Devices that differ: in the features that they have, and in the text that they compile."""

import re

import numpy as np
import pytest
from pyopencl import LocalMemory

import splitcl
from splitcl.errors import DeviceError
from splitcl.execution import job
from tests.corpus.data import floats, ints
from tests.support import PAIR, STRATEGIES, assert_identical, needs

N = 1024

MIRROR = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__kernel void mirror(__global double *x, __local double *line) {
    __local double fixed[128];
    size_t i = get_global_id(0), at = get_local_id(0);
    line[at] = fixed[at] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = line[127 - at] + fixed[127 - at];
}"""

LACKS = {
    "double precision": ("has_double", False, "double precision"),
    "local memory for an argument": ("local_memory", 512, "local memory.* 512"),
    "local memory for a variable": ("local_memory", 1500, "local memory.* 1,500"),
    "work-group size": ("largest_group", 64, "128 items.* 64"),
    "work-group side": ("largest_group_sides", (32, 32, 32), r"\(128,\).*32"),
}


@pytest.fixture(params=LACKS)
def reason(request, monkeypatch):
    """Takes a feature from the second device, and gives a pattern for the explanation."""
    attribute, value, pattern = LACKS[request.param]
    monkeypatch.setattr(splitcl.devices(PAIR)[1].connection, attribute, value)
    return pattern


def mirror(x, **launch):
    kernel = splitcl.Kernel(MIRROR)
    return kernel(x, LocalMemory(1024), global_size=N, local_size=128, **launch)


def test_a_device_without_a_feature_is_an_error_if_it_has_a_share(reason):
    x = np.ones(N)
    with pytest.raises(DeviceError, match=reason) as caught:
        mirror(x, devices=PAIR, shares=(1, 1))
    assert splitcl.devices(PAIR)[1].name in str(caught.value)
    assert_identical(x, np.ones(N))


@pytest.mark.parametrize("reason", [lack for lack in LACKS if "variable" not in lack], indirect=True)
def test_a_default_device_without_a_feature_is_left_out_with_the_reason(reason, monkeypatch):
    monkeypatch.setattr(job, "choose", lambda spec: (tuple(splitcl.devices(PAIR)), False))
    x = floats(N, np.float64)
    expected = 2 * x.reshape(-1, 128)[:, ::-1].ravel()
    report = mirror(x)
    assert_identical(x, expected)
    assert [device.items for device in report.devices] == [N, 0]
    assert re.search(f"left out.*{reason}", " ".join(report.devices[1].notes))


@needs("intel,pocl")
@pytest.mark.parametrize("memory", STRATEGIES)
@pytest.mark.parametrize("spec", ["intel,pocl", "pocl,intel"])
def test_each_device_gets_the_footprint_of_the_text_that_it_compiles(spec, memory):
    source = """
    #ifdef cl_intel_subgroups
    #define REACH 700
    #else
    #define REACH -300
    #endif
    __kernel void reach(__global const int *x, __global int *y, __global int *z) {
        int i = get_global_id(0);
        y[i] = x[300 + i + REACH];
    #if REACH > 0
        z[i] = 1;
    #endif
    }"""
    x, y, z = np.arange(N + 1000, dtype=np.int32), ints(N), np.full(N, 7, np.int32)
    splitcl.Kernel(source)(x, y, z, global_size=N, devices=spec, shares=(1, 1), memory=memory)
    on_intel = np.repeat([name == "intel" for name in spec.split(",")], N // 2)
    assert_identical(y, np.where(on_intel, x[1000:], x[:N]))
    assert_identical(z, np.where(on_intel, 1, 7).astype(np.int32))
