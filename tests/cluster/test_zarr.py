"""An array larger than the cluster's memory goes from disk to disk."""

from functools import cache

import dask.array as da
import numpy as np
import pytest

import splitcl
from tests.cluster.support import local_client
from tests.support import STENCIL, stencil_step

zarr = pytest.importorskip("zarr")

WORKERS, LIMIT = 2, 640 << 20  # most of a worker's memory goes to the OpenCL compiler
ROWS, WIDTH = 512, 4096  # of a block, which has 8 MiB
PERIOD = 7 * ROWS  # of the data, which keeps the reference cheap
HEIGHT = 4 * WORKERS * LIMIT // (4 * WIDTH)


def rows(start, stop):
    """Each differs from its neighbours, and all compress well."""
    return np.add.outer(np.arange(start, stop, dtype="i4") % PERIOD, np.arange(WIDTH, dtype="i4") // 1024)


@cache
def stepped(first, count):
    result = np.zeros((count, WIDTH), "i4")
    stencil_step(rows(first, first + count), result)
    return result


def test_a_stencil_streams_four_times_the_workers_memory_from_one_zarr_array_into_another(tmp_path):
    shape = (HEIGHT, WIDTH)
    source, target = (
        zarr.create_array(tmp_path / name, shape=shape, chunks=(ROWS, WIDTH), dtype="i4") for name in "uv"
    )
    for start in range(0, HEIGHT, ROWS):
        source[start : start + ROWS] = rows(start, start + ROWS)
    u = da.from_zarr(source)
    v = splitcl.Kernel(STENCIL).lazy(u, da.zeros_like(u), *shape, global_size=shape[::-1], devices="cpu")
    with local_client(WORKERS, 1, LIMIT, local_directory=tmp_path) as client:
        workers = set(client.nthreads())
        da.store(v, target, lock=False, scheduler=client)
        assert set(client.nthreads()) == workers, "a worker was restarted"
    assert u.nbytes == 4 * WORKERS * LIMIT
    for start in range(0, HEIGHT, ROWS):
        first, end = max(start - 1, 0), min(start + ROWS + 1, HEIGHT)
        expected = stepped(first % PERIOD, end - first)[start - first :][:ROWS]
        assert np.array_equal(target[start : start + ROWS], expected), f"the block from row {start}"
