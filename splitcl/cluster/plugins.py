"""All that needs ``distributed``: the worker plugins, and a call on every worker."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from distributed import WorkerPlugin, get_worker

from splitcl.cluster.hosts import Allotment, take
from splitcl.cluster.ledger import Ledger

T = TypeVar("T")


def on_every_worker(client: Any, function: Callable[..., T], *args: Any) -> dict[str, T]:
    """By address. As tasks, because ``Client.run`` would stall a worker's event loop while drivers load."""
    futures = {
        worker: client.submit(function, *args, workers=[worker], pure=False) for worker in client.nthreads()
    }
    return dict(client.gather(futures))


def seat(dask_worker: Any) -> str:
    """Names a worker in a way that outlasts a restart, as its address does not."""
    return str(dask_worker.nanny or dask_worker.name)


class Allotter(WorkerPlugin):
    """Gives each worker the allotment of its seat. Registering another replaces it."""

    name = "splitcl-allotter"

    def __init__(self, allotments: Mapping[str, Allotment]) -> None:
        self._allotments = allotments

    def setup(self, worker: Any) -> None:
        take(self._allotments.get(seat(worker), Allotment()))


class Recorder(WorkerPlugin):
    """Keeps a ledger of the launches in a worker's tasks. Several workers may share a process."""

    def setup(self, worker: Any) -> None:
        def is_own() -> bool:
            try:
                return get_worker() is worker
            except ValueError:
                return False

        self.ledger = Ledger(is_own)
        self.ledger.open()

    def teardown(self, worker: Any) -> None:
        self.ledger.close()


def recorded(name: str) -> Ledger:
    """In a task: the ledger of its worker's recorder of this name."""
    recorder = get_worker().plugins[name]
    assert isinstance(recorder, Recorder)
    return recorder.ledger
