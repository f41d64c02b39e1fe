"""The measurements of ``memory``, where a real device's answer is known."""

import json
import mmap
import pickle
import sys

import numpy as np
import pyopencl as cl
import pytest

import splitcl
from splitcl import diagnostics
from splitcl.diagnostics import flag_probes, rule_probes, transfers
from splitcl.diagnostics.bench import Bench
from splitcl.diagnostics.choosing import index_of


@pytest.fixture(scope="module")
def measured():
    return diagnostics.memory("cpu", largest_transfer=64 << 20)


@pytest.fixture(scope="module")
def benches():
    return [Bench([device.cl_device], flag_probes.SOURCE) for device in splitcl.devices()]


def test_a_cpu_uses_the_hosts_array_with_one_flag_and_a_copy_with_the_other(measured):
    answers = {p.flag: (p.maps_to_host_pointer, p.in_place) for p in measured.devices[0].placements}
    assert answers == {
        "no flag": (None, None),
        "USE_HOST_PTR": (True, True),
        "ALLOC_HOST_PTR": (None, None),
        "COPY_HOST_PTR": (False, False),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how much memory is resident")
def test_resident_memory_grows_with_pages_that_are_touched_and_not_with_those_reserved():
    before = flag_probes._resident()
    with mmap.mmap(-1, 64 << 20) as block:
        assert flag_probes._growth(before) < 32 << 20
        np.frombuffer(block, np.uint8).fill(1)
        assert flag_probes._growth(before) > 32 << 20


def test_a_cpu_gives_its_largest_buffer_and_no_more_with_any_flag(measured):
    trials = measured.devices[0].trials
    assert (trials.at_limit.nbytes, trials.at_limit.verdict) == (measured.devices[0].largest_buffer, "works")
    assert (trials.past_limit.verdict, trials.past_limit_on_host.verdict) == ("refused", "refused")


def test_no_trial_exceeds_the_memory_limit():
    cpu = splitcl.devices("cpu")[0]
    trials = rule_probes.run_trials(index_of(cpu), cpu.largest_buffer, memory_limit=512)
    assert {trial.verdict for trial in trials} == {"not tried"}


def test_every_method_is_timed_both_ways_at_every_size(measured):
    timed = [(t.method, t.direction, t.nbytes) for t in measured.devices[0].transfers if t.rate > 0]
    sizes = [1 << bits for bits in range(16, 27, 2)]
    assert timed == [(m, way, n) for m in transfers.METHODS for way in transfers.DIRECTIONS for n in sizes]


@pytest.mark.parametrize("nbytes", [100, 2 * transfers.SLOT, 3 * transfers.SLOT + 5])
@pytest.mark.parametrize("method", transfers.METHODS)
def test_each_method_really_moves_the_data(benches, method, nbytes):
    sent, received = np.random.default_rng(0).integers(0, 256, (2, nbytes), np.uint8)
    for bench in benches:
        buffer = cl.Buffer(bench.context, cl.mem_flags.READ_WRITE, nbytes)
        host = sent.copy()
        with transfers.route(method, bench, buffer, host) as route:
            route.upload(host)
            cl.enqueue_copy(bench.queue, received, buffer)
            host.fill(0)
            route.download(host)
        np.testing.assert_array_equal(received, sent)
        np.testing.assert_array_equal(host, sent)


def test_too_little_room_is_an_error_that_says_what_to_raise():
    with pytest.raises(splitcl.Error, match="Raise largest_transfer or memory_limit"):
        diagnostics.memory("cpu", largest_transfer=100)


def test_the_result_survives_pickle_and_json_and_prints_its_conclusions(measured):
    data = pickle.loads(pickle.dumps(measured)).to_dict()
    assert json.loads(json.dumps(data, allow_nan=False)) == measured.to_dict()
    text = " ".join(str(measured).split())
    assert all(sentence in text for sentence in measured.devices[0].conclusions)


def test_the_plot_draws_each_method_in_each_direction(measured, tmp_path):
    upload, download = measured.plot(tmp_path / "bandwidth.svg").axes
    drawn = [
        rate
        for a, b in zip(upload.lines, download.lines, strict=True)
        for rate in (*a.get_ydata(), *b.get_ydata())
    ]
    assert drawn == [transfer.rate for transfer in measured.devices[0].transfers]
    assert "<svg" in (tmp_path / "bandwidth.svg").read_text()
