"""A workload, and the problem that it poses at one size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.data import Data, Output
from benchmarks.harness import WARMUPS, Bench, Case, Contender
from benchmarks.launches import Launch, launch_of, usual_division
from benchmarks.rows import Role

SIZES = (10**3, 10**5, 10**7, "large")

_STEP = 100  # about the most that the work grows from the size at which a contender is judged


@dataclass
class Problem:
    """Inputs and preallocated outputs.

    ``solve`` is splitcl's way, and takes launch options. A peer is a function of ``inputs`` and then
    the outputs' arrays. ``finish`` makes the outputs from a bare launch's arguments, if it needs a step.
    """

    solve: Callable[..., object]
    inputs: tuple[Any, ...]
    outputs: Sequence[Output]
    updates: bool = False  # the outputs are read too
    finish: Callable[[Sequence[Any]], object] = lambda args: None
    name: str = ""
    size: int = 0
    exponent: float = 1

    @property
    def arguments(self) -> tuple[Any, ...]:
        return *self.inputs, *(output.array for output in self.outputs)

    @property
    def arrays(self) -> list[Data]:
        return [value for value in self.arguments if isinstance(value, np.ndarray)]

    @cached_property
    def launch(self) -> Launch:
        return launch_of(self.solve)

    def case(self, suffix: str = "") -> Case:
        nbytes = sum(array.nbytes for array in self.arrays)
        nbytes += sum(output.array.nbytes for output in self.outputs) * self.updates
        return Case(self.name + suffix, self.size, nbytes, self.reset, self.verify, self.exponent)

    def reset(self) -> None:
        for output in self.outputs:
            output.reset()

    def verify(self) -> None:
        for output in self.outputs:
            output.verify()

    def is_output(self, value: object) -> bool:
        return any(value is output.array for output in self.outputs)

    def adaptive(self, name: str = "splitcl", role: Role = "splitcl", **options: Any) -> Contender:
        """splitcl choosing its own split, which goes into the row's note."""
        run = partial(self.solve, **options)
        return Contender(name, run, role, WARMUPS, describe=lambda: usual_division(run))

    def fixed(self, name: str, role: Role = "variant", **options: Any) -> Contender:
        """splitcl with options that leave it no choice of team."""
        return Contender(name, partial(self.solve, **options), role, warmups=1)


@dataclass(frozen=True)
class Workload:
    """A family of problems. Peers are found by its ``name``."""

    name: str
    make: Callable[[int], Problem]
    gpu: int  # the large size, with a GPU and without
    cpu: int
    exponent: float = 1
    trivial: int = 10**5  # up to this size no contender is slow

    def large(self, bench: Bench) -> int:
        return bench.pick(quick=self.trivial, cpu=self.cpu, gpu=self.gpu)

    def problem(self, size: int) -> Problem:
        return replace(self.make(size), name=self.name, size=size, exponent=self.exponent)

    def sizes(self, bench: Bench, default: Sequence[int | str] = SIZES) -> list[int]:
        """The sizes asked for, as far as this workload goes."""
        large = self.large(bench)
        sizes = {large if size == "large" else int(size) for size in bench.sizes or default}
        return sorted(size for size in sizes if size <= large)

    def ladder(self, sizes: Sequence[int]) -> list[int]:
        """``sizes``, with enough smaller ones among them to judge who is too slow for the next."""
        rungs = []
        for below, size in reversed(list(pairwise([0, *sizes]))):
            rungs.append(size)
            while size > self.trivial and (size := self._below(size)) > 3 * below:
                rungs.append(size)
        return rungs[::-1]

    def _below(self, size: int) -> int:
        smaller = round(size / _STEP ** (1 / self.exponent))
        return round(smaller, 1 - len(str(smaller)))


def chosen(bench: Bench, workloads: Sequence[Workload], default: Sequence[str] = ()) -> list[Workload]:
    """The workloads that ``--kernels`` names, or else those of ``default``, or else all."""
    names = bench.kernels or default
    return [workload for workload in workloads if not names or workload.name in names]
