"""Holds back what signal handlers raise, such as ``KeyboardInterrupt``, until a launch can stop cleanly."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

_NAMES = {"INT", "TERM", "QUIT", "HUP", "USR1", "USR2", "ALRM", "VTALRM", "PROF", "XCPU"}
_SIGNALS = [number for number in signal.Signals if number.name.removeprefix("SIG") in _NAMES]


@dataclass
class _Guard:
    """Stands in for some handlers. An exception while they are being swapped can leave it in place, inactive."""

    handlers: dict[int, Any]
    stop: Callable[[BaseException], None]
    active: bool = True

    def __call__(self, number: int, frame: object) -> None:
        try:
            self.handlers[number](number, frame)
        except BaseException as error:
            if not self.active:
                raise
            self.stop(error)


def _handler_of(number: int) -> Any:
    handler = signal.getsignal(number)
    return handler.handlers[number] if isinstance(handler, _Guard) and not handler.active else handler


@contextmanager
def deferred(stop: Callable[[BaseException], None]) -> Iterator[None]:
    """Within the block, handlers run as ever, but what they raise goes to ``stop`` instead."""
    ours = threading.current_thread() is threading.main_thread()
    guard = _Guard({n: h for n in _SIGNALS if ours and callable(h := _handler_of(n))}, stop)
    try:
        for number in guard.handlers:
            signal.signal(number, guard)
        yield
    finally:
        guard.active = False
        for number, handler in guard.handlers.items():
            if signal.getsignal(number) is guard:
                signal.signal(number, handler)
