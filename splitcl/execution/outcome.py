"""What state a launch that did not finish left the data in."""

from __future__ import annotations

from splitcl.language.ranges import Ranges, span
from splitcl.planning.plan import Plan


def annotate(error: BaseException, plan: Plan, done: Ranges, uncertain: Ranges) -> BaseException:
    """Give an exception ``done``, ``untouched`` and ``uncertain``: ranges of global ids along ``dimension``."""
    offset = plan.ndrange.offset[plan.dimension]
    states = {
        "done": done,
        "untouched": span(plan.start, plan.stop) - done - uncertain,
        "uncertain": uncertain,
    }
    states = {name: Ranges((a + offset, b + offset) for a, b in ranges) for name, ranges in states.items()}
    vars(error).update({name: list(ranges) for name, ranges in states.items()}, dimension=plan.dimension)
    listing = "; ".join(f"{name}: {ranges!r}" for name, ranges in states.items())
    text = f"Global ids of {plan.kernel} along dimension {plan.dimension}: {listing}."
    if isinstance(error, KeyboardInterrupt) or not (len(error.args) == 1 and isinstance(error.args[0], str)):
        error.add_note(text)
    else:
        error.args = (f"{error.args[0]}\n{text}",)
    return error
