"""Divides a host's cores and GPUs among the worker processes on it.

Only workers that start with the very same cores, or the very same GPUs, divide them, so what a batch system
has already divided stays so. Cores come first: a CPU runtime counts them once, when it is loaded, and finding
the GPUs loads it. Sub-devices would not do, as a runtime does not tie them to particular cores.
"""

import os
import socket
from collections import defaultdict
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from splitcl.errors import DeviceError
from splitcl.runtime.devices import VARIABLE, default_spec, devices
from splitcl.runtime.discovery import inventory

_POCL_THREADS = "POCL_MAX_PTHREAD_COUNT"  # Intel's runtime follows the affinity mask, and PoCL does not


class Allotment(NamedTuple):
    """One worker's part of its host. None means that it keeps what it started with.

    Attributes
    ----------
    cores : tuple of int or None
    devices : str or None
        Its ``SPLITCL_DEVICES``.
    """

    cores: tuple[int, ...] | None = None
    devices: str | None = None


class Holding(NamedTuple):
    """What a worker's process started with."""

    host: str
    process: int
    cores: tuple[int, ...]
    cpus: tuple[str, ...] = ()  # terms of a spec
    gpus: tuple[tuple[str, Hashable], ...] = ()  # a term, and which card that is


def allot(holdings: Mapping[str, Holding]) -> dict[str, Allotment]:
    """Workers that are threads of one process count as one."""
    same_cores: dict[Hashable, set[int]] = defaultdict(set)
    same_gpus: dict[Hashable, set[int]] = defaultdict(set)
    groups = {}
    for worker, own in holdings.items():
        cards = tuple(card for _, card in own.gpus)
        groups[worker] = same_cores[own.host, own.cores], same_gpus[own.host, cards]
        for processes in groups[worker]:
            processes.add(own.process)
    return {
        worker: Allotment(_cores(own, sorted(groups[worker][0])), _devices(own, sorted(groups[worker][1])))
        for worker, own in holdings.items()
    }


def _cores(own: Holding, processes: list[int]) -> tuple[int, ...] | None:
    if len(processes) == 1 or not own.cores:
        return None
    first, end = (len(own.cores) * (processes.index(own.process) + k) // len(processes) for k in (0, 1))
    return own.cores[first : max(end, first + 1)]


def _devices(own: Holding, processes: list[int]) -> str | None:
    if len(processes) == 1 or not own.gpus:
        return None
    rank, terms = processes.index(own.process), [term for term, _ in own.gpus]
    return ",".join([*own.cpus, *terms[rank :: len(processes)]]) or terms[rank % len(terms)]


def cores() -> tuple[int, ...]:
    """The cores that this process may use; none where the system does not say."""
    return tuple(sorted(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else ()


@cache
def _at_start() -> tuple[tuple[int, ...], str]:
    return cores(), default_spec()


def holding(with_devices: bool) -> Holding:
    """This process's holding, whatever it has been allotted since."""
    own_cores, spec = _at_start()
    own = Holding(socket.gethostname(), os.getpid(), own_cores)
    if not with_devices:
        return own
    found = dict(enumerate(inventory().found))
    terms = spec.split(",") if spec else [str(index) for index, entry in found.items() if not entry.skipped]
    try:
        chosen = {term: devices(term) for term in terms}
    except DeviceError:  # its first launch will say what is wrong
        return own
    cards = [device.cl_device for group in chosen.values() for device in group if device.kind != "cpu"]
    return own._replace(
        cpus=tuple(term for term, group in chosen.items() if all(device.kind == "cpu" for device in group)),
        gpus=tuple((str(index), entry.hardware) for index, entry in found.items() if entry.device in cards),
    )


def take(allotment: Allotment) -> None:
    """Confine this process, with the threads that it already has."""
    own_cores, spec = _at_start()
    if (allotment.devices or spec) != default_spec():
        os.environ[VARIABLE] = allotment.devices or spec
    wanted = allotment.cores or own_cores
    if wanted != cores():
        os.environ[_POCL_THREADS] = str(len(wanted))
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), wanted)
