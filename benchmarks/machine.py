"""The hardware, drivers and packages that a run was made on."""

import platform
from collections import Counter
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import splitcl
from benchmarks.data import CORES

_PACKAGES = ("splitcl", "numpy", "scipy", "numba", "numexpr", "cupy", "pyopencl", "dask", "distributed")


def labelled_devices(spec: str | None = None) -> dict[str, splitcl.Device]:
    """Devices by short names: ``cpu`` and ``gpu``, with numbers where there are several."""
    devices = splitcl.devices(spec)
    totals, seen, labelled = Counter(device.kind for device in devices), Counter[str](), {}
    for device in devices:
        seen[device.kind] += 1
        labelled[device.kind + (str(seen[device.kind]) if totals[device.kind] > 1 else "")] = device
    return labelled


def describe() -> dict[str, Any]:
    """Everything about this machine that a figure depends on, in the types that ``json`` writes."""
    devices = [
        {
            "name": device.name,
            "kind": device.kind,
            "compute_units": device.compute_units,
            "memory": device.memory,
            "platform": device.cl_device.platform.version.strip(),
            "driver": device.cl_device.driver_version.strip(),
        }
        for device in splitcl.devices()
    ]
    host = {"processor": _processor(), "cores": CORES, "system": platform.platform()}
    return {**host, "devices": devices, "versions": {"python": platform.python_version(), **_versions()}}


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor()


def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        for name in (package, f"{package}-cuda12x", f"{package}-cuda13x"):
            with suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(name)
    return versions
