"""Sums the reports of a process's launches by device, whichever front end made them."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from splitcl.reporting.report import Report, listeners


@dataclass
class DeviceTotals:
    """One device's work, over the launches in which it had any. The fields are those of ``Report.devices``."""

    name: str
    launches: int = 0
    items: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    kernel_seconds: float = 0.0
    busy_seconds: float = 0.0


class Ledger:
    """While it is open, adds each launch that ends on a thread for which ``is_own`` holds."""

    def __init__(self, is_own: Callable[[], bool] = lambda: True) -> None:
        self.launches = 0
        self.devices: dict[tuple[str, int], DeviceTotals] = {}  # two cards of one model share a name
        self._is_own = is_own
        self._lock = threading.Lock()

    def open(self) -> None:
        listeners.append(self._add)

    def close(self) -> None:
        listeners.remove(self._add)

    def _add(self, report: Report) -> None:
        if not self._is_own():
            return
        seen: Counter[str] = Counter()
        with self._lock:
            self.launches += 1
            for device in report.devices:
                seen[device.name] += 1
                totals = self.devices.setdefault((device.name, seen[device.name]), DeviceTotals(device.name))
                totals.launches += device.items > 0
                totals.items += device.items
                totals.bytes_in += device.bytes_in
                totals.bytes_out += device.bytes_out
                totals.kernel_seconds += device.kernel_seconds
                totals.busy_seconds += device.busy_seconds
