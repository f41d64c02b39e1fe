"""Reused host memory that transfers are staged through, page-locked where that makes them faster."""

import math
import mmap

import numpy as np
import numpy.typing as npt
import pyopencl as cl

Bytes = npt.NDArray[np.uint8]

SLOT_BYTES = 32 << 20
_HUGE_PAGE = 2 << 20


def host_bytes(nbytes: int, *, zeroed: bool = False) -> Bytes:
    """Page-aligned memory. The system backs each page only when it is first touched."""
    page = _HUGE_PAGE if nbytes >= 2 * _HUGE_PAGE else mmap.PAGESIZE
    block = (np.zeros if zeroed else np.empty)(nbytes + page, np.uint8)
    start = -block.ctypes.data % page
    return block[start : start + nbytes]


def host_empty(shape: tuple[int, ...], dtype: npt.DTypeLike) -> npt.NDArray[np.generic]:
    """An uninitialised array that is aligned for any kernel."""
    dtype = np.dtype(dtype)
    return np.ndarray(shape, dtype, host_bytes(math.prod(shape) * dtype.itemsize))


class Slots:
    """One device's slots. The most recently used is reused first."""

    def __init__(self, pin_in: cl.Context | None) -> None:
        self._context = pin_in
        self._free: list[Bytes] = []
        self._pins: list[cl.Buffer] = []

    @property
    def has_free(self) -> bool:
        return bool(self._free)

    def reserve(self, count: int) -> None:
        """Have ``count`` slots free."""
        while len(self._free) < count:
            slot = host_bytes(SLOT_BYTES)
            if self._context is not None:
                # This pins the memory in place, and takes no device memory while no command uses the buffer.
                self._pins.append(cl.Buffer(self._context, cl.mem_flags.USE_HOST_PTR, hostbuf=slot))
            self._free.append(slot)

    def take(self) -> Bytes:
        self.reserve(1)
        return self._free.pop()

    def give(self, slots: list[Bytes]) -> None:
        self._free += slots
