"""A launch's use of page-locked memory: the pins that it borrows, and the arrays that are worth pinning."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack

from splitcl.execution.job import Job
from splitcl.language.ranges import Range
from splitcl.runtime import autopin, pins, quirks
from splitcl.runtime.autopin import Owner
from splitcl.runtime.devices import Device

_SMALLEST = 4 << 20  # bytes
_SHORTEST = 2e-3  # seconds; a briefer launch is mostly overhead, which pins do not save
_SLOWEST, _FASTEST = 2e9, 9e10  # bytes a second; outside them the kernel sets the pace, or the host's memory


def borrow_pins(job: Job, stack: ExitStack) -> list[list[Range]]:
    """For each operand, its pinned pieces as offsets; none unless all that the launch uses is pinned."""
    found: list[list[Range]] = [[] for _ in job.arguments.operands]
    if pins.any_pinned():
        for pieces, operand, used in zip(found, job.arguments.operands, job.plan.whole, strict=True):
            if operand.array is not None and used.stop:
                address = operand.data.ctypes.data
                zero = address - operand.origin
                if borrowed := pins.borrow(zero + used.start, zero + used.stop):
                    stack.callback(pins.release, borrowed)
                    pieces += pins.seams(borrowed, address)
    return found


def cards_of(job: Job) -> list[Device]:
    """The devices that may take part, and for which arrays are pinned unasked."""
    roster = job.roster
    return [
        roster.devices[position]
        for position in roster.usable
        if quirks.pins_in_place(roster.devices[position].runtime)
        and (roster.shares is None or roster.shares[position])
    ]


def worth_pinning(job: Job, pinned: Sequence[Sequence[Range]], cards: Sequence[Device]) -> list[Owner]:
    """The large arrays of which a card would have half or more staged.

    NumPy cannot resize an array that is watched. So those that are written at places which depend on the data,
    and may be trimmed afterwards, are left alone.
    """
    plan, owners, staged = job.plan, {}, Counter[int]()
    for operand, array, moved, pieces in zip(
        job.arguments.operands, plan.arrays, plan.traffic, pinned, strict=True
    ):
        if pieces or operand.array is None or operand.needs_copy or max(moved) < _SMALLEST:
            continue
        owner = autopin.owner_of(operand.array)
        if owner is not None and not (array.deferred or (plan.refusal and array.written)):
            owners[id(owner)] = owner
            staged[id(owner)] += max(moved)
    most = min(autopin.room(), *(card.largest_buffer for card in cards)) if owners else 0
    return [owner for key, owner in owners.items() if owner.nbytes <= min(most, 2 * staged[key])]


def would_gain(job: Job, seconds: float) -> bool:
    """Whether pins could speed up a launch that takes so long without them."""
    return seconds > _SHORTEST and _SLOWEST < sum(map(sum, job.plan.traffic)) / seconds < _FASTEST
