"""``splitcl devices``: what the machine has, and what a launch would use."""

from dataclasses import dataclass

from splitcl.diagnostics.choosing import index_of
from splitcl.diagnostics.result import Result
from splitcl.reporting.document import Document, Table
from splitcl.runtime.devices import DeviceSpec, choose
from splitcl.runtime.discovery import inventory
from splitcl.units import size


@dataclass(frozen=True)
class Listed:
    """A chosen device. ``index`` names it in a spec; sub-devices have their parent's."""

    index: int
    name: str
    kind: str
    runtime: str
    driver_version: str
    compute_units: int
    memory: int
    largest_buffer: int


@dataclass(frozen=True)
class Unused:
    """A device that a driver lists and a launch would not use."""

    index: int
    name: str
    runtime: str
    reason: str


@dataclass(frozen=True)
class Listing(Result):
    """The chosen devices, the others, and what failed to load."""

    devices: list[Listed]
    unused: list[Unused]
    problems: list[str]

    @property
    def conclusions(self) -> list[str]:
        unused = [f"Not used: {d.index}, {d.name} ({d.runtime}): {d.reason}." for d in self.unused]
        return unused + [f"Problem: {problem}." for problem in self.problems]

    def document(self) -> Document:
        columns = ["index", "device", "kind", "units", "memory", "largest buffer"]
        rows = [
            [str(d.index), d.name, d.kind, str(d.compute_units), size(d.memory), size(d.largest_buffer)]
            for d in self.devices
        ]
        return [Table(columns, rows, labels=3), *self.conclusions]


def list_devices(devices: DeviceSpec = None) -> Listing:
    """List the devices that a launch would use, and say why each other one is left out.

    Parameters
    ----------
    devices : str or list of Device, optional
        As for ``splitcl.devices``.

    Returns
    -------
    Listing
    """
    chosen = [
        Listed(
            *(index_of(d), d.name, d.kind, d.runtime, d.cl_device.driver_version),
            *(d.compute_units, d.memory, d.largest_buffer),
        )
        for d in choose(devices)[0]
    ]
    found, problems = inventory()
    unused = [
        Unused(index, entry.device.name.strip(), entry.runtime, entry.skipped or "not chosen")
        for index, entry in enumerate(found)
        if all(device.index != index for device in chosen)
    ]
    return Listing(chosen, unused, list(problems))
