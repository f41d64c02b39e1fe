"""Where drivers differ from the specification or from each other, each with its reason."""

import copyreg
import ctypes
import os
import re
import shutil
import struct
import sys
from contextlib import suppress
from typing import Any, cast

import pyopencl as cl

_RUNTIMES = {
    "Intel": "intel",
    "Portable Computing Language": "pocl",
    "NVIDIA": "nvidia",
    "AMD": "amd",
    "Oclgrind": "oclgrind",
}

_POINTER = ctypes.c_void_p
_GET_DEVICE_INFO, _CREATE_BUFFER = 3, 14  # places in a driver's table of functions

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_TURN_NANOSECONDS = 300_000

#: Fills of 2 GiB or more have hung NVIDIA's driver.
LARGEST_FILL = 1 << 30

#: NVIDIA refuses rectangular copies whose rows lie 2 GiB or more apart.
LARGEST_PITCH = (1 << 31) - 1

# PoCL compiles a kernel once for grids up to this wide, and once for wider ones.
_SMALL_GRID = 65534

# An exception with one of pyopencl's among its causes could not be pickled, so it would not reach a Dask client.
copyreg.pickle(cl._cl._ErrorRecord, lambda record: (str, (f"{record.routine()}: {record.what()}",)))  # type: ignore[arg-type, return-value]


def runtime_of(platform: cl.Platform) -> str:
    """A short name for the platform's runtime, which device specs accept."""
    name = platform.name
    return next((short for start, short in _RUNTIMES.items() if name.startswith(start)), name.lower())


def pocl_version(platform: cl.Platform) -> tuple[int, int]:
    """PoCL's own version, or (0, 0) for another runtime."""
    found = re.search(r"pocl (\d+)\.(\d+)", platform.version, re.IGNORECASE)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def cpu_preference(platform: cl.Platform) -> tuple[bool, tuple[int, int]]:
    """Higher is better: Intel's runtime vectorises scalar maths, and a newer PoCL beats an older one."""
    return runtime_of(platform) == "intel", pocl_version(platform)


def is_simulator(runtime: str) -> bool:
    """Oclgrind claims every device type, and is thousands of times slower than the CPU under it."""
    return runtime == "oclgrind"


def why_unusable(platform: cl.Platform) -> str | None:
    """PoCL 3.0, which the wheel holds, aborts the process at its first launch when it finds no linker."""
    if pocl_version(platform) == (3, 0) and sys.platform == "linux" and shutil.which("ld") is None:
        return "this PoCL needs the system linker 'ld': install binutils"
    return None


def _driver_function(handle: int, number: int, *types: Any) -> Any:
    """Under ``cl_khr_icd`` every handle starts with a table of the driver's functions. The result's type is first."""
    table = ctypes.cast(handle, ctypes.POINTER(ctypes.POINTER(_POINTER)))[0]
    return ctypes.CFUNCTYPE(*types)(table[number])


def raw_device_info(device: cl.Device, query: int, size: int) -> bytes | None:
    """A query that pyopencl does not know, such as a device's UUID."""
    if "cl_khr_icd" not in device.platform.extensions:
        return None
    answer = ctypes.create_string_buffer(size)
    types = (ctypes.c_int, _POINTER, ctypes.c_uint, ctypes.c_size_t, _POINTER, _POINTER)
    get_info = _driver_function(device.int_ptr, _GET_DEVICE_INFO, *types)
    return None if get_info(device.int_ptr, query, size, answer, None) else answer.raw


def buffer_over(context: cl.Context, start: int, stop: int, writeable: bool) -> cl.Buffer:
    """A ``USE_HOST_PTR`` buffer over addresses. pyopencl would hold the GIL while the driver locks the pages."""
    flags = cl.mem_flags.USE_HOST_PTR | (cl.mem_flags.READ_WRITE if writeable else cl.mem_flags.READ_ONLY)
    if "cl_khr_icd" in context.devices[0].platform.extensions:
        types = (_POINTER, _POINTER, ctypes.c_uint64, ctypes.c_size_t, _POINTER, _POINTER)
        create = _driver_function(context.int_ptr, _CREATE_BUFFER, *types)
        if handle := create(context.int_ptr, flags, stop - start, start, None):
            return cast(cl.Buffer, cl.MemoryObject.from_int_ptr(handle, retain=False))
    # This also raises the error, if the driver refused.
    return cl.Buffer(context, flags, hostbuf=(ctypes.c_char * (stop - start)).from_address(start))


def pins_in_place(runtime: str) -> bool:
    """Whether such a buffer is known to lock its pages, and to take no device memory while nothing uses it."""
    return runtime == "nvidia" and sys.platform == "linux"


def explicit_width(device: cl.Device) -> int:
    """The float vector width to write by hand. PoCL leaves scalar maths unvectorised; others do it better."""
    if runtime_of(device.platform) != "pocl" or not device.type & cl.device_type.CPU:
        return 1
    # PoCL 3.0 aborts on float16 code on some processors.
    return 16 if device.native_vector_width_float >= 16 and pocl_version(device.platform) > (3, 0) else 8


def is_particular_about_ids(runtime: str) -> bool:
    """Intel's compiler gets ``if (id + offset != 0) return`` wrong, and is slow on an ``int`` id that might wrap."""
    return runtime == "intel"


def copies_read_only(runtime: str) -> bool:
    """Intel's runtime copies all of an unaligned array under a ``READ_ONLY`` buffer, and none under another."""
    return runtime == "intel"


def cores_beside_card(runtime: str, cores: int) -> int:
    """PoCL's threads keep the thread that feeds the GPU off its core for milliseconds, unless some are left."""
    return cores * 7 // 8 if runtime == "pocl" and cores >= 8 else cores


def ask_for_short_turns() -> None:
    """Let the calling thread, which feeds a device, run as soon as it wakes, though a CPU runtime has every core.

    From Linux 6.12 a thread that asks for short turns on a core waits less for them, and gets no more time.
    """
    number = _SCHED_SETATTR.get(os.uname().machine) if sys.platform == "linux" else None
    with suppress(OSError):
        if number is not None and os.sched_getscheduler(0) == os.SCHED_OTHER:
            settings = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, os.nice(0), 0, _TURN_NANOSECONDS, 0, 0)
            ctypes.CDLL(None).syscall(number, 0, settings, 0)


def starts_best_on_own_thread(runtime: str) -> bool:
    """Intel's sub-devices take turns if their kernels are enqueued before their own threads come to wait."""
    return runtime == "intel"


def understates_group_limit(runtime: str) -> bool:
    """NVIDIA is reported to give 256 as every kernel's largest work-group, and to run larger ones."""
    return runtime == "nvidia"


def recompiles_for_local_size(runtime: str) -> bool:
    """PoCL compiles a kernel again for each new local size, which takes up to 0.7 s."""
    return runtime == "pocl"


def specialisation(size: tuple[int, ...], local: tuple[int, ...] | None) -> object:
    """What PoCL compiles a kernel for: the local size, and whether the grid is a small one."""
    return local or size, max(size) <= _SMALL_GRID


def private_text(runtime: str, text: str, part: str) -> str:
    """The text for one sub-device, such that PoCL does not take it for the same kernel as its siblings'.

    PoCL keeps a loaded copy of a kernel for each new widest grid, and releases the first copy that it finds. Two
    runs of one kernel at once therefore miscount, and builds with assertions abort the process.
    """
    return f"{text}\n__constant int splitcl_part_{part} = 0;\n" if runtime == "pocl" and part else text


def with_users_lines(log: str, text: str) -> str:
    """NVIDIA's build log ignores ``#line``, and counts the lines of the text that it was given."""

    def locate(match: re.Match[str]) -> str:
        above = text.split("\n")[: int(match[1]) - 1]
        for distance, line in enumerate(reversed(above)):
            if directive := re.match(r'#line (\d+) "(.*)"', line):
                return f"{directive[2]}:{int(directive[1]) + distance}"
        return match[0]

    return re.sub(r"<kernel>:(\d+)", locate, log)


def mishandles_offset(runtime: str, offset: tuple[int, ...], size: tuple[int, ...]) -> bool:
    """NVIDIA keeps ``global_work_offset`` in a signed 32-bit number, and gives wrong ids with no error."""
    return runtime == "nvidia" and any(o and o + n > 1 << 31 for o, n in zip(offset, size, strict=True))


def is_out_of_memory(error: BaseException) -> bool:
    """Drivers allocate lazily, so any call may report that memory ran out, under one of three codes."""
    codes = cl.status_code
    return isinstance(error, MemoryError | cl.MemoryError) or (
        isinstance(error, cl.Error)
        and status_of(error)
        in (codes.MEM_OBJECT_ALLOCATION_FAILURE, codes.OUT_OF_RESOURCES, codes.OUT_OF_HOST_MEMORY)
    )


def status_of(error: cl.Error) -> int | None:
    """The error's OpenCL status. pyopencl raises some errors with a message alone."""
    code: int | None = getattr(error, "code", None)
    return code
