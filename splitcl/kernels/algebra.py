"""Linear algebra: ``saxpy``, ``matmul`` and ``spmv``."""

from typing import Any, Unpack

import numpy as np

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.expressions.operands import native
from splitcl.kernel import LaunchOptions
from splitcl.kernels.arguments import (
    Data,
    Operand,
    apart,
    array,
    cast,
    common_real,
    real,
    require_shape,
    result,
)
from splitcl.kernels.sources import groups, load

_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)

#: Up to this size a sparse matrix goes to each device whole: planning its ranges would cost more.
_FEW_ENTRIES = 2**22

#: The places at which the host reads ``indptr``. Each is a cache miss, and a chunk's entries are rounded to them.
_STRETCHES = 2048
_LONGEST_STRETCH = 2**18  # entries, which a device must hold at once


def saxpy(a: float, x: Operand, y: Data, **options: Unpack[LaunchOptions]) -> Data:
    """Add ``a * x`` to ``y`` in place, as BLAS does.

    Parameters
    ----------
    a
        The factor.
    x, y
        Arrays of one shape. ``y`` is float32 or float64, and no narrower than ``x``.

    Returns
    -------
    ndarray or Array
        ``y``.
    """
    x = array("saxpy", "x", x)
    dtype = common_real("saxpy", x, array("saxpy", "y", y))
    result("saxpy", y, x.shape, dtype, name="y")
    a = real("saxpy", "a", a)
    if x.size:
        group, block = 256, 4096
        load("saxpy", dtype)(
            *(x.size, a, cast(x, dtype), y),
            global_size=groups(x.size, block) * group,
            local_size=group,
            **options,
        )
    return y


def matmul(a: Operand, b: Operand, *, out: Data | None = None, **options: Unpack[LaunchOptions]) -> Data:
    """Multiply two matrices, as ``numpy.matmul`` does.

    Parameters
    ----------
    a, b
        Matrices of shapes ``(m, k)`` and ``(k, n)``.
    out
        Where to put the result.

    Returns
    -------
    ndarray or Array
        The product, of shape ``(m, n)``.
    """
    a, b = array("matmul", "a", a, 2), array("matmul", "b", b, 2)
    dtype = common_real("matmul", a, b)
    (m, k), n = a.shape, b.shape[1]
    require_shape("matmul", "b", b, (k, n))
    out = result("matmul", out, (m, n), dtype, a, b)
    if out.size:
        side, tile = 16, 128
        load("matmul", dtype)(
            *(m, n, k, apart(cast(a, dtype), out), apart(cast(b, dtype), out), out),
            global_size=(groups(n, tile) * side, groups(m, tile) * side),
            local_size=(side, side),
            **options,
        )
    return out


def spmv(matrix: Any, x: Operand, *, out: Data | None = None, **options: Unpack[LaunchOptions]) -> Data:
    """Multiply a sparse matrix by a vector, as ``matrix @ x`` does in SciPy.

    Parameters
    ----------
    matrix
        A SciPy matrix or array in CSR format, or its arrays as a tuple ``(data, indices, indptr)``.
    x
        A vector with one element for each column.
    out
        Where to put the result.

    Returns
    -------
    ndarray or Array
        A vector with one element for each row.
    """
    x = array("spmv", "x", x, 1)
    data, indices, indptr = _compressed_rows(matrix, x)
    dtype = common_real("spmv", data, x)
    index = _INT32 if native(indices.dtype) == native(indptr.dtype) == _INT32 else _INT64
    rows = indptr.size - 1
    out = result("spmv", out, (rows,), dtype, data, indices, indptr, x)
    if not rows:
        return out

    # On a GPU, enough work-items share a row for each to take about eight of its entries.
    group, lanes = 128, 1 << min((data.size // rows // 16).bit_length(), 5)
    count = groups(rows, group // lanes)
    for stretch in (groups(count, max(_STRETCHES, 4 * data.size // _LONGEST_STRETCH)), 1):
        bounds = _stretch_bounds(indptr, stretch * group // lanes, data.size)
        if np.diff(bounds).max() <= _LONGEST_STRETCH:
            break

    def entries(start: int, stop: int) -> tuple[int, int]:
        return int(bounds[start // (stretch * group)]), int(bounds[groups(stop, stretch * group)])

    malformed = np.zeros(1, np.int32)
    kernel = load("spmv", dtype, INDEX=index, LANES=lanes)
    if data.size > _FEW_ENTRIES:
        kernel = kernel.with_access({"data": entries, "indices": entries})
    kernel(
        *(rows, x.size, stretch, apart(cast(data, dtype), out), cast(indices, index), cast(indptr, index)),
        *(apart(cast(x, dtype), out), out, malformed),
        global_size=count * group,
        local_size=group,
        **options,
    )
    if malformed[0]:
        raise ArgumentValueError(
            f"spmv: indptr falls somewhere, or a column index is not from 0 to {x.size - 1}, so the result "
            "is not valid."
        )
    return out


def _compressed_rows(matrix: Any, x: Data) -> tuple[Data, Data, Data]:
    if getattr(matrix, "format", None) == "csr" and len(matrix.shape) == 2:
        require_shape("spmv", "x", x, matrix.shape[1:])
        matrix = (matrix.data, matrix.indices, matrix.indptr)
    if not isinstance(matrix, tuple) or len(matrix) != 3:
        raise ArgumentTypeError(
            f"spmv: the matrix is a {type(matrix).__name__}, but must be 2-D and in CSR format. Pass "
            "scipy.sparse.csr_array(matrix), or a tuple (data, indices, indptr)."
        )
    data, indices, indptr = (
        array("spmv", name, part, 1) for name, part in zip(("data", "indices", "indptr"), matrix, strict=True)
    )
    require_shape("spmv", "indices", indices, data.shape)
    if indices.dtype.kind not in "iu" or indptr.dtype.kind not in "iu":
        raise ArgumentTypeError(
            f"spmv: indices is {indices.dtype} and indptr is {indptr.dtype}, but both must hold integers."
        )
    if not indptr.size:
        raise ArgumentValueError("spmv: indptr is empty, but needs one element more than there are rows.")
    return data, indices, indptr


def _stretch_bounds(indptr: Data, rows: int, entries: int) -> np.ndarray[Any, Any]:
    """Return where each run of ``rows`` rows starts among the entries, and where the last ends."""
    offsets = np.asarray(indptr)
    bounds = np.concatenate((offsets[:-1:rows], offsets[-1:]))
    if bounds[0] < 0 or bounds[-1] > entries or (bounds[1:] < bounds[:-1]).any():
        raise ArgumentValueError(f"spmv: indptr must not fall, and must stay from 0 to {entries}.")
    return bounds
