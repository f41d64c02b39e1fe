"""Arrays that make launches cheaper: pinned ones, and ones that stay on the devices."""

from splitcl.arrays.array import Array, asarray, empty, zeros
from splitcl.arrays.pinning import pinned
from splitcl.runtime.slots import host_empty

__all__ = ["Array", "asarray", "empty", "host_empty", "pinned", "zeros"]
