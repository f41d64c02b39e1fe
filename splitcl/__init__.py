"""Run one unmodified OpenCL kernel on NumPy arrays across every CPU and GPU."""

from loguru import logger

from splitcl import kernels
from splitcl.arrays import Array, asarray, empty, pinned, zeros
from splitcl.errors import Error
from splitcl.expressions import evaluate, reduce
from splitcl.kernel import Kernel
from splitcl.reporting.report import Report
from splitcl.runtime import intel
from splitcl.runtime.devices import Device, devices

__all__ = [
    "Array",
    "Device",
    "Error",
    "Kernel",
    "Report",
    "asarray",
    "devices",
    "empty",
    "evaluate",
    "kernels",
    "pinned",
    "reduce",
    "zeros",
]

logger.disable("splitcl")
intel.register()
