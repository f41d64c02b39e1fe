"""Dask arrays: time against the number of blocks, planning, and ``map_blocks`` with NumPy and CuPy."""

import argparse
import importlib.util
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

import splitcl
from benchmarks.harness import Bench, Case, Contender
from benchmarks.rows import Row, fastest, quantity

WAVE = splitcl.Kernel("""
__kernel void wave(__global const float *x, __global float *y) {
    float v = x[get_global_id(0)];
    y[get_global_id(0)] = exp(v) * sin(v) + log(v + 1);
}""")

STENCIL = splitcl.Kernel("""
__kernel void stencil(__global const int *u, __global int *v, long height, long width) {
    long x = get_global_id(0), y = get_global_id(1), i = y * width + x;
    if (x > 0 && y > 0 && x < width - 1 && y < height - 1)
        v[i] = u[i - 1] + u[i + 1] + u[i - width] + u[i + width];
}""")

_SIDE = 512  # of a stencil's block, which then has 1 MiB


def run(bench: Bench) -> None:
    """Dask arrays: growth with the number of blocks, planning, and a comparison with map_blocks."""
    with dask.config.set(scheduler="threads"):
        for part in (_transcendental, _planning, _growth):
            with bench.attempt(part.__name__.strip("_")):
                part(bench)


def _stencil(u: da.Array) -> da.Array:
    return STENCIL.lazy(u, da.zeros_like(u), *u.shape, global_size=u.shape[::-1])


def _planning(bench: Bench) -> None:
    for blocks in (1000,) if bench.quick else (1000, 10_000):
        u = da.ones((blocks * _SIDE, _SIDE), dtype=np.int32, chunks=_SIDE)
        x = da.ones(blocks * _SIDE**2, dtype=np.float32, chunks=_SIDE**2)
        builds = {"stencil": lambda u=u: _stencil(u), "elementwise": lambda x=x: _wave_by_splitcl(x)}
        for name, build in builds.items():
            samples = []
            for _ in range(2 if bench.quick else 5):
                began = time.perf_counter()
                result = build()
                samples.append(time.perf_counter() - began)
                assert result.npartitions == blocks
            bench.record(f"planning, {name}", "splitcl", samples, size=blocks)


def _growth(bench: Bench) -> None:
    """The whole of it: building the graph, making the blocks, the launches and a sum."""
    for blocks in (10, 30) if bench.quick else (100, 300, 1000):
        u = da.ones((blocks * _SIDE, _SIDE), dtype=np.int32, chunks=_SIDE) + 1
        totals: list[int] = []

        def verify(u: da.Array = u, totals: list[int] = totals) -> None:
            assert totals[-1] == 8 * (u.shape[0] - 2) * (u.shape[1] - 2)

        def compute(u: da.Array = u, totals: list[int] = totals) -> None:
            totals.append(_stencil(u).sum().compute())

        case = Case("stencil over blocks", blocks, 2 * u.nbytes, totals.clear, verify)
        bench.compare(case, [Contender("splitcl", compute, warmups=2)])


def _wave(v: Any, module: Any = np) -> Any:
    return module.exp(v) * module.sin(v) + module.log(v + 1)


def _wave_by_splitcl(x: da.Array) -> da.Array:
    return WAVE.lazy(x, da.empty_like(x), global_size=x.size)


def _wave_by_cupy(block: np.ndarray) -> np.ndarray:
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as stream:
        return _wave(cupy.asarray(block), cupy).get(stream)


def _transcendental(bench: Bench) -> None:
    """From blocks in host memory to new blocks in host memory, with Dask's default block size."""
    count = bench.pick(quick=1 << 22, cpu=1 << 28, gpu=1 << 31)
    chunks = min(count // 8, 1 << 25)
    x = da.random.default_rng(0).random(count, dtype=np.float32, chunks=chunks).persist()
    results: list[da.Array] = []

    def verify() -> None:
        """Every element, against NumPy."""

        def is_close(got: np.ndarray, given: np.ndarray) -> np.ndarray:
            error = _wave(given)
            error -= got
            return np.abs(error, out=error).max(keepdims=True) < 1e-5

        assert da.map_blocks(is_close, results.pop(), x, dtype=bool, chunks=(1,)).all().compute()

    def contender(name: str, build: Callable[[], da.Array], **options: Any) -> Contender:
        keep: list[bool] = []  # only a verified call keeps its result, so each call pays for freeing its own

        def call() -> None:
            result = build().persist()
            if keep:
                results.append(result)

        return Contender(name, call, prepare=lambda: keep.append(True), collect=keep.clear, **options)

    contenders = [
        contender("splitcl", lambda: _wave_by_splitcl(x), warmups=2),
        contender("map_blocks, NumPy", lambda: x.map_blocks(_wave, meta=x), role="peer"),
    ]
    if bench.has_gpu and importlib.util.find_spec("cupy"):
        contenders.append(
            contender("map_blocks, CuPy", lambda: x.map_blocks(_wave_by_cupy, meta=x), role="peer")
        )
    bench.compare(Case("transcendental", count, 2 * x.nbytes, results.clear, verify), contenders)


def _summary(rows: Sequence[Row]) -> list[str]:
    lines = [
        f"{row.case:24}{row.size:>14,}  {row.contender:20}{row.figure():>9}"
        f"  quartiles {quantity(row.low)} to {quantity(row.high)} of {row.samples}  {row.remark}"
        for row in rows
    ]
    if growth := [row for row in rows if row.case == "stencil over blocks" and row.status == "ok"]:
        costs = (f"{quantity(row.median / row.size)} at {row.size:,}" for row in growth)
        lines.append(f"Time for a block: {', '.join(costs)}.")
    waves = [row for row in rows if row.case == "transcendental"]
    if (ours := fastest(waves, "splitcl")) and (peer := fastest(waves, "peer")):
        lines.append(f"splitcl runs at {peer.median / ours.median:.2f} times the speed of {peer.contender}.")
    return lines


def main(argv: Sequence[str]) -> int:
    """Return the exit status: 1 if a measurement failed."""
    parser = argparse.ArgumentParser("python -m benchmarks.cluster", description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="small sizes, to check that it runs and is right"
    )
    devices = splitcl.devices()
    bench = Bench(parser.parse_args(argv).quick, any(d.kind == "gpu" for d in devices), section="cluster")
    print(f"Devices: {', '.join(device.name for device in devices)}", flush=True)
    run(bench)
    print("", *_summary(bench.rows), sep="\n")
    return int(any(row.status == "failed" for row in bench.rows))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
