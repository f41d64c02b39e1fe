"""Runs a round's lanes, and the merge that depends on them, as Dask tasks on splitcl's own threads."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial

from splitcl.errors import CapacityError, Error
from splitcl.runtime.lane import Lane
from splitcl.scheduling.schedule import Schedule

_PRIMING_SECONDS = 3e-3


def is_fatal(error: BaseException) -> bool:
    """Whether an error ends the launch, rather than one device's part in it."""
    return not isinstance(error, Exception) or (
        isinstance(error, Error) and not isinstance(error, CapacityError)
    )


@cache
def _pool() -> ThreadPoolExecutor:
    """Only a launch that holds a device's lock has a task here for it, so tasks never queue."""
    return ThreadPoolExecutor(256, thread_name_prefix="splitcl-lane")


def _run_lane(lane: Lane, lanes: Sequence[Lane], schedule: Schedule) -> None:
    # Once a CPU lane has every core, other threads wait milliseconds for one. So GPUs fill their queues first.
    for other in lanes:
        if lane.connection.on_host and not other.connection.on_host:
            other.primed.wait(_PRIMING_SECONDS)
    lane.run(schedule)
    if lane.error is not None and is_fatal(lane.error):
        schedule.cancel()


def load_dask() -> None:
    """Dask takes long to import. A launch with one lane does without it, and others must not time it."""
    with suppress(RuntimeError):
        import dask.threaded  # noqa: F401


class _Once:
    """A call that runs on whichever thread asks first. Later askers wait for it to end."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._started = False
        self._function = function
        self._lock = threading.Lock()

    def __call__(self, *_after: None) -> None:
        with self._lock:
            if not self._started:
                self._started = True
                self._function()


def execute(lanes: Sequence[Lane], schedule: Schedule, merge: Callable[[], None]) -> None:
    """No lane outlives this call. One lane has nothing to merge, and runs on the caller's thread."""
    if len(lanes) == 1:
        _run_lane(lanes[0], (), schedule)
        return
    runs, merging = [_Once(partial(_run_lane, lane, lanes, schedule)) for lane in lanes], _Once(merge)
    try:
        from dask import threaded
        from dask.task_spec import Task, TaskRef

        graph = {f"lane-{number}": Task(f"lane-{number}", run) for number, run in enumerate(runs)}
        graph["merge"] = Task("merge", merging, *map(TaskRef, graph))
        # Each option overrides one that the application may have set for its own graphs.
        threaded.get(graph, "merge", pool=_pool(), cache={}, callbacks=(), chunksize=1)
    except BaseException as error:
        # Pools close when the main thread ends. Then the lanes take turns here, and none may wait for another.
        closed = isinstance(error, RuntimeError) and "shutdown" in str(error)
        if closed:
            schedule.stop_sharing()
        else:  # such as one that the application's signal handler raises
            schedule.cancel()
        for run in (*runs, merging):
            run()
        if not closed:
            raise
