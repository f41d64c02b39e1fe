"""The public ``Device``, and the specs that choose devices."""

import operator
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import pyopencl as cl

from splitcl.errors import ArgumentTypeError, ArgumentValueError, DeviceError
from splitcl.runtime import process
from splitcl.runtime.connection import Connection, partition
from splitcl.runtime.discovery import Found, inventory

VARIABLE = "SPLITCL_DEVICES"

_INSTALL = (
    "For the CPU, run 'pip install intel-opencl-rt intel-cmplr-lib-rt' on x86-64 Linux or Windows, or "
    "install PoCL ('apt install pocl-opencl-icd', or 'conda install -c conda-forge pocl'). "
    "For a GPU, install its maker's driver."
)


@dataclass(frozen=True)
class Device:
    """A device or sub-device, as ``devices`` returns it.

    Attributes
    ----------
    name : str
    kind : str
        ``"cpu"``, ``"gpu"``, ``"accelerator"`` or ``"simulator"``.
    runtime : str
        A short name of the driver, such as ``"intel"``, ``"pocl"`` or ``"nvidia"``.
    compute_units : int
    memory : int
        Bytes of global memory.
    largest_buffer : int
        Bytes of the largest single buffer.
    memory_limit : int or None
        The most bytes that splitcl allocates on it.
    """

    name: str
    kind: str
    runtime: str
    compute_units: int
    memory: int
    largest_buffer: int
    connection: Connection = field(repr=False)
    memory_limit: int | None = None

    def __hash__(self) -> int:
        return id(self.connection)

    @property
    def cl_device(self) -> cl.Device:
        """The pyopencl device."""
        return self.connection.device

    @property
    def budget(self) -> int:
        """The bytes that splitcl may allocate. A share is left for the driver and for other programs."""
        own = self.memory * 9 // 10 if self.kind == "gpu" else self.memory * 3 // 4
        return own if self.memory_limit is None else min(own, self.memory_limit)


DeviceSpec = str | int | Device | Sequence[Device] | None


def devices(spec: DeviceSpec = None, *, memory_limit: int | None = None) -> list[Device]:
    """Choose devices.

    Parameters
    ----------
    spec : str, int or list of Device, optional
        A comma list of ``cpu``, ``gpu``, an index, a runtime such as ``pocl``, or a fragment of a name.
        ``cpu/2`` divides the CPU into two sub-devices. The default is ``SPLITCL_DEVICES`` or, without that,
        each physical device once.
    memory_limit : int, optional
        Caps the bytes that splitcl allocates on each device.
    """
    chosen = choose(spec)[0]
    if memory_limit is None:
        return list(chosen)
    try:
        limit = operator.index(memory_limit)
    except TypeError:
        raise ArgumentTypeError(f"memory_limit is {memory_limit!r}. Pass a whole number of bytes.") from None
    if limit <= 0:
        raise ArgumentValueError(f"memory_limit is {limit}. Pass a positive number of bytes.")
    return [replace(device, memory_limit=limit) for device in chosen]


def default_spec() -> str:
    return os.environ.get(VARIABLE, "").strip()


def choose(spec: DeviceSpec) -> tuple[tuple[Device, ...], bool]:
    """The devices of a spec, and whether they were asked for rather than the default."""
    process.use_drivers()
    if spec is None:
        spec = default_spec()
        return (_parse(spec), True) if spec else (_defaults(), False)
    if isinstance(spec, str | int):
        return _parse(str(spec)), True
    chosen: tuple[Any, ...] = tuple(spec) if isinstance(spec, Sequence) else (spec,)
    if not chosen or not all(isinstance(device, Device) for device in chosen):
        raise ArgumentTypeError(
            f"devices is {spec!r}. Pass a spec such as 'cpu,gpu', or a list from splitcl.devices()."
        )
    return _distinct(chosen), True


@lru_cache(maxsize=1)
def _defaults() -> tuple[Device, ...]:
    found, problems = inventory()
    chosen = tuple(_whole(entry) for entry in found if not entry.skipped)
    if not chosen:
        causes = problems + [f"{entry.device.name}: {entry.skipped}" for entry in found]
        raise DeviceError(" ".join(["No OpenCL device was found.", *(f"{c}." for c in causes), _INSTALL]))
    return chosen


def staging_connection() -> Connection | None:
    """The CPU, which copies for other devices whichever devices a launch uses."""
    return next((device.connection for device in _defaults() if device.kind == "cpu"), None)


def discrete_cards() -> list[Device]:
    """The devices that host memory is worth pinning for."""
    found = (entry for entry in inventory().found if not entry.skipped)
    return [device for device in map(_whole, found) if not device.connection.may_share_memory]


@lru_cache(maxsize=64)
def _parse(spec: str) -> tuple[Device, ...]:
    chosen: list[Device] = []
    for term in spec.split(","):
        name, slash, count = term.strip().rpartition("/")
        if not slash or not count.strip().isdecimal():
            name, count = term, "1"
        for entry in _matching(name.strip().lower()):
            chosen += _parts(entry, int(count))
    return _distinct(tuple(chosen))


def _distinct(chosen: tuple[Device, ...]) -> tuple[Device, ...]:
    for position, device in enumerate(chosen):
        if any(device.connection is earlier.connection for earlier in chosen[:position]):
            raise ArgumentValueError(f"devices names '{device.name}' twice. For two CPU lanes, use 'cpu/2'.")
    return chosen


def _matching(term: str) -> list[Found]:
    _defaults()
    found = inventory().found
    usable = [entry for entry in found if entry.usable]
    if term.isdecimal():
        matches = [entry for entry in found[int(term) :][:1] if entry.usable]
    elif term in ("cpu", "gpu"):
        matches = [entry for entry in usable if entry.kind == term]
    else:
        matches = [entry for entry in usable if entry.runtime == term] or [
            entry
            for entry in usable
            if term and term in f"{entry.device.name} {entry.device.platform.name}".lower()
        ]
    if not matches:
        known = "; ".join(
            f"{index}: {_label(entry)}" + ("" if entry.usable else f", unusable: {entry.skipped}")
            for index, entry in enumerate(found)
        )
        advice = f" {_INSTALL}" if term in ("cpu", "gpu") else ""
        raise DeviceError(f"No device matches {term!r}. This machine has {known}.{advice}")
    once: dict[object, Found] = {}
    for entry in matches:
        once.setdefault(entry.hardware, entry)
    return list(once.values())


def _label(entry: Found) -> str:
    return f"{entry.device.name.strip()} ({entry.runtime})"


# Each device has one connection, and sub-devices must live as long as the process.
_opened: dict[tuple[int, int], list[Device]] = {}
_lock = threading.Lock()


def _whole(entry: Found) -> Device:
    return _parts(entry, 1)[0]


def _parts(entry: Found, count: int) -> list[Device]:
    with _lock:
        key = (entry.device.int_ptr, count)
        if key not in _opened:
            handles = [entry.device] if count == 1 else _divide(entry, count)
            _opened[key] = [
                Device(
                    _label(entry) + (f" {part + 1}/{count}" if count > 1 else ""),
                    entry.kind,
                    entry.runtime,
                    handle.max_compute_units,
                    entry.device.global_mem_size // count,
                    entry.device.max_mem_alloc_size,
                    Connection(handle, entry.kind, entry.runtime, f"{part}_of_{count}" if count > 1 else ""),
                )
                for part, handle in enumerate(handles)
            ]
        return _opened[key]


def _divide(entry: Found, count: int) -> list[cl.Device]:
    units = entry.device.max_compute_units
    refusal = f"{_label(entry)} cannot be divided into {count} sub-devices"
    if not 1 <= count <= units:
        raise DeviceError(f"{refusal}: it has {units} compute units.")
    try:
        return partition(entry.device, [(units + part) // count for part in range(count)])
    except cl.Error as error:
        raise DeviceError(f"{refusal}: {error}") from error
