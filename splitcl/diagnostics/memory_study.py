"""``splitcl memory``: what the memory flags do on each device, and how fast each kind of transfer is."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from loguru import logger
lazy from matplotlib.figure import Figure

from splitcl.diagnostics import flag_probes, memory_views
from splitcl.diagnostics.bench import Bench, probing
from splitcl.diagnostics.choosing import index_of
from splitcl.diagnostics.memory_findings import DeviceMemory
from splitcl.diagnostics.result import Result
from splitcl.diagnostics.rule_probes import Trials, run_trials
from splitcl.diagnostics.transfers import measure_transfers
from splitcl.errors import ArgumentValueError
from splitcl.reporting import figures
from splitcl.reporting.document import Document
from splitcl.runtime.devices import Device, DeviceSpec, choose
from splitcl.units import size

_SIZES = [64 << 10 << 2 * step for step in range(7)]  # 64 KiB to 256 MiB
_FLAG_BYTES = 64 << 20  # past the caches, and large enough to show in the process's resident memory
_SIMULATED_FLAG_BYTES = 16 << 10


@dataclass(frozen=True)
class Memory(Result):
    """The measurements of each device."""

    devices: list[DeviceMemory]

    @property
    def conclusions(self) -> list[str]:
        return [f"{memory.device}: {sentence}" for memory in self.devices for sentence in memory.conclusions]

    def document(self) -> Document:
        return [block for memory in self.devices for block in memory_views.device_document(memory)]

    def plot(self, path: figures.Destination | None = None) -> Figure:
        """Draw bandwidth against size. This needs the ``plot`` extra.

        Parameters
        ----------
        path : str or path, optional
            Also save it here, in the format that the name ends in.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return figures.save(memory_views.bandwidth_figure(self.devices), path)


def memory(devices: DeviceSpec = None, *, largest_transfer: int = _SIZES[-1]) -> Memory:
    """Measure the memory flags, four ways to transfer, and the largest buffer, on each device.

    Parameters
    ----------
    devices : str or list of Device, optional
        As for ``splitcl.devices``.
    largest_transfer : int, optional
        Time no transfer or buffer of more bytes than this. The default, and the most, is 256 MiB.

    Returns
    -------
    Memory
    """
    chosen = choose(devices)[0]
    sizes = [_sizes(device, largest_transfer) for device in chosen]
    # Sub-devices have their parent's limits. The trials end before anything is timed.
    parents = {index_of(device): device for device in chosen}
    with ThreadPoolExecutor(len(parents)) as pool:
        jobs = {n: pool.submit(run_trials, n, d.largest_buffer, d.memory_limit) for n, d in parents.items()}
    return Memory(
        [_measure(d, own, jobs[index_of(d)].result()) for d, own in zip(chosen, sizes, strict=True)]
    )


def _sizes(device: Device, largest_transfer: int) -> list[int]:
    room = min(largest_transfer, device.largest_buffer, device.budget // len(flag_probes.PLACEMENTS))
    if room < _SIZES[0]:
        raise ArgumentValueError(
            f"{device.name} may use buffers of {size(room)}, and the smallest probe needs {size(_SIZES[0])}. "
            "Raise largest_transfer or memory_limit."
        )
    return [nbytes for nbytes in _SIZES if nbytes <= room]


def _measure(device: Device, sizes: list[int], trials: Trials) -> DeviceMemory:
    logger.debug("timing flags and transfers on {}", device.name)
    nbytes = min(sizes[-1], _SIMULATED_FLAG_BYTES if device.kind == "simulator" else _FLAG_BYTES)
    with probing(device.name):
        bench = Bench([device.cl_device], flag_probes.SOURCE)
        placements = flag_probes.measure_placements(bench, nbytes)
        accesses = flag_probes.measure_accesses(bench, nbytes)
        transfers = measure_transfers(bench, sizes)
    return DeviceMemory(device.name, nbytes, placements, accesses, transfers, device.largest_buffer, trials)
