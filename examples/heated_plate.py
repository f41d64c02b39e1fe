"""Find the steady temperature of a square plate with one edge at 100 degrees and three at 0.

The two grids stay on the devices for all sweeps. By symmetry, the centre must settle at 25 degrees.
"""

import numpy as np

import splitcl
from splitcl import kernels

size, tolerance, batch = 101, 1e-6, 500

start = np.zeros((size, size))
start[0] = 100
grid, previous = splitcl.asarray(start), splitcl.empty(start.shape, start.dtype)

sweeps, change = 0, np.inf
while change > tolerance:
    for _ in range(batch):
        grid, previous = kernels.jacobi_step(grid, out=previous), grid
    sweeps += batch
    change = splitcl.reduce("max", "abs(new - old)", new=grid, old=previous)

centre = np.asarray(grid)[size // 2, size // 2]
print(f"After {sweeps:,} sweeps the centre is at {centre:.2f} degrees.")
