"""``doctor``, on this machine's drivers, on broken registrations, and on invented checkups."""

import json

import pytest

import splitcl
from splitcl import diagnostics
from splitcl.diagnostics import child, drivers, health, remedies
from splitcl.diagnostics.drivers import Driver
from splitcl.diagnostics.health import Checkup, Health
from splitcl.runtime.discovery import inventory


def test_every_listed_device_is_tried_and_the_default_ones_work(monkeypatch):
    monkeypatch.delenv("SPLITCL_DEVICES", raising=False)
    result = diagnostics.doctor()
    assert [device.skipped for device in result.devices] == [entry.skipped for entry in inventory().found]
    assert all(d.failure is None and d.seconds > 0 for d in result.devices if not d.skipped)
    assert any(driver.loaded for driver in result.drivers)
    assert json.loads(json.dumps(result.to_dict()))["ok"]


def test_a_spec_that_matches_nothing_is_a_finding():
    result = diagnostics.doctor("no such device")
    assert not result.ok
    assert "No device matches 'no such device'" in result.problems[-1]


def test_a_driver_that_hangs_while_listing_is_a_finding():
    result = diagnostics.doctor(timeout=0.001)
    assert not result.ok
    assert result.problems[0].startswith("Listing the devices failed: no answer")


def test_a_crash_in_the_kernel_fails_that_device_with_a_remedy(monkeypatch):
    def call(function, *args, timeout, empty_cache=False):
        if function is health.survey:
            return child.Outcome(health.survey(*args).to_dict(), None)
        assert empty_cache
        return child.Outcome(None, "the process crashed with SIGABRT: sh: ld: not found")

    monkeypatch.setattr(child, "call", call)
    result = diagnostics.doctor("cpu")
    assert not result.ok
    assert "apt install binutils" in " ".join(result.conclusions)


def test_a_kernel_with_silently_wrong_values_fails_the_checkup(monkeypatch):
    monkeypatch.setattr(health, "_SOURCE", health._SOURCE.replace("+ 1", "+ 2"))
    with pytest.raises(splitcl.Error, match="wrong values"):
        health.try_kernel("cpu", 0)


def test_broken_registrations_are_found_and_explained(monkeypatch, tmp_path):
    (tmp_path / "empty.icd").touch()
    (tmp_path / "gone.icd").write_text(f"{tmp_path / 'libgone.so'}\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    empty, gone = (drivers.examine(d) for d in drivers.registered() if str(tmp_path) in d.registered_in)
    assert (empty.loaded, gone.loaded) == (False, False)
    assert "names no library" in remedies.for_driver(empty)
    assert "libgone.so cannot be loaded" in remedies.for_driver(gone)
    assert "correct " + str(tmp_path / "gone.icd") in remedies.for_driver(gone)


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ("Final linking of kernel checkup failed", "binutils"),
        ("no answer within 60 s", "hangs"),
        ("Context failed: OUT_OF_HOST_MEMORY", "short of memory"),
        ("Context failed: DEVICE_NOT_AVAILABLE", "Another process"),
        ("clBuildProgram failed: BUILD_PROGRAM_FAILURE", "compiler"),
        ("it could not", "Update or reinstall"),
    ],
)
def test_each_kind_of_failure_has_its_own_remedy(failure, words):
    assert words in remedies.for_failure(failure)


def test_a_healthy_machine_gets_no_advice():
    result = Health([Driver("libgood.so", "good.icd", True)], [Checkup("cpu", "0", seconds=1.0)], [])
    assert result.ok
    assert result.conclusions == ["The kernel ran correctly on 1 of 1 device."]


@pytest.mark.parametrize(("gpu_failure", "spec"), [(None, "1"), ("crashed", "2")])
def test_a_failing_default_device_gets_a_spec_that_avoids_it(gpu_failure, spec):
    checkups = [
        Checkup("cpu", "0", failure="crashed"),
        Checkup("gpu", "1", failure=gpu_failure),
        Checkup("cpu again", "2", skipped="a duplicate"),
    ]
    result = Health([], checkups, [])
    assert result.ok
    assert f"Until that is mended, set SPLITCL_DEVICES={spec}." in result.conclusions
