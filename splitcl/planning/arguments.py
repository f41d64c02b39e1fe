"""Turns a launch's loose arguments into one form: packed scalars, and one operand for each buffer."""

import math
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.language.signature import Parameter
from splitcl.planning import datatypes


class Resident:
    """Base of arrays whose bytes live in a ``storage`` that tracks copies on devices."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    storage: Any


class Part(NamedTuple):
    """Elements ``[start, start + data.size)`` of a flat logical array of ``size`` elements."""

    data: npt.NDArray[Any]
    start: int
    size: int


@dataclass(slots=True)
class Operand:
    """One buffer of a launch, and the parameters that point to it."""

    name: str
    parameters: list[int]
    written: bool
    nbytes: int
    itemsize: int
    array: npt.NDArray[Any] | None = None  # the user's array; None for a resident one
    storage: Any = None
    origin: int = 0  # the logical byte at which ``array`` starts
    needs_copy: bool = False
    _working: npt.NDArray[Any] | None = field(default=None, repr=False)
    _data: npt.NDArray[np.uint8] | None = field(default=None, repr=False)

    @property
    def data(self) -> npt.NDArray[np.uint8]:
        """The values in C order and native byte order, as bytes: the user's own memory where that will do."""
        if self._data is None:
            if self.array is None:
                self._data = self.storage.host
            else:
                if self.needs_copy:
                    self._working = np.array(self.array, self.array.dtype.newbyteorder("="), order="C")
                self._data = flat_bytes(self.array if self._working is None else self._working)
        return self._data

    def write_back(self) -> None:
        """Store results that went to a working copy in the user's array."""
        if self.written and self.array is not None and self._working is not None:
            self.array[...] = self._working


def flat_bytes(array: npt.NDArray[Any]) -> npt.NDArray[np.uint8]:
    """A contiguous array's memory."""
    return array.reshape(-1).view(np.uint8)


class Arguments(NamedTuple):
    """``values`` has an entry for each parameter: bytes, local memory, an image, or None for a pointer."""

    values: list[Any]
    operands: list[Operand]
    local_bytes: int


def bind(
    kernel: str, parameters: Sequence[Parameter], written: Collection[int], args: Sequence[Any]
) -> Arguments:
    """Check every argument against its parameter. Nothing is copied or changed."""
    if len(args) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise ArgumentTypeError(f"{kernel} takes {len(parameters)} arguments ({names}), but got {len(args)}.")
    values: list[Any] = [None] * len(args)
    operands: list[Operand] = []
    local_bytes = 0
    for index, (parameter, arg) in enumerate(zip(parameters, args, strict=True)):
        label = f"{kernel}: argument '{parameter.name}'"
        if parameter.space == "private":
            values[index] = datatypes.pack(label, parameter, arg)
        elif parameter.space == "local":
            if type(arg).__name__ != "LocalMemory" or arg.size <= 0:
                raise ArgumentTypeError(
                    f"{label} is __local. Pass pyopencl.LocalMemory(nbytes), with nbytes > 0."
                )
            values[index] = arg
            local_bytes += arg.size
        elif parameter.space in ("image", "sampler"):
            values[index] = arg
        elif arg is not None:
            _add(operands, _operand(label, index, parameter, index in written, arg))
    _separate(kernel, operands)
    return Arguments(values, operands, local_bytes)


def refuse_masked(label: str, value: Any) -> None:
    """For an array, or a Dask array of them, whose values go into a new result."""
    if isinstance(getattr(value, "_meta", value), getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise ArgumentTypeError(f"{label} is a masked array, whose mask would be lost. Pass its filled().")


def distrust_const(operands: list[Operand]) -> None:
    """Source that is not understood may cast ``const`` away, so bring back whatever it could have written."""
    for operand in operands:
        array = operand.array
        others = [other.array for other in operands if other is not operand and other.array is not None]
        shared = array is not None and (_repeats_elements(array) or any(overlap(array, o) for o in others))
        if array is None or (not shared and array.flags.writeable):
            operand.written = True


def _operand(label: str, index: int, parameter: Parameter, written: bool, arg: Any) -> Operand:
    if isinstance(arg, Resident):
        datatypes.check_array(label, parameter, arg.dtype, arg.shape)
        itemsize = arg.dtype.itemsize
        nbytes = math.prod(arg.shape) * itemsize
        return Operand(parameter.name, [index], written, nbytes, itemsize, storage=arg.storage)
    given, start, size = arg if isinstance(arg, Part) else (arg, 0, getattr(arg, "size", 0))
    if not isinstance(given, np.ndarray):
        advice = "Use kernel.lazy for Dask arrays." if hasattr(given, "dask") else "Pass a NumPy array."
        raise ArgumentTypeError(
            f"{label} is a {type(given).__name__}, but the kernel takes {parameter.type_name}*. {advice}"
        )
    array = np.asarray(given)
    datatypes.check_array(label, parameter, array.dtype, array.shape)
    contiguous = array.flags.c_contiguous
    if written and not array.flags.writeable:
        raise ArgumentValueError(f"{label} is read-only, but the kernel may write it. Pass a writeable copy.")
    if written and not contiguous and _repeats_elements(array):
        raise ArgumentValueError(f"{label} is written, but its elements share memory. Pass a copy.")
    itemsize = array.itemsize
    needs_copy = not (contiguous and array.dtype == array.dtype.newbyteorder("="))
    return Operand(
        parameter.name, [index], written, size * itemsize, itemsize, array, None, start * itemsize, needs_copy
    )


def _repeats_elements(array: npt.NDArray[Any]) -> bool:
    """True for broadcast and sliding-window views, which cover fewer bytes than they hold."""
    low, high = np.lib.array_utils.byte_bounds(array)
    return high - low < array.nbytes or any(
        n > 1 and not s for n, s in zip(array.shape, array.strides, strict=True)
    )


def _add(operands: list[Operand], new: Operand) -> None:
    """One array given twice is one buffer."""
    for operand in operands:
        if _same(operand, new):
            operand.parameters += new.parameters
            if new.written and not operand.written:
                operand.written, operand.array = True, new.array
            return
    operands.append(new)


def _same(first: Operand, second: Operand) -> bool:
    a, b = first.array, second.array
    if a is None or b is None:
        return first.storage is second.storage
    if a.nbytes != b.nbytes or not np.may_share_memory(a, b) or a.ctypes.data != b.ctypes.data:
        return False
    if first.origin != second.origin or (a.dtype != b.dtype and first.written != second.written):
        return False
    plain = not first.needs_copy and not second.needs_copy
    return plain or (a.shape, a.strides, a.dtype) == (b.shape, b.strides, b.dtype)


def _separate(kernel: str, operands: list[Operand]) -> None:
    """An input that overlaps an output is copied first. Overlapping outputs have no one meaning."""
    for output in operands:
        if not output.written or output.array is None:
            continue
        for other in operands:
            if other is output or other.array is None or not overlap(output.array, other.array):
                continue
            if other.written:
                raise ArgumentValueError(
                    f"{kernel}: arguments '{output.name}' and '{other.name}' overlap in memory, and the kernel "
                    "may write both. Pass the very same array twice, or separate arrays."
                )
            other.needs_copy = True


def overlap(first: npt.NDArray[Any], second: npt.NDArray[Any]) -> bool:
    try:
        return np.shares_memory(first, second, max_work=100_000)
    except np.exceptions.TooHardError:
        return True
