"""The ends of a process's life with OpenCL: a fork, where drivers hang, and the interpreter's exit."""

import atexit
import os
import threading

from splitcl.errors import DeviceError

_EXIT_WAIT = 10.0  # seconds

_drivers_loaded = False
_device_locks: list[threading.RLock] = []

forked = False
closing = False  # lanes should start no more chunks


def use_drivers() -> None:
    """Call before any driver call that may be the first in this process."""
    global _drivers_loaded
    if forked:
        raise DeviceError(
            "This process was forked after its parent had used OpenCL, and drivers hang in such a child. "
            "Start it with the 'spawn' method: multiprocessing.get_context('spawn')."
        )
    _drivers_loaded = True


def device_lock() -> threading.RLock:
    """A lock for whoever launches on a device."""
    lock = threading.RLock()
    _device_locks.append(lock)
    return lock


def _after_fork() -> None:
    global forked
    forked = _drivers_loaded


@atexit.register
def _keep_daemons_out() -> None:
    """A daemon thread that returns from a driver's wait while Python exits aborts the process.

    So the exiting thread takes every device for good. It can still launch, from a later exit hook.
    """
    global closing
    closing = True
    for lock in () if forked else sorted(_device_locks, key=id):
        lock.acquire(timeout=_EXIT_WAIT)
    closing = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
