"""All that needs ``distributed``: the worker plugins, and a call on every worker."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from distributed import WorkerPlugin, get_worker

from splitcl.cluster.hosts import Allotment, take
from splitcl.cluster.ledger import Ledger


def on_every_worker[T](client: Any, function: Callable[..., T], *args: Any) -> dict[str, T | None]:
    """What a function of the worker returns, by address; None for a worker that died meanwhile."""
    answers = client.run(_off_the_loop, function, args, on_error="return")
    for answer in answers.values():
        if isinstance(answer, Exception) and not isinstance(answer, OSError):
            raise answer
    return {worker: None if isinstance(answer, OSError) else answer for worker, answer in answers.items()}


async def _off_the_loop[T](function: Callable[..., T], args: tuple[Any, ...], dask_worker: Any) -> T:
    """Loading drivers would stall the worker's event loop. And a task would wait for ever for a dead worker."""
    return await asyncio.to_thread(function, dask_worker, *args)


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
