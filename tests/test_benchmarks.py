"""The benchmark suite runs, and its harness catches what is wrong. Nothing here asserts a measured time."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.__main__ import main
from benchmarks.data import Output, filled
from benchmarks.harness import Bench, Case, Contender
from benchmarks.results import Results, merge
from benchmarks.rows import Row
from benchmarks.sections import SECTIONS
from benchmarks.targets import TARGETS, Verdict, judge
from benchmarks.workloads import BY_NAME, GIB, KERNELS


@pytest.fixture(scope="module")
def quick(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The JSON file of a quick run of everything."""
    folder = tmp_path_factory.mktemp("results")
    command = [sys.executable, "-m", "benchmarks", "--quick", "--out", str(folder)]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    [path] = folder.glob("*.json")
    return path


def invented(*rows: Row, kinds: tuple[str, ...] = ("cpu", "gpu")) -> Results:
    return Results({"devices": [{"name": kind, "kind": kind} for kind in kinds]}, False, [], list(rows))


def verdict(results: Results, target: str) -> Verdict:
    return next(verdict for verdict in judge(results) if verdict.target == target)


def test_quick_mode_verifies_every_section_and_every_kernel(quick: Path) -> None:
    rows = Results.load(quick).rows
    assert {row.section for row in rows} == set(SECTIONS)
    measured = {(row.case, row.contender) for row in rows if (row.section, row.status) == ("kernels", "ok")}
    for contender in ("splitcl", "numba", "pyopencl cpu"):
        assert {(kernel.name, contender) for kernel in KERNELS} <= measured


def test_quick_mode_gives_a_figure_for_each_target_of_this_machine(quick: Path) -> None:
    results = Results.load(quick)
    skipped = sum(row.status == "skipped" for row in results.rows)
    missing = [v.target for v in judge(results) if not v.measured and not v.detail.startswith("needs")]
    assert len(missing) <= skipped, missing


def test_a_report_has_tables_and_plots(quick: Path, tmp_path: Path) -> None:
    assert main(["--report", str(quick), str(quick), "--out", str(tmp_path)]) == 0
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert all(report.count(f"| {target.name} |") == 1 for target in TARGETS)
    pictures = list(tmp_path.glob("*.png"))
    assert pictures
    assert all(picture.name in report for picture in pictures)


def test_wrong_unwritten_and_raising_contenders_fail_and_the_rest_go_on() -> None:
    output = Output(filled(100_000), lambda at: np.ones(at.size), samples=10)
    contenders = [
        Contender("right", lambda: output.array.fill(1)),
        Contender("wrong", lambda: output.array.fill(2)),
        Contender("one short", lambda: (output.array[:7].fill(1), output.array[8:].fill(1))),
        Contender("raises", lambda: 1 / 0),
    ]
    rows = Bench(quick=True).compare(Case("ones", 1, 0, output.reset, output.verify), contenders)
    assert [row.status for row in rows.values()] == ["ok", "failed", "failed", "failed"]
    assert "samples are wrong" in rows["wrong"].remark
    assert "element 7 is unwritten" in rows["one short"].remark
    assert "Traceback" in rows["raises"].note


def test_a_section_that_raises_fails_the_run_but_not_the_next_section(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setitem(SECTIONS, "huge", lambda bench: 1 / 0)
    assert main(["--quick", "--only", "huge,planning", "--out", str(tmp_path)]) == 1
    [path] = tmp_path.glob("*.json")
    assert [row.status for row in Results.load(path).rows] == ["failed", "ok"]


def test_a_peer_that_was_hopeless_at_a_smaller_size_is_not_run() -> None:
    bench = Bench(quick=True)
    bench.record("sum", "slow", [1.0], size=10, role="peer")
    bench.record("sum", "fast", [1e-3], size=10, role="peer")
    contenders = [Contender("slow", lambda: 1 / 0, "peer"), Contender("fast", lambda: None, "peer")]
    rows = bench.compare(Case("sum", 1000), contenders)
    assert (rows["slow"].status, rows["slow"].median, rows["fast"].status) == ("dropped", 100, "ok")


def test_a_large_size_is_approached_in_steps() -> None:
    assert BY_NAME["saxpy"].ladder([10**8]) == [10**4, 10**6, 10**8]
    assert BY_NAME["nbody"].ladder([10**3, 10**5]) == [10**3, 10**4, 10**5]


@pytest.mark.parametrize(
    ("size", "seconds", "kinds", "outcome"),
    [
        (GIB, 0.2, ("cpu", "gpu"), "met"),
        (GIB, 0.3, ("cpu", "gpu"), "MISSED"),
        (10**5, 0.2, ("cpu", "gpu"), "not measured"),
        (GIB, 0.2, ("cpu",), "not measured"),
    ],
)
def test_a_target_is_judged_against_the_best_peer_at_the_large_size(
    size: int, seconds: float, kinds: tuple[str, ...], outcome: str
) -> None:
    results = invented(
        Row("kernels", "black_scholes", size, "splitcl", median=seconds),
        Row("kernels", "black_scholes", size, "numba", "peer", median=1),
        Row("kernels", "black_scholes", size, "numpy", "peer", median=9),
        kinds=kinds,
    )
    assert verdict(results, "Black-Scholes / best peer").outcome == outcome


def test_merging_prefers_later_runs_and_keeps_machines_apart() -> None:
    old, kept = Row("kernels", "saxpy", 10, "numba"), Row("kernels", "spmv", 10, "splitcl")
    new = Row("kernels", "saxpy", 10, "splitcl")
    gpu, cpu = merge([invented(old, kept), invented(old, kinds=("cpu",)), invented(new)])
    assert (gpu.rows, cpu.rows) == ([kept, new], [old])


@pytest.mark.parametrize("arguments", [["--only", "nope"], ["--kernels", "nope"], ["--sizes", "big"]])
def test_an_unknown_name_or_size_is_refused(arguments: list[str]) -> None:
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
