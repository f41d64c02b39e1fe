"""Ready kernels as plain functions. Their sources are the ``.cl`` files of ``kernels/``.

Each takes ndarrays or ``splitcl.Array``s, and passes ``devices``, ``shares``, ``memory`` and
``progress`` on to its launch. A new result is an ``Array`` if any operand is one.
"""

from splitcl.kernels.algebra import matmul, saxpy, spmv
from splitcl.kernels.counting import histogram
from splitcl.kernels.models import black_scholes, mandelbrot, nbody
from splitcl.kernels.stencils import convolve2d, jacobi_step

__all__ = [
    "black_scholes",
    "convolve2d",
    "histogram",
    "jacobi_step",
    "mandelbrot",
    "matmul",
    "nbody",
    "saxpy",
    "spmv",
]
