"""What state a launch that did not finish left the data in."""

from contextlib import suppress
from typing import Any

from splitcl.errors import Error
from splitcl.language.footprints import NDRange
from splitcl.language.ranges import NOTHING, Ranges, span
from splitcl.planning import geometry
from splitcl.planning.plan import Plan

_HEADING = "Global ids along dimension "


def annotate(error: BaseException, plan: Plan, done: Ranges, uncertain: Ranges) -> BaseException:
    """Give an exception ``done``, ``untouched`` and ``uncertain``: ranges of global ids along ``dimension``.

    They replace any that it has.
    """
    untouched = span(plan.start, plan.stop) - done - uncertain
    _describe(error, plan.ndrange, plan.dimension, done=done, untouched=untouched, uncertain=uncertain)
    return error


def annotate_whole(error: BaseException, global_size: Any, global_offset: Any, *, done: bool) -> None:
    """For an interrupt before a launch has begun, or after it has ended."""
    with suppress(Error):
        shape = geometry.ndrange("", global_size, None, global_offset, None)
        ranges = (span(0, shape.size[-1]), NOTHING)
        _describe(
            error,
            shape,
            len(shape.size) - 1,
            done=ranges[not done],
            untouched=ranges[done],
            uncertain=NOTHING,
        )


def _describe(error: BaseException, shape: NDRange, dimension: int, **states: Ranges) -> None:
    offset = shape.offset[dimension]
    states = {name: Ranges((a + offset, b + offset) for a, b in ranges) for name, ranges in states.items()}
    vars(error).update({name: list(ranges) for name, ranges in states.items()}, dimension=dimension)
    text = (
        f"{_HEADING}{dimension}: " + "; ".join(f"{name}: {ranges!r}" for name, ranges in states.items()) + "."
    )
    if isinstance(error, Error) and len(error.args) == 1:
        error.args = (str(error).partition(f"\n{_HEADING}")[0] + f"\n{text}",)
    else:
        error.__notes__ = [*(n for n in getattr(error, "__notes__", ()) if not n.startswith(_HEADING)), text]
