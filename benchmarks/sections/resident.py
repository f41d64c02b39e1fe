"""Arrays that stay on the devices."""

import math

import numpy as np

import splitcl
from benchmarks.data import Data, Output
from benchmarks.harness import Bench, Case, Contender
from benchmarks.launches import division, report_of
from benchmarks.peers import with_numpy
from benchmarks.peers.lineup import has_cupy
from benchmarks.workloads import BY_NAME

_MODULUS = 1_000_003
_HUGE = f"""
__kernel void count(__global uint *a) {{ a[get_global_id(0)] = get_global_id(0) % {_MODULUS}; }}
__kernel void update(__global uint *a) {{ a[get_global_id(0)] = 3 * a[get_global_id(0)] + 1; }}
"""


def jacobi(bench: Bench) -> None:
    """200 Jacobi sweeps on `Array`s, against the same kernel on resident CuPy arrays."""
    steps = 10 if bench.quick else 200
    problem = BY_NAME["jacobi_step"].problem(bench.pick(quick=300, cpu=4096, gpu=16384) ** 2)
    grid, out = problem.arguments
    start, spare = splitcl.asarray(grid), [splitcl.zeros(grid.shape, grid.dtype) for _ in range(2)]
    last = spare[(steps - 1) % 2]

    def sweep() -> None:
        source = start
        for step in range(steps):
            source = splitcl.kernels.jacobi_step(source, out=spare[step % 2])

    def expected(at: Data) -> Data:
        return np.array([_after(grid, *divmod(int(index), len(grid)), steps) for index in at])

    contenders = [
        Contender(
            "splitcl",
            sweep,
            warmups=1,
            collect=lambda: np.copyto(out, last),
            describe=lambda: division(report_of(sweep)),
        )
    ]
    if has_cupy(bench):
        with bench.attempt("jacobi with cupy"):
            from benchmarks.peers.tuned_cupy import resident_jacobi

            contenders.append(resident_jacobi(problem.launch, steps))
    output = Output(out, expected, blank=0, samples=12)  # the spare arrays start as zeros
    case = Case("sweeps", grid.size, 2 * steps * grid.nbytes, output.reset, output.verify)
    bench.compare(case, contenders)


def _after(grid: Data, y: int, x: int, steps: int) -> float:
    """One cell after some sweeps, from the patch that can reach it."""
    top, left = max(y - steps, 0), max(x - steps, 0)
    patch = grid[top : y + steps + 1, left : x + steps + 1].copy()
    other = np.empty_like(patch)
    for _ in range(steps):
        with_numpy.jacobi_step(patch, other)
        patch, other = other, patch
    return patch[y - top, x - left]


def huge(bench: Bench) -> None:
    """A 24 GiB `Array`, above a GPU's largest buffer (with no GPU, 1 GiB): filled, updated twice, verified."""
    size = bench.pick(quick=3 * 10**6, cpu=2**28, gpu=6 * 2**30)
    array = splitcl.empty(size, np.uint32)
    count, update = (splitcl.Kernel(_HUGE, name) for name in ("count", "update"))
    reports = [kernel(array, global_size=size) for kernel in (count, update, update)]

    cycles, rest = divmod(size, _MODULUS)
    right = 9 * (cycles * math.comb(_MODULUS, 2) + math.comb(rest, 2)) + 4 * size
    if (found := int(splitcl.reduce("sum", "a", a=array))) != right:
        raise AssertionError(f"the Array sums to {found}, not {right}")
    for start in np.linspace(0, size - 4096, 97).astype(np.int64):
        np.testing.assert_array_equal(
            array[start : start + 4096], np.arange(start, start + 4096) % _MODULUS * 9 + 4
        )

    seconds, first, note = reports[2].seconds, reports[1].seconds, division(reports[2])
    bench.record("update", "splitcl", [seconds], size=size, nbytes=2 * array.nbytes, first=first, note=note)
    bench.record("verified", "splitcl", [array.nbytes / 2**30], unit="GiB", size=size)
