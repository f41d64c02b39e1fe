"""Host memory that users have page-locked, which transfers may then use directly."""

from __future__ import annotations

import ctypes
import itertools
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import pyopencl as cl

from splitcl.language.ranges import Range, Ranges, span
from splitcl.runtime.devices import Device

_PAGE = 4096


@dataclass(eq=False)
class Pin:
    """Addresses ``[start, stop)``, locked for as long as a ``USE_HOST_PTR`` buffer lies over them."""

    start: int
    stop: int
    owner: object  # keeps the memory alive
    buffers: list[cl.Buffer]
    users: int = 0


_lock = threading.Lock()
_pins: list[Pin] = []

#: Changes whenever memory is pinned or unpinned.
generation = 0


def acquire(owner: object, start: int, stop: int, writeable: bool, cards: Sequence[Device]) -> list[Pin]:
    """Pin what is not pinned yet of a range, and return every pin that covers part of it."""
    flags = cl.mem_flags.USE_HOST_PTR | (cl.mem_flags.READ_WRITE if writeable else cl.mem_flags.READ_ONLY)
    step = min((card.largest_buffer for card in cards), default=1 << 62) // _PAGE * _PAGE
    with _lock:
        new = []
        for first, end in span(start, stop) - Ranges((pin.start, pin.stop) for pin in _pins):
            cuts = [first, *range(first - first % _PAGE + step, end, step), end]
            for low, high in itertools.pairwise(cuts):
                memory = (ctypes.c_char * (high - low)).from_address(low)
                buffers = [cl.Buffer(card.connection.context, flags, hostbuf=memory) for card in cards]
                new.append(Pin(low, high, owner, buffers))
        _pins.extend(new)
        _changed()
        return _use(start, stop)


def borrow(start: int, stop: int) -> list[Pin]:
    """The pins that cover a range, kept until they are released; none unless they cover all of it."""
    if not _pins:
        return []
    with _lock:
        covered = not span(start, stop) - Ranges((pin.start, pin.stop) for pin in _pins)
        return _use(start, stop) if covered else []


def _use(start: int, stop: int) -> list[Pin]:
    used = [pin for pin in _pins if pin.start < stop and start < pin.stop]
    for pin in used:
        pin.users += 1
    return used


def release(pins: Sequence[Pin]) -> None:
    with _lock:
        for pin in pins:
            pin.users -= 1
            if not pin.users:
                _pins.remove(pin)
                pin.buffers.clear()
                _changed()


def _changed() -> None:
    global generation
    generation += 1


def any_pinned() -> bool:
    return bool(_pins)


def seams(pins: Sequence[Pin], address: int) -> Sequence[Range]:
    """The pinned pieces as offsets from ``address``. One transfer must stay within one piece."""
    return sorted((pin.start - address, pin.stop - address) for pin in pins)
