"""What can only be measured in a new process."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench
from benchmarks.workloads import BY_NAME

_STARTUP = """
import time
began = time.perf_counter()
import numpy as np, splitcl
x, y = np.ones((2, 1000), np.float32)
splitcl.kernels.saxpy(2.0, x, y)
seconds = time.perf_counter() - began
assert (y == 3).all()
print(seconds)
"""


def startup(bench: Bench) -> None:
    """`import splitcl` and a first small result, in a new process, with the drivers' caches warm."""
    first, *seconds = (_python("-c", _STARTUP) for _ in range(2 if bench.quick else 4))
    bench.record("import to result", "splitcl", seconds, size=1000, first=first)


def memory(bench: Bench) -> None:
    """Peak resident host memory beyond the user's arrays, over launches of saxpy by every path."""
    if sys.platform != "linux":
        return bench.skip("peak", "it is read from /proc")
    size = BY_NAME["saxpy"].large(bench)
    before, peak = _python("-m", "benchmarks.peak_memory", str(size))
    note = "from after the import and the listing of devices; it includes the drivers' compilers"
    bench.record("growth", "splitcl", [(peak - before) / 2**20], unit="MiB", size=size, note=note)
    bench.record("whole process", "splitcl", [peak / 2**20], unit="MiB", size=size, role="reference")


def _python(*arguments: str) -> Any:
    """Run Python beside the suite, and return the JSON of its last line."""
    command, root = [sys.executable, *arguments], Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=120, check=False)
    if done.returncode:
        raise RuntimeError(f"the child process ended with status {done.returncode}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])
