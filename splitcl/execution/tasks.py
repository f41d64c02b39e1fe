"""Runs a round's lanes as Dask tasks on splitcl's own threads, and then their merge."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache, partial
from typing import Any

from splitcl.errors import CapacityError, Error
from splitcl.runtime import quirks
from splitcl.runtime.lane import Lane
from splitcl.scheduling.schedule import Schedule

_PRIMED_CHUNKS = 2
_AWAKE_SECONDS = 0.02


def is_fatal(error: BaseException) -> bool:
    """Whether an error ends the launch, rather than one device's part in it."""
    return not isinstance(error, Exception) or (
        isinstance(error, Error) and not isinstance(error, CapacityError)
    )


@cache
def _pool() -> ThreadPoolExecutor:
    """Only a launch that holds a device's lock has a task here for it, so tasks never queue."""
    return ThreadPoolExecutor(256, "splitcl-lane", quirks.ask_for_short_turns)


def _run_lane(lane: Lane, schedule: Schedule) -> None:
    lane.run(schedule)
    if lane.error is not None and is_fatal(lane.error):
        schedule.cancel()


def _first_chunks(lane: Lane) -> int:
    if not lane.connection.on_host:
        return _PRIMED_CHUNKS
    return 0 if quirks.starts_best_on_own_thread(lane.connection.runtime) else 1


def load_dask() -> None:
    """Dask takes long to import. A launch with one lane does without it, and others must not time it."""
    with suppress(RuntimeError):
        import dask.local  # noqa: F401


class _Once:
    """A call that runs on whichever thread asks first. Later askers wait for it to end."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._started = False
        self._function = function
        self._lock = threading.Lock()

    def __call__(self) -> None:
        with self._lock:
            if not self._started:
                self._started = True
                self._function()


def _as_tasks(runs: Sequence[Callable[[], None]]) -> None:
    from dask.local import get_async
    from dask.task_spec import Task

    futures: list[Future[Any]] = []

    def submit(*call: Any) -> Future[Any]:
        """The last one waits for all. In Dask's own wait, a signal that comes just before it goes unseen."""
        futures.append(_pool().submit(*call))
        while len(futures) == len(runs) and wait(futures, _AWAKE_SECONDS).not_done:
            pass
        return futures[-1]

    graph = {f"lane-{number}": Task(f"lane-{number}", run) for number, run in enumerate(runs)}
    # Each option overrides one that the application may have set for its own graphs.
    options = {"cache": {}, "callbacks": (), "chunksize": 1, "rerun_exceptions_locally": False}
    get_async(submit, len(graph), graph, list(graph), **options)  # type: ignore[no-untyped-call]


def execute(lanes: Sequence[Lane], schedule: Schedule, merge: Callable[[], None]) -> None:
    """No lane outlives this call. One lane has nothing to merge, and needs no task."""
    if len(lanes) == 1:
        lanes[0].prime(schedule, 0)
        _run_lane(lanes[0], schedule)
        return
    lanes = sorted(lanes, key=lambda lane: lane.connection.on_host)
    runs = [_Once(partial(_run_lane, lane, schedule)) for lane in lanes]
    try:
        # The devices work while Dask starts. Cards come first, as a CPU that works may leave no core free.
        for lane in lanes:
            lane.prime(schedule, _first_chunks(lane))
        _as_tasks(runs)
    except BaseException as error:
        # Pools close when the main thread ends. Then the lanes take turns here, and none may wait for another.
        closed = isinstance(error, RuntimeError) and "shutdown" in str(error)
        if closed:
            schedule.stop_sharing()
        else:  # such as one that the application's signal handler raises
            schedule.cancel()
        for run in runs:
            run()
        if not closed:
            merge()
            raise
    merge()
