"""``diagnose``: each worker's devices and address spaces, and what each did for one computation."""

import os
import socket
import sys
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

lazy from dask import config
lazy from dask.base import compute

from splitcl.cluster.hosts import cores
from splitcl.cluster.ledger import DeviceTotals, Ledger
from splitcl.diagnostics import address_spaces
from splitcl.diagnostics.listing import Listed, list_devices
from splitcl.diagnostics.result import Result
from splitcl.errors import Error
from splitcl.reporting.document import Document, Heading, Table
from splitcl.units import counted, duration, size


@dataclass(frozen=True)
class WorkerReport:
    """One worker. Without a cluster, this process is the only one, and its address is ``"local"``.

    Attributes
    ----------
    address, host : str
    process : int
    cores : tuple of int
        Those that it may use.
    devices : list
        Those that its launches use by default, as ``splitcl.diagnostics.list_devices`` describes them.
    addresses : splitcl.diagnostics.Addresses or None
    launches : int
    work : list of DeviceTotals
        For each device: ``name``, ``launches``, ``items``, ``bytes_in``, ``bytes_out``, ``kernel_seconds``
        and ``busy_seconds``.
    problem : str or None
        Why its devices could not be listed or probed.
    """

    address: str
    host: str
    process: int
    cores: tuple[int, ...]
    devices: list[Listed]
    addresses: address_spaces.Addresses | None
    launches: int
    work: list[DeviceTotals]
    problem: str | None

    @property
    def items(self) -> int:
        """The work-items that all its devices ran."""
        return sum(device.items for device in self.work)


@dataclass(frozen=True)
class Diagnosis(Result):
    """What ``diagnose`` returns. Print it, or take ``to_dict()``, which leaves the results out.

    Attributes
    ----------
    workers : list of WorkerReport
    seconds : float
        The whole computation, on the client's clock.
    results : tuple
        The computed collections, as ``dask.compute`` returns them.
    """

    workers: list[WorkerReport]
    seconds: float
    results: tuple[Any, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether every worker has a device, and lost no element in its probes."""
        return not any(w.problem or (w.addresses and not w.addresses.ok) for w in self.workers)

    @property
    def conclusions(self) -> list[str]:
        sentences = [f"{worker.address}: {worker.problem}" for worker in self.workers if worker.problem]
        if busy := [worker for worker in self.workers if worker.launches]:
            items = counted(sum(worker.items for worker in busy), "work-item")
            workers = counted(len(self.workers), "worker")
            sentences.append(f"{len(busy)} of {workers} ran {items} in {duration(self.seconds)}.")
        uses = [(worker.host, core) for worker in self._one_a_process() for core in worker.cores]
        if len(set(uses)) < len(uses):
            sentences.append("Workers on one host share cores. splitcl.cluster.divide_hosts separates them.")
        return sentences

    def _one_a_process(self) -> list[WorkerReport]:
        return list({(worker.host, worker.process): worker for worker in self.workers}.values())

    def document(self) -> Document:
        devices = [
            [
                w.address,
                w.host,
                d.name,
                d.kind,
                str(len(w.cores) or "-"),
                str(d.compute_units),
                size(d.memory),
            ]
            for w in self.workers
            for d in w.devices
        ]
        spaces = [
            [w.address, r.device, r.view, f"{r.host_address:#x}", f"{r.first_address:#x}"]
            for w in self.workers
            for r in (w.addresses.ranges if w.addresses else ())
            if r.strategy == "whole buffer"
        ]
        work = [
            [
                *(w.address, d.name, f"{d.launches:,}", f"{d.items:,}", size(d.bytes_in), size(d.bytes_out)),
                *(duration(d.kernel_seconds), duration(d.busy_seconds)),
            ]
            for w in self.workers
            for d in w.work
        ]
        tables = {
            "Devices": Table(["worker", "host", "device", "kind", "cores", "units", "memory"], devices, 4),
            "Address spaces": Table(["worker", "device", "sees", "host address", "its address"], spaces, 3),
            "Work": Table(["worker", "device", "launches", "items", "in", "out", "kernel", "busy"], work, 2),
        }
        document: Document = []
        for title, table in tables.items():
            document += [Heading(title), table] if table.rows else []
        return document + list(self.conclusions)

    def to_dict(self) -> dict[str, Any]:
        fields = Result.to_dict(replace(self, results=()))
        del fields["results"]
        return fields


def diagnose(*collections: Any, client: Any = None, addresses: bool = True) -> Diagnosis:
    """Compute Dask collections, and report each worker's devices, address spaces and part in the work.

    Every launch that ends on a worker meanwhile counts, whether it comes from ``Kernel.lazy``, from an
    expression or from a task of your own. A worker that dies takes its counts with it.

    Parameters
    ----------
    *collections
        As for ``dask.compute``. With none, the workers are only described.
    client : distributed.Client, optional
        The default is the current client or, without one, Dask's scheduler in this process.
    addresses : bool
        Whether to probe the address spaces, which builds a few small kernels on each worker.

    Returns
    -------
    Diagnosis
    """
    client = client or _current_client()
    if client is None:
        ledger = Ledger()
        ledger.open()
        try:
            results, seconds = _compute(collections, None)
        finally:
            ledger.close()
        return Diagnosis([_describe(ledger, addresses)], seconds, results)

    from splitcl.cluster.plugins import Recorder, on_every_worker

    name = f"splitcl-recorder-{uuid.uuid4().hex}"
    client.register_plugin(Recorder(), name=name)
    try:
        results, seconds = _compute(collections, client)
        reports = on_every_worker(client, _describe_worker, name, addresses)
    finally:
        client.unregister_worker_plugin(name)
    dead = WorkerReport("", "", 0, (), [], None, 0, [], "it died while it was being described")
    return Diagnosis([replace(reports[w] or dead, address=w) for w in sorted(reports)], seconds, results)


def _current_client() -> Any:
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].Client.current()
    return None


def _compute(collections: tuple[Any, ...], client: Any) -> tuple[tuple[Any, ...], float]:
    if client is None and config.get("scheduler", None) in ("processes", "multiprocessing"):
        client = "threads"  # launches in other processes would go uncounted
    began = time.perf_counter()
    results = compute(*collections, scheduler=client)  # type: ignore[no-untyped-call]
    return tuple(results), time.perf_counter() - began


def _describe_worker(worker: Any, recorder: str, addresses: bool) -> WorkerReport:
    return _describe(worker.plugins[recorder].ledger, addresses)


def _describe(ledger: Ledger, addresses: bool) -> WorkerReport:
    launches, work = ledger.launches, [replace(own) for own in ledger.devices.values()]  # probes launch too
    devices, spaces, problem = [], None, None
    try:
        devices = list_devices().devices
        spaces = address_spaces.addresses() if addresses else None
    except Error as error:
        problem = str(error)
    return WorkerReport(
        "local", socket.gethostname(), os.getpid(), cores(), devices, spaces, launches, work, problem
    )
