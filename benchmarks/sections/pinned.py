"""Launches on page-locked arrays, which leave the CPU free to compute beside the GPU."""

from contextlib import ExitStack

import splitcl
from benchmarks.harness import Bench
from benchmarks.launches import division, report_of
from benchmarks.peers.lineup import has_cupy, library_peers
from benchmarks.peers.opencl import plain_peers
from benchmarks.problem import Problem, chosen
from benchmarks.sections.split import each_alone
from benchmarks.workloads import AFFINE, BY_NAME


def run(bench: Bench) -> None:
    """`3 * x + 1` and saxpy on pinned arrays, against CuPy with hand-written streams and the CPU's peers."""
    for workload in chosen(bench, (AFFINE, BY_NAME["saxpy"])):
        with bench.attempt(workload.name):
            _compare(bench, workload.problem(AFFINE.large(bench)))


def _compare(bench: Bench, problem: Problem) -> None:
    with ExitStack() as stack:
        stack.enter_context(splitcl.pinned(*problem.arrays))
        contenders = [problem.adaptive(), *library_peers(bench, problem, ["numba"])]
        if problem.name == "saxpy":
            contenders += plain_peers(problem, "cpu")
        if has_cupy(bench):
            with bench.attempt(f"{problem.name} with cupy streams"):
                from benchmarks.peers.tuned_cupy import streams

                contenders.append(stack.enter_context(streams(problem)))
        if bench.has_gpu:
            contenders += each_alone(problem)
        bench.compare(problem.case(), contenders, rounds=4)

        problem.reset()
        report = report_of(problem.solve)
        problem.verify()
        note = f"the part of one launch's working time with two devices busy; {division(report)}"
        bench.record(
            f"{problem.name} overlap", "splitcl", [report.overlap], unit="", size=problem.size, note=note
        )
