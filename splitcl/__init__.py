"""Run one unmodified OpenCL kernel on NumPy arrays across every CPU and GPU."""

from loguru import logger

from splitcl.errors import Error
from splitcl.reporting.report import Report
from splitcl.runtime import intel
from splitcl.runtime.devices import Device, devices

__all__ = ["Device", "Error", "Report", "devices"]

logger.disable("splitcl")
intel.register()
