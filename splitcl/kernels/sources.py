"""Loads the ready kernels."""

from functools import lru_cache

from splitcl.expressions.dtypes import STORAGE, DType
from splitcl.kernel import Kernel
from splitcl.shipped import FOLDER


@lru_cache(maxsize=64)
def load(name: str, real: DType, **macros: DType | int) -> Kernel:
    """Return the kernel of ``name``.cl, with ``REAL`` and other macros set to types or numbers."""
    options = [
        f"-D{macro}={value if isinstance(value, int) else STORAGE[value]}"
        for macro, value in {"REAL": real, **macros}.items()
    ]
    return Kernel.from_file(FOLDER / f"{name}.cl", name, options=options)


def groups(size: int, block: int) -> int:
    """Return how many blocks cover ``size``."""
    return -(-size // block)
