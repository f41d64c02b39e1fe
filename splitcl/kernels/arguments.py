"""Checks the arguments of the ready kernels, and makes room for their results."""

import numbers
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from splitcl.arrays import Array, empty, host_empty
from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.expressions.dtypes import DType
from splitcl.expressions.operands import Shape, as_ndarray, is_lazy, native
from splitcl.planning.arguments import overlap

#: What a function takes as an array, and what it returns.
type Operand = ArrayLike | Array
type Data = np.ndarray[Any, Any] | Array

FLOAT32, FLOAT64 = REALS = (np.dtype(np.float32), np.dtype(np.float64))


def array(function: str, name: str, value: Any, ndim: int | None = None) -> Data:
    """Return ``value`` as an ndarray or an ``Array``, of ``ndim`` dimensions if that is given."""
    data: Data = value
    if type(value) is not np.ndarray and not isinstance(value, Array):
        if is_lazy(value):
            raise ArgumentTypeError(
                f"{function}: {name} is a Dask array. Compute it first, or call {function} in map_blocks."
            )
        data = as_ndarray(f"{function}: {name}", value)
    if ndim is not None and data.ndim != ndim:
        raise ArgumentValueError(f"{function}: {name} has shape {data.shape}, but must be {ndim}-D.")
    return data


def common_real(function: str, *arrays: Data) -> DType:
    """Return the dtype that NumPy promotes ``arrays`` to, which must be float32 or float64."""
    dtypes = [data.dtype for data in arrays]
    if dtypes[0] in REALS and dtypes.count(dtypes[0]) == len(dtypes):
        return dtypes[0]
    if all(dtype.kind in "buif" for dtype in dtypes) and (common := np.result_type(*dtypes)) in REALS:
        return common
    raise ArgumentTypeError(
        f"{function}: the arrays are {', '.join(map(str, dtypes))}, but it computes in float32 or float64. "
        "Convert them with astype."
    )


def cast(data: Data, dtype: DType) -> Data:
    """Return ``data`` itself if it has ``dtype``, and otherwise a converted copy."""
    return data if native(data.dtype) == dtype else np.asarray(data).astype(dtype)


def require_shape(function: str, name: str, data: Data, shape: Shape) -> None:
    """Raise unless ``data`` has ``shape``."""
    if data.shape != shape:
        raise ArgumentValueError(f"{function}: {name} has shape {data.shape}, but must have shape {shape}.")


def real(function: str, name: str, value: Any) -> float:
    """Return ``value``, which must be a real number, as a float."""
    if type(value) is float:
        return value
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, numbers.Real):
        try:
            return float(value)
        except OverflowError:
            raise ArgumentValueError(f"{function}: {name} is too large for a float.") from None
    raise ArgumentTypeError(f"{function}: {name} is a {type(value).__name__}, but must be a real number.")


def count(function: str, name: str, value: Any, least: int = 0) -> int:
    """Return ``value``, which must be an integer from ``least`` to 2**31 - 1."""
    if not isinstance(value, numbers.Integral):
        raise ArgumentTypeError(f"{function}: {name} is a {type(value).__name__}, but must be an integer.")
    number = operator.index(value)
    if not least <= number < 2**31:
        raise ArgumentValueError(f"{function}: {name} is {number}, but must be from {least} to 2**31 - 1.")
    return number


def result(function: str, out: Any, shape: Shape, dtype: DType, *operands: Data, name: str = "out") -> Data:
    """Return ``out`` once it is checked or, for None, a new array of the operands' kind."""
    if out is None:
        resident = any(isinstance(operand, Array) for operand in operands)
        return empty(shape, dtype) if resident else host_empty(shape, dtype)
    if not isinstance(out, np.ndarray | Array):
        raise ArgumentTypeError(
            f"{function}: {name} is a {type(out).__name__}, but must be an ndarray or a splitcl.Array."
        )
    if native(out.dtype) != dtype:
        raise ArgumentTypeError(f"{function}: {name} is {out.dtype}, but the result is {dtype}.")
    require_shape(function, name, out, shape)
    return out


def apart(data: Data, out: Data) -> Data:
    """Return ``data``, or a copy if ``out`` may overwrite it while other work-items still read it."""
    if isinstance(data, Array) or isinstance(out, Array):
        shared = isinstance(data, Array) and isinstance(out, Array) and data.storage is out.storage
        return np.asarray(data) if shared else data
    return data.copy() if overlap(data, out) else data
