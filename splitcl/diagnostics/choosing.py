"""Finds the devices that a diagnostic needs."""

import pyopencl as cl

from splitcl.errors import DeviceError
from splitcl.runtime.devices import Device, DeviceSpec, devices
from splitcl.runtime.discovery import inventory


def index_of(device: Device) -> int:
    """The index by which a spec names this device, or the device that it is a part of."""
    handle = device.cl_device
    return [entry.device for entry in inventory().found].index(_parent(handle) or handle)


def halves(device: Device) -> list[Device]:
    """A whole CPU's two sub-devices, or nothing if the device cannot be divided."""
    if device.kind != "cpu" or _parent(device.cl_device):
        return []
    try:
        return devices(f"{index_of(device)}/2", memory_limit=device.memory_limit)
    except DeviceError:
        return []


def to_split_over(spec: DeviceSpec) -> tuple[list[Device], list[str]]:
    """The chosen devices, with a lone CPU divided in two; and what the user should be told about that."""
    chosen = devices(spec)
    if len(chosen) > 1:
        return chosen, []
    if parts := halves(chosen[0]):
        has_gpu = any(entry.kind == "gpu" and entry.usable for entry in inventory().found)
        cause = "Only the CPU was chosen" if has_gpu else "No GPU was found"
        return parts, [f"{cause}, so two halves of the CPU stand in for two devices."]
    return chosen, [
        f"{chosen[0].name} is the only device and cannot be divided, so splitcl runs on it alone."
    ]


def _parent(handle: cl.Device) -> cl.Device | None:
    try:
        return handle.parent_device
    except cl.Error:  # OpenCL 1.1 has no sub-devices
        return None
