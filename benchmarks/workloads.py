"""The ready kernels and the expressions as workloads, in float32. References are NumPy's, in float64.

A size counts the elements of the result, but the values of ``histogram``, the stored entries of ``spmv``
and the bodies of ``nbody``.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import splitcl
from benchmarks.data import Data, Output, filled, in_parts, total, uniform
from benchmarks.peers import with_numpy
from benchmarks.problem import Problem, Workload
from splitcl import kernels

GIB = 2**28  # float32 elements
TRANSCENDENTAL = "exp(x) * sin(x) + log(x + 1)"

_TAPS, _BINS, _ROW_ENTRIES, _BAND, _ITERATIONS = 11, 256, 16, 4096, 256
_EXTENT = (-2.0, 1.0, -1.5, 1.5)


def _wide(array: Data) -> Data:
    return array.astype(np.float64)


def _square(size: int) -> tuple[int, int]:
    return math.isqrt(size), math.isqrt(size)


def saxpy(size: int) -> Problem:
    a, x, y = np.float32(2), uniform(size, 1, 2), filled(size)
    output = Output(y, lambda at: a * _wide(x[at]) - 1, blank=-1)
    return Problem(partial(kernels.saxpy, 2.0, x, y), (a, x), [output], updates=True)


def black_scholes(size: int) -> Problem:
    arrays = uniform(size, 5, 30, 1), uniform(size, 1, 100, 2), uniform(size, 0.25, 10, 3)
    market = np.float32(0.02), np.float32(0.3)
    out = filled(size), filled(size)

    def expected(which: int, at: Data) -> Data:
        prices = np.empty((2, at.size))
        with_numpy.black_scholes(*(_wide(array[at]) for array in arrays), *market, *prices)
        return prices[which]

    outputs = [Output(out[which], partial(expected, which), atol=1e-4) for which in (0, 1)]
    return Problem(partial(kernels.black_scholes, *arrays, *market, out=out), (*arrays, *market), outputs)


def convolve2d(size: int) -> Problem:
    image, out = uniform(_square(size), 0, 1), filled(_square(size))
    weights = uniform((_TAPS, _TAPS), 0, 1, 1)

    def expected(at: Data) -> Data:
        reach = _TAPS // 2 - np.arange(_TAPS)
        y, x = (index[:, None, None] for index in np.unravel_index(at, image.shape))
        y, x, last = y + reach[:, None], x + reach, len(image) - 1
        inside = (y >= 0) & (y <= last) & (x >= 0) & (x <= last)
        return (_wide(image[y.clip(0, last), x.clip(0, last)]) * inside * weights).sum(axis=(1, 2))

    solve = partial(kernels.convolve2d, image, weights, "same", out=out)
    return Problem(solve, (image, weights), [Output(out, expected)])


def jacobi_step(size: int) -> Problem:
    grid, out = uniform(_square(size), 1, 2), filled(_square(size))

    def expected(at: Data) -> Data:
        side, flat = len(grid), grid.reshape(-1)
        around = sum(_wide(flat.take(at + step, mode="clip")) for step in (-side, side, -1, 1))
        y, x = np.divmod(at, side)
        return np.where((np.minimum(y, x) > 0) & (np.maximum(y, x) < side - 1), around / 4, flat[at])

    return Problem(partial(kernels.jacobi_step, grid, out=out), (grid,), [Output(out, expected)])


def mandelbrot(size: int) -> Problem:
    out = filled(_square(size), dtype=np.int32)
    left, right, bottom, top = _EXTENT
    view = np.array([left, bottom, (right - left) / len(out), (top - bottom) / len(out)], np.float32)

    def expected(at: Data) -> Data:
        y, x = (index.astype(np.float32) for index in np.unravel_index(at, out.shape))
        return with_numpy.escape_counts(view[0] + x * view[2], view[1] + y * view[3], _ITERATIONS)

    solve = partial(kernels.mandelbrot, *out.shape, extent=_EXTENT, max_iterations=_ITERATIONS, out=out)
    # A peer's fused multiply-add changes the counts of some pixels at the set's edge.
    return Problem(solve, (*view, _ITERATIONS), [Output(out, expected, blank=-1, outliers=0.01)])


def histogram(size: int) -> Problem:
    values, counts = uniform(size, 0, 1), filled(_BINS, dtype=np.int64)

    def solve(**options: Any) -> None:
        counts[:] = kernels.histogram(values, _BINS, (0, 1), **options)[0]

    def finish(args: Sequence[Any]) -> None:
        args[-1].sum(axis=0, out=counts)
        args[-1].fill(0)

    def expected(at: Data) -> Data:
        def count(part: slice) -> Data:  # exact, since the number of bins is a power of two
            return np.bincount((values[part] * _BINS).astype(np.intp), minlength=_BINS)

        return sum(in_parts(count, size, 1 << 18))[at]

    return Problem(solve, (values,), [Output(counts, expected, blank=-1, rtol=0, atol=0)], finish=finish)


def spmv(size: int) -> Problem:
    """A square matrix whose rows scatter their entries over a band beside the diagonal."""
    rows = max(size // _ROW_ENTRIES, 1)
    data, x, y = uniform(rows * _ROW_ENTRIES, 0, 1), uniform(rows, 0, 1, 1), filled(rows)
    indptr = np.arange(0, data.size + 1, _ROW_ENTRIES, np.int32)
    indices = np.empty((rows, _ROW_ENTRIES), np.int32)
    offsets = np.random.default_rng(2).integers(_BAND, size=(10_007, _ROW_ENTRIES), dtype=np.int32)
    offsets.sort()

    def scatter(part: slice) -> None:
        row = np.arange(part.start, part.stop, dtype=np.int32)[:, None]
        np.remainder(row + offsets[: len(row)], rows, out=indices[part])

    def expected(at: Data) -> Data:
        return (_wide(data.reshape(indices.shape)[at]) * x[indices[at]]).sum(axis=1)

    in_parts(scatter, rows, len(offsets))
    matrix = (data, indices.reshape(-1), indptr)
    return Problem(partial(kernels.spmv, matrix, x, out=y), (*matrix, x), [Output(y, expected)])


def matmul(size: int) -> Problem:
    a, b, c = uniform(_square(size), -1, 1), uniform(_square(size), -1, 1, 1), filled(_square(size))

    def expected(at: Data) -> Data:
        rows, columns = np.unravel_index(at, c.shape)
        return np.einsum("ik,ki->i", _wide(a[rows]), _wide(b[:, columns]))

    output = Output(c, expected, atol=1e-6 * len(a), samples=256)
    return Problem(partial(kernels.matmul, a, b, out=c), (a, b), [output])


def nbody(size: int) -> Problem:
    positions, masses = uniform((size, 3), -1, 1), uniform(size, 0.5 / size, 1.5 / size, 1)
    softening, out = np.float32(0.05), filled((size, 3))

    def expected(at: Data) -> Data:
        def pull(part: slice) -> Data:
            return with_numpy.pull(_wide(positions[at[part] // 3]), positions, masses, softening)

        return np.concatenate(in_parts(pull, at.size, 1))[np.arange(at.size), at % 3]

    output = Output(out, expected, rtol=1e-3, atol=1e-3, samples=32)
    solve = partial(kernels.nbody, positions, masses, softening, out=out)
    return Problem(solve, (positions, masses, softening), [output])


def _expression(text: str, reference: Callable[..., Data], size: int, **operands: Any) -> Problem:
    out = filled(size)

    def expected(at: Data) -> Data:
        return reference(*(_wide(value[at]) if value.ndim else value for value in operands.values()))

    solve = partial(splitcl.evaluate, text, out=out, **operands)
    return Problem(solve, tuple(operands.values()), [Output(out, expected)])


def transcendental(size: int) -> Problem:
    x = uniform(size, 0, 3)
    return _expression(TRANSCENDENTAL, lambda x: np.exp(x) * np.sin(x) + np.log(x + 1), size, x=x)


def axpy(size: int) -> Problem:
    x, y = uniform(size, 1, 2), uniform(size, 1, 2, 1)
    return _expression("a * x + y", lambda a, x, y: a * x + y, size, a=np.float32(2), x=x, y=y)


def affine(size: int) -> Problem:
    return _expression("3 * x + 1", lambda x: 3 * x + 1, size, x=uniform(size, 1, 2))


def summed(size: int) -> Problem:
    x, out = uniform(size, 0, 1), filled(1)

    def solve(**options: Any) -> None:
        out[0] = splitcl.reduce("sum", "x", x=x, **options)

    return Problem(solve, (x,), [Output(out, lambda at: np.array([total(x)]))])


KERNELS = (
    Workload("saxpy", saxpy, gpu=GIB, cpu=10**8),
    Workload("black_scholes", black_scholes, gpu=GIB, cpu=10**8),
    Workload("convolve2d", convolve2d, gpu=GIB, cpu=10**8),
    Workload("jacobi_step", jacobi_step, gpu=10**8, cpu=10**8),
    Workload("mandelbrot", mandelbrot, gpu=10**8, cpu=10**8),
    Workload("histogram", histogram, gpu=GIB, cpu=10**8),
    Workload("spmv", spmv, gpu=10**8, cpu=10**8),
    Workload("matmul", matmul, gpu=10**8, cpu=10**7, exponent=1.5),
    Workload("nbody", nbody, gpu=500_000, cpu=50_000, exponent=2, trivial=10**3),
)
EXPRESSIONS = (
    Workload("transcendental", transcendental, gpu=10**8, cpu=10**8),
    Workload("axpy", axpy, gpu=10**8, cpu=10**8),
    Workload("summed", summed, gpu=10**8, cpu=10**8),
)
AFFINE = Workload("affine", affine, gpu=2 * GIB, cpu=10**8)
BY_NAME = {workload.name: workload for workload in (*KERNELS, *EXPRESSIONS, AFFINE)}
