"""Runs a round's lanes, and the merge that depends on them, as Dask tasks on splitcl's own threads."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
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
    import dask.threaded  # noqa: F401


def execute(lanes: Sequence[Lane], schedule: Schedule, merge: Callable[[], None]) -> None:
    """No lane outlives this call. One lane has nothing to merge, and runs on the caller's thread."""
    if len(lanes) == 1:
        _run_lane(lanes[0], lanes, schedule)
        return
    from dask import threaded
    from dask.task_spec import Task, TaskRef

    running = [threading.Lock() for _ in lanes]
    merging, merged = threading.Lock(), threading.Event()

    def lane_task(number: int) -> None:
        with running[number]:
            _run_lane(lanes[number], lanes, schedule)

    def merge_task(*_lanes: None) -> None:
        with merging:
            if not merged.is_set():
                merged.set()
                merge()

    graph = {f"lane-{n}": Task(f"lane-{n}", partial(lane_task, n)) for n in range(len(lanes))}
    graph["merge"] = Task("merge", merge_task, *map(TaskRef, graph))
    try:
        threaded.get(graph, "merge", pool=_pool(), callbacks=(), chunksize=1)
    except BaseException:  # such as one that the application's signal handler raises
        schedule.cancel()
        for lock in running:
            with lock:
                pass
        merge_task()
        raise
