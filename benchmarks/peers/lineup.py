"""Gathers the peers of a problem."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec

from benchmarks.harness import Bench, Contender
from benchmarks.problem import Problem

LIBRARIES = ("numpy", "numexpr", "numba", "cupy")

#: Where a library hands the work to another.
_NAMES = {
    ("numpy", "convolve2d"): "scipy",
    ("numpy", "spmv"): "scipy",
    ("numpy", "matmul"): "numpy (BLAS)",
    ("cupy", "matmul"): "cupy (cuBLAS)",
}


def has_cupy(bench: Bench) -> bool:
    return bench.has_gpu and find_spec("cupy") is not None


def library_peers(bench: Bench, problem: Problem, libraries: Sequence[str] = LIBRARIES) -> list[Contender]:
    """A contender for each library that does this workload. One that does not import is a failure."""
    peers = []
    for library in libraries:
        if library != "cupy" or has_cupy(bench):
            with bench.attempt(f"{problem.name} with {library}", problem.size):
                if function := getattr(import_module(f"benchmarks.peers.with_{library}"), problem.name, None):
                    name = _NAMES.get((library, problem.name), library)
                    peers.append(Contender(name, partial(function, *problem.arguments), "peer"))
    return peers
