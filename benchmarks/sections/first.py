"""The first large launch of a kernel, when splitcl knows next to nothing about its rates."""

from dataclasses import replace
from functools import partial

import numpy as np

import splitcl
from benchmarks import data
from benchmarks.data import Data, Output
from benchmarks.harness import Bench
from benchmarks.problem import Problem, Workload, chosen
from benchmarks.workloads import KERNELS

_STEPS = 16_000
_KEPLER = f"""
__kernel void kepler(__global const float *mean, __global float *eccentric) {{
    const size_t i = get_global_id(0);
    float angle = 0;
    for (int step = 0; step < {_STEPS}; step++) angle = mean[i] + 0.5f * sin(angle);
    eccentric[i] = angle;
}}
"""


def _kepler(size: int) -> Problem:
    """A chain of scalar sines, on which a CPU under PoCL is about 1,000 times slower than a GPU."""
    mean, out = data.uniform(size, 0, 3), data.filled(size)

    def expected(at: Data) -> Data:
        angle = np.zeros(at.size)
        for _ in range(60):  # each step halves the error
            angle = mean[at] + 0.5 * np.sin(angle)
        return angle

    solve = partial(splitcl.Kernel(_KEPLER, "kepler"), mean, out, global_size=size)
    return Problem(solve, (mean,), [Output(out, expected)])


KEPLER = Workload("kepler", _kepler, gpu=10**7, cpu=2 * 10**4, trivial=10**3)


def run(bench: Bench) -> None:
    """The first launch of a kernel that has run once on each device at a small size, against a warm one."""
    for workload in chosen(bench, (*KERNELS, KEPLER), ("black_scholes", "nbody", "kepler")):
        with bench.attempt(workload.name):
            small = _under_another_name(workload.problem(workload.trivial // 2))
            for device in splitcl.devices():
                small.solve(devices=[device])
            problem = workload.problem(workload.large(bench))
            bench.compare(problem.case(), [_under_another_name(problem).adaptive()], rounds=2)


def _under_another_name(problem: Problem) -> Problem:
    """The same launch, of a kernel for which neither splitcl nor a driver has anything cached."""
    kernel = problem.launch.kernel
    name = f"{kernel.name}_anew"
    source = replace(kernel.source, text=kernel.source.text.replace(f"void {kernel.name}(", f"void {name}("))
    launch = replace(problem.launch, kernel=splitcl.Kernel(source, name, access=kernel.access))

    def solve(**options: object) -> None:
        launch(**options)
        problem.finish(launch.args)

    return replace(problem, solve=solve)
