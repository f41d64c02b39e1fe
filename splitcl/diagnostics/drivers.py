"""Finds the driver libraries that are registered with the OpenCL loader, and whether it loaded each."""

import ctypes
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pyopencl as cl


@dataclass(frozen=True)
class Driver:
    """A registered library. ``loaded`` is None if unknown; ``error`` says why it cannot be opened."""

    library: str
    registered_in: str
    loaded: bool | None = None
    error: str | None = None


def registered() -> list[Driver]:
    """The drivers named by ``.icd`` files and by the environment. Windows's registry is not read."""
    names = os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)
    drivers = [Driver(name, "OCL_ICD_FILENAMES") for name in names if name]
    vendors = (
        os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH") or "/etc/OpenCL/vendors"
    )
    for place in (Path(vendors), Path(cl.__file__).parent / ".libs"):  # PoCL's wheel registers in the second
        for file in [place] if place.suffix == ".icd" else sorted(place.glob("*.icd")):
            try:
                drivers.append(Driver(file.read_text(errors="replace").strip(), str(file)))
            except OSError as error:
                drivers.append(Driver("", str(file), False, str(error)))
    return drivers


def examine(driver: Driver) -> Driver:
    """Ask whether the library is in this process. Call it once the loader has listed its platforms."""
    if not driver.library:
        return replace(driver, loaded=False, error=driver.error or "the file names no library")
    beside = Path(driver.registered_in).parent / driver.library
    library = str(beside) if driver.registered_in.endswith(".icd") and beside.exists() else driver.library
    with suppress(OSError):
        ctypes.CDLL(library, getattr(os, "RTLD_NOLOAD", 0))
        return replace(driver, loaded=True)
    try:
        ctypes.CDLL(library)
    except OSError as error:
        return replace(driver, loaded=False, error=str(error))
    return replace(driver, loaded=False)
