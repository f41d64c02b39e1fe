"""What the tests of expressions and of the ready kernels share."""

import numpy as np
import pytest

from splitcl.expressions import elementwise, reductions
from splitcl.kernel import Kernel
from splitcl.kernels import sources

#: Two halves of the CPU that each get copies, as two discrete GPUs would.
COPIES = {"devices": "cpu/2", "memory": "copy", "shares": (1, 1)}


def by_numpy(text, **operands):
    """Return what NumPy computes for an expression that a test wrote."""
    with np.errstate(all="ignore"):
        return np.asarray(eval(text, dict(vars(np)), operands))


def assert_same(actual, expected, ulps=0, label=""):
    """Assert equal shapes and dtypes, and values within ``ulps`` roundings."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), label
    if ulps and expected.dtype.kind == "f":
        info = np.finfo(expected.dtype)
        tolerance = min(ulps * float(info.eps), 0.004)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=float(info.tiny), err_msg=label)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=label)


def edge_values(dtype):
    """Return the values at which operations on ``dtype`` tend to go wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        finite = [0.0, 0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.0, 33.25, 1000.0, np.inf]
        return np.array([*finite, *(-value for value in finite), np.nan], dtype)
    info = np.iinfo(dtype)
    values = {info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, info.bits - 1, info.bits, 100, info.max}
    return np.array(sorted(value for value in values if value >= info.min), dtype)


@pytest.fixture
def launches(monkeypatch):
    """Collect the kernel and the report of each launch."""
    seen = []
    launch = Kernel.__call__

    def recording(kernel, *args, **keywords):
        seen.append((kernel, launch(kernel, *args, **keywords)))
        return seen[-1][1]

    monkeypatch.setattr(Kernel, "__call__", recording)
    return seen


def traffic(launches):
    """Return the bytes in and out of the last launch, once sure that it was split."""
    devices = launches[-1][1].devices
    assert all(device.items for device in devices), launches[-1][1].reason
    return sum(device.bytes_in for device in devices), sum(device.bytes_out for device in devices)


@pytest.fixture(params=["own code", "GPU code"])
def variant(request, monkeypatch):
    """Run once with each device's own code, and once with the code that a GPU gets."""
    if request.param == "own code":
        yield
        return
    create = Kernel.__init__

    def with_default_macros(kernel, source, *args, **keywords):
        if isinstance(source, str):
            source = source.replace("SPLITCL_", "DEFAULT_")
        create(kernel, source, *args, **keywords)

    def forget_kernels():
        for cache in (sources.load, elementwise._program, reductions._program):
            cache.cache_clear()

    monkeypatch.setattr(Kernel, "__init__", with_default_macros)
    forget_kernels()
    yield
    forget_kernels()
