"""Finds every OpenCL device, and works out which entries are the same hardware."""

import threading
from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

import pyopencl as cl
from loguru import logger

from splitcl.runtime import intel, process, quirks


class Found(NamedTuple):
    """One device as one platform lists it."""

    device: cl.Device
    kind: str  # "cpu", "gpu", "accelerator" or "simulator"
    runtime: str
    hardware: Hashable  # equal for entries that are the same physical device
    skipped: str | None  # why it is not among the default devices
    usable: bool = True


class Inventory(NamedTuple):
    """The default devices, then the skipped ones; and what failed to load."""

    found: list[Found]
    problems: list[str]


_lock = threading.Lock()


def inventory() -> Inventory:
    """What this machine has. Drivers are queried once a process."""
    process.use_drivers()
    with _lock:
        return _take_inventory()


@cache
def _take_inventory() -> Inventory:
    problems: list[str] = []
    listed: list[Found] = []
    for platform in sorted(_platforms(problems), key=quirks.cpu_preference, reverse=True):
        try:
            listed += [_describe(device, position) for position, device in enumerate(platform.get_devices())]
        except cl.Error as error:
            problems.append(f"{platform.name} lists no device: {error}")
    found = sorted(without_duplicates(listed), key=lambda entry: (bool(entry.skipped), entry.kind != "cpu"))
    for entry in found:
        logger.debug("found {} under {}: {}", entry.device.name, entry.runtime, entry.skipped or "in use")
    return Inventory(found, problems)


def _platforms(problems: list[str]) -> list[cl.Platform]:
    try:
        platforms = list(cl.get_platforms())
    except cl.Error as error:
        logger.debug("the loader found no platform: {}", error)
        platforms = []
    if intel.library() is not None and not any(map(_is_intel_cpu_runtime, platforms)):
        try:
            platforms.append(intel.load_platform())
        except OSError as error:
            problems.append(f"Intel's CPU runtime at {intel.library()} did not load: {error}")
    return platforms


def _is_intel_cpu_runtime(platform: cl.Platform) -> bool:
    return quirks.runtime_of(platform) == "intel" and bool(platform.get_devices(cl.device_type.CPU))


def _describe(device: cl.Device, position: int) -> Found:
    runtime = quirks.runtime_of(device.platform)
    if quirks.is_simulator(runtime):
        kind = "simulator"
    elif device.type & cl.device_type.CPU:
        kind = "cpu"
    else:
        kind = "gpu" if device.type & cl.device_type.GPU else "accelerator"
    unusable = quirks.why_unusable(device.platform) if device.available else "the driver calls it unavailable"
    hardware = "cpu" if kind == "cpu" else _identity(device) or (runtime, device.name, position)
    return Found(device, kind, runtime, hardware, unusable, usable=unusable is None)


def _identity(device: cl.Device) -> Hashable:
    """Two cards of one model share a name, so ask where the card sits, or for its serial number."""
    for extension, query in (("cl_khr_pci_bus_info", 0x410F), ("cl_khr_device_uuid", 0x106A)):
        if extension in device.extensions and (answer := quirks.raw_device_info(device, query, 16)):
            return answer
    return None


def without_duplicates(listed: list[Found]) -> list[Found]:
    """Mark all but the first entry of each physical device as skipped, and simulators beside real devices."""
    has_real = any(entry.usable and entry.kind != "simulator" for entry in listed)
    first: dict[Hashable, Found] = {}
    marked = []
    for entry in listed:
        if not entry.usable:
            marked.append(entry)
        elif entry.kind == "simulator" and has_real:
            marked.append(entry._replace(skipped="a simulator, used only when named"))
        elif entry.hardware in first:
            kept = first[entry.hardware]
            marked.append(entry._replace(skipped=f"a duplicate of the {kept.kind} under {kept.runtime}"))
        else:
            marked.append(first.setdefault(entry.hardware, entry))
    return marked
