"""The project's speed targets, each worked out from the rows."""

import operator
import statistics
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from benchmarks.results import Results
from benchmarks.rows import Role, Row, fastest, grouped, quantity, size_label
from benchmarks.workloads import BY_NAME

_SIX = ("saxpy", "black_scholes", "convolve2d", "mandelbrot", "histogram", "spmv")
_FIRST_LAUNCH_SECONDS = 0.1
_RELATIONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


class Missing(Exception):
    """The rows that a target needs were not measured."""


class Figure(NamedTuple):
    value: float
    detail: str = ""


class Figures:
    """Reads figures off the rows. A workload counts only at its large size, except in quick mode."""

    def __init__(self, results: Results) -> None:
        self._results = results

    def ours(self, section: str, case: str) -> Row:
        return _best(self._largest(section, case), "splitcl")

    def value(self, section: str, case: str) -> Figure:
        return Figure(self.ours(section, case).median)

    def rate(self, section: str, case: str) -> Figure:
        return Figure(self.ours(section, case).gigabytes_per_second, self.ours(section, case).note)

    def speedup(self, section: str, case: str, peer: str = "") -> Figure:
        rival = _best(self._largest(section, case), "peer", peer)
        return Figure(rival.median / self.ours(section, case).median, f"vs {rival.contender}")

    def mean_of_six(self) -> Figure:
        ratios = [self.speedup("kernels", case).value for case in _SIX]
        return Figure(statistics.geometric_mean(ratios), " ".join(f"{ratio:.2f}" for ratio in ratios))

    def least_of_six(self) -> Figure:
        return min(Figure(self.speedup("kernels", case).value, case) for case in _SIX)

    def adaptive_split(self) -> Figure:
        ratios = [
            Figure(
                _best(rows, "variant").median / _best(rows, "splitcl").median, f"{case} {size_label(size)}"
            )
            for (case, size), rows in self._groups("split").items()
            if case in BY_NAME and size >= min(10**7, self._large(case))
        ]
        return _worst(min, ratios)

    def first_launch(self) -> Figure:
        rows = [_best(rows, "splitcl") for rows in self._groups("first").values()]
        long = [row for row in rows if (row.first or 0) >= _FIRST_LAUNCH_SECONDS or self._results.quick]
        return _worst(max, [Figure((row.first or 0) / row.median, row.case) for row in long])

    def overhead(self) -> Figure:
        [rows] = self._groups("overhead").values() or [[]]
        ours, plain = _best(rows, "splitcl"), _best(rows, "peer")
        return Figure(ours.median / plain.median, f"{ours.figure()} vs {plain.contender}")

    def in_place(self) -> Figure:
        ratios = [
            Figure(_best(rows, "splitcl").median / _best(rows, "peer").median, case)
            for (case, _), rows in self._groups("inplace").items()
        ]
        return _worst(max, ratios)

    def subdevices(self) -> Figure:
        *_, rows = self._groups("subdevices").values() or [[]]
        summed = sum(1 / _best(rows, "variant", half).median for half in ("cpu1", "cpu2"))
        return Figure(1 / _best(rows, "splitcl").median / summed)

    def scaling(self) -> Figure:
        groups = self._groups("scaling")
        ratios = [
            Figure(_best(rows, "splitcl").median / _best(groups[case, size // 10], "splitcl").median, case)
            for (case, size), rows in groups.items()
            if (case, size // 10) in groups
        ]
        return _worst(max, ratios)

    def overlap(self) -> Figure:
        groups = self._groups("pinned").items()
        return _worst(max, [Figure(rows[0].median, case) for (case, _), rows in groups if "overlap" in case])

    def _groups(self, section: str) -> dict[tuple[str, int], list[Row]]:
        return grouped(self._results.rows, section)

    def _large(self, case: str) -> int:
        if self._results.quick or case not in BY_NAME:
            return 0
        return BY_NAME[case].gpu if self._results.has_gpu else BY_NAME[case].cpu

    def _largest(self, section: str, case: str) -> list[Row]:
        groups = self._groups(section).items()
        fitting = [rows for (name, size), rows in groups if name == case and size >= self._large(case)]
        return fitting[-1] if fitting else []


def _best(rows: Sequence[Row], role: Role, name: str = "") -> Row:
    if (row := fastest(rows, role, name)) is None:
        raise Missing
    return row


def _worst(pick: Callable[[Sequence[Figure]], Figure], figures: Sequence[Figure]) -> Figure:
    if not figures:
        raise Missing
    value, detail = pick(figures)
    return Figure(value, f"{detail}, of {len(figures)}")


class Target(NamedTuple):
    name: str
    measure: Callable[[Figures], Figure]
    relation: str
    bound: float
    unit: str = "x"
    machine: Literal["any", "gpu", "cpu"] = "gpu"


def _speedup(section: str, case: str, peer: str = "") -> Callable[[Figures], Figure]:
    return lambda figures: figures.speedup(section, case, peer)


def _rate(section: str, case: str) -> Callable[[Figures], Figure]:
    return lambda figures: figures.rate(section, case)


def _value(section: str, case: str) -> Callable[[Figures], Figure]:
    return lambda figures: figures.value(section, case)


TARGETS = (
    Target("Six kernels / best peer, geometric mean", Figures.mean_of_six, ">=", 2),
    Target("Six kernels / best peer, the least", Figures.least_of_six, ">=", 0.9),
    Target("Black-Scholes / best peer", _speedup("kernels", "black_scholes"), ">=", 4),
    Target("Black-Scholes, floor", _rate("kernels", "black_scholes"), ">=", 45, "GB/s"),
    Target("Black-Scholes", _rate("kernels", "black_scholes"), ">=", 55, "GB/s"),
    Target("11x11 convolution / best peer", _speedup("kernels", "convolve2d"), ">=", 4),
    Target("11x11 convolution, floor", _rate("kernels", "convolve2d"), ">=", 45, "GB/s"),
    Target("11x11 convolution", _rate("kernels", "convolve2d"), ">=", 55, "GB/s"),
    Target("saxpy / pyopencl on the CPU", _speedup("kernels", "saxpy", "pyopencl cpu"), ">=", 0.9),
    Target("matmul / pyopencl on the GPU", _speedup("kernels", "matmul", "pyopencl gpu"), ">=", 0.95),
    Target("nbody / pyopencl on the GPU", _speedup("kernels", "nbody", "pyopencl gpu"), ">=", 0.95),
    Target("Pinned saxpy / best peer", _speedup("pinned", "saxpy"), ">=", 1.2),
    Target("Pinned 3*x+1", _rate("pinned", "affine"), ">=", 105, "GB/s"),
    Target("Part of a launch with CPU and GPU busy", Figures.overlap, ">", 0, ""),
    Target("Adaptive / best device or shares, the least", Figures.adaptive_split, ">=", 0.95),
    Target("Time of a first launch / warm, the most", Figures.first_launch, "<=", 1.5),
    Target("200 Jacobi sweeps / resident CuPy", _speedup("jacobi", "sweeps"), ">=", 0.9),
    Target("Array computed on and verified", _value("huge", "verified"), ">=", 24, "GiB"),
    Target("Transcendental / best peer, with a GPU", _speedup("expressions", "transcendental"), ">=", 4),
    Target(
        "Transcendental / best peer, no GPU", _speedup("expressions", "transcendental"), ">=", 2, "x", "cpu"
    ),
    Target("a*x+y / Numba", _speedup("expressions", "axpy", "numba"), ">=", 0.9, "x", "any"),
    Target("Sum / Numba", _speedup("expressions", "summed", "numba"), ">=", 0.9, "x", "any"),
    Target("Time of a small launch / round trip", Figures.overhead, "<=", 2, "x", "any"),
    Target("Time on one CPU / pyopencl, the most", Figures.in_place, "<=", 1.03, "x", "any"),
    Target("Two PoCL sub-devices / summed rates", Figures.subdevices, ">=", 0.92, "x", "any"),
    Target("Import to first result", _value("startup", "import to result"), "<", 1, "s", "any"),
    Target("Time for ten times the data, the most", Figures.scaling, "<=", 11, "x", "any"),
    Target("Host memory beyond the arrays", _value("memory", "growth"), "<", 512, "MiB", "any"),
    Target("Parse and plan 200 lines", _value("planning", "parse and plan"), "<", 0.1, "s", "any"),
)


class Verdict(NamedTuple):
    target: str
    goal: str
    measured: str
    outcome: str
    detail: str


def judge(results: Results) -> list[Verdict]:
    """Every target with its figure. Quick mode's sizes are too small to meet or miss anything."""
    return [_judge(target, results) for target in TARGETS]


def _judge(target: Target, results: Results) -> Verdict:
    goal = f"{target.relation} {quantity(target.bound, target.unit)}"
    unmeasured = Verdict(target.name, goal, "", "not measured", "")
    if target.machine not in ("any", "gpu" if results.has_gpu else "cpu"):
        return unmeasured._replace(detail="needs a GPU" if target.machine == "gpu" else "needs no GPU")
    try:
        value, detail = target.measure(Figures(results))
    except Missing:
        return unmeasured
    outcome = "met" if _RELATIONS[target.relation](value, target.bound) else "MISSED"
    return Verdict(
        target.name, goal, quantity(value, target.unit), "quick" if results.quick else outcome, detail
    )
