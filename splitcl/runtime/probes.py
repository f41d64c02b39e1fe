"""Questions that only a kernel on the device can answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from splitcl.runtime.building import build

_ADDRESSING = """
__kernel void probe(__global int *shared, __global int *window, long shift, __global ulong *address) {
    window = (__global int *)((__global char *)window - shift);
    window[shift / 4 + 1] = window[shift / 4] + 1;
    shared[1] = shared[0] + 1;
    address[0] = (ulong)shared;
}"""


class Addressing(NamedTuple):
    """How a device sees memory."""

    shares_memory: bool  # it sees the host's writes and the host sees its, with no map, at any alignment
    same_addresses: bool  # and it does so at the host's own addresses
    shifts_pointers: bool  # a pointer moved outside its buffer and back still works; C leaves that undefined


def addressing(context: cl.Context, queue: cl.CommandQueue, alignment: int) -> Addressing:
    """Write on each side and read on the other. A driver that copies at first use fails the second round."""
    flags = cl.mem_flags
    kernel = cl.Kernel(build(context, _ADDRESSING), "probe")
    host = np.zeros(1 << 16, np.int32)[1:]
    shared = cl.Buffer(context, flags.USE_HOST_PTR, hostbuf=host).get_sub_region(alignment, 64)
    seen = host[alignment // 4 :]
    values, address = np.array([41, 0], np.int32), np.zeros(1, np.uint64)
    window, answer = (cl.Buffer(context, flags.COPY_HOST_PTR, hostbuf=start) for start in (values, address))
    shift = np.int64(1 << (33 if context.devices[0].address_bits == 64 else 20))
    shares = True
    for value in (7, 19):
        seen[0] = value
        kernel(queue, (1,), (1,), shared, window, shift, answer).wait()
        shares &= bool(seen[1] == value + 1)
    cl.enqueue_copy(queue, values, window)
    cl.enqueue_copy(queue, address, answer)
    return Addressing(shares, shares and int(address[0]) == seen.ctypes.data, bool(values[1] == 42))


def macro_source(names: Sequence[str]) -> str:
    """A kernel that reports which of ``names`` its compiler predefines, and as what."""
    lines = ["__kernel void probe(__global long *out) {"]
    for row, name in enumerate(names):
        value = f"({name} + 0)" if _has_value(name) else "1"
        answer = f"out[{2 * row}] = {value} < 0 ? -1 : 1; out[{2 * row + 1}] = (long){value};"
        lines += [f"#ifdef {name}", answer, "#endif"]
    return "\n".join([*lines, "}"])


def macro_values(program: cl.Program, queue: cl.CommandQueue, count: int) -> list[int | None]:
    """Run a built ``macro_source``: None for an undefined name, else its integer value."""
    rows = answers(program, "probe", queue, (count, 2)).tolist()
    return [None if not sign else value if sign < 0 else value % 2**64 for sign, value in rows]


def answers(
    program: cl.Program, name: str, queue: cl.CommandQueue, shape: tuple[int, ...]
) -> npt.NDArray[np.int64]:
    """Run one work-item of a kernel that fills an array of ``long``."""
    values = np.zeros(shape, np.int64)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    cl.Kernel(program, name)(queue, (1,), (1,), buffer)
    cl.enqueue_copy(queue, values, buffer)
    return values


def _has_value(name: str) -> bool:
    """Drivers also define built-in functions, types and keywords as macros, and those are no expressions."""
    return name.startswith("cl_") or name.isupper() or (name.startswith("__") and name.endswith("__"))
