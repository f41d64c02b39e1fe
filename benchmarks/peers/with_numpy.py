"""NumPy and SciPy."""

import numpy as np
from scipy import ndimage, sparse, special

from benchmarks.data import Data


def saxpy(a: float, x: Data, y: Data) -> None:
    y += a * x


def black_scholes(
    spot: Data, strike: Data, years: Data, rate: float, volatility: float, call: Data, put: Data
) -> None:
    spread, discounted = volatility * np.sqrt(years), strike * np.exp(-rate * years)
    d1 = np.log(spot / discounted) / spread + spread / 2
    np.subtract(spot * special.ndtr(d1), discounted * special.ndtr(d1 - spread), out=call)
    np.add(call, discounted - spot, out=put)


def convolve2d(image: Data, weights: Data, out: Data) -> None:
    ndimage.convolve(image, weights, out, mode="constant")


def jacobi_step(grid: Data, out: Data) -> None:
    out[0], out[-1], out[:, 0], out[:, -1] = grid[0], grid[-1], grid[:, 0], grid[:, -1]
    inner = np.add(grid[:-2, 1:-1], grid[2:, 1:-1], out=out[1:-1, 1:-1])
    inner += grid[1:-1, :-2]
    inner += grid[1:-1, 2:]
    inner *= 0.25


def escape_counts(cr: Data, ci: Data, limit: int) -> Data:
    """Iterate only the points that have not escaped yet."""
    counts, left = np.full(cr.size, limit, np.int32), np.arange(cr.size)
    zr, zi = np.zeros_like(cr), np.zeros_like(ci)
    for step in range(1, limit):
        zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
        inside = zr * zr + zi * zi <= 4
        counts[left[~inside]] = step
        left, zr, zi, cr, ci = left[inside], zr[inside], zi[inside], cr[inside], ci[inside]
    return counts


def mandelbrot(left: float, bottom: float, dx: float, dy: float, limit: int, out: Data) -> None:
    y, x = np.indices(out.shape, np.float32).reshape(2, -1)
    out[:] = escape_counts(left + x * dx, bottom + y * dy, limit).reshape(out.shape)


def histogram(values: Data, counts: Data) -> None:
    counts[:] = np.histogram(values, counts.size, (0, 1))[0]


def spmv(data: Data, indices: Data, indptr: Data, x: Data, y: Data) -> None:
    y[:] = sparse.csr_array((data, indices, indptr), (y.size, x.size)) @ x


def matmul(a: Data, b: Data, c: Data) -> None:
    np.matmul(a, b, out=c)


def pull(points: Data, positions: Data, masses: Data, softening: float) -> Data:
    """The acceleration at each of ``points``."""
    apart = np.ascontiguousarray(positions.T) - points[:, :, None]
    squared = np.einsum("iaj,iaj->ij", apart, apart) + softening**2
    return np.einsum("iaj,ij->ia", apart, masses / (squared * np.sqrt(squared)))


def nbody(positions: Data, masses: Data, softening: float, out: Data, block: int = 64) -> None:
    for start in range(0, len(out), block):
        out[start : start + block] = pull(positions[start : start + block], positions, masses, softening)


def transcendental(x: Data, out: Data) -> None:
    np.add(np.exp(x) * np.sin(x), np.log(x + 1), out=out)


def axpy(a: float, x: Data, y: Data, out: Data) -> None:
    np.add(np.multiply(a, x, out=out), y, out=out)


def summed(x: Data, out: Data) -> None:
    out[0] = x.sum()
