"""What splitcl itself costs."""

import time

import numpy as np

import splitcl
from benchmarks import data
from benchmarks.harness import WARMUPS, Bench, Contender
from benchmarks.machine import labelled_devices
from benchmarks.peers.opencl import Plain, plain_peers
from benchmarks.problem import chosen
from benchmarks.workloads import BY_NAME, KERNELS

_STREAMING = ("saxpy", "convolve2d", "histogram")
_STAGES = 28  # of seven lines each


def overhead(bench: Bench) -> None:
    """A warm launch on 1,000 elements, against a plain pyopencl round trip: make buffers, launch, read back."""
    problem = BY_NAME["saxpy"].problem(1000)
    launch = problem.launch
    kernel, args, size, group = launch.kernel, launch.args, launch.global_size, launch.local_size
    contenders = [
        Contender("splitcl", lambda: kernel(*args, global_size=size, local_size=group), warmups=10 * WARMUPS),
        problem.adaptive("kernels.saxpy", "variant"),
        *(
            Contender(f"pyopencl {label}", Plain(problem, device).round_trip, "peer", WARMUPS)
            for label, device in labelled_devices().items()
        ),
    ]
    bench.compare(problem.case(), contenders, rounds=15)


def in_place(bench: Bench) -> None:
    """splitcl on the CPU alone, against plain pyopencl in place."""
    for workload in chosen(bench, KERNELS, _STREAMING):
        with bench.attempt(workload.name):
            problem = workload.problem(min(workload.cpu, workload.large(bench)))
            contenders = [problem.fixed("splitcl", "splitcl", devices="cpu"), *plain_peers(problem, "cpu")]
            bench.compare(problem.case(), contenders, rounds=8)


def scaling(bench: Bench) -> None:
    """Ten times the data, from a size that no cache holds."""
    linear = [workload for workload in KERNELS if workload.exponent == 1]
    for workload in chosen(bench, linear, _STREAMING):
        small = workload.large(bench) * 2 // 5
        for size in (small, 10 * small):
            with bench.attempt(workload.name, size):
                problem = workload.problem(size)
                bench.compare(problem.case(), [problem.adaptive()])


def planning(bench: Bench) -> None:
    """Parsing and planning a kernel of 200 lines that has not been seen before."""
    x, out = data.filled(10**6), data.filled(10**6)
    seconds = []
    for salt in range(6):
        source, began = _long_kernel(salt), time.perf_counter()
        plan = splitcl.Kernel(source).plan(np.int32(x.size), x, out, global_size=x.size)
        seconds.append(time.perf_counter() - began)
        if plan.refusal:
            raise AssertionError(f"the kernel would run unsplit: {plan.refusal}")
    bench.record("parse and plan", "splitcl", seconds[1:], first=seconds[0], size=source.count("\n"))


def _long_kernel(salt: int) -> str:
    stages = "".join(
        f"""    // Stage {stage}.
    for (int k = -{stage % 5}; k <= {stage % 3}; k++) {{
        const int j = clamp(i + k * {stage + salt}, 0, n - 1);
        if (j % 2 == {stage % 2}) sum += x[j] * {stage}.5f;
        else sum -= sqrt(fabs(sum));
    }}
    sum = fmin(sum, {1000 + salt}.0f);
"""
        for stage in range(_STAGES)
    )
    return f"""__kernel void long_kernel(int n, __global const float *x, __global float *out) {{
    const int i = get_global_id(0); float sum = 0;
{stages}    if (i < n) out[i] = sum;
}}
"""
