"""The JSON file of a run, and the merging of several."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.rows import Row


@dataclass
class Results:
    """The rows measured on one machine, and the commands that measured them."""

    machine: dict[str, Any]
    quick: bool
    commands: list[str]
    rows: list[Row] = field(default_factory=list)

    @property
    def has_gpu(self) -> bool:
        return any(device["kind"] == "gpu" for device in self.machine["devices"])

    @property
    def title(self) -> str:
        names = " and ".join(device["name"] for device in self.machine["devices"])
        return names + (", quick mode" if self.quick else "")

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".part")
        draft.write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")
        draft.replace(path)

    @staticmethod
    def load(path: Path) -> Results:
        fields = json.loads(path.read_text(encoding="utf-8"))
        rows = (Row(**row) for row in fields["rows"])  # a run that was cut short has some with no samples yet
        return Results(**{**fields, "rows": [row for row in rows if row.samples or row.status != "ok"]})


def merge(runs: Iterable[Results]) -> list[Results]:
    """One ``Results`` for each machine. A later run replaces a case at a size whole, with all its contenders."""
    merged: dict[str, Results] = {}
    for run in runs:
        into = merged.setdefault(run.title, Results(run.machine, run.quick, []))
        again = {row.key for row in run.rows}
        sections = {row.section for row in run.rows}
        into.rows = [
            row
            for row in into.rows
            if row.key not in again and not (row.contender == "set-up" and row.section in sections)
        ] + run.rows
        into.machine, into.commands = run.machine, into.commands + run.commands
    return list(merged.values())
