"""The merges that wait for every lane: changed scalars, and accumulators."""

import itertools

import numpy as np
import numpy.typing as npt

from splitcl.language.footprints import Atomic

Bytes = npt.NDArray[np.uint8]

_BLOCK = 1 << 20  # keeps the temporaries in the processor's cache

OPERATIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def identity(atomic: Atomic, nbytes: int) -> Bytes:
    """An accumulator that changes nothing when it is combined."""
    limits = np.iinfo(atomic.dtype)
    value = {"min": limits.max, "max": limits.min, "and": -1 if limits.min else limits.max}.get(
        atomic.operation, 0
    )
    return np.full(-(-nbytes // atomic.dtype.itemsize), value, atomic.dtype).view(np.uint8)[:nbytes]


def accumulate(target: Bytes, accumulator: Bytes, atomic: Atomic) -> None:
    """Combine an accumulator into the array, wrapping around as the device would."""
    whole = target.size - target.size % atomic.dtype.itemsize
    values = target[:whole].view(atomic.dtype)
    OPERATIONS[atomic.operation](values, accumulator[:whole].view(atomic.dtype), out=values)


def merge_changed(target: Bytes, snapshot: Bytes, result: Bytes, cells: tuple[int, ...], origin: int) -> None:
    """Copy to ``target`` each cell in which ``result`` differs from ``snapshot``, bit for bit.

    The three start at byte ``origin`` of an array whose cells repeat from byte 0. A cell moves whole, so the
    bytes of two devices' stores never mix.
    """
    period = sum(cells)
    head = min(-origin % period, target.size)
    body = head + (target.size - head) // period * period
    step = max(1, _BLOCK // period) * period
    for start in range(head, body, step):
        block = slice(start, min(start + step, body))
        _merge_periods(target[block], snapshot[block], result[block], cells)
    for block, at in ((slice(0, head), origin % period), (slice(body, target.size), 0)):
        if size := block.stop - block.start:  # part of a period: pad it to a whole one
            padded = np.zeros((3, period), np.uint8)
            padded[:, at : at + size] = target[block], snapshot[block], result[block]
            _merge_periods(padded[0], padded[1], padded[2], cells)
            target[block] = padded[0, at : at + size]


def _merge_periods(target: Bytes, snapshot: Bytes, result: Bytes, cells: tuple[int, ...]) -> None:
    period = sum(cells)
    for width, stop in zip(cells, itertools.accumulate(cells), strict=True):
        word = np.dtype(f"u{min(width & -width, 8)}")
        into, old, new = (
            array.reshape(-1, period)[:, stop - width : stop].view(word)
            for array in (target, snapshot, result)
        )
        changed = old != new
        if changed.any():
            np.copyto(
                into, new, where=changed if width == word.itemsize else changed.any(axis=1, keepdims=True)
            )
