"""CuPy, from host arrays to host arrays. Elementwise work is fused, and device memory comes from its pool."""

import cupy as cp
import numpy as np
from cupyx.scipy import ndimage, sparse

from benchmarks.data import Data

axpy_kernel = cp.ElementwiseKernel("T a, T x, T y", "T out", "out = a * x + y", "axpy")
affine_kernel = cp.ElementwiseKernel("T x", "T out", "out = 3 * x + 1", "affine")
_transcendental = cp.ElementwiseKernel("T x", "T out", "out = exp(x) * sin(x) + log(x + 1)", "transcendental")
_black_scholes = cp.ElementwiseKernel(
    "T spot, T strike, T years, T rate, T volatility",
    "T call, T put",
    """
    const T spread = volatility * sqrt(years), discounted = strike * exp(-rate * years);
    const T d1 = log(spot / discounted) / spread + spread / 2;
    call = spot * normcdff(d1) - discounted * normcdff(d1 - spread);
    put = call + discounted - spot;
    """,
    "black_scholes",
)
_jacobi_step = cp.ElementwiseKernel(
    "raw T grid, int32 side",
    "T out",
    """
    const int y = i / side, x = i % side;
    const bool inner = y > 0 && x > 0 && y < side - 1 && x < side - 1;
    out = inner ? (grid[i - side] + grid[i + side] + grid[i - 1] + grid[i + 1]) / 4 : grid[i];
    """,
    "jacobi_step",
)
_mandelbrot = cp.ElementwiseKernel(
    "float32 left, float32 bottom, float32 dx, float32 dy, int32 limit, int32 width",
    "int32 out",
    """
    const float cr = left + (float)(i % width) * dx, ci = bottom + (float)(i / width) * dy;
    float zr = 0, zi = 0;
    int count = 0;
    for (; count < limit && zr * zr + zi * zi <= 4; count++) {
        const float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
    }
    out = count;
    """,
    "mandelbrot",
)
_nbody = cp.RawKernel(
    """
    extern "C" __global__ void nbody(int n, const float4 *bodies, float softening, float3 *out) {
        __shared__ float4 tile[128];
        const int i = blockIdx.x * 128 + threadIdx.x;
        const float4 own = bodies[min(i, n - 1)];
        float3 sum = {0, 0, 0};
        for (int first = 0; first < n; first += 128) {
            __syncthreads();
            tile[threadIdx.x] = first + threadIdx.x < n ? bodies[first + threadIdx.x] : make_float4(0, 0, 0, 0);
            __syncthreads();
            #pragma unroll 8
            for (int j = 0; j < 128; j++) {
                const float dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z;
                const float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + softening * softening);
                const float pull = tile[j].w * inverse * inverse * inverse;
                sum.x += pull * dx, sum.y += pull * dy, sum.z += pull * dz;
            }
        }
        if (i < n) out[i] = sum;
    }
    """,
    "nbody",
)


def upload(array: Data) -> cp.ndarray:
    """Unlike ``cupy.asarray``, this makes no pinned copy of the whole array on the way."""
    on_device = cp.empty(array.shape, array.dtype)
    on_device.set(array)
    return on_device


def saxpy(a: float, x: Data, y: Data) -> None:
    axpy(a, x, y, y)


def black_scholes(
    spot: Data, strike: Data, years: Data, rate: float, volatility: float, call: Data, put: Data
) -> None:
    calls, puts = _black_scholes(upload(spot), upload(strike), upload(years), rate, volatility)
    calls.get(out=call)
    puts.get(out=put)


def convolve2d(image: Data, weights: Data, out: Data) -> None:
    ndimage.convolve(upload(image), upload(weights), mode="constant").get(out=out)


def jacobi_step(grid: Data, out: Data) -> None:
    _jacobi_step(upload(grid), len(grid), cp.empty(out.shape, out.dtype)).get(out=out)


def mandelbrot(left: float, bottom: float, dx: float, dy: float, limit: int, out: Data) -> None:
    _mandelbrot(left, bottom, dx, dy, limit, out.shape[1], cp.empty(out.shape, out.dtype)).get(out=out)


def histogram(values: Data, counts: Data) -> None:
    cp.histogram(upload(values), counts.size, (0, 1))[0].get(out=counts)


def spmv(data: Data, indices: Data, indptr: Data, x: Data, y: Data) -> None:
    matrix = sparse.csr_matrix((upload(data), upload(indices), upload(indptr)), shape=(y.size, x.size))
    matrix.has_canonical_format = True  # a product needs no sorting first
    (matrix @ upload(x)).get(out=y)


def matmul(a: Data, b: Data, c: Data) -> None:
    (upload(a) @ upload(b)).get(out=c)


def nbody(positions: Data, masses: Data, softening: float, out: Data) -> None:
    bodies, result = upload(np.column_stack([positions, masses])), cp.empty(out.shape, out.dtype)
    _nbody((-(-masses.size // 128),), (128,), (np.int32(masses.size), bodies, softening, result))
    result.get(out=out)


def transcendental(x: Data, out: Data) -> None:
    _transcendental(upload(x)).get(out=out)


def axpy(a: float, x: Data, y: Data, out: Data) -> None:
    axpy_kernel(a, upload(x), upload(y)).get(out=out)


def summed(x: Data, out: Data) -> None:
    out[0] = upload(x).sum().get()
