"""Expressions on Dask arrays: Dask's own blockwise and tree reductions, over the eager functions.

This module imports Dask, so it is itself imported only once an operand is a Dask array.
"""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from dask.core import flatten
from dask.tokenize import tokenize

from splitcl.cluster.blocks import as_declared
from splitcl.execution.job import check_for_workers
from splitcl.expressions import reductions
from splitcl.expressions.dtypes import DType
from splitcl.expressions.elementwise import evaluate_now
from splitcl.expressions.lowering import lower
from splitcl.expressions.operands import Bound, bind, dtypes_only, is_lazy, mismatch
from splitcl.expressions.syntax import Name, parse
from splitcl.kernel import LaunchOptions

_dask: Any = da  # its functions have no annotations


def by_block(operands: Mapping[str, Any]) -> dict[str, Any]:
    """Return the operands with each stored array, such as Zarr's, as a Dask array, so that it is not loaded whole.

    Its name is a new one, as Dask's own would not change with its values.
    """
    if not any(map(is_lazy, operands.values())):
        return dict(operands)
    return {
        name: _dask.from_array(value, name=False)
        if hasattr(value, "chunks") and not is_dask_collection(value)
        else value
        for name, value in operands.items()
    }


def evaluate_lazily(bound: Bound, options: LaunchOptions) -> Any:
    """Return a Dask array of the expression's values."""
    return _blockwise("evaluate", None, bound, _dtype(bound), options)


def reduce_lazily(op: str, bound: Bound, options: LaunchOptions) -> Any:
    """Return a Dask array of no dimensions that holds the reduction."""
    dtype = reductions.result_dtype(op, _dtype(bound))
    pairs = _blockwise(op, op, bound, dtype, options)
    if any(bound.values[position].size == 0 for position in bound.arrays):
        reductions.finish(op, np.empty((0, 2)), dtype)  # raises if no elements give no result
    return _dask.reduction(
        pairs,
        partial(_merge, op),
        partial(_finish, op),
        combine=partial(_merge, op),
        concatenate=False,
        dtype=dtype,
        meta=np.empty((), dtype),
        name=f"splitcl-{op}",
    )


def _dtype(bound: Bound) -> DType:
    """Return the dtype of the values, and raise what the scalars would raise in every task."""
    lowered = lower(bound.expression, dtypes_only(bound))
    for scalar in lowered.scalars:
        scalar(bound.values[scalar.position])
    return lowered.dtype


def _blockwise(label: str, op: str | None, bound: Bound, dtype: DType, options: LaunchOptions) -> Any:
    check_for_workers(**options)
    scalars, arrays = {}, {}
    for position, (step, value) in enumerate(zip(bound.expression.steps, bound.values, strict=True)):
        if isinstance(step, Name) and position in bound.arrays:
            arrays[step.name] = value if is_lazy(value) else _dask.from_array(np.asarray(value), chunks=-1)
        elif isinstance(step, Name):
            scalars[step.name] = value
    dtypes = {name: array.dtype for name, array in arrays.items()}
    try:
        axes = tuple(range(len(_dask.core.broadcast_shapes(*(array.shape for array in arrays.values())))))
    except ValueError:
        raise mismatch(bound) from None
    work = (op, bound.expression.text, scalars, dtypes, copy.deepcopy(options))
    return _dask.blockwise(
        partial(_block, *work),
        axes,
        *(item for array in arrays.values() for item in (array, axes[len(axes) - array.ndim :])),
        name=f"splitcl-{label}-{tokenize(work, *arrays.values())}",
        meta=np.empty((0,) * len(axes), dtype),
        adjust_chunks=dict.fromkeys(axes, 1) if op else None,
    )


def _block(
    op: str | None,
    text: str,
    scalars: dict[str, Any],
    dtypes: dict[str, DType],
    options: LaunchOptions,
    *blocks: Any,
) -> Any:
    arrays = {
        name: as_declared(f"operand {name!r}", dtype, block, floats_convert=True)
        for (name, dtype), block in zip(dtypes.items(), blocks, strict=True)
    }
    bound = bind(parse(text), scalars | arrays)
    if op is None:
        return evaluate_now(bound, None, options)
    return reductions.reduce_to_pairs(op, bound, options)[0]


def _merge(op: str, nested: Any, **_: Any) -> reductions.Pairs:
    return reductions.merge(op, np.concatenate(list(flatten([nested]))))  # type: ignore[no-untyped-call]


def _finish(op: str, nested: Any, dtype: DType, **_: Any) -> Any:
    return reductions.finish(op, _merge(op, nested), dtype)
