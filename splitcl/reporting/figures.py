"""The one place that loads matplotlib, which is an extra."""

import os
from typing import TYPE_CHECKING

from splitcl.errors import ArgumentValueError, MissingExtraError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Destination = str | os.PathLike[str]


def new_figure(width: float, height: float) -> Figure:
    """A figure of this many inches. It bypasses pyplot, so it needs no display and leaves no global state."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise MissingExtraError(
            "Plots need matplotlib. Run 'pip install matplotlib', or install the 'plot' extra."
        ) from error
    return Figure(figsize=(width, height), dpi=130, layout="constrained")


def check_destination(path: Destination) -> None:
    """Raise unless matplotlib is there and can write this kind of file."""
    formats = new_figure(1, 1).canvas.get_supported_filetypes().keys() - {"pgf"}  # that one needs LaTeX
    if os.path.splitext(path)[1][1:].lower() not in formats:
        raise ArgumentValueError(f"Cannot draw to '{path}'. End the name in .png, .svg or .pdf.")


def save(figure: Figure, path: Destination | None) -> Figure:
    if path is not None:
        check_destination(path)
        figure.savefig(path)
    return figure


def literal(text: str) -> str:
    """Text that matplotlib will not read as a formula."""
    return text.replace("$", r"\$")
