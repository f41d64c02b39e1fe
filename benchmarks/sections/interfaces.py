"""The same work through each of splitcl's interfaces."""

from dataclasses import replace
from functools import partial

import numpy as np

import splitcl
from benchmarks import data
from benchmarks.data import Output
from benchmarks.harness import WARMUPS, Bench, Case, Contender
from benchmarks.problem import Problem, chosen
from benchmarks.workloads import BY_NAME, KERNELS

_AXPY = """
__kernel void axpy(float a, __global const float *x, __global const float *y, __global float *out) {
    const size_t i = get_global_id(0);
    out[i] = a * x[i] + y[i];
}
"""
_BLOCKS = 4


def run(bench: Bench) -> None:
    """`a * x + y` through `Kernel`, `evaluate`, `Array`, `lazy` and `reduce`; each ready kernel on `Array`s."""
    for workload in chosen(bench, [BY_NAME["axpy"]]):
        for size in workload.sizes(bench):
            with bench.attempt(workload.name, size):
                _every_way(bench, workload.problem(size))
    for workload in chosen(bench, KERNELS):
        for size in workload.sizes(bench, [min(workload.large(bench), 100 * workload.trivial)]):
            with bench.attempt(workload.name, size):
                problem = workload.problem(size)
                bench.compare(problem.case(), [problem.adaptive("ndarray"), _on_arrays(problem)])


def _every_way(bench: Bench, problem: Problem) -> None:
    import dask.array as da

    a, x, y, out = problem.arguments
    kernel = splitcl.Kernel(_AXPY)
    direct = replace(problem, solve=partial(kernel, a, x, y, out, global_size=x.size))
    blocks = [da.from_array(array, -(-x.size // _BLOCKS), name=False) for array in (x, y)]

    def lazily() -> None:
        kernel.lazy(a, *blocks, da.empty_like(blocks[0]), global_size=x.size).store(out, lock=False)

    ways = [direct.adaptive("Kernel"), problem.adaptive("evaluate"), _on_arrays(direct)]
    bench.compare(problem.case(), [*ways, Contender("lazy", lazily, warmups=2)])

    def reduce() -> None:
        total.array[0] = splitcl.reduce("sum", "a * x + y", a=a, x=x, y=y)

    total = Output(data.filled(1), lambda at: np.array([a * data.total(x) + data.total(y)]))
    case = Case("axpy summed", x.size, x.nbytes + y.nbytes, total.reset, total.verify)
    bench.compare(case, [Contender("reduce", reduce, warmups=WARMUPS)])


def _on_arrays(problem: Problem) -> Contender:
    """The problem's launch with every array resident, so that a warm call moves nothing."""
    host = problem.launch.args
    args = tuple(splitcl.asarray(arg) if isinstance(arg, np.ndarray) else arg for arg in host)
    written = problem.launch.variant(splitcl.devices()[0]).written

    def prepare() -> None:
        for at in written:
            args[at][...] = host[at]

    def collect() -> None:
        for at in written:
            host[at][...] = args[at]
        problem.finish(host)

    return Contender("Array", replace(problem.launch, args=args), "splitcl", WARMUPS, prepare, collect)
