"""The OpenCL C files that come with splitcl."""

from __future__ import annotations

from pathlib import Path

_PACKAGE = Path(__file__).parent


def shipped_source(name: str) -> str:
    """A file of ``kernels/``, which a wheel installs as ``splitcl/cl/`` and a checkout keeps beside the package."""
    installed = _PACKAGE / "cl"
    return ((installed if installed.is_dir() else _PACKAGE.parent / "kernels") / name).read_text("ascii")
