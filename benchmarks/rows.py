"""What a measurement leaves behind, and how its numbers are written."""

import math
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

#: splitcl with default settings; splitcl used another way; a rival; a figure shown for scale only.
Role = Literal["splitcl", "variant", "peer", "reference"]
Status = Literal["ok", "dropped", "skipped", "failed"]


@dataclass
class Row:
    """One contender on one case at one size. ``low`` and ``high`` are the quartiles around ``median``.

    The median of a dropped contender is an estimate from a smaller size.
    """

    section: str
    case: str
    size: int
    contender: str
    role: Role = "splitcl"
    status: Status = "ok"
    unit: str = "s"
    median: float = 0.0
    low: float = 0.0
    high: float = 0.0
    samples: int = 0
    first: float | None = None
    nbytes: int = 0
    note: str = ""

    @property
    def key(self) -> tuple[str, str, int]:
        """Equal for rows that were measured against each other."""
        return self.section, self.case, self.size

    @property
    def gigabytes_per_second(self) -> float:
        return self.nbytes / self.median / 1e9

    @property
    def remark(self) -> str:
        """The note in one line: of a traceback, the last error."""
        errors = re.findall(r"^[\w.]+(?:Error|Exception)\b.*", self.note, re.MULTILINE)
        return errors[-1] if errors else self.note.strip().rpartition("\n")[2]

    def summarise(self, samples: Sequence[float]) -> None:
        """Fill in the median and the spread."""
        self.samples = len(samples)
        self.low, self.median, self.high = (
            statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else [samples[0]] * 3
        )

    def figure(self) -> str:
        """The median with its unit, or why there is none."""
        if self.status == "ok":
            return quantity(self.median, self.unit)
        return f"~{quantity(self.median)} (dropped)" if self.status == "dropped" else self.status


def grouped(rows: Iterable[Row], section: str) -> dict[tuple[str, int], list[Row]]:
    """A section's rows by case and size: cases in the order in which they ran, each by rising size."""
    groups: dict[tuple[str, int], list[Row]] = {}
    for row in rows:
        if row.section == section:
            groups.setdefault((row.case, row.size), []).append(row)
    cases = [case for case, _ in groups]
    return dict(sorted(groups.items(), key=lambda item: (cases.index(item[0][0]), item[0][1])))


def fastest(rows: Iterable[Row], role: Role, name: str = "") -> Row | None:
    """The best measured row of a role, among contenders whose names start with ``name``."""
    fitting = (
        row for row in rows if (row.role, row.status) == (role, "ok") and row.contender.startswith(name)
    )
    return min(fitting, key=lambda row: row.median, default=None)


def quantity(value: float, unit: str = "s") -> str:
    """A number to three digits with its unit, with a prefix for short times."""
    if unit == "s" and value < 0.9995:
        value, unit = (value * 1e3, "ms") if value >= 0.9995e-3 else (value * 1e6, "us")
    digits = f"{value:.0f}" if value >= 999.5 else f"{value:.3g}"
    return f"{digits} {unit}".strip()


def size_label(size: int) -> str:
    """A size as a power of ten or of two, if it is one."""
    for base in (10, 2):
        if size >= 1000 and base ** (power := round(math.log(size, base))) == size:
            return f"{base}^{power}"
    return f"{size:,}" if size else ""
