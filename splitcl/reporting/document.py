"""Headings, tables and sentences, shown as text or as HTML. No text in them is ever read as markup."""

import html
import io
import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

lazy from rich.box import Box
lazy from rich.console import Console
lazy from rich.table import Table as Grid
lazy from rich.text import Text

_PROSE_WIDTH = 100
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Heading(NamedTuple):
    text: str


class Table(NamedTuple):
    """The first ``labels`` columns hold words and align left. The rest hold figures and align right."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1


Document = list[Heading | Table | str]


def as_text(document: Document) -> str:
    """Plain text. A table is as wide as it needs to be, so that no address or name is cut."""
    text = ""
    for previous, block in zip([None, *document], document, strict=False):
        if previous is not None:
            text += "\n" if isinstance(previous, str) and isinstance(block, str) else "\n\n"
        if isinstance(block, Heading):
            text += f"{block.text}\n{'=' * len(block.text)}"
        elif isinstance(block, Table):
            text += _table_text(block)
        else:
            text += textwrap.fill(
                block, _PROSE_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
            )
    return printable(text)


def as_html(document: Document) -> str:
    """An HTML fragment."""
    parts = []
    for block in document:
        if isinstance(block, Heading):
            parts.append(f"<h4>{html.escape(block.text)}</h4>")
        elif isinstance(block, Table):
            head = _row_html("th", block.columns, block.labels)
            body = "".join(_row_html("td", row, block.labels) for row in block.rows)
            parts.append(f"<table><thead>{head}</thead><tbody>{body}</tbody></table>")
        else:
            parts.append(f"<p>{html.escape(block)}</p>")
    return "\n".join(parts)


def printable(text: str) -> str:
    """The text without the control characters that a terminal would obey."""
    return _CONTROL.sub("?", text)


def _table_text(table: Table) -> str:
    rule_under_head = Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)
    grid = Grid(box=rule_under_head, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for position, column in enumerate(table.columns):
        grid.add_column(Text(column), justify="left" if position < table.labels else "right")
    for row in table.rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    page = io.StringIO()
    Console(file=page, width=10_000, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def _row_html(tag: str, cells: Sequence[str], labels: int) -> str:
    sides = ["left" if position < labels else "right" for position in range(len(cells))]
    inner = "".join(
        f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
        for side, cell in zip(sides, cells, strict=True)
    )
    return f"<tr>{inner}</tr>"
