"""Numba on every core, with fast maths, and with float32 constants so that nothing widens to float64."""

import math

import numpy as np
from numba import float32, njit, prange

from benchmarks.data import CORES, Data

parallel = njit(parallel=True, fastmath=True, error_model="numpy")

_BLOCK = 4096


@parallel
def saxpy(a: float, x: Data, y: Data) -> None:
    for i in prange(x.size):
        y[i] += a * x[i]


@parallel
def black_scholes(
    spot: Data, strike: Data, years: Data, rate: float, volatility: float, call: Data, put: Data
) -> None:
    half, scale = float32(0.5), float32(-math.sqrt(0.5))
    for i in prange(spot.size):
        spread, discounted = volatility * math.sqrt(years[i]), strike[i] * math.exp(-rate * years[i])
        d1 = math.log(spot[i] / discounted) / spread + half * spread
        price = half * (spot[i] * math.erfc(scale * d1) - discounted * math.erfc(scale * (d1 - spread)))
        call[i], put[i] = price, price + discounted - spot[i]


@parallel
def convolve2d(image: Data, weights: Data, out: Data) -> None:
    """Each weight adds a shifted row to a row of the result, which vectorises and stays in the cache."""
    height, width = image.shape
    for y in prange(height):
        out[y] = 0
        for i in range(weights.shape[0]):
            row = y + weights.shape[0] // 2 - i
            if 0 <= row < height:
                for j in range(weights.shape[1]):
                    shift, weight = weights.shape[1] // 2 - j, weights[i, j]
                    source, target = image[row, max(shift, 0) :], out[y, max(-shift, 0) :]
                    for x in range(width - abs(shift)):
                        target[x] += weight * source[x]


@parallel
def jacobi_step(grid: Data, out: Data) -> None:
    height, width = grid.shape
    for x in range(width):
        out[0, x], out[-1, x] = grid[0, x], grid[-1, x]
    for y in prange(height - 2):
        above, row, below, target = grid[y], grid[y + 1], grid[y + 2], out[y + 1]
        target[0], target[-1] = row[0], row[-1]
        for x in range(width - 2):
            target[x + 1] = float32(0.25) * (above[x + 1] + below[x + 1] + row[x] + row[x + 2])


@parallel
def mandelbrot(left: float, bottom: float, dx: float, dy: float, limit: int, out: Data) -> None:
    """Rows are dealt to the cores in turn, since those in the middle cost the most."""
    for core in prange(CORES):
        for y in range(core, out.shape[0], CORES):
            for x in range(out.shape[1]):
                cr, ci = left + float32(x) * dx, bottom + float32(y) * dy
                zr, zi, count = float32(0), float32(0), 0
                while count < limit and zr * zr + zi * zi <= float32(4):
                    zr, zi = zr * zr - zi * zi + cr, (zr + zr) * zi + ci
                    count += 1
                out[y, x] = count


@parallel
def _counts_by_core(values: Data, bins: int) -> Data:
    counts = np.empty((CORES, bins), np.int64)
    for core in prange(CORES):
        own = np.zeros(bins, np.int64)
        for value in values[core * values.size // CORES : (core + 1) * values.size // CORES]:
            if float32(0) <= value <= float32(1):
                own[np.uint64(min(int(value * float32(bins)), bins - 1))] += 1
        counts[core] = own
    return counts


def histogram(values: Data, counts: Data) -> None:
    _counts_by_core(values, counts.size).sum(axis=0, out=counts)


@parallel
def spmv(data: Data, indices: Data, indptr: Data, x: Data, y: Data) -> None:
    for row in prange(y.size):
        result = float32(0)
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            result += data[k] * x[np.uint32(indices[k])]
        y[row] = result


@parallel
def matmul(a: Data, b: Data, c: Data) -> None:
    for i in prange(a.shape[0]):
        c[i] = 0
        for k in range(a.shape[1]):
            factor = a[i, k]
            for j in range(b.shape[1]):
                c[i, j] += factor * b[k, j]


@parallel
def _pull(x: Data, y: Data, z: Data, masses: Data, softening: float, out: Data) -> None:
    for i in prange(masses.size):
        ax, ay, az = float32(0), float32(0), float32(0)
        for j in range(masses.size):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            squared = dx * dx + dy * dy + dz * dz + softening * softening
            pull = masses[j] / (squared * math.sqrt(squared))
            ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


def nbody(positions: Data, masses: Data, softening: float, out: Data) -> None:
    _pull(*np.ascontiguousarray(positions.T), masses, softening, out)


@parallel
def transcendental(x: Data, out: Data) -> None:
    for i in prange(x.size):
        out[i] = math.exp(x[i]) * math.sin(x[i]) + math.log(x[i] + float32(1))


@parallel
def axpy(a: float, x: Data, y: Data, out: Data) -> None:
    for i in prange(x.size):
        out[i] = a * x[i] + y[i]


@parallel
def affine(x: Data, out: Data) -> None:
    for i in prange(x.size):
        out[i] = float32(3) * x[i] + float32(1)


@parallel
def summed(x: Data, out: Data) -> None:
    """Blocks are summed in float32, and their sums in float64, to be as exact as NumPy."""
    result = 0.0
    for block in prange(-(-x.size // _BLOCK)):
        part, subtotal = x[block * _BLOCK : (block + 1) * _BLOCK], float32(0)
        for i in range(part.size):
            subtotal += part[i]
        result += subtotal
    out[0] = result
