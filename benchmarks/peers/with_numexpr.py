"""numexpr. It has no sum here: its own runs on one thread, and in float32 is too inexact to verify."""

import numexpr

from benchmarks.data import Data
from benchmarks.workloads import TRANSCENDENTAL


def transcendental(x: Data, out: Data) -> None:
    numexpr.evaluate(TRANSCENDENTAL, {"x": x}, out=out)


def axpy(a: float, x: Data, y: Data, out: Data) -> None:
    numexpr.evaluate("a * x + y", {"a": a, "x": x, "y": y}, out=out)
