"""Arithmetic on scalars alone, which the host does exactly as Python and NumPy would."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from splitcl.expressions.dtypes import STORAGE, DType

#: Python's integers grow without bound. Past this size not even a float64 holds one.
MAX_INTEGER_BITS = 4096

#: The errors by which Python and NumPy refuse a value.
REFUSALS = (ArithmeticError, TypeError, ValueError)

SCALAR_TYPES = frozenset(
    {bool, int, float} | {np.dtype(code).type for code in np.typecodes["All"] if np.dtype(code) in STORAGE}
)


def compute(function: Callable[..., Any], values: Sequence[Any]) -> Any:
    """Apply an operator or a NumPy function to scalars. Raises one of ``REFUSALS``."""
    if all(type(value) in (bool, int) for value in values):
        if function is operator.invert and type(values[0]) is bool:
            return not values[0]
        if _bits_at_least(function, *values) > MAX_INTEGER_BITS:
            raise OverflowError(f"the result has more than {MAX_INTEGER_BITS} bits")
    with np.errstate(all="ignore"):
        result = function(*values)
    if isinstance(result, np.ndarray):
        result = result[()]
    if type(result) not in SCALAR_TYPES:
        raise ValueError(f"the result is a {type(result).__name__}")
    return result


def _bits_at_least(function: Callable[..., Any], *values: int) -> int:
    if function is operator.pow:
        return (values[0].bit_length() - 1) * max(values[1], 0)
    if function is operator.lshift:
        return values[1]
    if function is operator.mul:
        return values[0].bit_length() + values[1].bit_length() - 1
    return 0


def cast(dtype: DType, value: Any) -> Any:
    """Return ``value`` as NumPy converts it for an operation in ``dtype``."""
    if dtype.kind == "f" and not -6e4 < float(value) < 6e4:
        with np.errstate(over="ignore"):
            return dtype.type(value).item()
    return dtype.type(value).item()


def wrap(dtype: DType, value: Any) -> Any:
    """Return ``value`` as ``np.where`` converts it, which wraps where other functions refuse."""
    return np.where(True, value, dtype.type(0)).item()


def exponent(dtype: DType, value: Any) -> Any:
    """Return ``value`` as the exponent of an integer power."""
    if value < 0:
        raise ValueError("integers cannot be raised to a negative integer power")
    return cast(dtype, value)


def clamp(dtype: DType, value: int) -> int:
    """Return the nearest integer that ``dtype`` holds."""
    bits, value = 8 * dtype.itemsize, int(value)
    lowest = -(1 << (bits - 1)) if dtype.kind == "i" else 0
    return min(max(value, lowest), lowest + (1 << bits) - 1)


def excess(dtype: DType, value: int) -> int:
    """Return -1 for an integer below all that ``dtype`` holds, 1 for one above, and otherwise 0."""
    nearest = clamp(dtype, value)
    return (value > nearest) - (value < nearest)
