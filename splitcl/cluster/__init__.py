"""Kernels on Dask arrays and clusters. ``Kernel.lazy`` is the way in, and ``docs/cluster.md`` the guide.

Dask does all the scheduling. This package only builds graphs, and needs ``distributed`` only with a client.
"""

from splitcl.cluster.diagnosis import Diagnosis, diagnose
from splitcl.cluster.hosts import Allotment, divide_hosts

__all__ = ["Allotment", "Diagnosis", "diagnose", "divide_hosts"]
