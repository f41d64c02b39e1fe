"""Finds out which launch a splitcl function makes, so that the same kernel can be run in other ways."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

import splitcl
from splitcl.execution.recipe import Variant, recipe_for


@dataclass(frozen=True)
class Launch:
    """A kernel with its arguments and sizes."""

    kernel: splitcl.Kernel
    args: tuple[Any, ...]
    global_size: Any
    local_size: Any

    def __call__(self, **options: Any) -> splitcl.Report:
        return self.kernel(*self.args, global_size=self.global_size, local_size=self.local_size, **options)

    def variant(self, device: splitcl.Device) -> Variant:
        """The source, before any rewriting, with the macros that splitcl defines for this device."""
        return recipe_for(self.kernel.source, self.kernel.name).variant(device)


def launch_of(function: Callable[[], object]) -> Launch:
    """The one launch that ``function`` would make. Nothing is built or run."""
    with mock.patch.object(splitcl.Kernel, "__call__", autospec=True) as call:
        function()
    [((kernel, *args), options)] = call.call_args_list
    launch = Launch(kernel, tuple(args), options["global_size"], options.get("local_size"))
    call.reset_mock()  # its cycles would keep the arrays alive
    return launch


def report_of(function: Callable[[], object]) -> splitcl.Report:
    """Call ``function``, and return the report of its last launch."""
    reports, original = [], splitcl.Kernel.__call__

    def keep(kernel: splitcl.Kernel, *args: Any, **options: Any) -> splitcl.Report:
        reports.append(original(kernel, *args, **options))
        return reports[-1]

    with mock.patch.object(splitcl.Kernel, "__call__", keep):
        function()
    return reports[-1]


def usual_division(function: Callable[[], object]) -> str:
    """The split of the fastest of two launches, as any one may be a trial of another team."""
    return division(min((report_of(function) for _ in range(2)), key=lambda report: report.seconds))


def division(report: splitcl.Report) -> str:
    """Each device's part of the work-items, in device order."""
    total = sum(device.items for device in report.devices)
    return "split " + ":".join(f"{100 * device.items / total:.3g}" for device in report.devices)
