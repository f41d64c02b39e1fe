"""Host memory that is page-locked in place, which transfers may then use directly."""

import itertools
import mmap
import threading
import weakref
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from splitcl.language.ranges import Range, Ranges, span
from splitcl.runtime import quirks
from splitcl.runtime.devices import Device


class Pin:
    """Addresses ``[start, stop)``, locked for as long as ``USE_HOST_PTR`` buffers lie over them."""

    def __init__(
        self, owner: object, start: int, stop: int, writeable: bool, cards: Sequence[Device]
    ) -> None:
        self.start, self.stop, self.users = start, stop, 0
        self.owner = owner  # keeps the memory alive
        contexts = [card.connection.context for card in cards]
        self.locks = {"all": [quirks.buffer_over(context, start, stop, writeable) for context in contexts]}

    def end_with_owner(self) -> None:
        """Let the owner die, and unlock its memory just before that is freed.

        A driver that is not told goes on copying from the old pages. So the callback holds no Python code, which
        an interrupt or a lock could stop.
        """
        self.owner = weakref.ref(self.owner, partial(self.locks.pop, "all"))

    def holds(self) -> bool:
        """False once the memory is freed. ``__setstate__`` frees it, and leaves the owner alive."""
        owner = self.owner() if isinstance(self.owner, weakref.ref) else None
        if isinstance(owner, np.ndarray) and not (owner.flags.owndata and owner.ctypes.data == self.start):
            self.locks.clear()
        return bool(self.locks)


_lock = threading.Lock()
_acquiring = threading.Lock()  # pinning is slow, and launches must not wait for it
_pins: list[Pin] = []

#: Changes whenever a pin is made or released.
generation = 0


def acquire(owner: object, start: int, stop: int, writeable: bool, cards: Sequence[Device]) -> list[Pin]:
    """Pin what is not pinned yet of a range, and return every pin that covers part of it."""
    page = mmap.PAGESIZE
    step = min((card.largest_buffer for card in cards), default=1 << 62) // page * page
    with _acquiring:
        with _lock:
            used = _use(_over(start, stop))
        try:
            for first, end in _gaps(start, stop, used):
                cuts = [first, *range(first - first % page + step, end, step), end]
                for low, high in itertools.pairwise(cuts):
                    used.append(_add(Pin(owner, low, high, writeable, cards)))
        except BaseException:
            release(used)
            raise
    return used


def acquire_for_life(owner: object, start: int, stop: int, cards: Sequence[Device]) -> Pin | None:
    """Pin a range in one piece that ends with its owner; or nothing, if a part of it is pinned already."""
    with _acquiring:
        with _lock:
            if _over(start, stop):
                return None
        pin = Pin(owner, start, stop, True, cards)
        pin.end_with_owner()
        return _add(pin)


def borrow(start: int, stop: int) -> list[Pin]:
    """The pins that cover a range, kept until they are released; none unless they cover all of it."""
    with _lock:
        found = _over(start, stop)
        return [] if not found or _gaps(start, stop, found) else _use(found)


def _add(pin: Pin) -> Pin:
    with _lock:
        pin.users = 1
        _pins.append(pin)
        _changed()
    return pin


def _over(start: int, stop: int) -> list[Pin]:
    return [pin for pin in _pins if pin.start < stop and start < pin.stop and pin.holds()]


def _gaps(start: int, stop: int, pins: Iterable[Pin]) -> Ranges:
    return span(start, stop) - Ranges((pin.start, pin.stop) for pin in pins)


def _use(pins: list[Pin]) -> list[Pin]:
    for pin in pins:
        pin.users += 1
    return pins


def release(pins: Sequence[Pin]) -> None:
    with _lock:
        for pin in pins:
            pin.users -= 1
            if not pin.users:
                _pins.remove(pin)
                pin.locks.clear()
                _changed()


def _changed() -> None:
    global generation
    generation += 1


def any_pinned() -> bool:
    return any(pin.locks for pin in _pins)


def seams(pins: Sequence[Pin], address: int) -> list[Range]:
    """The pinned pieces as offsets from ``address``. One transfer must stay within one piece."""
    return sorted((pin.start - address, pin.stop - address) for pin in pins)
