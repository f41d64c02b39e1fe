"""Joins an expression to its operands: checks them, broadcasts them, and folds the scalars."""

import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from splitcl.arrays import Array
from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.expressions import scalars
from splitcl.expressions.dtypes import STORAGE, DType
from splitcl.expressions.syntax import Apply, Expression, Name
from splitcl.planning.arguments import refuse_masked

type Shape = tuple[int, ...]

CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}


class ArrayKind(NamedTuple):
    """What the code needs to know of an array. ``runs`` is 0 unless it is broadcast."""

    dtype: DType
    runs: int


#: A step's array kind, the type of its scalar, or ``NoneType`` where the devices compute it.
type Kind = ArrayKind | type


class Bound(NamedTuple):
    """An expression with a value for each step: a scalar, an array, or None for the devices' steps."""

    expression: Expression
    values: list[Any]
    arrays: list[int]

    def holds(self, kind: type) -> bool:
        """Tell whether any operand is a ``kind``."""
        return any(isinstance(self.values[position], kind) for position in self.arrays)


class Layout(NamedTuple):
    """What a kernel is specialised for, and the arguments that read the arrays."""

    kinds: tuple[Kind, ...]
    arguments: list[Any]


def is_lazy(value: object) -> bool:
    """Tell whether ``value`` is a Dask array, without importing Dask."""
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def bind(expression: Expression, operands: Mapping[str, Any]) -> Bound:
    """Look up and check each operand, and compute every step that involves no array."""
    values: list[Any] = []
    arrays = []
    for step in expression.steps:
        if isinstance(step, Name):
            value = _look_up(step, operands)
            if type(value) not in scalars.SCALAR_TYPES:
                arrays.append(len(values))
        elif isinstance(step, Apply):
            value = _fold(step, values)
        else:
            value = step.value
        values.append(value)
    return Bound(expression, values, arrays)


def _look_up(step: Name, operands: Mapping[str, Any]) -> Any:
    if step.name in operands:
        return checked(step.name, operands[step.name])
    if step.name in CONSTANTS:
        return CONSTANTS[step.name]
    raise ArgumentTypeError(
        step.span.point(
            f"no operand is called {step.name!r}. Pass it by keyword or, if an option has that name, "
            f"in a dict after the expression: {{{step.name!r}: ...}}."
        )
    )


def _fold(step: Apply, values: list[Any]) -> Any:
    for position in step.arguments:
        if type(values[position]) not in scalars.SCALAR_TYPES:
            return None
    try:
        return scalars.compute(step.on_scalars, [values[position] for position in step.arguments])
    except scalars.REFUSALS as error:
        raise ArgumentValueError(step.span.point(f"this cannot be computed: {error}.")) from None


def checked(name: str, value: Any) -> Any:
    """Return an operand as a scalar, an ndarray, an ``Array`` or a Dask array."""
    if type(value) in scalars.SCALAR_TYPES:
        return value
    array = value
    if type(value) is not np.ndarray and not isinstance(value, Array) and not is_lazy(value):
        array = as_ndarray(f"operand {name!r}", value)
    if array.dtype not in STORAGE and native(array.dtype) not in STORAGE:
        given = f"has dtype {array.dtype}" if hasattr(value, "dtype") else f"is a {type(value).__name__}"
        raise ArgumentTypeError(
            f"operand {name!r} {given}, but expressions take bools, integers and floats of up to 64 bits."
        )
    return array[()] if array.ndim == 0 and type(array) is np.ndarray else array


def as_ndarray(label: str, value: Any) -> np.ndarray[Any, Any]:
    """Return ``value`` as an ndarray, unless that would lose its meaning."""
    refuse_masked(label, value)
    try:
        return np.asarray(value)
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(f"{label} cannot be read as an array: {error}") from None


def native(dtype: DType) -> DType:
    """Return ``dtype`` in this machine's byte order."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def broadcast_shape(bound: Bound) -> Shape:
    """Return the shape that all operands broadcast to."""
    shapes = {bound.values[position].shape for position in bound.arrays}
    if len(shapes) == 1:
        return tuple(shapes.pop())
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise mismatch(bound) from None


def mismatch(bound: Bound) -> ArgumentValueError:
    """Return the error for operands that do not broadcast."""
    shapes = ", ".join(
        f"{step.name} {value.shape}"
        for step, value in zip(bound.expression.steps, bound.values, strict=True)
        if isinstance(step, Name) and type(value) not in scalars.SCALAR_TYPES
    )
    return ArgumentValueError(f"the operands cannot be broadcast together: {shapes}.")


def transposed(bound: Bound, shape: Shape) -> Bound | None:
    """The operands with their axes reversed, if the largest lie in Fortran order and so need no copy that way."""
    arrays = {position: bound.values[position] for position in bound.arrays}
    if len(shape) < 2 or not all(type(array) is np.ndarray for array in arrays.values()):
        return None
    most = max((array.size for array in arrays.values()), default=0)
    if not most or not all(array.flags.fnc for array in arrays.values() if array.size == most):
        return None
    values = list(bound.values)
    for position, array in arrays.items():
        values[position] = array[(None,) * (len(shape) - array.ndim)].T
    return bound._replace(values=values)


def lay_out(bound: Bound, shape: Shape) -> Layout:
    """Describe how each array is read for a result of ``shape``."""
    kinds: list[Kind] = list(map(type, bound.values))
    arguments = []
    size = math.prod(shape)
    for position in bound.arrays:
        array = bound.values[position]
        if type(array) is np.ndarray and 0 in array.strides:
            array = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        runs = [] if array.size == size else _runs(array.shape, shape)
        kinds[position] = ArrayKind(native(array.dtype), len(runs) // 2)
        arguments += [array, *runs]
    return Layout(tuple(kinds), arguments)


def dtypes_only(bound: Bound) -> tuple[Kind, ...]:
    """Return kinds that give the right result dtype, whatever the shapes."""
    return tuple(
        ArrayKind(native(value.dtype), 0) if position in bound.arrays else type(value)
        for position, value in enumerate(bound.values)
    )


def _runs(own: Shape, shape: Shape) -> list[int]:
    """Return a period and an extent for each run of adjacent axes that an operand really has.

    Element ``i`` of the result is at ``i // period % extent`` along a run. Outer runs come first.
    """
    runs: list[int] = []
    period = 1
    for extent, full in zip(reversed(own), reversed(shape), strict=False):
        if extent > 1 and runs and runs[0] * runs[1] == period:
            runs[1] *= extent
        elif extent > 1:
            runs[:0] = [period, extent]
        period *= full
    return runs or [math.prod(shape), 1]
