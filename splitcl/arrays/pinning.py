"""``pinned``: page-locks the user's own arrays, so that transfers skip staging."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from splitcl.errors import ArgumentTypeError, SplitWarning
from splitcl.runtime import pins
from splitcl.runtime.devices import discrete_cards


@contextmanager
def pinned(*arrays: npt.NDArray[Any]) -> Iterator[None]:
    """Page-lock arrays in place for the length of a ``with`` block.

    Launches on them, or on contiguous views of them, copy straight between them and a GPU. That is faster, and
    leaves the CPU free to compute. Pinning costs about as much as one launch, so it pays from the second on.
    Blocks may nest and overlap. Where there is no discrete GPU, nothing is locked.

    Examples
    --------
    >>> import numpy as np, splitcl
    >>> x, y = np.ones((2, 1000), np.float32)
    >>> with splitcl.pinned(x, y):
    ...     y = splitcl.evaluate("3 * x + 1", x=x, out=y)
    """
    for position, array in enumerate(arrays):
        if not isinstance(array, np.ndarray):
            raise ArgumentTypeError(
                f"pinned takes NumPy arrays, but argument {position} is a {type(array).__name__}."
            )
    cards = discrete_cards()
    with ExitStack() as stack:
        for array in arrays:
            start, stop = np.lib.array_utils.byte_bounds(array)
            try:
                stack.callback(pins.release, pins.acquire(array, start, stop, array.flags.writeable, cards))
            except cl.Error as error:
                message = (
                    f"An array of {stop - start:,} bytes could not be pinned, so it will be staged: {error}"
                )
                warnings.warn(message, SplitWarning, stacklevel=3)
        yield
