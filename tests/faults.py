"""Makes chosen driver calls fail."""

import itertools
from contextlib import contextmanager

import numpy as np
import pyopencl as cl
import pytest

from splitcl.execution import recipe
from splitcl.runtime import programs
from tests.support import assert_identical

CALLS = {
    "allocate": (cl, "Buffer"),
    "sub-buffer": (cl.Buffer, "get_sub_region"),
    "build": (cl.Program, "build"),
    "copy": (cl, "enqueue_copy"),
    "fill": (cl, "enqueue_fill_buffer"),
    "kernel": (cl, "enqueue_nd_range_kernel"),
    "flush": (cl.CommandQueue, "flush"),
    "wait": (cl.Event, "wait"),
    "status": (cl.Event, "command_execution_status"),
}


def driver_error(code=cl.status_code.INVALID_OPERATION):
    kind = cl.MemoryError if code == cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE else cl.RuntimeError
    return kind(cl._cl._ErrorRecord("injected", code, "fault"))


def out_of_memory():
    return driver_error(cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE)


def forget_programs():
    programs.built.cache_clear()
    recipe.recipe_for.cache_clear()


@contextmanager
def failing(call, when, error=driver_error):
    """Within the block, ``call`` raises whenever ``when(count, *args)`` holds. Yields the list of faults."""
    owner, name = CALLS[call]
    original, counter, faults = getattr(owner, name), itertools.count(), []
    function = original.fget if isinstance(original, property) else original

    def wrapper(*args, **kwargs):
        count = next(counter)
        if when(count, *args):
            faults.append(count)
            raise error()
        return function(*args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, property(wrapper) if isinstance(original, property) else wrapper)
        yield faults


def on_device(device, start=0):
    """For ``failing``: every call on one of the device's queues, from its ``start``-th on."""
    own = (*device.connection.queues, *device.connection.queues_beside_card)
    queues, seen = {queue.int_ptr for queue in own}, itertools.count()
    return lambda count, queue, *rest: queue.int_ptr in queues and next(seen) >= start


def mask(ranges, n):
    marked = np.zeros(n, bool)
    for start, stop in ranges:
        marked[start:stop] = True
    return marked


def assert_accurate(error, y, before, after):
    done, untouched, uncertain = (mask(r, y.size) for r in (error.done, error.untouched, error.uncertain))
    assert (done.astype(int) + untouched + uncertain == 1).all()
    assert_identical(y[done], after[done])
    assert_identical(y[untouched], before[untouched])
