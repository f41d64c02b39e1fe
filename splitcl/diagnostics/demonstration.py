"""``splitcl demo``: splits one computation over the machine, and checks it against NumPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from splitcl.diagnostics.choosing import to_split_over
from splitcl.diagnostics.result import Result
from splitcl.kernel import Kernel
from splitcl.reporting.document import Document
from splitcl.reporting.report import Report
from splitcl.reporting.summary import overview
from splitcl.runtime.devices import DeviceSpec

SOURCE = """
__kernel void damped_wave(float decay, __global const float *t, __global float *height) {
    size_t i = get_global_id(0);
    height[i] = exp(-decay * t[i]) * sin(t[i]);
}"""

_DECAY = 0.25
_TOLERANCE = 1e-5  # OpenCL allows exp and sin a few units in the last place
_LEAST_SHARE = 0.1  # of the fastest device's


@dataclass(frozen=True)
class Demo(Result):
    """A launch's report, and how far its result lay from NumPy's."""

    report: Report
    largest_error: float
    notes: list[str]

    @property
    def ok(self) -> bool:
        """Whether the result is NumPy's, up to rounding."""
        return self.largest_error <= _TOLERANCE

    @property
    def conclusions(self) -> list[str]:
        verdict = "Verified: the result matches NumPy" if self.ok else "WRONG: the result is not NumPy's"
        return [*self.notes, f"{verdict}. The largest difference is {self.largest_error:.2g}."]

    def document(self) -> Document:
        return [*overview(self.report), *self.conclusions]

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "report": self.report.to_dict()}


def demo(devices: DeviceSpec = None) -> Demo:
    """Compute ``exp(-t / 4) * sin(t)`` on all the devices at once, or on two halves of a lone CPU.

    The scheduler might rightly give a device nothing, so the shares are fixed, from the speeds in a warm-up.

    Parameters
    ----------
    devices : str or list of Device, optional
        As for ``splitcl.devices``.

    Returns
    -------
    Demo
    """
    chosen, notes = to_split_over(devices)
    items = 1 << (14 if any(device.kind == "simulator" for device in chosen) else 24)
    t = np.linspace(0, 20, items, dtype=np.float32)
    height = np.empty_like(t)
    kernel = Kernel(SOURCE)

    def launch(shares: list[float]) -> Report:
        height.fill(np.nan)
        return kernel(_DECAY, t, height, global_size=items, devices=chosen, shares=shares)

    equal = [1.0] * len(chosen)
    launch(equal)  # builds the kernel
    speeds = [device.items / max(device.finished, 1e-9) for device in launch(equal).devices]
    shares = [round(max(speed / max(speeds), _LEAST_SHARE), 2) for speed in speeds]
    launch(shares)  # a driver may compile again for new ranges
    report = launch(shares)
    error = np.abs(height - np.exp(-_DECAY * t) * np.sin(t)).max()
    return Demo(report, float(error), notes)
