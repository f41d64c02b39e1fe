"""Computes an expression for every element."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from splitcl.arrays import Array, empty, host_empty
from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.expressions import memory
from splitcl.expressions.dtypes import STORAGE, DType
from splitcl.expressions.lowering import Lowered, lower
from splitcl.expressions.operands import Bound, Shape, broadcast_shape, lay_out, native, transposed
from splitcl.expressions.programs import GROUP, Program, Template
from splitcl.kernel import LaunchOptions

_TEMPLATE = Template("elementwise.h", "evaluate", block=16 * GROUP)


def evaluate_now(bound: Bound, out: Any, options: LaunchOptions) -> Any:
    """Return the values of an expression, in ``out`` unless that is None."""
    shape = broadcast_shape(bound)
    if out is not None:
        shape = _checked_shape(out, shape)
    if (out is None or (type(out) is np.ndarray and out.flags.fnc)) and (turned := transposed(bound, shape)):
        result = _evaluate(turned, shape[::-1], None if out is None else out.T, options)
        return result.T if out is None else out
    return _evaluate(bound, shape, out, options)


def _evaluate(bound: Bound, shape: Shape, out: Any, options: LaunchOptions) -> Any:
    layout = lay_out(bound, shape)
    lowered = lower(bound.expression, layout.kinds)
    if out is None:
        out = empty(shape, lowered.dtype) if bound.holds(Array) else host_empty(shape, lowered.dtype)
    aligned = isinstance(out, Array) or out.flags.owndata or not out.ctypes.data % memory.STREAM_ALIGNMENT
    streams = aligned and not any(value is out for value in bound.values)  # reading it has cached its lines
    _program(lowered, native(out.dtype), streams).run(bound, layout, math.prod(shape), out, options)
    return out


def _checked_shape(out: Any, shape: Shape) -> Shape:
    if not isinstance(out, np.ndarray | Array):
        raise ArgumentTypeError(
            f"out is a {type(out).__name__}, but must be an ndarray or a splitcl.Array. An operand called "
            "'out' goes in a dict after the expression."
        )
    own: Shape = out.shape
    if own != shape and (
        len(own) < len(shape) or any(n not in (1, m) for n, m in zip(shape[::-1], own[::-1], strict=False))
    ):
        raise ArgumentValueError(f"out has shape {own}, but the result has shape {shape}.")
    return own


@lru_cache(maxsize=128)
def _program(lowered: Lowered, dtype: DType, streams: bool) -> Program:
    if dtype not in STORAGE or not np.can_cast(lowered.dtype, dtype, "same_kind"):
        raise ArgumentTypeError(
            f"out is {dtype}, but the result is {lowered.dtype}. Pass an out of that kind, or cast in the "
            "expression, as in int32(x)."
        )
    return Program(_TEMPLATE, lowered, dtype, memory.storer(dtype, streams))
