"""Runs a round's lanes as Dask tasks on splitcl's own threads, and then their merge."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import Any

from splitcl.errors import CapacityError, Error
from splitcl.runtime import quirks
from splitcl.runtime.lane import Lane
from splitcl.scheduling.schedule import Schedule

_PRIMED_CHUNKS = 2


def is_fatal(error: BaseException) -> bool:
    """Whether an error ends the launch, rather than one device's part in it."""
    return not isinstance(error, Exception) or (
        isinstance(error, Error) and not isinstance(error, CapacityError)
    )


@cache
def _pool() -> ThreadPoolExecutor:
    """Only a launch that holds a device's lock has a task here for it, so tasks never queue."""
    return ThreadPoolExecutor(256, "splitcl-lane", quirks.ask_for_short_turns)


def _run_lane(lane: Lane, schedule: Schedule, alone: bool = False) -> None:
    """The main thread must be free to stop the other lanes at a signal."""
    lane.run(schedule, wakeful=not alone and threading.current_thread() is threading.main_thread())
    if lane.error is not None and is_fatal(lane.error):
        schedule.cancel()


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
    """The calling thread does the last run itself. Asleep in Dask's queue, it could miss a signal."""
    from dask.local import get_async, synchronous_executor
    from dask.task_spec import Task

    *others, own = runs
    caller, executors = threading.get_ident(), [synchronous_executor, *[_pool()] * len(others)]

    def lane() -> None:
        (own if threading.get_ident() == caller else others.pop())()

    def submit(*call: Any) -> Any:
        return executors.pop().submit(*call)

    graph = {key: Task(key, lane) for key in (f"lane-{number}" for number in range(len(runs)))}
    # Each option overrides one that the application may have set for its own graphs.
    get_async(  # type: ignore[no-untyped-call]
        submit,
        len(graph),
        graph,
        list(graph),
        cache={},
        callbacks=(),
        chunksize=1,
        rerun_exceptions_locally=False,
    )


def execute(lanes: Sequence[Lane], schedule: Schedule, merge: Callable[[], None]) -> None:
    """No lane outlives this call. One lane has nothing to merge, and needs no task."""
    if len(lanes) == 1:
        lanes[0].prime(schedule, 0)
        _run_lane(lanes[0], schedule, alone=True)
        return
    lanes = sorted(lanes, key=lambda lane: lane.connection.on_host)
    runs = [_Once(partial(_run_lane, lane, schedule)) for lane in lanes]
    try:
        # The devices work while Dask starts. Cards come first, as a CPU that works may leave no core free.
        for lane in lanes:
            lane.prime(schedule, 1 if lane.connection.on_host else _PRIMED_CHUNKS)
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
