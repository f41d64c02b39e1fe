"""The tasks around a launch: taking a piece of a block, and putting a block together from patches.

None of them changes its arguments, which Dask owns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from splitcl.cluster.frames import Frame, Rect, bounding, sides, volume, within
from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.language.footprints import Atomic
from splitcl.planning import merges
from splitcl.planning.arguments import refuse_masked
from splitcl.planning.plan import Merge
from splitcl.runtime.slots import Bytes


@dataclass(frozen=True)
class Rule:
    """What every task knows of one array."""

    label: str
    frame: Frame
    merge: Merge
    atomic: Atomic | None  # set only for an accumulator
    cells: tuple[int, ...]


class Patch(NamedTuple):
    """One or more tasks' results for a rectangle of a block. The last axis has each element's bytes."""

    rect: Rect
    values: Bytes
    mask: npt.NDArray[np.bool_] | None = None  # the bytes that count, if not all do


def as_declared(
    label: str, dtype: np.dtype[Any], block: Any, *, floats_convert: bool = False
) -> npt.NDArray[Any]:
    """Dask does not check that a block is what its array declares, and a kernel would misread it.

    Some of its own functions, such as ``percentile``, give floats of another width than they declare.
    """
    refuse_masked(label, block)
    array = np.asarray(block)
    converts = floats_convert and array.dtype.kind == dtype.kind == "f"
    if not converts and array.dtype.newbyteorder("=") != dtype.newbyteorder("="):
        raise ArgumentTypeError(
            f"{label} is declared as {dtype}, but has a block of {array.dtype}. "
            "Correct the dtype= or meta= of the step that makes it."
        )
    return array.astype(dtype, copy=False)


def checked(rule: Rule, rect: Rect, block: Any) -> npt.NDArray[Any]:
    """A block with the dtype and the shape that its array declares."""
    array = as_declared(rule.label, rule.frame.dtype, block)
    if array.shape != sides(rect):
        raise ArgumentValueError(
            f"{rule.label} declares a block of shape {sides(rect)}, but that block has shape {array.shape}. "
            "Correct the chunks= of the step that makes it."
        )
    return array


def copy_into(target: Bytes, values: npt.NDArray[Any]) -> None:
    """Store elements in an array whose last axis has their bytes. A record's padding goes with it."""
    raw = np.dtype((np.void, values.itemsize))
    np.copyto(target.view(raw)[..., 0], values.view(raw))


def as_block(rule: Rule, values: Bytes) -> npt.NDArray[Any]:
    return values.view(rule.frame.dtype)[..., 0]


def piece(rule: Rule, held: Rect, wanted: Rect, block: Any) -> npt.NDArray[Any]:
    """A copy, so that the rest of the block neither travels with it nor stays in memory for it."""
    values = _blank(rule, wanted)
    copy_into(values, checked(rule, held, block)[within(wanted, held)])
    return as_block(rule, values)


def combine(rule: Rule, *patches: Patch) -> Patch:
    """One patch with the effect of several."""
    rect = bounding(patch.rect for patch in patches)
    values, mask = _blank(rule, rect), None
    if rule.atomic is not None:
        values = merges.identity(rule.atomic, values.size).reshape(values.shape)
    else:
        mask = np.zeros(values.shape, np.bool_)
        for patch in patches:
            mask[within(patch.rect, rect)] |= True if patch.mask is None else patch.mask
    _apply(rule, rect, values, patches)
    return Patch(rect, values, mask)


def assemble(rule: Rule, rect: Rect, before: Any, *patches: Patch) -> npt.NDArray[Any]:
    """A block after the launch. What it was ``before`` is None if the patches replace all of it."""
    values = _blank(rule, rect)
    if before is not None:
        copy_into(values, checked(rule, rect, before))
    _apply(rule, rect, values, patches)
    return as_block(rule, values)


def _blank(rule: Rule, rect: Rect) -> Bytes:
    itemsize = rule.frame.dtype.itemsize
    return np.empty(volume(rect) * itemsize, np.uint8).reshape(*sides(rect), itemsize)


def _apply(rule: Rule, rect: Rect, values: Bytes, patches: Sequence[Patch]) -> None:
    for patch in patches:
        target = values[within(patch.rect, rect)]
        if rule.atomic is not None:
            counts = target.view(rule.atomic.dtype)
            merges.OPERATIONS[rule.atomic.operation](counts, patch.values.view(counts.dtype), out=counts)
        else:
            np.copyto(target, patch.values, where=True if patch.mask is None else patch.mask)
