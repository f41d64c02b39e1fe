"""``splitcl doctor``: which drivers load and which devices work. Every driver call is made in a child."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from splitcl.diagnostics import child, drivers, remedies
from splitcl.diagnostics.drivers import Driver
from splitcl.diagnostics.result import Result, yes_no
from splitcl.errors import ArgumentTypeError, DeviceError, Error
from splitcl.kernel import Kernel
from splitcl.reporting.document import Document, Heading, Table
from splitcl.runtime.devices import VARIABLE, choose
from splitcl.runtime.discovery import inventory
from splitcl.units import counted, duration

_SOURCE = """
__kernel void checkup(__global const float *x, __global float *y) {
    size_t i = get_global_id(0);
    y[i] = sqrt(x[i]) + 1;
}"""


@dataclass(frozen=True)
class Checkup:
    """One device: the one at ``position`` among those that ``spec`` chooses.

    ``skipped`` says why launches leave it out by default. It works if ``failure`` is None, and then
    ``seconds`` is what its first launch took with an empty cache.
    """

    name: str
    spec: str
    position: int = 0
    skipped: str | None = None
    failure: str | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Health(Result):
    """The registered drivers, each device's checkup, and what went wrong in finding the devices."""

    drivers: list[Driver]
    devices: list[Checkup]
    problems: list[str]

    @property
    def ok(self) -> bool:
        """Whether any device ran the kernel and got it right."""
        return any(device.failure is None for device in self.devices)

    @property
    def conclusions(self) -> list[str]:
        sentences = [remedies.for_driver(driver) for driver in self.drivers if driver.loaded is False]
        sentences += self.problems
        failed = [device for device in self.devices if device.failure is not None]
        sentences += [f"{d.name} fails: {d.failure}. {remedies.for_failure(d.failure or '')}" for d in failed]
        if not self.ok:
            if not self.devices and any(driver.loaded for driver in self.drivers):
                return [*sentences, "No device was tested."]
            return [*sentences, "Nothing works: splitcl cannot run a kernel."]
        working = [device for device in self.devices if device.failure is None]
        if any(not d.skipped for d in failed) and (specs := _specs_avoiding(failed, working)):
            sentences.append(f"Until that is mended, set {VARIABLE}={specs}.")
        return [
            *sentences,
            f"The kernel ran correctly on {len(working)} of {counted(len(self.devices), 'device')}.",
        ]

    def document(self) -> Document:
        document: Document = []
        if self.drivers:
            rows = [[driver.library, driver.registered_in, yes_no(driver.loaded)] for driver in self.drivers]
            document += [Heading("Drivers"), Table(["library", "registered in", "loaded"], rows, labels=3)]
        if self.devices:
            rows = [
                [
                    *(d.spec, d.name, f"skipped: {d.skipped}" if d.skipped else "used"),
                    *("works" if d.failure is None else "FAILS", duration(d.seconds) if d.seconds else "-"),
                ]
                for d in self.devices
            ]
            columns = ["spec", "device", "in launches", "kernel", "cold launch"]
            document += [Heading("Devices"), Table(columns, rows, labels=4)]
        return [*document, *self.conclusions]


def doctor(devices: str | None = None, *, timeout: float = 60) -> Health:
    """List the drivers, and run a kernel on each device in a process of its own, with an empty cache.

    Parameters
    ----------
    devices : str, optional
        A spec, as for ``splitcl.devices``. The default is ``SPLITCL_DEVICES`` or, without that, every device
        that any driver lists, duplicates too.
    timeout : float, optional
        The seconds after which a child process counts as hung.

    Returns
    -------
    Health
    """
    if not isinstance(devices, str | None):
        raise ArgumentTypeError(f"devices is {devices!r}. doctor takes a spec, such as 'cpu,gpu'.")
    spec = os.environ.get(VARIABLE, "").strip() or None if devices is None else devices
    found, failure = child.call(survey, spec, timeout=timeout)
    if failure:
        advice = "Unregister one driver at a time to find the one at fault."
        return Health(drivers.registered(), [], [f"Listing the devices failed: {failure}. {advice}"])

    def check(device: Checkup) -> Checkup:
        if device.failure:
            return device
        seconds, failure = child.call(
            try_kernel, device.spec, device.position, timeout=timeout, empty_cache=True
        )
        return replace(device, seconds=seconds, failure=failure)

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        checked = list(pool.map(check, (Checkup(**device) for device in found["devices"])))
    return Health([Driver(**driver) for driver in found["drivers"]], checked, found["problems"])


def survey(spec: str | None) -> Health:
    """In a child: the drivers, and the devices to check."""
    found, problems = inventory()
    problems = [f"{problem}." for problem in problems]
    try:
        chosen = choose(spec)[0]
    except Error as error:
        chosen, problems = (), [*problems, str(error)]
    if spec is None:
        checkups = [
            Checkup(
                f"{e.device.name.strip()} ({e.runtime})",
                str(n),
                0,
                e.skipped,
                None if e.usable else e.skipped,
            )
            for n, e in enumerate(found)
        ]
    else:
        checkups = [Checkup(device.name, spec, position) for position, device in enumerate(chosen)]
    return Health([drivers.examine(driver) for driver in drivers.registered()], checkups, problems)


def try_kernel(spec: str, position: int) -> float:
    """In a child: launch a kernel, verify its result, and return the seconds that it took."""
    device = choose(spec)[0][position]
    roots = np.arange(1024, dtype=np.float32)
    result = np.zeros_like(roots)
    start = time.perf_counter()
    Kernel(_SOURCE)(roots**2, result, global_size=roots.size, devices=[device])
    seconds = time.perf_counter() - start
    if not np.allclose(result, roots + 1):
        raise DeviceError("the kernel gave wrong values, with no error")
    return seconds


def _specs_avoiding(failed: list[Checkup], working: list[Checkup]) -> str:
    """The working devices that are in use or, failing any, one that was skipped."""
    separate = [device for device in working if all(device.spec != other.spec for other in failed)]
    return ",".join(device.spec for device in [d for d in separate if not d.skipped] or separate[:1])
