"""Reduces an expression to one value in one pass.

Each work-group leaves a pair, and the host merges the pairs in 64 bits. The second of a pair keeps
what the order of a float reduction would otherwise cost: a sum's rounding error, or a product's
exponent, so that no share of the factors overflows on its own.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from splitcl.errors import ArgumentValueError
from splitcl.expressions import dtypes
from splitcl.expressions.dtypes import BOOL, DType
from splitcl.expressions.lowering import Lowered, lower
from splitcl.expressions.operands import Bound, broadcast_shape, lay_out, transposed
from splitcl.expressions.programs import GROUP, Program, Template
from splitcl.kernel import LaunchOptions

#: Partial results, one pair a row.
type Pairs = np.ndarray[Any, Any]

UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "any": np.logical_or,
    "all": np.logical_and,
}

_TEMPLATE = Template("reduction.h", "reduce", block=64 * GROUP, reads_only=True)

_FOLDS = {
    "sum": "*value = V(JOIN(as_, RESULT))(V(as_ulong)(*value) + V(as_ulong)(next));",
    "prod": "*value = V(JOIN(as_, RESULT))(V(as_ulong)(*value) * V(as_ulong)(next));",
    "min": "*value = next < *value || next != next ? next : *value;",
    "max": "*value = next > *value || next != next ? next : *value;",
    "any": "*value |= next;",
    "all": "*value &= next;",
}
_FLOAT_FOLDS = {
    "sum": """const V(RESULT) sum = *value + next, taken = sum - *value;
    *extra += (*value - (sum - taken)) + (next - taken) + next_extra;
    *value = sum;""",
    "prod": """V(int) first, second;
    next = frexp(next, &first);
    *value = frexp(*value * next, &second);
    *extra += next_extra + V(JOIN(convert_, RESULT))(first + second);""",
}


def result_dtype(op: str, dtype: DType) -> DType:
    """Return the dtype of NumPy's reduction of ``dtype``."""
    if op in ("any", "all"):
        return BOOL
    if op in ("sum", "prod") and dtype.kind != "f":
        return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
    return dtype


def reduce_to_pairs(op: str, bound: Bound, options: LaunchOptions) -> tuple[Pairs, DType]:
    """Return one pair for each work-group, and the dtype of the final result."""
    shape = broadcast_shape(bound)
    if turned := transposed(bound, shape):
        bound, shape = turned, shape[::-1]
    size = math.prod(shape)
    layout = lay_out(bound, shape)
    program, dtype, held = _program(op, lower(bound.expression, layout.kinds))
    pairs = np.empty((_TEMPLATE.groups(size), 2), held)
    program.run(bound, layout, size, pairs, options)
    return pairs, dtype


def merge(op: str, pairs: Pairs) -> Pairs:
    """Return at most one pair that stands for all of ``pairs``."""
    if len(pairs) < 2:
        return pairs
    with np.errstate(all="ignore"):
        if pairs.dtype.kind != "f" or op not in _FLOAT_FOLDS:
            return np.array([[UFUNCS[op].reduce(pairs[:, 0]), 0]], pairs.dtype)
        values, extras = pairs.astype(np.float64).T
        extra = extras.sum()
        if op == "sum":
            return np.array([[values.sum(), extra]])
        while len(values) > 1:
            # No 512 fractions of at least a half can underflow.
            values, exponents = np.frexp(np.multiply.reduceat(values, range(0, len(values), 512)))
            extra += exponents.sum()
        return np.array([[values[0], extra]])


def finish(op: str, pairs: Pairs, dtype: DType) -> Any:
    """Return the NumPy scalar that ``pairs`` stand for."""
    if not len(pairs):
        if UFUNCS[op].identity is None:
            raise ArgumentValueError(f"the {op} of no elements is not defined.")
        return dtype.type(UFUNCS[op].identity)
    value, extra = merge(op, pairs)[0].tolist()
    if dtype.kind != "f" or op not in _FLOAT_FOLDS or not math.isfinite(value):
        return dtype.type(value)
    with np.errstate(over="ignore", under="ignore"):
        if op == "prod":
            return dtype.type(np.ldexp(value, int(min(max(extra, -4096), 4096))))
        return dtype.type(value + extra if math.isfinite(extra) else value)


@lru_cache(maxsize=128)
def _program(op: str, lowered: Lowered) -> tuple[Program, DType, DType]:
    dtype = result_dtype(op, lowered.dtype)
    held = dtypes.widened(dtype)
    fold = _FLOAT_FOLDS.get(op, _FOLDS[op]) if dtype.kind == "f" else _FOLDS[op]
    support = f"""
#define RESULT {dtypes.STORAGE[held]}
#define IDENTITY {dtypes.literal(_identity(op, held), held)}

INLINE void fold(V(RESULT) *value, V(RESULT) *extra, V(RESULT) next, V(RESULT) next_extra) {{
    {fold}
}}"""
    return Program(_TEMPLATE, lowered, dtype, support), dtype, held


def _identity(op: str, dtype: DType) -> Any:
    if op not in ("min", "max"):
        return UFUNCS[op].identity
    if dtype.kind == "f":
        return math.inf if op == "min" else -math.inf
    return np.iinfo(dtype).max if op == "min" else np.iinfo(dtype).min
