"""``addresses``: its conclusions on invented measurements, and its measurements on real devices."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import splitcl
from splitcl import diagnostics
from splitcl.diagnostics import address_probes, choosing
from splitcl.diagnostics.address_probes import Overwrite, SharedContext, Sighting, interpret
from splitcl.diagnostics.address_spaces import conclude_overwrite, conclude_ranges

HOST = 0x7F00_0000_0000
KEPT = Overwrite(elements=8, naive_lost=4, splitcl_lost=0, splitcl_items=[4, 4], shared_contexts=[])


def seen_at(first, *, shared, step=8):
    return Sighting(np.uint64(first) + np.arange(4, dtype=np.uint64) * np.uint64(step), shared)


def halves(second):
    return interpret("whole buffer", ["cpu", "gpu"], [seen_at(HOST, shared=True), second], HOST)


@pytest.mark.parametrize(
    ("address", "shared", "view", "words"),
    [
        (HOST + 32, True, "host memory", "gpu works in the host's memory itself"),
        (0x1000, True, "same memory, other address", "gpu works in the host's memory, but sees it at"),
        (0x1000, False, "copy", "gpu works on a copy"),
        (HOST + 32, False, "copy", "gpu works on a copy"),  # equal addresses prove nothing
    ],
)
def test_the_view_follows_from_writes_first_and_addresses_second(address, shared, view, words):
    ranges = halves(seen_at(address, shared=shared))
    assert (ranges[1].view, ranges[1].host_address) == (view, HOST + 32)
    assert words in conclude_ranges(ranges)[1]


@pytest.mark.parametrize(
    ("gap", "shared", "words"),
    [
        (0, True, "are consecutive, because"),
        (0, False, "are consecutive here, but"),
        (512, False, "are not consecutive"),
        (-HOST, False, "are not consecutive"),
        (2**63, False, "are not consecutive"),
    ],
)
def test_parts_are_consecutive_only_with_no_gap(gap, shared, words):
    ranges = halves(seen_at(HOST + 32 + gap, shared=shared))
    assert [(r.start, r.stop, r.gap) for r in ranges] == [(0, 4, None), (4, 8, gap)]
    assert words in conclude_ranges(ranges)[2]


@pytest.mark.parametrize(("step", "words"), [(8, "addresses are contiguous"), (16, "not contiguous on gpu")])
def test_a_range_is_contiguous_only_if_each_element_follows_the_last(step, words):
    ranges = halves(seen_at(0x1000, shared=False, step=step))
    assert (ranges[1].contiguous, ranges[1].last_address) == (step == 8, 0x1000 + 3 * step)
    assert words in conclude_ranges(ranges)[-1]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({}, "back lost 4 of 8 elements"),
        ({"naive_lost": 0}, "back lost nothing"),
        ({}, "splitcl lost none, because"),
        ({"splitcl_items": [8, 0]}, "it ran on one device"),
        ({"splitcl_lost": 3}, "splitcl lost 3 elements. That is a fault"),
        ({"shared_contexts": [SharedContext("pocl", ["a", "b"], 8, 0)]}, "kept both halves"),
        ({"shared_contexts": [SharedContext("pocl", ["a", "b"], 8, 4)]}, "context lost 4 elements"),
        ({"shared_contexts": [SharedContext("pocl", ["a", "b"], 8, None, "no")]}, "context failed (no)"),
    ],
)
def test_the_overwrite_is_told_as_it_was_counted(change, words):
    assert words in " ".join(conclude_overwrite(replace(KEPT, **change)))


@pytest.fixture(scope="module")
def measured():
    return diagnostics.addresses()


@pytest.fixture
def cpu():
    chosen = [device for device in splitcl.devices() if device.kind == "cpu"]
    return chosen[0] if chosen else pytest.skip("no CPU is among the default devices")


def test_every_strategy_covers_the_array_with_contiguous_ranges(measured):
    for strategy in address_probes.STRATEGIES:
        ranges = [r for r in measured.ranges if r.strategy == strategy]
        assert len(ranges) >= 2
        assert [r.start for r in ranges] == [0, *(r.stop for r in ranges[:-1])]
        assert ranges[-1].stop == measured.overwrite.elements
        assert all(r.contiguous for r in ranges)


def test_a_cpu_works_in_the_hosts_memory_unless_it_is_given_a_copy(measured, cpu):
    views = {(r.strategy, r.view) for r in measured.ranges if r.device.startswith(cpu.name)}
    assert views == {("whole buffer", "host memory"), ("sub-buffer", "host memory"), ("copy", "copy")}


def test_the_naive_way_keeps_only_the_last_devices_part_and_splitcl_keeps_all(measured):
    overwrite = measured.overwrite
    assert overwrite.naive_lost == overwrite.elements - address_probes.PART
    assert overwrite.splitcl_lost == 0
    assert all(overwrite.splitcl_items)
    assert sum(overwrite.splitcl_items) == overwrite.elements


def test_the_naive_way_loses_nothing_on_one_device():
    assert address_probes.naive_lost([address_probes.open_subject(splitcl.devices("cpu")[0])]) == 0


def test_halves_of_a_cpu_keep_both_parts_of_one_buffer(measured, cpu):
    lost = [shared.lost for shared in measured.overwrite.shared_contexts if shared.runtime == cpu.runtime]
    assert lost == ([0] if splitcl.devices(cpu.runtime)[0].compute_units > 1 else [])


def test_a_lone_device_that_cannot_be_divided_is_opened_twice(monkeypatch):
    monkeypatch.setattr(choosing, "halves", lambda device: [])
    result = diagnostics.addresses("cpu")
    assert len(result.ranges) == 2 * len(address_probes.STRATEGIES)
    assert "The probes open it twice, in two contexts." in result.conclusions
    assert result.overwrite.splitcl_items == [result.overwrite.elements]


def test_the_result_survives_pickle_and_json(measured):
    data = pickle.loads(pickle.dumps(measured)).to_dict()
    assert json.loads(json.dumps(data)) == measured.to_dict()
    assert {"device", "strategy", "start", "stop", "first_address", "contiguous"} <= set(data["ranges"][0])
    assert {"naive_lost", "splitcl_lost"} <= set(data["overwrite"])
    assert f"{measured.ranges[0].first_address:#x}" in measured._repr_html_()
