"""``demo`` really splits, and really checks."""

import pytest

import splitcl
from splitcl import diagnostics
from splitcl.diagnostics import choosing, demonstration


@pytest.fixture
def divisible_cpu():
    if not choosing.halves(splitcl.devices("cpu")[0]):
        pytest.skip("this CPU cannot be divided")


@pytest.mark.usefixtures("divisible_cpu")
def test_every_device_gets_work_and_the_result_is_verified():
    result = diagnostics.demo()
    assert result.ok
    assert len(result.report.devices) >= 2
    assert all(device.items for device in result.report.devices)
    assert "Verified" in str(result)


@pytest.mark.usefixtures("divisible_cpu")
def test_a_lone_cpu_is_halved_with_a_note_and_two_devices_are_taken_as_they_are():
    chosen, notes = choosing.to_split_over("cpu")
    assert chosen == splitcl.devices("cpu/2")
    assert "two halves of the CPU" in notes[0]
    assert choosing.to_split_over("cpu/2") == (chosen, [])
    assert choosing.halves(chosen[0]) == []


def test_a_cpu_that_cannot_be_divided_runs_it_alone_and_says_so(monkeypatch):
    def one_core(spec, **limit):
        return splitcl.devices(spec.replace("/2", "/100000"), **limit)

    monkeypatch.setattr(choosing, "devices", one_core)
    result = diagnostics.demo("cpu")
    assert result.ok
    assert len(result.report.devices) == 1
    assert "cannot be divided" in result.notes[0]


@pytest.mark.parametrize("wrong", ["i == 12345 ? 9 : sin(t[i])", "i == 12345 ? NAN : sin(t[i])"])
def test_one_wrong_element_fails_the_demo(monkeypatch, wrong):
    monkeypatch.setattr(demonstration, "SOURCE", demonstration.SOURCE.replace("sin(t[i])", f"({wrong})"))
    result = diagnostics.demo()
    assert not result.ok
    assert "WRONG" in str(result)
