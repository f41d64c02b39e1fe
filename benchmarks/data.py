"""Makes large inputs and checks large outputs, in a fraction of the time that computing on them takes."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Data = NDArray[Any]

CORES = os.process_cpu_count() or 1

_PERIOD = 1_000_003  # prime, so that a chunk in the wrong place does not hold the right values
_pool = ThreadPoolExecutor(CORES)


def in_parts[T](function: Callable[[slice], T], size: int, part: int | None = None) -> list[T]:
    """Call ``function`` on slices that cover ``size``, on every core."""
    part = part or max(-(-size // CORES), 1 << 20)
    parts = [slice(*bounds) for bounds in pairwise([*range(0, size, part), size])]
    return list((_pool.map if len(parts) > 1 else map)(function, parts))


def uniform(shape: int | tuple[int, ...], low: float, high: float, seed: int = 0) -> Data:
    """Random float32 values: one block, repeated."""
    array = np.empty(shape, np.float32)
    block = np.random.default_rng(seed).random(min(array.size, _PERIOD), np.float32) * (high - low) + low
    flat = array.reshape(-1)
    in_parts(lambda part: np.copyto(flat[part], block[: part.stop - part.start]), flat.size, block.size)
    return array


def filled(shape: int | tuple[int, ...], value: float = 0, dtype: DTypeLike = np.float32) -> Data:
    """An array whose pages have all been touched."""
    array = np.empty(shape, dtype)
    copy(array, np.broadcast_to(array.dtype.type(value), array.shape))
    return array


def copy(target: Data, source: Data) -> None:
    """Copy between arrays of one shape, on every core."""
    target, source = target.reshape(-1), source.reshape(-1)
    in_parts(lambda part: np.copyto(target[part], source[part]), target.size)


def total(array: Data) -> float:
    """The sum of a vector in float64, on every core."""
    return float(sum(in_parts(lambda part: array[part].sum(dtype=np.float64), array.size)))


@dataclass
class Output:
    """An array that every contender writes, and what it must then hold.

    ``expected`` maps flat indices to the right values. ``blank`` lies below all of those, so the array's
    minimum shows whether every element was written.
    """

    array: Data
    expected: Callable[[Data], Data]
    blank: float = -np.inf
    rtol: float = 1e-5
    atol: float = 1e-5
    samples: int = 4096
    outliers: float = 0  # the part of the samples that may be wrong, where rounding is amplified

    def reset(self) -> None:
        flat = self.array.reshape(-1)
        in_parts(lambda part: flat[part].fill(self.blank), flat.size)

    def verify(self) -> None:
        flat = self.array.reshape(-1)
        if not all(in_parts(lambda part: flat[part].min() > self.blank, flat.size)):
            raise AssertionError(f"element {np.argmin(flat > self.blank)} is unwritten or NaN")
        where, right = self._reference
        wrong = ~np.isclose(flat[where], right, self.rtol, self.atol)
        if wrong.mean() > self.outliers:
            at = wrong.argmax()
            raise AssertionError(
                f"{wrong.sum()} of {wrong.size} samples are wrong: element {where[at]} is "
                f"{flat[where[at]]}, not {right[at]}"
            )

    @cached_property
    def _reference(self) -> tuple[Data, Data]:
        size = self.array.size
        where = np.linspace(0, size - 1, min(size, self.samples)).round().astype(np.int64)
        return where, self.expected(where)
