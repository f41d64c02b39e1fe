"""Runs the benchmarks, or merges the results of earlier runs."""

import argparse
import gc
import shlex
import sys
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import splitcl
from benchmarks import machine, tables
from benchmarks.harness import Bench
from benchmarks.results import Results, merge
from benchmarks.rows import size_label
from benchmarks.sections import SECTIONS, summary_of
from benchmarks.sections.first import KEPLER
from benchmarks.workloads import BY_NAME


def main(argv: Sequence[str]) -> int:
    """Return the exit status: 1 if a measurement failed. A missed target is not a failure."""
    options = _parser().parse_args(argv)
    options.out.mkdir(parents=True, exist_ok=True)
    if options.report:
        _publish(merge(map(Results.load, options.report)), options.out)
        return 0
    results = _measure(options, shlex.join(["python", "-m", "benchmarks", *argv]))
    failures = [row for row in results.rows if row.status == "failed"]
    for row in failures:
        print(f"FAILED {row.section}, {row.case} {size_label(row.size)}, {row.contender}: {row.remark[:200]}")
    _publish([results], options.out)
    return int(bool(failures))


def _measure(options: argparse.Namespace, command: str) -> Results:
    has_gpu = any(device.kind == "gpu" for device in splitcl.devices())
    bench = Bench(options.quick, has_gpu, options.kernels, options.sizes)
    results = Results(machine.describe(), options.quick, [command], bench.rows)
    path = options.out / time.strftime("run-%Y%m%d-%H%M%S.json")
    began = time.perf_counter()
    for bench.section in options.only or SECTIONS:
        print(f"{bench.section} (at {time.perf_counter() - began:.0f} s)", flush=True)
        try:
            with bench.attempt(bench.section):
                SECTIONS[bench.section](bench)
        finally:
            results.save(path)
        gc.collect()
    print(f"Measured for {time.perf_counter() - began:.0f} s: {path}")
    return results


def _publish(machines: Sequence[Results], folder: Path) -> None:
    from benchmarks.plots import save_plots

    pages = []
    for number, results in enumerate(machines, 1):
        print(f"\n{results.title}\n{tables.targets_text(results)}", flush=True)
        prefix = ("gpu-" if results.has_gpu else "cpu-") + (f"{number}-" if len(machines) > 1 else "")
        pages.append(tables.markdown(results, save_plots(results, folder, prefix)))
    (folder / "report.md").write_text("\n".join(pages), encoding="utf-8")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:12}{summary_of(name)}" for name in SECTIONS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    workloads = [*BY_NAME, KEPLER.name]
    add = parser.add_argument
    add("--quick", action="store_true", help="small sizes, to check that everything runs and is right")
    add("--only", type=_names(SECTIONS), default=[], metavar="SECTION,...", help="run these, in this order")
    add("--kernels", type=_names(workloads), default=[], metavar="NAME,...", help=", ".join(workloads))
    add(
        "--sizes",
        type=_sizes,
        default=[],
        metavar="SIZE,...",
        help="such as 1e5,large, for the sections kernels, expressions, split and interfaces; each workload "
        "has its own large size, and goes no further",
    )
    add("--out", type=Path, default=Path("results"), metavar="DIR", help="for the JSON, report.md and plots")
    add(
        "--report",
        type=Path,
        nargs="+",
        metavar="JSON",
        help="merge these runs, later over earlier; run none",
    )
    return parser


def _names(known: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return list(dict.fromkeys(text.split(",")))

    return names


def _sizes(text: str) -> list[int | str]:
    try:
        sizes = [word if word == "large" else int(float(word)) for word in text.split(",")]
    except ValueError, OverflowError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 1e5,1e7,large") from None
    if any(isinstance(size, int) and size < 100 for size in sizes):
        raise argparse.ArgumentTypeError("sizes start at 100")
    return sizes


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
