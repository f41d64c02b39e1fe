"""The bar behind ``progress=True``.

A terminal can show one live display at a time, so all launches share one, with a row each. It starts when the
first launch has run for a moment, and stops with the last.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from splitcl.reporting.document import printable

#: A launch that ends within this many seconds shows nothing.
DELAY = 0.5

_lock = threading.Lock()  # guards the display and every bar
_display: Progress | None = None


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar on stderr if the block runs for more than a moment.

    Parameters
    ----------
    description : str
        Shown beside the bar.
    total : int
        The items that make 100%.

    Yields
    ------
    callable
        Advances the bar by a number of items. Any thread may call it.
    """
    bar = _Bar(description, total)
    timer = threading.Timer(DELAY, bar.show)
    timer.daemon = True
    timer.start()
    try:
        yield bar.advance
    finally:
        timer.cancel()
        bar.close()


class _Bar:
    def __init__(self, description: str, total: int) -> None:
        self._description = printable(description)
        self._total = total
        self._done = 0
        self._task: TaskID | None = None
        self._closed = False

    def show(self) -> None:
        global _display
        with _lock:
            if not self._closed:
                _display = _display or _new_display()
                self._task = _display.add_task(self._description, total=self._total, completed=self._done)
                _display.start()

    def advance(self, items: int) -> None:
        with _lock:
            self._done += items
            if _display is not None and self._task is not None:
                _display.advance(self._task, items)

    def close(self) -> None:
        global _display
        with _lock:
            self._closed = True
            task, self._task = self._task, None
            if _display is None or task is None:
                return
            if len(_display.tasks) > 1:
                _display.remove_task(task)
            else:
                display, _display = _display, None
                display.stop()


def _new_display() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
        redirect_stderr=False,
    )
