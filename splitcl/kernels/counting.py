"""``histogram``, with exactly NumPy's edges and counts."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.expressions import reduce
from splitcl.expressions.dtypes import HALF, STORAGE, DType
from splitcl.expressions.operands import native
from splitcl.kernel import LaunchOptions
from splitcl.kernels.arguments import FLOAT32, FLOAT64, Data, Operand, array, count
from splitcl.kernels.sources import groups, load

_GROUP, _BLOCK = 256, 32768

#: The sizes of local tables. The largest fits the 32 KiB that OpenCL promises.
_LOCAL_BINS = (1024, 8000)


def histogram(
    a: Operand,
    bins: int | ArrayLike = 10,
    range: Sequence[float] | None = None,
    **options: Unpack[LaunchOptions],
) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
    """Count the values that fall in each bin, as ``numpy.histogram`` does.

    Parameters
    ----------
    a
        Integers, float32 or float64, in any shape.
    bins
        The number of equal bins, or their edges in rising order.
    range
        The lowest and the highest edge of equal bins. By default two more passes find the least
        and the greatest value.

    Returns
    -------
    counts : ndarray
        int64, one for each bin. Only the last bin includes its upper edge.
    edges : ndarray
        One more than there are bins.
    """
    a = array("histogram", "a", a)
    dtype = native(a.dtype)
    if dtype not in STORAGE or dtype == HALF:
        raise ArgumentTypeError(f"histogram: a is {a.dtype}, but must hold integers, float32 or float64.")
    edges = _edges(a, bins, range, options)
    size = len(edges) - 1
    if not a.size:
        return np.zeros(size, np.int64), edges

    real = FLOAT32 if np.result_type(dtype, edges.dtype) == FLOAT32 else FLOAT64
    bounds = edges.astype(real)
    blocks = groups(a.size, _BLOCK)
    # Many rows keep cores off each other's cache lines, and no row may count 2**32 values.
    copies = max(min(blocks, 32, 2**16 // size), groups(a.size, 2**31))
    counts = np.zeros((copies, size), np.uint32)
    local_bins = next((most for most in _LOCAL_BINS if size <= most), 0)
    load("histogram", real, VALUE=dtype, LOCAL_BINS=local_bins)(
        *(a.size, a, size, bounds, *_guess(bounds, real), copies, counts),
        global_size=blocks * _GROUP,
        local_size=_GROUP,
        **options,
    )
    return counts.sum(axis=0, dtype=np.int64), edges


def _edges(a: Data, bins: Any, limits: Any, options: LaunchOptions) -> np.ndarray[Any, Any]:
    extremes = []
    if array("histogram", "bins", bins).ndim == 0:
        bins = count("histogram", "bins", bins, least=1)
        if limits is None and a.size:
            extremes = [reduce(op, "a", a=a, **options) for op in ("min", "max")]
    try:
        sample = np.array(extremes, np.uint8 if a.dtype.kind == "b" else native(a.dtype))
        edges = np.histogram_bin_edges(sample, bins, limits)
    except (TypeError, ValueError) as error:
        raise ArgumentValueError(f"histogram: {error}.") from None
    if len(edges) < 2 or edges.dtype.kind not in "uif" or np.isnan(edges).any():
        raise ArgumentValueError("histogram: bins must hold two or more edges, all real numbers.")
    return edges


def _guess(edges: np.ndarray[Any, Any], real: DType) -> tuple[float, float]:
    """Return the scale by which the kernel guesses a bin, and the most that it is off at an edge."""
    bins = len(edges) - 1
    with np.errstate(all="ignore"):
        scale = bins / (edges[-1] - edges[0])
        margin = float(np.abs((edges - edges[0]) * scale - np.arange(bins + 1.0)).max())
    # The slack covers the kernel's last roundings. A margin of 1 puts every guess in doubt.
    margin += 4 * bins * 2.0 ** (-23 if real == FLOAT32 else -52)
    return (float(scale), margin) if margin < 0.25 else (0.0, 1.0)
