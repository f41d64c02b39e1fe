"""Draws conclusions from one device's memory measurements. Nothing here calls a driver."""

from collections.abc import Sequence
from dataclasses import dataclass

from splitcl.diagnostics.flag_probes import PLACEMENTS, Access, Placement
from splitcl.diagnostics.rule_probes import Trial, Trials
from splitcl.diagnostics.transfers import DIRECTIONS, Transfer
from splitcl.units import figure, size

# Two rates count as different only past these ratios. Placements are compared across separate
# allocations, which on a busy CPU differ by a factor of two with no other cause.
_CLEAR_RATIO = 1.5
_PLACEMENT_RATIO = 3


@dataclass(frozen=True)
class DeviceMemory:
    """One device's measurements. The flags were tried on buffers of ``buffer_bytes``."""

    device: str
    buffer_bytes: int
    placements: list[Placement]
    accesses: list[Access]
    transfers: list[Transfer]
    largest_buffer: int
    trials: Trials

    @property
    def conclusions(self) -> list[str]:
        return [
            *conclude_placements(self.placements, self.buffer_bytes),
            *conclude_accesses(self.accesses, self.trials),
            *conclude_transfers(self.transfers),
            *conclude_limit(self.trials),
        ]


def conclude_placements(placements: Sequence[Placement], nbytes: int) -> list[str]:
    """Whether ``USE_HOST_PTR`` avoids a copy, and what each flag costs."""
    sentences = []
    for placement in placements:
        if placement.flag == "USE_HOST_PTR":
            sentences.append(
                "USE_HOST_PTR is zero-copy: kernels work in your array itself."
                if placement.in_place
                else "USE_HOST_PTR is not zero-copy: kernels work on a copy, which a map brings back."
            )
    if all(placement.host_bytes_used is not None for placement in placements):
        takers = [p for p in placements if (p.host_bytes_used or 0) > nbytes / 2]
        sentences.append(
            f"A buffer takes host memory of its own {_with(takers)}."
            if takers
            else "Whatever the flag, a buffer that only kernels use takes no host memory of its own."
        )
    if lazy := [p for p in placements if p.reuse_rate > _PLACEMENT_RATIO * p.first_use_rate]:
        sentences.append(f"The first kernel pays for allocating or copying {_with(lazy)}.")
    fastest = max(placement.reuse_rate for placement in placements)
    slow = [p for p in placements if fastest > _PLACEMENT_RATIO * p.reuse_rate]
    sentences.append(
        f"Later kernels are clearly slower {_with(slow)}."
        if slow
        else "The flag has no clear effect on later kernels."
    )
    return sentences


def conclude_accesses(accesses: Sequence[Access], trials: Trials) -> list[str]:
    """Whether ``READ_ONLY`` and ``WRITE_ONLY`` change the speed, and whether they are enforced."""
    usual, *restricted = accesses
    misuses = {
        "READ_ONLY": ("wrote to", trials.writing_read_only),
        "WRITE_ONLY": ("read from", trials.reading_write_only),
    }
    sentences = []
    for access in restricted:
        ratios = {
            "first use": access.first_use_rate / usual.first_use_rate,
            "reuse": access.reuse_rate / usual.reuse_rate,
        }
        effects = [f"{use} {change}" for use, ratio in ratios.items() if (change := _change(ratio))]
        speed = f"makes {' and '.join(effects)}" if effects else "has no clear effect on speed"
        verb, trial = misuses[access.flag]
        sentences.append(f"{access.flag} {speed}.")
        if trial.verdict == "works":
            sentences[-1] += f" It is not enforced: a kernel {verb} such a buffer."
        elif trial.verdict != "not tried":
            sentences[-1] += f" A kernel that {verb} such a buffer failed ({trial.detail})."
    return sentences


def conclude_transfers(transfers: Sequence[Transfer]) -> list[str]:
    """Whether any method beats a plain copy at the largest size."""
    largest = max(transfer.nbytes for transfer in transfers)
    sentences = []
    for direction in DIRECTIONS:
        rates = {t.method: t.rate for t in transfers if (t.direction, t.nbytes) == (direction, largest)}
        best, plain = max(rates, key=rates.__getitem__), rates["plain"]
        if change := _change(rates[best] / plain):
            verdict = f"{best} is best, at {figure(rates[best])} GB/s: {change} than a plain copy"
        else:
            verdict = f"nothing clearly beats a plain copy, at {figure(plain)} GB/s"
        sentences.append(f"To {direction} {size(largest)}, {verdict}.")
    return sentences


def conclude_limit(trials: Trials) -> list[str]:
    """Whether the stated largest buffer is the real one, and whether ``ALLOC_HOST_PTR`` lifts it."""
    stated, past, on_host = trials.at_limit, trials.past_limit, trials.past_limit_on_host
    opening = f"The driver gives {size(stated.nbytes)} as the largest buffer"
    if past.verdict == "not tried":
        return [f"{opening}. The memory limit forbids trying a larger one."]
    if stated.verdict != "works":
        return [f"{opening}, but one of that size {_fate(stated)}."]
    if past.verdict == "works":
        lifting = "That needs no ALLOC_HOST_PTR. OpenCL does not promise it, so splitcl keeps to the limit."
    else:
        lifting = f"ALLOC_HOST_PTR {'lifts' if on_host.verdict == 'works' else 'does not lift'} the limit."
    return [f"{opening}. One of {size(past.nbytes)} {_fate(past)}.", lifting]


def _with(placements: Sequence[Placement]) -> str:
    if len(placements) == len(PLACEMENTS):
        return "whatever the flag"
    *others, last = (f"with {placement.flag}" for placement in placements)
    return f"{', '.join(others)} and {last}" if others else last


def _fate(trial: Trial) -> str:
    fates = {"works": "works too", "refused": "is refused"}
    return fates.get(trial.verdict, "is created without complaint, then fails in use")


def _change(ratio: float) -> str | None:
    if ratio > _CLEAR_RATIO:
        return f"{ratio:.1f} times faster"
    return f"{1 / ratio:.1f} times slower" if ratio < 1 / _CLEAR_RATIO else None
