"""The OpenCL C files that come with splitcl."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


#: ``kernels/``, which a wheel installs as ``splitcl/cl/`` and a checkout keeps beside the package.
FOLDER = _PACKAGE / "cl" if (_PACKAGE / "cl").is_dir() else _PACKAGE.parent / "kernels"


def shipped_source(name: str) -> str:
    return (FOLDER / name).read_text("ascii")
