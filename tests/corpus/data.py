"""Random arrays on which no device's rounding can differ."""

import numpy as np

N = 6144

_random = np.random.default_rng(0)


def reseed():
    _random.bit_generator.state = np.random.default_rng(1).bit_generator.state


def shuffled(size, dtype=np.int32):
    return _random.permutation(size).astype(dtype)


def ints(size=N, dtype=np.int32, below=100):
    return _random.integers(0, below, size).astype(dtype)


def uints(size=N):
    return ints(size, np.uint32)


def floats(size=N, dtype=np.float32, below=10):
    """Whole numbers, small enough that no product or sum in the corpus rounds."""
    return ints(size, dtype, below)


def records(dtype, size=N):
    array = np.zeros(size, dtype)
    for name in dtype.names:
        array[name] = ints(array[name].shape)
    return array


def csr_matrix(rows, columns):
    """Values, their columns, and where each row starts. Some rows are empty."""
    starts = np.concatenate([[0], ints(rows, below=9).cumsum()]).astype(np.int32)
    return floats(starts[-1]), ints(starts[-1], below=columns), starts
