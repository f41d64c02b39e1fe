"""Kernels on Dask arrays and clusters. ``Kernel.lazy`` is the way in, and ``docs/cluster.md`` the guide.

Dask does all the scheduling. This package only builds graphs, and needs ``distributed`` only with a client.
"""

from splitcl.cluster.dividing import divide_hosts
from splitcl.cluster.hosts import Allotment

__all__ = ["Allotment", "divide_hosts"]
