"""splitcl with default settings against its peers, from ordinary arrays to ordinary arrays."""

from dataclasses import replace
from unittest import mock

from benchmarks import data
from benchmarks.harness import Bench, Contender
from benchmarks.peers.lineup import library_peers
from benchmarks.peers.opencl import plain_peers
from benchmarks.problem import Problem, Workload, chosen
from benchmarks.workloads import EXPRESSIONS, KERNELS
from splitcl.runtime import autopin

_PINNED_FROM = 10**6  # elements; smaller arrays are never pinned unasked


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
            ours = [problem.adaptive()]
            if bench.has_gpu and size >= _PINNED_FROM:
                ours = [_on_its_own_arrays(workload.problem(size), problem), _staged(problem)]
            bench.compare(problem.case(), [*ours, *peers])


def _on_its_own_arrays(own: Problem, shared: Problem) -> Contender:
    """splitcl pins the arrays of a loop, and NVIDIA's driver would then copy them faster for a peer too."""

    def collect() -> None:
        for target, source in zip(shared.outputs, own.outputs, strict=True):
            data.copy(target.array, source.array)

    return replace(own.adaptive(), prepare=own.reset, collect=collect)


def _staged(problem: Problem) -> Contender:
    """What splitcl does with arrays that it has not seen before."""

    def solve() -> None:
        with mock.patch.object(autopin, "room", int):
            problem.solve()

    return replace(problem, solve=solve).adaptive("staged", "variant")
