"""Draw a valley of the Mandelbrot set. Needs Matplotlib.

Usage: python examples/mandelbrot_picture.py [picture.png]
"""

import sys

import numpy as np
from matplotlib import pyplot

import splitcl
from splitcl import kernels

path = sys.argv[1] if len(sys.argv) > 1 else "mandelbrot.png"
width, height, limit = 1200, 800, 1000

# Compute at twice the size, and average the colours down for smooth edges.
counts = kernels.mandelbrot(
    2 * width, 2 * height, extent=(-0.7545, -0.7365, 0.107, 0.119), max_iterations=limit, dtype=np.float64
)
fastest = splitcl.reduce("min", "n", n=counts)
shade = splitcl.evaluate(
    "where(n < limit, log(n / fastest) / log(limit / fastest), 0)", n=counts, limit=limit, fastest=fastest
)
colours = pyplot.colormaps["magma"](shade, bytes=True).reshape(height, 2, width, 2, 4).mean(axis=(1, 3))
pyplot.imsave(path, colours.astype(np.uint8), origin="lower")

inside = splitcl.reduce("sum", "n == limit", n=counts, limit=limit) / counts.size
print(f"Wrote {path}: {inside:.1%} of it is inside the set.")
