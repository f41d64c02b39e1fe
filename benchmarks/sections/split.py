"""How well the work is divided."""

from collections.abc import Sequence
from dataclasses import replace

import splitcl
from benchmarks.harness import Bench, Contender
from benchmarks.machine import labelled_devices
from benchmarks.problem import Problem, chosen
from benchmarks.workloads import BY_NAME, KERNELS

_BIASES = (0.25, 0.5, 1, 2, 4)  # of the first device's share, from what the rates alone suggest
_TO_PIN = 3  # launches


def sweep(bench: Bench) -> None:
    """The adaptive split against each device alone and a sweep of fixed shares (with no GPU, of CPU halves)."""
    spec = None if bench.has_gpu else "cpu/2"
    if spec and splitcl.devices("cpu")[0].compute_units < 2:
        return bench.skip("sweep", "there is only one device, with one core")
    for workload in chosen(bench, KERNELS):
        sizes = workload.sizes(bench, (10**7, "large"))
        for size in workload.ladder(sizes):
            with bench.attempt(workload.name, size):
                problem = workload.problem(size)
                singles = each_alone(problem, spec)
                alone = bench.compare(problem.case(" alone"), singles, rounds=1)
                if size in sizes and all(row.status != "failed" for row in alone.values()):
                    seconds = [row.median for row in alone.values()]
                    close = [single for single in singles if alone[single.name].median < 2 * min(seconds)]
                    contenders = [
                        problem.adaptive(devices=spec),
                        *close,
                        *fixed_shares(problem, seconds, spec),
                    ]
                    bench.compare(problem.case(), contenders, rounds=4)


def fixed_shares(problem: Problem, alone: Sequence[float], spec: str | None = None) -> list[Contender]:
    """Splits around the one that the devices' times ``alone`` suggest, but none that is sure to lose."""
    contenders = {}
    for bias in _BIASES:
        rates = [bias / alone[0], *(1 / seconds for seconds in alone[1:])]
        shares = tuple(rate / sum(rates) for rate in rates)
        if max(share * seconds for share, seconds in zip(shares, alone, strict=True)) <= min(alone):
            name = ":".join(f"{100 * share:.2g}" if share < 0.1 else f"{100 * share:.0f}" for share in shares)
            contenders[name] = problem.fixed(name, devices=spec, shares=shares)
    return list(contenders.values())


def subdevices(bench: Bench) -> None:
    """Two PoCL sub-devices on Mandelbrot, whose cost is uneven, against each of them alone."""
    spec = "pocl/2"
    try:
        splitcl.devices(spec)
    except splitcl.Error:
        return bench.skip("mandelbrot", "there is no PoCL device that divides in two")
    problem = BY_NAME["mandelbrot"].problem(bench.pick(quick=10**5, cpu=5 * 10**7, gpu=10**8))
    whole = problem.fixed("undivided", "reference", devices="pocl")  # shows what the cores add up to
    bench.compare(
        problem.case(), [problem.adaptive(devices=spec), *each_alone(problem, spec), whole], rounds=5
    )


def each_alone(problem: Problem, spec: str | None = None) -> list[Contender]:
    """splitcl on each single device."""
    contenders = []
    for label, device in labelled_devices(spec).items():
        contender = problem.fixed(label, devices=[device])
        contenders.append(replace(contender, warmups=_TO_PIN) if device.kind == "gpu" else contender)
    return contenders
