"""Holds back what signal handlers raise, such as ``KeyboardInterrupt``, until a launch can stop cleanly."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_NAMES = ("SIGINT", "SIGTERM", "SIGALRM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


@contextmanager
def deferred(stop: Callable[[BaseException], None]) -> Iterator[None]:
    """Within the block, handlers run as ever, but what they raise goes to ``stop`` instead."""
    ours = threading.current_thread() is threading.main_thread()
    handlers: dict[int, Any] = {n: h for n in _SIGNALS if ours and callable(h := signal.getsignal(n))}

    def guard(number: int, frame: object) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            if not active:  # an exception while the handlers were being swapped left this one in place
                raise
            stop(error)

    active = True
    try:
        for number in handlers:
            signal.signal(number, guard)
        yield
    finally:
        active = False
        for number, handler in handlers.items():
            if signal.getsignal(number) is guard:
                signal.signal(number, handler)
