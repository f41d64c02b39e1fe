"""The reference that every split launch is compared with, and the device lists that tests run on."""

from functools import cache

import numpy as np
import pyopencl as cl
import pytest

import splitcl
from splitcl.runtime.building import build


def has(spec):
    """Whether a spec of kinds and runtimes can be met. On a Xeon, "intel" also matches PoCL's device by name."""
    try:
        found = {word for device in splitcl.devices(spec) for word in (device.kind, device.runtime)}
    except splitcl.Error:
        return False
    return {term.partition("/")[0] for term in spec.split(",")} <= found


def needs(spec):
    return pytest.mark.skipif(not has(spec), reason=f"needs the devices {spec!r}")


#: Every way to get two lanes here: each runtime's sub-devices, the two runtimes together, and CPU with GPU.
PAIRS = [spec for spec in ("cpu,gpu", "intel/2", "pocl/2", "intel,pocl") if has(spec)]
PAIR = PAIRS[0]
TRIPLE = next(spec for spec in ("cpu/2,gpu", "intel/2,pocl", "cpu/3", None) if spec is None or has(spec))
STRATEGIES = ["sub-buffer", "copy"]


@cache
def _plain_kernel(device, source, name, options):
    context = cl.Context([device])
    program = build(context, source, options)
    return context, cl.CommandQueue(context), cl.Kernel(program, name or program.kernel_names.strip(";"))


def plain_launch(source, args, global_size, local_size=None, global_offset=None, *, name=None, options=()):
    """One plain pyopencl launch on the CPU, on copies. Returns the arguments as it leaves them."""
    context, queue, kernel = _plain_kernel(splitcl.devices("cpu")[0].cl_device, source, name, tuple(options))
    results = copies(args)
    buffers = {
        id(arg): cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=arg)
        for arg in results
        if isinstance(arg, np.ndarray)
    }
    size, local, offset = (
        s if s is None else tuple(np.atleast_1d(s).tolist()) for s in (global_size, local_size, global_offset)
    )
    kernel(queue, size, local, *(buffers.get(id(arg), arg) for arg in results), global_offset=offset)
    for arg in results:
        if isinstance(arg, np.ndarray):
            cl.enqueue_copy(queue, arg, buffers[id(arg)])
    return results


def copies(args):
    """Copies of the arrays among ``args``. One that is given twice stays one."""
    made = {id(arg): arg.copy() for arg in args if isinstance(arg, np.ndarray)}
    return [made.get(id(arg), arg) for arg in args]


def assert_identical(got, expected):
    """Bit for bit, so that NaNs and signed zeros count."""
    got = np.asarray(got)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if got.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(got, expected)
        raise AssertionError("equal values, but other bits")


def assert_matches_plain(source, args, *, name=None, options=(), access=None, **launch):
    """Launch through splitcl on copies of ``args``, compare with one plain launch, and return the report."""
    sizes = {key: launch.get(key) for key in ("global_size", "local_size", "global_offset")}
    expected = plain_launch(source, args, **sizes, name=name, options=options)
    got = copies(args)
    report = splitcl.Kernel(source, name, options=options, access=access)(*got, **launch)
    for result, reference in zip(got, expected, strict=True):
        if isinstance(result, np.ndarray):
            assert_identical(result, reference)
    return report


def moved(report):
    """Bytes in and out, over all devices."""
    return sum(d.bytes_in for d in report.devices), sum(d.bytes_out for d in report.devices)


def whole_numbers(shape, dtype=np.float32, seed=0):
    """Small whole numbers, on which no device's rounding can differ."""
    return np.random.default_rng(seed).integers(0, 100, shape).astype(dtype)


SAXPY = """
__kernel void saxpy(float a, __global const float *x, __global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}"""

SCALE = """
__kernel void scale(__global const float *x, __global float *y) {
    size_t i = get_global_id(0);
    y[i] = 3 * x[i] + 1;
}"""

STENCIL = """
__kernel void stencil(__global const int *u, __global int *v, int height, int width) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    int i = y * width + x;
    v[i] = (u[i - 1] + u[i + 1] + u[i - width] + u[i + width]) % 1009;
}"""

HISTOGRAM = """
__kernel void histogram(__global const int *values, __global int *counts) {
    atomic_inc(&counts[values[get_global_id(0)]]);
}"""

SCATTER = """
__kernel void scatter(__global const int *to, __global const float *x, __global float *y) {
    y[to[get_global_id(0)]] = x[get_global_id(0)];
}"""


def stencil_step(u, v):
    v[1:-1, 1:-1] = (u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1]) % 1009
