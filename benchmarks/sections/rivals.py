"""splitcl with default settings against its peers, from ordinary arrays to ordinary arrays."""

from __future__ import annotations

from benchmarks.harness import Bench
from benchmarks.peers.lineup import library_peers
from benchmarks.peers.opencl import plain_peers
from benchmarks.problem import Workload, chosen
from benchmarks.workloads import EXPRESSIONS, KERNELS


def kernels(bench: Bench) -> None:
    """The ready kernels against NumPy or SciPy, Numba, CuPy, and plain pyopencl on each device."""
    for workload in chosen(bench, KERNELS):
        _climb(bench, workload, with_pyopencl=True)


def expressions(bench: Bench) -> None:
    """`evaluate` and `reduce` against NumPy, numexpr, Numba and CuPy."""
    for workload in chosen(bench, EXPRESSIONS):
        _climb(bench, workload, with_pyopencl=False)


def _climb(bench: Bench, workload: Workload, *, with_pyopencl: bool) -> None:
    for size in workload.ladder(workload.sizes(bench)):
        with bench.attempt(workload.name, size):
            problem = workload.problem(size)
            peers = library_peers(bench, problem) + (plain_peers(problem) if with_pyopencl else [])
            bench.compare(problem.case(), [problem.adaptive(), *peers])
