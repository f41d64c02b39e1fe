"""Where drivers differ from the specification or from each other, each with its reason."""

from __future__ import annotations

import copyreg
import ctypes
import re
import shutil
import sys

import pyopencl as cl

_RUNTIMES = {
    "Intel": "intel",
    "Portable Computing Language": "pocl",
    "NVIDIA": "nvidia",
    "AMD": "amd",
    "Oclgrind": "oclgrind",
}

#: Fills of 2 GiB or more have hung NVIDIA's driver.
LARGEST_FILL = 1 << 30

#: NVIDIA refuses rectangular copies whose rows lie 2 GiB or more apart.
LARGEST_PITCH = (1 << 31) - 1

#: PoCL compiles a kernel once for grids up to this wide, and once for wider ones.
SMALL_GRID = 65534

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


def raw_device_info(device: cl.Device, query: int, size: int) -> bytes | None:
    """A query that pyopencl does not know, such as a device's UUID.

    Under ``cl_khr_icd`` every handle starts with a table of the driver's functions, and
    ``clGetDeviceInfo`` is the fourth.
    """
    if "cl_khr_icd" not in device.platform.extensions:
        return None
    pointer, answer = ctypes.c_void_p, ctypes.create_string_buffer(size)
    table = ctypes.cast(device.int_ptr, ctypes.POINTER(ctypes.POINTER(pointer)))[0]
    get_info = ctypes.CFUNCTYPE(ctypes.c_int, pointer, ctypes.c_uint, ctypes.c_size_t, pointer, pointer)
    return None if get_info(table[3])(device.int_ptr, query, size, answer, None) else answer.raw


def explicit_width(device: cl.Device) -> int:
    """The float vector width to write by hand. PoCL leaves scalar maths unvectorised; others do it better."""
    if runtime_of(device.platform) != "pocl" or not device.type & cl.device_type.CPU:
        return 1
    # PoCL 3.0 aborts on float16 code on some processors.
    return 16 if device.native_vector_width_float >= 16 and pocl_version(device.platform) > (3, 0) else 8


def copies_read_only(runtime: str) -> bool:
    """Intel's runtime copies all of an unaligned array under a ``READ_ONLY`` buffer, and none under another."""
    return runtime == "intel"


def staging_cores(runtime: str, cores: int) -> int:
    """PoCL's threads keep the thread that feeds the GPU off its core for milliseconds, unless some are left."""
    return cores * 7 // 8 if runtime == "pocl" and cores >= 8 else cores


def understates_group_limit(runtime: str) -> bool:
    """NVIDIA is reported to give 256 as every kernel's largest work-group, and to run larger ones."""
    return runtime == "nvidia"


def recompiles_for_local_size(runtime: str) -> bool:
    """PoCL compiles a kernel again for each new local size, which takes up to 0.7 s."""
    return runtime == "pocl"


def specialisation(size: tuple[int, ...], local: tuple[int, ...] | None) -> object:
    """What PoCL compiles a kernel for: the local size, and whether the grid is a small one."""
    return local or size, max(size) <= SMALL_GRID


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
