"""Makes Intel's CPU runtime, as pip installs it, visible to OpenCL.

Its ``.icd`` file holds a wrong path, so the loader never finds it unaided. ``register`` names the library in
``OCL_ICD_FILENAMES``, which loads nothing. The loader reads that variable once, though. If it already has,
``load_platform`` asks the library for its platform, as the loader would have.
"""

import ctypes
import os
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import pyopencl as cl

_VARIABLE = "OCL_ICD_FILENAMES"
_LIBRARY_NAMES = ("libintelocl.so", "intelocl64.dll")


@cache
def library() -> Path | None:
    """The installed runtime, if there is one."""
    try:
        files = metadata.files("intel-opencl-rt") or []
    except metadata.PackageNotFoundError:
        return None
    return next((Path(file.locate()).resolve() for file in files if file.name in _LIBRARY_NAMES), None)


@cache
def _loadable() -> Path:
    """The library under a path with no space in it, or ``OSError``.

    On Linux the runtime crashes if its folder's path has a space, and it sees through symbolic links. Hard links
    in the user's cache folder give it another path, and take no room.
    """
    installed = library()
    assert installed is not None
    if os.name == "nt" or " " not in str(installed):
        return installed
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
    status = installed.stat()
    folder = cache_home / "splitcl" / f"intel-{status.st_ino}-{status.st_mtime_ns}"
    try:
        if " " in str(folder):
            raise OSError(f"so has {folder}")
        folder.mkdir(parents=True, exist_ok=True)
        for file in filter(Path.is_file, installed.parent.iterdir()):
            with suppress(FileExistsError):
                (folder / file.name).hardlink_to(file)
    except OSError as error:
        raise OSError(
            f"it crashes when its path has a space, and could not be linked elsewhere ({error}). "
            "Put the virtual environment in a folder without one"
        ) from error
    return folder / installed.name


def register() -> None:
    """Append the runtime to the drivers that the loader will open. Discovery reports why it cannot be."""
    known = [entry for entry in os.environ.get(_VARIABLE, "").split(os.pathsep) if entry]
    with suppress(OSError):
        if library() is not None and str(_loadable()) not in known:
            os.environ[_VARIABLE] = os.pathsep.join([*known, str(_loadable())])


def load_platform() -> cl.Platform:
    """Open the runtime without the loader. Raises ``OSError`` if it cannot be opened."""
    find = ctypes.CDLL(str(_loadable())).clGetExtensionFunctionAddress
    find.restype = ctypes.c_void_p
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint, ctypes.c_void_p, ctypes.c_void_p)
    handle = ctypes.c_void_p()
    status = prototype(find(b"clIcdGetPlatformIDsKHR"))(1, ctypes.byref(handle), None)
    if status or not handle.value:
        raise OSError(f"it offers no platform (OpenCL status {status})")
    return cl.Platform.from_int_ptr(handle.value)
