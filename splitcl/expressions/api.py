"""``evaluate`` and ``reduce``: they sort out their arguments and choose between now and lazily."""

import sys
from collections.abc import Mapping
from typing import Any, cast

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.expressions import reductions
from splitcl.expressions.elementwise import evaluate_now
from splitcl.expressions.operands import Bound, bind, is_lazy
from splitcl.expressions.syntax import Name, parse
from splitcl.kernel import LaunchOptions
lazy from splitcl.expressions.lazy import by_block, evaluate_lazily, reduce_lazily

_OPTIONS = frozenset(LaunchOptions.__annotations__)


def evaluate(
    expr: str, operands: Mapping[str, Any] | None = None, /, *, out: Any = None, **keywords: Any
) -> Any:
    """Compute a NumPy expression in one pass, split across the devices.

    Parameters
    ----------
    expr
        Python syntax: arithmetic, comparisons, bitwise operators, ``where`` and NumPy's maths
        functions. It is parsed, never executed.
    operands
        Operands by name. Unlike a keyword, a key may be ``"out"`` or the name of an option.
    out
        An ndarray or an ``Array`` for the result, as for a ufunc. It may overlap an operand.
    **keywords
        ``devices``, ``shares``, ``memory`` and ``progress`` mean what they mean to a ``Kernel``.
        Any other is an operand: a scalar, an ndarray, an ``Array`` or a Dask array.

    Returns
    -------
    ndarray, Array or dask.array.Array
        ``out`` if given. Otherwise a Dask array if any operand is one, else an ``Array`` if any
        operand is one, else an ndarray. Its dtype and shape are those that NumPy 2 gives.

    Examples
    --------
    >>> import numpy as np, splitcl
    >>> splitcl.evaluate("where(x > 0, x**2, a)", x=np.arange(-1, 3), a=7)
    array([7, 7, 1, 4])
    """
    bound, options = _bind(expr, operands, keywords)
    if not _any_lazy(bound):
        return evaluate_now(bound, out, options)
    if out is not None:
        raise ArgumentTypeError("out cannot be used with Dask operands. Use dask.array.store on the result.")
    return evaluate_lazily(bound, options)


def reduce(op: str, expr: str, operands: Mapping[str, Any] | None = None, /, **keywords: Any) -> Any:
    """Reduce a NumPy expression over all its elements, without storing them.

    Parameters
    ----------
    op
        ``"sum"``, ``"prod"``, ``"min"``, ``"max"``, ``"any"`` or ``"all"``.
    expr, operands, **keywords
        As for `evaluate`.

    Returns
    -------
    numpy.generic or dask.array.Array
        A scalar of the dtype that NumPy's reduction gives, or a Dask array of no dimensions if
        any operand is a Dask array.

    Examples
    --------
    >>> import numpy as np, splitcl
    >>> splitcl.reduce("sum", "x * x", x=np.arange(4))
    np.int64(14)
    """
    if not isinstance(op, str) or op not in reductions.UFUNCS:
        raise ArgumentValueError(f"op is {op!r}, but must be one of {', '.join(reductions.UFUNCS)}.")
    if "out" in keywords:
        raise ArgumentTypeError("reduce has no out. An operand of that name goes in a dict.")
    bound, options = _bind(expr, operands, keywords)
    if not _any_lazy(bound):
        return reductions.finish(op, *reductions.reduce_to_pairs(op, bound, options))
    return reduce_lazily(op, bound, options)


def _bind(
    expr: str, operands: Mapping[str, Any] | None, keywords: dict[str, Any]
) -> tuple[Bound, LaunchOptions]:
    if not isinstance(expr, str):
        raise ArgumentTypeError(f"the expression is a {type(expr).__name__}, but must be a str.")
    options = {name: keywords.pop(name) for name in _OPTIONS.intersection(keywords)}
    for name, value in keywords.items():
        # An unused operand is harmless. A misspelt option, such as device="gpu", is not.
        if name not in expr and isinstance(value, str | tuple):
            raise ArgumentTypeError(
                f"{name!r} is not in the expression, and the options are {', '.join(sorted(_OPTIONS))}."
            )
    if operands is not None:
        if not isinstance(operands, Mapping):
            raise ArgumentTypeError(
                f"operands go by keyword or in a dict, but a {type(operands).__name__} was given by position."
            )
        keywords = {**operands, **keywords}
    expression = parse(expr)
    if "dask.array" in sys.modules and any(map(is_lazy, keywords.values())):
        keywords = by_block(
            {s.name: keywords[s.name] for s in expression.steps if isinstance(s, Name) and s.name in keywords}
        )
    return bind(expression, keywords), cast(LaunchOptions, options)


def _any_lazy(bound: Bound) -> bool:
    return "dask.array" in sys.modules and any(is_lazy(bound.values[at]) for at in bound.arrays)
