"""Compares a lazy call with one plain launch, and starts clusters that listen on loopback only."""

from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import pytest

import splitcl
from splitcl.cluster.readings import readings
from tests.support import assert_identical, plain_launch

GROUP_SUMS = """
__kernel void group_sums(__global const int *x, __global int *sums, __local int *scratch) {
    size_t lane = get_local_id(0);
    scratch[lane] = x[get_global_id(0)];
    for (size_t step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step) scratch[lane] += scratch[lane + step];
    }
    if (lane == 0) sums[get_group_id(0)] = scratch[0];
}"""


def frozen(values, chunks):
    """A Dask array whose blocks raise if a task writes to them through NumPy."""

    def freeze(block):
        block = block.copy()
        block.flags.writeable = False
        return block

    return da.from_array(values, chunks=chunks).map_blocks(freeze, dtype=values.dtype)


def assert_lazy_matches_plain(source, args, chunks, *, access=None, scheduler="sync", **launch):
    """``chunks`` has an entry for each distinct array; None leaves it in NumPy. Returns the lazy results."""
    sizes = {key: launch.get(key) for key in ("global_size", "local_size", "global_offset")}
    expected = plain_launch(source, args, **sizes)
    arrays = {id(arg): arg for arg in args if isinstance(arg, np.ndarray)}
    before = [array.copy() for array in arrays.values()]
    given = {
        key: array if own is None else frozen(array, own).persist(scheduler=scheduler)
        for (key, array), own in zip(arrays.items(), chunks, strict=True)
    }
    kernel = splitcl.Kernel(source, access=access)
    lazy = kernel.lazy(*(given.get(id(arg), arg) for arg in args), **launch)
    lazy = lazy if isinstance(lazy, tuple) else (lazy,)
    written = sorted(readings(kernel.source, None)[0].written)
    for index, result, got in zip(written, lazy, dask.compute(*lazy, scheduler=scheduler), strict=True):
        assert_identical(got, expected[index])
        assert result.chunks == getattr(given[id(args[index])], "chunks", result.chunks)
    for after, original in zip(dask.compute(*given.values(), scheduler=scheduler), before, strict=True):
        assert_identical(after, original)
    return lazy


def tasks_of(array, function):
    """The tasks that computing an array would run, and that call a function of this name."""
    graph = array.dask.cull(set(dask.core.flatten(array.__dask_keys__())))
    return [
        task for task in graph.values() if getattr(getattr(task, "func", None), "__name__", "") == function
    ]


@contextmanager
def local_client(workers=2, threads=2, memory_limit=0, **options):
    distributed = pytest.importorskip("distributed")
    patience = {"distributed.comm.timeouts.connect": "120s", "distributed.comm.timeouts.tcp": "120s"}
    with (
        dask.config.set(patience),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit=memory_limit,
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False, timeout=120) as client,
    ):
        yield client
