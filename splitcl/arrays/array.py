"""``Array``: one logical array whose ranges stay on the devices between launches."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.language.ranges import Ranges, span
from splitcl.planning.arguments import Resident
from splitcl.runtime.residency import Storage

Shape = int | Sequence[int]


class Array(Resident):
    """A C-ordered array that launches leave on the devices. Make one with ``asarray``, ``empty`` or ``zeros``.

    A launch moves only the ranges that are stale on the device that needs them. Indexing reads or writes through
    the host, and a read gives a NumPy copy, as does ``np.asarray``.

    Attributes
    ----------
    shape : tuple of int
    dtype : numpy.dtype

    Examples
    --------
    >>> import splitcl
    >>> a = splitcl.zeros((2, 3), "int32")
    >>> a[1] = 7
    >>> a[:, 0].tolist()
    [0, 7]
    """

    storage: Storage

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], storage: Storage) -> None:
        self.shape = shape
        self.dtype = dtype
        self.storage = storage

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.storage.nbytes

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentTypeError("An Array with no axes has no len().")
        return self.shape[0]

    def __eq__(self, other: object) -> Any:
        raise ArgumentTypeError(
            "An Array has no operators. Use splitcl.evaluate, or np.asarray for a NumPy copy."
        )

    __ne__ = __eq__
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self[...])

    def __repr__(self) -> str:
        return f"splitcl.Array(shape={self.shape}, dtype={self.dtype})"

    def __reduce__(self) -> tuple[Any, ...]:
        return asarray, (self[...],)

    def reshape(self, *shape: Any) -> Array:
        """A view of the same data with another shape. Nothing moves."""
        try:
            new = np.broadcast_to(False, self.size).reshape(*shape).shape
        except ValueError as error:
            raise ArgumentValueError(f"Array.reshape: {error}.") from None
        return Array(new, self.dtype, self.storage)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False:
            raise ArgumentValueError("An Array cannot be seen as a NumPy array without a copy.")
        values: npt.NDArray[Any] = self[...]
        return values if dtype is None else values.astype(dtype, copy=False)

    def __getitem__(self, index: Any) -> Any:
        with self.storage.lock:
            host, extent, _ = self._locate(index)
            self.storage.to_host(extent)
            return host[index].copy()

    def __setitem__(self, index: Any, values: Any) -> None:
        values = values[...] if isinstance(values, Array) else values
        with self.storage.lock:
            host, extent, covered = self._locate(index)
            if not covered:
                self.storage.to_host(extent)
            # First, so that an assignment that fails halfway leaves no device with other values.
            self.storage.wrote(None, extent & self.storage.on_host)
            host[index] = values
            self.storage.wrote(None, extent)

    def _locate(self, index: Any) -> tuple[npt.NDArray[Any], Ranges, bool]:
        """The host's array, the bytes that hold what an index selects, and whether it selects all of those."""
        self.storage.defragment()
        memory = self.storage.host
        host: npt.NDArray[Any] = np.ndarray(self.shape, self.dtype, memory)
        parts = index if isinstance(index, tuple) else (index,)
        if not all(
            p is None or p is ... or type(p) in (int, slice) or isinstance(p, np.integer) for p in parts
        ):
            return host, span(0, self.nbytes), False
        view = host[parts if any(part is ... for part in parts) else (*parts, ...)]
        start, stop = (bound - memory.ctypes.data for bound in np.lib.array_utils.byte_bounds(view))
        return host, span(start, stop if view.size else start), stop - start == view.nbytes


def zeros(shape: Shape, dtype: npt.DTypeLike = np.float64) -> Array:
    """An ``Array`` of zeros. It takes no memory on the host, or on a device, until it is needed there."""
    try:
        sizes = tuple(map(operator.index, shape if isinstance(shape, Sequence) else (shape,)))
        dtype = np.dtype(dtype).newbyteorder("=")
    except TypeError as error:
        raise ArgumentTypeError(f"An Array needs a shape of integers and a NumPy dtype: {error}.") from None
    if min(sizes, default=0) < 0:
        raise ArgumentValueError(f"An Array cannot have the shape {sizes}.")
    if dtype.hasobject or not dtype.itemsize:
        raise ArgumentTypeError(f"An Array cannot hold {dtype}, which no device can.")
    sizes, dtype = sizes + dtype.shape, dtype.base
    return Array(sizes, dtype, Storage(math.prod(sizes) * dtype.itemsize, dtype.itemsize))


def empty(shape: Shape, dtype: npt.DTypeLike = np.float64) -> Array:
    """An ``Array`` for kernels to fill, such as scratch space. Like ``zeros``, it takes no memory until used."""
    return zeros(shape, dtype)


def asarray(values: npt.ArrayLike | Array, dtype: npt.DTypeLike | None = None) -> Array:
    """Copy values into a new ``Array``. An ``Array`` of the right dtype is returned as it is."""
    if isinstance(values, Array) and (dtype is None or values.dtype == dtype):
        return values
    if isinstance(values, np.ma.MaskedArray):
        raise ArgumentTypeError("An Array cannot hold a mask. Pass values.filled(...).")
    source = np.asarray(values, dtype)
    array = zeros(source.shape, source.dtype)
    array[...] = source
    return array
