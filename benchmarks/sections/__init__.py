"""The sections of the suite, in the order in which they run. Each is a function of a ``Bench``."""

from collections.abc import Callable

from benchmarks import cluster
from benchmarks.harness import Bench
from benchmarks.sections import ceilings, costs, first, interfaces, pinned, processes, resident, rivals, split

SECTIONS: dict[str, Callable[[Bench], None]] = {
    "kernels": rivals.kernels,
    "expressions": rivals.expressions,
    "pinned": pinned.run,
    "split": split.sweep,
    "ceilings": ceilings.run,
    "interfaces": interfaces.run,
    "jacobi": resident.jacobi,
    "overhead": costs.overhead,
    "inplace": costs.in_place,
    "scaling": costs.scaling,
    "planning": costs.planning,
    "subdevices": split.subdevices,
    "startup": processes.startup,
    "memory": processes.memory,
    "first": first.run,
    "huge": resident.huge,
    "cluster": cluster.run,
}


def summary_of(section: str) -> str:
    """The first line of a section's docstring."""
    return (SECTIONS[section].__doc__ or "").partition("\n")[0] if section in SECTIONS else ""
