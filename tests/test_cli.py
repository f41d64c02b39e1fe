"""The command line, as a user meets it."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import splitcl
from splitcl import diagnostics
from splitcl.cli import main
from splitcl.diagnostics.listing import Listed, Listing, Unused
from splitcl.runtime.discovery import inventory

COMMANDS = ["devices", "demo", "addresses", "memory", "doctor"]


def run(*args):
    return CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


def run_module(*args):
    return subprocess.run(
        [sys.executable, "-m", "splitcl", *args], capture_output=True, text=True, check=True
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_listed_and_takes_the_common_options(command):
    assert command in run("--help").stdout
    assert all(option in run(command, "--help").stdout for option in ("--json", "--devices", "--verbose"))


def test_devices_lists_the_chosen_and_accounts_for_all_the_others():
    listing = json.loads(run("devices", "--devices", "cpu", "--json").stdout)
    assert [device["name"] for device in listing["devices"]] == [splitcl.devices("cpu")[0].name]
    indices = [device["index"] for device in listing["devices"] + listing["unused"]]
    assert sorted(indices) == list(range(len(inventory().found)))
    assert splitcl.devices(indices[0]) == splitcl.devices("cpu")


def test_a_drivers_text_is_printed_as_it_is_but_cannot_steer_the_terminal(monkeypatch):
    name = "[red]x[/oops] :smile: \x1b[2J"
    listing = Listing([Listed(0, name, "gpu", "r", "1", 1, 1, 1)], [Unused(1, name, "r", "why")], [name])
    monkeypatch.setattr(diagnostics, "list_devices", lambda spec: listing)
    assert run("devices").stdout.count("[red]x[/oops] :smile: ?[2J") == 3


def test_the_log_is_silent_unless_asked_for_and_never_spoils_the_json():
    assert "DEBUG" not in run_module("devices").stderr
    for args in (["-v", "devices", "--json"], ["devices", "--json", "-v"]):
        finished = run_module(*args)
        assert "DEBUG" in finished.stderr
        assert json.loads(finished.stdout)["devices"]


def test_demo_prints_a_verified_report_and_writes_its_plot_and_trace(tmp_path):
    result = run("demo", "--json", "--plot", tmp_path / "a.png", "--trace", tmp_path / "a.json")
    data = json.loads(result.stdout)
    assert (result.exit_code, data["ok"]) == (0, True)
    assert all(device["items"] for device in data["report"]["devices"])
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((tmp_path / "a.json").read_text())["traceEvents"]


def test_addresses_prints_the_overwrite():
    result = run("addresses", "--json")
    overwrite = json.loads(result.stdout)["overwrite"]
    assert result.exit_code == 0
    assert overwrite["naive_lost"] > overwrite["splitcl_lost"] == 0


def test_memory_prints_its_tables_and_draws_its_plot(monkeypatch, tmp_path):
    measure = diagnostics.memory
    small = splitcl.devices("cpu", memory_limit=1 << 20)
    monkeypatch.setattr(diagnostics, "memory", lambda spec: measure(small))
    result = run("memory", "--plot", tmp_path / "bandwidth.png")
    assert result.exit_code == 0
    assert "USE_HOST_PTR is zero-copy" in result.stdout
    assert (tmp_path / "bandwidth.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("spec", "status", "words"), [("cpu", 0, "ran correctly"), ("?", 1, "No device was tested")]
)
def test_doctor_fails_only_when_nothing_works(spec, status, words):
    result = run("doctor", "--devices", spec)
    assert result.exit_code == status
    assert words in result.stdout


def assert_one_line_error(result, words):
    assert (result.exit_code, result.stdout) == (1, "")
    assert len(result.stderr.splitlines()) == 1
    assert words in result.stderr


@pytest.mark.parametrize("command", ["devices", "demo", "addresses", "memory"])
def test_an_unknown_device_is_an_error_of_one_line(command):
    assert_one_line_error(run(command, "--devices", "[/oops]"), "No device matches '[/oops]'")


@pytest.mark.parametrize("command", ["demo", "memory"])
def test_a_plot_that_cannot_be_made_fails_before_any_measuring(command, monkeypatch, tmp_path):
    monkeypatch.delattr(diagnostics, command)
    assert_one_line_error(run(command, "--plot", tmp_path / "missing" / "a.png"), "there is no folder")
    assert_one_line_error(run(command, "--plot", tmp_path / "a.doc"), "End the name in .png")
    assert_one_line_error(run(command, "--plot", tmp_path / "a.pgf"), "End the name in .png")
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert_one_line_error(run(command, "--plot", tmp_path / "a.png"), "pip install matplotlib")
