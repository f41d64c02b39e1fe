"""The result of a launch: who ran which range, what moved, how long it took, and why."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from splitcl.reporting.records import ChunkRecord, Records


@dataclass(frozen=True)
class DeviceReport:
    """One device's totals."""

    name: str
    items: int
    chunks: int
    bytes_in: int
    bytes_out: int
    kernel_seconds: float
    busy_seconds: float
    notes: tuple[str, ...]


class Report:
    """What one launch did. Small launches take microseconds, so all but ``seconds`` is worked out on demand."""

    def __init__(self, seconds: float, records: Callable[[], Records]) -> None:
        self.seconds = seconds
        self._get_records = records

    @cached_property
    def records(self) -> Records:
        return self._get_records()

    @property
    def reason(self) -> str:
        return self.records.reason

    @property
    def chunks(self) -> list[ChunkRecord]:
        return self.records.chunks

    @cached_property
    def devices(self) -> list[DeviceReport]:
        raise NotImplementedError
