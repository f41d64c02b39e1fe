"""What every diagnostic returns."""

from abc import ABC, abstractmethod
from typing import Any

from splitcl.reporting.document import Document, as_html, as_text
from splitcl.reporting.plain import plain


class Result(ABC):
    """A dataclass of measurements, which holds no driver object. Conclusions are drawn on demand."""

    @property
    def ok(self) -> bool:
        """False if what was found should fail the command."""
        return True

    @property
    @abstractmethod
    def conclusions(self) -> list[str]:
        """What the measurements show, in sentences."""

    @abstractmethod
    def document(self) -> Document:
        """The tables and the conclusions."""

    def to_dict(self) -> dict[str, Any]:
        """The measurements and the conclusions, in the types that ``json`` writes."""
        return {**plain(self), "ok": self.ok, "conclusions": self.conclusions}

    def __str__(self) -> str:
        return as_text(self.document())

    def _repr_html_(self) -> str:
        return as_html(self.document())


def yes_no(answer: bool | None) -> str:
    """A table cell. None means that the question does not apply."""
    return "-" if answer is None else "yes" if answer else "no"
