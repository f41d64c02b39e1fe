"""Real worker processes on loopback, and Dask's threads."""

import json
import os
import pickle
import signal

import dask
import dask.array as da
import numpy as np
import pyopencl as cl
import pytest

import splitcl
from splitcl.cluster import divide_hosts
from splitcl.cluster.hosts import cores
from splitcl.diagnostics import diagnose
from splitcl.errors import BuildError
from splitcl.runtime import programs
from tests.cluster.support import GROUP_SUMS, assert_lazy_matches_plain, local_client
from tests.support import HISTOGRAM, SCALE, STENCIL, assert_identical, has, stencil_step, whole_numbers


@pytest.fixture(scope="module")
def client():
    with local_client() as client:
        yield client


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    return "threads" if request.param == "threads" else request.getfixturevalue("client")


def scaled(block):
    out = np.empty_like(block)
    splitcl.Kernel(SCALE)(block, out, global_size=block.size)
    return out


def lazy_scale(blocks, **launch):
    x = da.ones(blocks * 1000, dtype="f4", chunks=1000)
    return splitcl.Kernel(SCALE).lazy(x, da.empty_like(x), global_size=x.size, **launch)


def test_a_stencil_equals_the_one_device_result(scheduler):
    u, v = (whole_numbers((2000, 600), np.int32, seed) for seed in (0, 1))
    args, chunks = [u, v, np.int32(2000), np.int32(600)], [(450, -1), (333, 400)]
    assert_lazy_matches_plain(STENCIL, args, chunks, global_size=(600, 2000), scheduler=scheduler)


def test_a_reduction_for_each_group_equals_the_one_device_result(scheduler):
    args = [whole_numbers(64_000, np.int32), np.zeros(1000, np.int32), cl.LocalMemory(256)]
    launch = {"global_size": 64_000, "local_size": 64}
    assert_lazy_matches_plain(GROUP_SUMS, args, [5000, 300], **launch, scheduler=scheduler)


def test_a_histogram_equals_the_one_device_result(scheduler):
    args = [whole_numbers(50_000, np.int32), whole_numbers(100, np.int32)]
    assert_lazy_matches_plain(HISTOGRAM, args, [2000, None], global_size=50_000, scheduler=scheduler)


def test_an_access_function_travels_to_the_workers(scheduler):
    access = {"x": lambda start, stop: (start, stop)}
    args = [whole_numbers(900), whole_numbers(900, seed=1)]
    assert_lazy_matches_plain(SCALE, args, [100, 200], access=access, global_size=900, scheduler=scheduler)


def test_expressions_are_lazy(scheduler):
    values = whole_numbers(10_000)
    x = da.from_array(values, chunks=1500)
    lazy = splitcl.evaluate("3 * x + 1", x=x), splitcl.reduce("sum", "x", x=x)
    result, total = dask.compute(*lazy, scheduler=scheduler)
    assert_identical(result, 3 * values + 1)
    assert total == values.sum()


def test_a_kernel_works_in_the_users_own_tasks(client):
    values, kernel = whole_numbers(1000), splitcl.Kernel(SCALE)

    def with_closure(block):
        out = np.empty_like(block)
        kernel(block, out, global_size=block.size)
        return out

    lazy = (
        da.from_array(values, 300).map_blocks(with_closure, meta=values),
        dask.delayed(with_closure)(values),
    )
    for result in (*dask.compute(*lazy, scheduler=client), client.submit(with_closure, values).result()):
        assert_identical(result, 3 * values + 1)


def test_a_worker_builds_a_program_once_for_all_its_tasks(client):
    def builds():
        return programs.built.cache_info().misses

    kernel, x = splitcl.Kernel(SCALE.replace("3", "41")), da.ones(40_000, dtype="f4", chunks=1000)
    before = client.run(builds)
    assert (
        client.compute(kernel.lazy(x, da.empty_like(x), global_size=x.size, devices="cpu")).result() == 42
    ).all()
    assert {count - before[worker] for worker, count in client.run(builds).items()} in ({1}, {0, 1})


def test_a_workers_build_error_reaches_the_client_with_the_users_line(client):
    kernel = splitcl.Kernel(SCALE.replace("y[i] =", "float4 v = (int4)(1);\n    y[i] ="))
    x = da.ones(100, dtype="f4", chunks=50)
    with pytest.raises(BuildError, match=r"(?s)does not build.*<source>:4:.*float4"):
        client.compute(kernel.lazy(x, da.empty_like(x), global_size=100)).result()


def test_one_call_reports_each_workers_devices_addresses_and_work(client):
    x = da.ones(5000, dtype="f4", chunks=1000)
    found = diagnose(lazy_scale(40, memory="copy"), x.map_blocks(scaled, meta=x), client=client)
    work = [device for worker in found.workers for device in worker.work]
    assert [result.sum() for result in found.results] == [160_000, 20_000]
    assert [worker.address for worker in found.workers] == sorted(client.nthreads())
    assert all(worker.devices and worker.addresses.ranges for worker in found.workers)
    assert (sum(d.items for d in work), sum(w.launches for w in found.workers)) == (45_000, 45)
    assert sum(d.bytes_in for d in work) == sum(d.bytes_out for d in work) >= 160_000
    assert all(d.busy_seconds >= d.kernel_seconds > 0 for d in work if d.items)
    assert found.ok
    assert all(word in str(found) for word in ("Address spaces", "45,000 work-items", "divide_hosts"))
    assert len(json.loads(json.dumps(found.to_dict()))["workers"]) == 2
    assert set(client.run(lambda: len(splitcl.reporting.report.listeners)).values()) == {0}


def test_without_a_cluster_the_process_itself_is_diagnosed():
    report = splitcl.Kernel(SCALE)(*np.ones((2, 7), "f4"), global_size=7)
    found = diagnose(lazy_scale(5), dask.delayed(pickle.loads)(pickle.dumps(report)), addresses=False)
    [worker] = found.workers
    assert (worker.address, worker.launches, worker.items, worker.addresses) == ("local", 5, 5000, None)


def test_workers_that_share_a_process_count_only_their_own_launches():
    with local_client(processes=False) as client:
        found = diagnose(lazy_scale(20), client=client, addresses=False)
    assert sum(worker.items for worker in found.workers) == 20_000


@pytest.mark.skipif(not (has("intel") and has("pocl")), reason="needs two runtimes")
def test_workers_may_have_different_devices(client):
    def choose(spec):
        os.environ["SPLITCL_DEVICES"] = spec

    try:
        for worker, spec in zip(sorted(client.nthreads()), ("intel", "pocl"), strict=True):
            client.run(choose, spec, workers=[worker])
        found = diagnose(lazy_scale(60), client=client, addresses=False)
    finally:
        client.run(choose, "")
    assert (found.results[0] == 4).all()
    assert [[d.runtime for d in worker.devices] for worker in found.workers] == [["intel"], ["pocl"]]
    assert all(worker.devices[0].name == d.name for worker in found.workers for d in worker.work)


def test_killing_a_worker_in_mid_computation_changes_nothing(client, tmp_path):
    def die_once(block, block_id):
        if block_id[0] == 12 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    shape, stencil = (400, 100), splitcl.Kernel(STENCIL)
    expected = whole_numbers(shape, np.int32)
    u = da.from_array(expected, chunks=(20, -1))
    for step in range(4):
        u = stencil.lazy(u, u.copy(), *shape, global_size=shape[::-1])
        u = u.map_blocks(die_once, meta=u) if step == 1 else u
        stencil_step(expected.copy(), expected)
    counts = splitcl.Kernel(HISTOGRAM).lazy(u, np.ones(1009, np.int32), global_size=u.size)
    result, counts = dask.compute(u, counts, scheduler=client)
    client.wait_for_workers(2)
    assert (tmp_path / "died").exists()
    assert_identical(result, expected)
    np.testing.assert_array_equal(counts, np.bincount(expected.ravel(), minlength=1009) + 1)


def test_a_worker_that_dies_while_it_is_asked_is_named_and_not_waited_for(client):
    def doom():
        from splitcl.diagnostics import workers

        workers._describe = lambda *_: os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2)
    doomed = min(client.nthreads())
    client.run(doom, workers=[doomed])
    found = diagnose(client=client, addresses=False)
    client.wait_for_workers(2)
    assert [worker.address for worker in found.workers if worker.problem] == [doomed]
    assert "died" in str(found)


@pytest.mark.skipif(len(cores()) < 2, reason="needs two cores, and affinity masks")
def test_workers_divide_their_host_and_a_restarted_one_gets_its_part_back():
    def usage():
        scaled(np.ones(1 << 20, "f4"))
        masks = {core for task in os.listdir("/proc/self/task") for core in os.sched_getaffinity(int(task))}
        units = {splitcl.devices(spec)[0].compute_units for spec in ("intel", "pocl") if has(spec)}
        gpus = [device.cl_device.name for device in splitcl.devices() if device.kind == "gpu"]
        return tuple(sorted(masks)), units, len(gpus)

    with local_client() as client:
        allotments = divide_hosts(client)
        assert divide_hosts(client) == allotments
        client.restart_workers(list(allotments)[:1], timeout=120)
        first, second = sorted(client.run(usage).values(), key=lambda own: own[0])
    assert [first[0], second[0]] == sorted(own.cores for own in allotments.values())
    assert first[0] + second[0] == cores()
    assert (first[1], second[1]) == ({len(first[0])}, {len(second[0])})
    assert first[2] + second[2] == sum(device.kind == "gpu" for device in splitcl.devices())
