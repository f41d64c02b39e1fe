"""Prints this process's resident bytes before some launches and at their peak, without its arrays."""

import mmap
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import splitcl
from benchmarks.harness import WARMUPS
from benchmarks.problem import Problem
from benchmarks.workloads import BY_NAME


def _resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def _launch_every_way(problem: Problem, devices: int) -> None:
    for options in [{}] * WARMUPS + [{"shares": (1,) * devices, "memory": way} for way in ("auto", "copy")]:
        problem.reset()
        problem.solve(**options)
        problem.verify()


def main(size: int) -> None:
    devices, problem = len(splitcl.devices()), BY_NAME["saxpy"].problem(size)
    arrays = sum(array.nbytes for array in problem.arrays)
    before = peak = _resident()
    with ThreadPoolExecutor(1) as pool:
        launches = pool.submit(_launch_every_way, problem, devices)
        while not launches.done():
            peak = max(peak, _resident())
            time.sleep(0.002)
        launches.result()
    print([before - arrays, peak - arrays])


if __name__ == "__main__":
    main(int(sys.argv[1]))
