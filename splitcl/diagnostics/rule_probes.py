"""Breaks OpenCL's rules to see what the driver does. That may crash, so each trial has a process."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyopencl as cl

from splitcl.diagnostics import child
from splitcl.diagnostics.bench import GROUP, Bench
from splitcl.diagnostics.flag_probes import ITEM, NO_FLAG, SOURCE, bits
from splitcl.runtime.devices import devices

Verdict = Literal["works", "refused", "fails in use", "not tried"]

_TIMEOUT = 15  # seconds
_TOUCHED = GROUP * ITEM  # bytes


@dataclass(frozen=True)
class Trial:
    """A kernel wrote the end of a buffer, and another read it back. The rest of it is never touched.

    ``verdict`` is ``"works"``, ``"refused"`` at creation, ``"fails in use"``, or ``"not tried"`` where the
    buffer would exceed the device's ``memory_limit``. ``detail`` has the driver's words.
    """

    flag: str
    nbytes: int
    verdict: Verdict
    detail: str = ""


class Trials(NamedTuple):
    """A buffer of the largest size, two a quarter larger, and two used against their access flag."""

    at_limit: Trial
    past_limit: Trial
    past_limit_on_host: Trial
    writing_read_only: Trial
    reading_write_only: Trial


def run_trials(index: int, largest: int, memory_limit: int | None) -> Trials:
    """Run each trial on the device with this index, one at a time."""

    def trial(flag: str, nbytes: int) -> Trial:
        if memory_limit is not None and nbytes > memory_limit:
            return Trial(flag, nbytes, "not tried", "over the memory limit")
        value, failure = child.call(attempt, index, flag, nbytes, timeout=_TIMEOUT)
        return Trial(flag, nbytes, "fails in use", failure) if failure else Trial(flag, nbytes, *value)

    larger = largest + largest // 4
    return Trials(
        trial(NO_FLAG, largest),
        trial(NO_FLAG, larger),
        trial("ALLOC_HOST_PTR", larger),
        trial("READ_ONLY", _TOUCHED),
        trial("WRITE_ONLY", _TOUCHED),
    )


def attempt(index: int, flag: str, nbytes: int) -> tuple[Verdict, str]:
    """The child's side of a trial."""
    handle = devices(index)[0].cl_device
    bench = Bench([handle], SOURCE)
    try:
        buffer = cl.Buffer(bench.context, bits(flag), nbytes)
    except cl.Error as error:
        return "refused", str(error)
    values = np.full(_TOUCHED // 4, 40, np.uint32)
    small = cl.Buffer(bench.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    end = nbytes // ITEM - GROUP
    bench.run(GROUP, small, buffer, 0, end)
    bench.run(GROUP, buffer, small, end, 0)
    cl.enqueue_copy(bench.queue, values, small)
    return ("works", "") if (values == 42).all() else ("fails in use", "wrong values, with no error")
