"""The form of a launch's arguments, and a check of new arguments against it that takes microseconds."""

from collections.abc import Container, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyopencl as cl

from splitcl.execution.job import Job
from splitcl.planning import datatypes
from splitcl.planning.arguments import Resident
from splitcl.runtime.connection import Connection
from splitcl.runtime.holders import host_buffer

_CONTIGUOUS, _OWNS_DATA, _WRITEABLE = 0x1, 0x4, 0x400  # bits of ``ndarray.flags.num``
_MALLOC_ALIGNMENT = 16
_NUMBERS = frozenset({int, float, bool, *(np.dtype(code).type for code in "bBhHiIlLqQefd")})


class Form:
    """All about a job's arguments that its plan depends on, but for its scalars' values. It holds no array."""

    def __init__(self, job: Job, args: Sequence[Any], connection: Connection, copied: Container[int]) -> None:
        """Arrays at the ``copied`` positions are not used in place."""
        self._copied = copied
        self._connection = connection
        self._count = len(args)
        operands = job.arguments.operands
        self._scalars, self._locals = [], []
        for index, p in enumerate(job.variant.parameters):
            if p.space == "private":
                composite = p.lanes > 1 or p.dtype is None or p.dtype.kind == "V"
                self._scalars.append((index, datatypes.packer(p), composite))
            elif p.space == "local":
                self._locals.append((index, args[index].size))
        self._nulls = [index for index, arg in enumerate(args) if arg is None]
        self._aliases = [(o.parameters[0], index) for o in operands for index in o.parameters[1:]]
        self._arrays, self._residents = [], []
        for operand, array in zip(operands, job.plan.arrays, strict=True):
            index = operand.parameters[0]
            form = (index, args[index].dtype, args[index].shape)
            if operand.storage is None:
                flags = _CONTIGUOUS | (_WRITEABLE if operand.written else 0)
                self._arrays.append(
                    (*form, flags, 1 if index in copied else array.alignment, operand.written)
                )
            else:
                self._residents.append(form)
        self._any_address_fits = all(alignment <= _MALLOC_ALIGNMENT for *_, alignment, _ in self._arrays)

    def values(self, args: Sequence[Any]) -> list[Any] | None:
        """The kernel's arguments, with NumPy arrays in place; or None if the form differs.

        Resident and copied arrays are left as they are. A scalar that does not fit raises what its packer raises.
        """
        if len(args) != self._count:
            return None
        values = list(args)
        for index, pack, composite in self._scalars:
            if not composite and type(args[index]) not in _NUMBERS:
                return None
            values[index] = pack(args[index])
        for index, size in self._locals:
            if type(args[index]) is not cl.LocalMemory or args[index].size != size:
                return None
        for index in self._nulls:
            if args[index] is not None:
                return None
        owners = set()
        for index, dtype, shape, wanted, _, written in self._arrays:
            array = args[index]
            if type(array) is not np.ndarray or array.dtype != dtype or array.shape != shape:
                return None
            flags = array.flags.num
            if flags & wanted != wanted:
                return None
            if flags & _OWNS_DATA:
                owners.add(id(array))
            if index not in self._copied:
                values[index] = host_buffer(self._connection, array, written)
        # Distinct arrays that own their memory cannot overlap, which saves looking up addresses.
        if (len(owners) < len(self._arrays) or not self._any_address_fits) and not self._addresses_fit(args):
            return None
        for first, index in self._aliases:
            if args[index] is not args[first]:
                return None
            values[index] = values[first]
        return values if not self._residents or self._residents_fit(args) else None

    def _addresses_fit(self, args: Sequence[Any]) -> bool:
        """Whether every array is aligned, and none overlaps one that is written."""
        extents = []
        for index, _, _, _, alignment, written in self._arrays:
            address = args[index].ctypes.data
            if address % alignment:
                return False
            extents.append((address, address + args[index].nbytes, written))
        return not any(a[0] < b[1] and b[0] < a[1] and (a[2] or b[2]) for a, b in combinations(extents, 2))

    def _residents_fit(self, args: Sequence[Any]) -> bool:
        storages = {
            args[index].storage
            for index, dtype, shape in self._residents
            if isinstance(args[index], Resident) and args[index].dtype == dtype and args[index].shape == shape
        }
        return len(storages) == len(self._residents)
