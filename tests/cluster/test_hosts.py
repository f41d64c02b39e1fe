"""How hosts, most of them invented, are divided."""

import splitcl
from splitcl.cluster import hosts
from splitcl.cluster.hosts import Allotment, Holding, allot
from tests.support import PAIR


def host(workers, cores=8, gpus=0, name="a", cpus=("0",)):
    cards = tuple((str(len(cpus) + n), f"card {n}") for n in range(gpus))
    return {f"{name}{n}": Holding(name, n, tuple(range(cores)), cpus, cards) for n in range(workers)}


def test_every_core_and_gpu_goes_to_exactly_one_worker():
    assert list(allot(host(3, gpus=4)).values()) == [
        ((0, 1), "0,1,4"),
        ((2, 3, 4), "0,2"),
        ((5, 6, 7), "0,3"),
    ]


def test_workers_beyond_the_gpus_get_the_cpu_alone():
    assert [own.devices for own in allot(host(3, gpus=1)).values()] == ["0,1", "0", "0"]


def test_gpus_are_shared_rather_than_leave_a_worker_without_a_device():
    assert [own.devices for own in allot(host(3, gpus=2, cpus=())).values()] == ["0", "1", "0"]


def test_more_workers_than_cores_get_one_each():
    assert [own.cores for own in allot(host(4, cores=2)).values()] == [(0,), (0,), (1,), (1,)]


def test_each_host_is_divided_by_itself():
    allotments = allot(host(2, name="a") | host(1, gpus=2, name="b"))
    assert (allotments["a1"], allotments["b0"]) == (Allotment((4, 5, 6, 7)), Allotment())


def test_what_a_batch_system_has_divided_stays_so():
    holdings = {str(n): Holding("a", n, (2 * n, 2 * n + 1), ("0",), (("1", f"card {n}"),)) for n in range(2)}
    assert set(allot(holdings).values()) == {Allotment()}


def test_workers_in_one_process_keep_everything():
    assert set(allot(dict.fromkeys("xy", host(1, gpus=2)["a0"])).values()) == {Allotment()}


def test_a_holding_names_the_devices_that_the_worker_was_started_with(monkeypatch):
    for spec in ("", PAIR):
        monkeypatch.setattr(hosts, "_at_start", lambda spec=spec: ((0,), spec))
        own = hosts.holding(with_devices=True)
        terms = ",".join([*own.cpus, *(term for term, _ in own.gpus)])
        assert splitcl.devices(terms) == splitcl.devices(spec or None)
