"""A corpus case: a launch, with the bytes that each of its arrays has to move under ``memory="copy"``."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

import splitcl
from tests.support import assert_identical, copies, plain_launch

KERNELS = Path(__file__).parent / "kernels"


class Traffic(NamedTuple):
    """An array, and how many of its elements travel."""

    array: np.ndarray
    sent: int
    fetched: int
    halo: int = 0  # sent once more at each cut between two chunks
    by_each_lane: bool = False

    def needed_bytes(self, lanes, chunks):
        times = lanes if self.by_each_lane else 1
        elements = self.sent * times + self.halo * (chunks - 1), self.fetched * times
        return np.multiply(elements, self.array.itemsize)


def _count(array, used):
    return array.size if used is None else used


def read(array, used=None, *, halo=0):
    """Each chunk reads its own part."""
    return Traffic(array, _count(array, used), 0, halo)


def whole(array, used=None):
    """Any chunk may read any of it."""
    return Traffic(array, _count(array, used), 0, by_each_lane=True)


def written(array, used=None):
    """Each chunk surely writes its own part, and does not read it."""
    return Traffic(array, 0, _count(array, used))


def updated(array, used=None, *, halo=0):
    """Each chunk may write its own part, and reads it or may leave some of it alone."""
    return Traffic(array, _count(array, used), _count(array, used), halo)


def merged(array, used=None):
    """Any chunk may write any of it, or adds to it atomically."""
    return Traffic(array, _count(array, used), _count(array, used), by_each_lane=True)


@dataclass
class Case:
    """``path`` is ``file/kernel``. Among ``arguments``, a Python number stands for an int or a float."""

    path: str
    arguments: list
    global_size: int | tuple[int, ...]
    local_size: int | tuple[int, ...] | None = None
    _: KW_ONLY
    global_offset: int | None = None
    options: tuple[str, ...] = ()
    unsplit: str | None = None  # a pattern for the reason

    def __post_init__(self):
        stem, self.name = self.path.split("/")
        self.file = KERNELS / f"{stem}.cl"
        self.sizes = {key: getattr(self, key) for key in ("global_size", "local_size", "global_offset")}
        scalars = {int: np.int32, float: np.float32}
        self.args = [
            arg.array if isinstance(arg, Traffic) else scalars.get(type(arg), lambda same: same)(arg)
            for arg in self.arguments
        ]

    def needed_bytes(self, lanes, chunks):
        """The bytes in and out that the launch needs."""
        arrays = (arg for arg in self.arguments if isinstance(arg, Traffic))
        return tuple(sum(array.needed_bytes(lanes, chunks) for array in arrays).tolist())

    def assert_matches_plain(self, **launch):
        """Launch from the file, compare with the driver's own reading of it, and return the report."""
        source = self.file.read_text()
        expected = plain_launch(source, self.args, **self.sizes, name=self.name, options=self.options)
        got = copies(self.args)
        kernel = splitcl.Kernel.from_file(self.file, self.name, options=self.options)
        report = kernel(*got, **self.sizes, **launch)
        changed = False
        for before, result, reference in zip(self.args, got, expected, strict=True):
            if isinstance(result, np.ndarray):
                assert_identical(result, reference)
                changed |= before.tobytes() != reference.tobytes()
        assert changed, "the launch does nothing, so it shows nothing"
        return report
