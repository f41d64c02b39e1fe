"""Sorts a lazy call's arguments into its arrays, and a call without them that can be sent to a worker."""

import copy
import itertools
import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import pyopencl as cl
from dask.base import is_dask_collection

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.execution.job import Call, check_for_workers
from splitcl.language.signature import Parameter
from splitcl.planning.arguments import Part, Resident, overlap, refuse_masked


@dataclass(frozen=True)
class ArraySlot:
    """Stands for the array of this number."""

    number: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class LocalSlot:
    """Stands for ``pyopencl.LocalMemory``, which cannot be pickled."""

    nbytes: int


def separate(
    kernel: str, parameters: Sequence[Parameter], written: Collection[int], call: Call
) -> tuple[list[Any], Call]:
    """The distinct Dask and NumPy arrays in the order of their parameters, and the call with slots for them."""
    check_for_workers(call.devices, call.shares, call.memory)
    arrays: list[Any] = []
    names: list[str] = []
    slots: dict[Hashable, ArraySlot] = {}
    args = list(call.args)
    for index, (parameter, arg) in enumerate(zip(parameters, call.args, strict=False)):
        label = f"{kernel}: argument '{parameter.name}'"
        if parameter.space in ("global", "constant") and arg is not None:
            if (identity := _identity(arg)) not in slots:
                arrays.append(array := _array(label, arg))
                names.append(parameter.name)
                slots[identity] = ArraySlot(len(slots), array.shape, array.dtype)
            args[index] = slots[identity]
        elif is_dask_collection(arg):
            raise ArgumentTypeError(
                f"{label} is lazy, but its value is needed for planning. Compute it first."
            )
        elif isinstance(arg, cl.LocalMemory):
            args[index] = LocalSlot(arg.size)
        elif parameter.space == "private" and isinstance(arg, np.ndarray | np.void | list):
            args[index] = copy.deepcopy(arg)
    outputs = {slot.number for index, slot in enumerate(args) if index in written and type(slot) is ArraySlot}
    for first, second in itertools.combinations(range(len(arrays)), 2):
        if _is_ambiguous(arrays[first], arrays[second], len(outputs & {first, second})):
            raise ArgumentValueError(
                f"{kernel}: arguments '{names[first]}' and '{names[second]}' overlap in memory, and the kernel may "
                "write there. Pass the very same array twice, or separate arrays."
            )
    return arrays, copy.deepcopy(call._replace(args=()))._replace(args=tuple(args))


def _is_ambiguous(first: Any, second: Any, written: int) -> bool:
    """Whether a launch would refuse two arrays, or take them as one buffer. A graph would take them as two."""
    if not (
        written
        and isinstance(first, np.ndarray)
        and isinstance(second, np.ndarray)
        and overlap(first, second)
    ):
        return False
    forms = {(a.ctypes.data, a.nbytes, a.dtype, a.flags.c_contiguous) for a in (first, second)}
    return written == 2 or (len(forms) == 1 and first.flags.c_contiguous)


def _identity(arg: Any) -> Hashable:
    """Two Dask arrays with one name, such as two of ``da.zeros(n)``, are equal but are not one buffer."""
    return (arg.ctypes.data, arg.shape, arg.strides, arg.dtype) if isinstance(arg, np.ndarray) else id(arg)


def _array(label: str, arg: Any) -> Any:
    refuse_masked(label, arg)
    if isinstance(arg, np.ndarray | Resident):
        return np.asarray(arg)
    if not isinstance(arg, da.Array):
        raise ArgumentTypeError(
            f"{label} is a {type(arg).__name__}. Pass a Dask or NumPy array; dask.array.from_array wraps others."
        )
    if math.isnan(arg.size):
        raise ArgumentValueError(
            f"{label} has unknown chunk sizes, so its elements have no indices. Call compute_chunk_sizes() on it."
        )
    return arg


def for_planning(call: Call) -> Call:
    """The call with arguments that can be checked and planned, but hold no data."""
    made: dict[int, Part] = {}

    def filled(arg: Any) -> Any:
        if isinstance(arg, LocalSlot):
            return cl.LocalMemory(arg.nbytes)
        if not isinstance(arg, ArraySlot):
            return arg
        # It needs memory to be known when it is given twice, and a last axis of 3 for the check of float3.
        shape = (1, 3) if arg.shape[1:][-1:] == (3,) else (1,)
        return made.setdefault(arg.number, Part(np.empty(shape, arg.dtype), 0, math.prod(arg.shape)))

    return call._replace(args=[filled(arg) for arg in call.args])
