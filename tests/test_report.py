"""Reports, on invented records whose answers are known."""

import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest

import splitcl
from splitcl import units
from splitcl.reporting import progress
from splitcl.reporting.records import ChunkRecord, DeviceRecord, Records, Span, WindowRecord

HOSTILE = "<script>[bold]x[/oops] :smile: $\\bad$ \x1b[2J"


def launch(name="card", kernel="saxpy"):
    """The CPU works over [0, 4), the card over [2, 6) and [7, 8), and the third device not at all."""
    window = WindowRecord("x", "copy", 0xABC0, 512, 400, 800)
    first = [Span("upload", 2, 3), Span("kernel", 3, 5)]
    second = [Span("upload", 3, 4), Span("kernel", 5, 6)]
    chunks = [
        ChunkRecord(0, 0, 100, 100, [], [Span("kernel", 0, 4)]),
        ChunkRecord(1, 100, 200, np.int64(100), [window], first, np.int64(400), 40),
        ChunkRecord(1, 200, 400, 200, [window], second, 800, 80),
    ]
    devices = [
        DeviceRecord("processor"),
        DeviceRecord(name, [], [Span("download", 7, 8)], 5, 7),
        DeviceRecord("idler", ["it would finish last"]),
    ]
    return splitcl.Report(10.0, lambda: Records(kernel, "fixed shares", 0, devices, chunks))


def report_of(*spans_by_device):
    chunks = [ChunkRecord(n, n, n + 1, 1, [], spans) for n, spans in enumerate(spans_by_device)]
    devices = [DeviceRecord(f"device {n}") for n in range(len(chunks))]
    return splitcl.Report(2.0, lambda: Records("k", "why", 0, devices, chunks))


def test_records_are_fetched_only_when_needed_and_only_once():
    calls = []
    report = splitcl.Report(1.0, lambda: calls.append(1) or launch().records)
    assert (report.seconds, calls) == (1.0, [])
    assert (report.reason, len(report.chunks), calls) == ("fixed shares", 3, [1])


def test_a_device_sums_its_chunks_and_its_own_traffic():
    card = launch().devices[1]
    assert (card.items, card.chunks, card.bytes_in, card.bytes_out) == (300, 2, 1205, 127)
    assert (card.kernel_seconds, card.busy_seconds, card.overlap, card.finished) == (3, 5, 1 / 5, 8)


def test_a_device_that_ran_nothing_is_listed_with_zeros_and_its_note():
    idler = launch().devices[2]
    assert (idler.items, idler.chunks, idler.bytes_in, idler.busy_seconds, idler.overlap) == (0, 0, 0, 0, 0)
    assert "idler: it would finish last" in str(launch())


@pytest.mark.parametrize(
    ("second", "overlap", "balance"), [((0, 1), 1, 1), ((1, 2), 0, 0.5), ((0.5, 2), 0.25, 0.5)]
)
def test_overlap_and_balance_tell_together_from_one_after_the_other(second, overlap, balance):
    report = report_of([Span("kernel", 0, 1)], [Span("kernel", *second)])
    assert (report.overlap, report.balance) == (overlap, balance)


def test_an_idle_device_does_not_spoil_the_balance():
    assert launch().balance == 4 / 8


def test_threads_that_stage_at_once_are_not_phases_that_overlap():
    device = report_of([Span("stage in", 0, 2), Span("stage in", 1, 2)]).devices[0]
    assert (device.busy_seconds, device.overlap) == (2, 0)


def test_an_empty_launch_can_be_shown_in_every_way(tmp_path):
    report = splitcl.Report(0.0, lambda: Records("k", "no work", 0, [DeviceRecord("cpu")], []))
    report.save_trace(tmp_path / "trace.json")
    assert (report.overlap, report.balance) == (0, 1)
    assert "0 work-items" in str(report)
    assert "ran nothing" in report._repr_html_()
    assert not report.plot(tmp_path / "empty.png").axes[0].collections


def test_the_dict_survives_json_and_holds_each_chunks_place_and_times():
    data = launch().to_dict()
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    assert data["devices"][1]["bytes_in"] == 1205
    assert data["chunks"][1]["spans"][0] == {"phase": "upload", "start": 2, "stop": 3}
    assert data["chunks"][1]["windows"] == [
        {"array": "x", "strategy": "copy", "buffer": 0xABC0, "offset": 512, "start": 400, "stop": 800}
    ]


def test_a_report_pickles_although_its_callable_does_not():
    assert pickle.loads(pickle.dumps(launch())).to_dict() == launch().to_dict()


def test_the_text_gives_shares_and_the_reason():
    text = str(launch())
    assert text.startswith("saxpy: 400 work-items on 2 devices in 10 s")
    assert next(line for line in text.splitlines() if line.startswith("card")).split()[1:4] == [
        "75%",
        "300",
        "2",
    ]
    assert "fixed shares" in text
    assert repr(launch()) == "<Report of saxpy: 400 work-items on 2 devices in 10 s>"


def test_details_show_where_each_chunk_lay_and_admit_what_they_leave_out():
    row = next(line for line in launch().details().splitlines() if "[100, 200)" in line)
    assert row.split()[3:7] == ["x", "copy", "0xabc0", "512"]
    assert "Not shown" not in launch().details()
    assert "Not shown: 2 chunks" in launch().details(limit=1)


def test_names_are_never_read_as_markup(tmp_path):
    report = launch(HOSTILE, HOSTILE)
    assert str(report).count("<script>[bold]x[/oops] :smile:") == 2
    assert "\x1b" not in str(report)
    assert "<script>" not in report._repr_html_()
    assert "&lt;script&gt;" in report._repr_html_()
    launch("$\\bad$", "$\\bad$").plot(tmp_path / "timeline.png")  # as a formula, this would raise


def test_the_notebook_view_draws_each_span_but_stays_small_for_a_long_launch():
    assert len(ElementTree.fromstring(launch()._repr_html_()).findall(".//rect")) == 6
    long = report_of([Span("kernel", n / 10_000, (n + 0.5) / 10_000) for n in range(20_000)])
    assert len(long._repr_html_()) < 20_000


def slices_by_track(report, folder):
    report.save_trace(folder / "trace.json")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    processes = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    return {
        (processes[track["pid"]], track["args"]["name"]): [
            (e["ts"], e["ts"] + e["dur"]) for e in events if e["ph"] == "X" and e["tid"] == track["tid"]
        ]
        for track in events
        if track["name"] == "thread_name"
    }


def test_the_trace_has_a_track_for_each_queue_in_microseconds(tmp_path):
    assert slices_by_track(launch(), tmp_path) == {
        ("host", "launch"): [(0, 10e6)],
        ("processor", "kernel"): [(0, 4e6)],
        ("card", "upload"): [(2e6, 3e6), (3e6, 4e6)],
        ("card", "kernel"): [(3e6, 5e6), (5e6, 6e6)],
        ("card", "download"): [(7e6, 8e6)],
    }


def test_slices_never_overlap_on_one_track_of_the_trace(tmp_path):
    tracks = slices_by_track(report_of([Span("stage in", n, n + 1.5) for n in range(4)]), tmp_path)
    assert [len(slices) for slices in tracks.values()] == [1, 2, 2]
    assert all(a[1] <= b[0] for slices in tracks.values() for a, b in pairwise(slices))


def test_the_plot_has_a_row_for_each_queue(tmp_path):
    axes = launch().plot(tmp_path / "timeline.png").axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        "kernel",
        "upload",
        "kernel",
        "download",
    ]
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_without_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(splitcl.Error, match="pip install matplotlib"):
        launch().plot()


def test_importing_splitcl_loads_no_display_library():
    code = "import sys, splitcl; print({'rich', 'click', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_quantities_read_as_people_write_them():
    assert [units.size(n) for n in (0, 1000, 65536, 3 << 29)] == ["0 B", "1,000 B", "64 KiB", "1.5 GiB"]
    assert [units.duration(t) for t in (0, 13e-6, 0.00241, 1234)] == ["0", "13 us", "2.41 ms", "1,234 s"]


def wait_for_the_bar():
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer) and thread.interval == 0 and thread.is_alive():
            thread.join()


def test_a_short_launch_shows_no_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 3600)
    with progress.progress_bar("saxpy", 10) as advance:
        advance(10)
    assert capsys.readouterr() == ("", "")


def test_a_long_launch_shows_a_bar_on_stderr_that_counts_every_threads_items(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    with progress.progress_bar("[/oops]", 1000) as advance, ThreadPoolExecutor(4) as pool:
        advance(250)
        wait_for_the_bar()
        list(pool.map(advance, [1] * 500))
    out, err = capsys.readouterr()
    assert not out
    assert "[/oops]" in err
    assert "75%" in err


def test_several_threads_may_each_show_a_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    together = threading.Barrier(4)

    def show(number):
        with progress.progress_bar(f"launch {number}", 1) as advance:
            wait_for_the_bar()
            advance(1)
            together.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(show, range(4)))
    assert "100%" in capsys.readouterr().err
    assert progress._display is None
