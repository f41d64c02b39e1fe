"""CuPy at its best: hand-written streams on pinned memory, and arrays that never leave the GPU."""

import mmap
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle

import cupy as cp
import numpy as np

from benchmarks import data
from benchmarks.data import Data
from benchmarks.harness import Contender
from benchmarks.launches import Launch
from benchmarks.peers.with_cupy import affine_kernel, axpy_kernel, upload
from benchmarks.problem import Problem

_STREAMS, _PIECE = 4, 4 << 20  # elements

#: Enough for CUDA to compile a 1-D OpenCL kernel with no local memory.
_OPENCL_IN_CUDA = """
#define __kernel extern "C" __global__
#define __global
#define restrict __restrict__
#define get_group_id(dimension) ((long)blockIdx.x)
#define get_local_id(dimension) ((long)threadIdx.x)
"""


@contextmanager
def streams(problem: Problem) -> Iterator[Contender]:
    """``saxpy`` or ``affine`` in pieces, on pinned arrays of its own, so that no other contender gains."""
    *scalars, source = problem.inputs
    result = problem.outputs[0].array
    x, y = _on_pages_of_its_own(source), _on_pages_of_its_own(result)
    lanes = [
        (cp.cuda.Stream(non_blocking=True), cp.empty(_PIECE, x.dtype), cp.empty(_PIECE, y.dtype))
        for _ in range(_STREAMS)
    ]

    def run() -> None:
        for start, (stream, x_slot, y_slot) in zip(range(0, x.size, _PIECE), cycle(lanes)):
            x_host, y_host = x[start : start + _PIECE], y[start : start + _PIECE]
            x_device, y_device = x_slot[: x_host.size], y_slot[: y_host.size]
            with stream:
                x_device.set(x_host, stream)
                if problem.updates:
                    y_device.set(y_host, stream)
                    axpy_kernel(*scalars, x_device, y_device, y_device)
                else:
                    affine_kernel(x_device, y_device)
                y_device.get(stream, out=y_host, blocking=False)
        cp.cuda.Device().synchronize()

    with ExitStack() as stack:
        for array in (x, y):
            cp.cuda.runtime.hostRegister(array.ctypes.data, array.nbytes, 0)
            stack.callback(cp.cuda.runtime.hostUnregister, array.ctypes.data)
        yield Contender(
            "cupy streams",
            run,
            "peer",
            prepare=lambda: data.copy(y, result),
            collect=lambda: data.copy(result, y),
        )


def _on_pages_of_its_own(array: Data) -> Data:
    """A copy that shares no page with another array, since CUDA pins a page only once."""
    memory = np.empty(array.nbytes + 2 * mmap.PAGESIZE, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, memory, -memory.ctypes.data % mmap.PAGESIZE)
    data.copy(copy, array)
    return copy


def resident_jacobi(launch: Launch, steps: int) -> Contender:
    """Sweeps by the OpenCL kernel's own text, compiled as CUDA. ``launch`` is one sweep on host arrays."""
    *shape, grid, out = launch.args
    text = re.sub(r"__attribute__\(\(vec_type_hint\(.*\)\)\)", "", launch.kernel.source.text)
    kernel = cp.RawKernel(_OPENCL_IN_CUDA + text, launch.kernel.name)
    sizes = (launch.global_size // launch.local_size,), (launch.local_size,)
    height, width = map(np.int64, shape)
    start, spare = upload(grid), [cp.zeros(grid.shape, grid.dtype) for _ in range(2)]

    def run() -> None:
        source = start
        for step in range(steps):
            kernel(*sizes, (height, width, source, spare[step % 2]))
            source = spare[step % 2]
        cp.cuda.Device().synchronize()

    return Contender("cupy resident", run, "peer", collect=lambda: spare[(steps - 1) % 2].get(out=out))
