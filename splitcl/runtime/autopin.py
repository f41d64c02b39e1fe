"""Pins the ordinary arrays of a host loop, so that its later launches skip staging.

Pinning and unpinning cost more than staging once, so an array must first show that it is in a loop. The first
time that a kernel uses it, only its address is noted. The second time it is watched through a weak reference,
since a new array often gets an old one's address. The third time, a thread pins it while the launch runs.

NVIDIA's pins hold for every context of the process, the application's own too. A rectangular copy fails if it
runs over the end of a pin, so an array is pinned whole. And a copy that is under way when its pin ends takes
its context down, so the pin lasts as long as the array. Only a fork ends it sooner: that would copy the array.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import numpy.typing as npt
import pyopencl as cl
from loguru import logger

from splitcl.errors import ArgumentValueError
from splitcl.runtime import pins
from splitcl.runtime.devices import Device

Owner = npt.NDArray[Any]

VARIABLE = "SPLITCL_PIN_LIMIT"

_MOST_NOTED = 1024

_lock = threading.Lock()  # for ``_held``
_held: list[pins.Pin] = []
_noted: set[tuple[int, int, int]] = set()
_watched: WeakValueDictionary[int, Owner] = WeakValueDictionary()
_refused: WeakValueDictionary[int, Owner] = WeakValueDictionary()


def room() -> int:
    """The bytes that may still be pinned."""
    text = os.environ.get(VARIABLE, "").strip()
    if text and not text.isdecimal():
        raise ArgumentValueError(f"{VARIABLE} is {text!r}. Set it to a number of bytes, or to 0 for no pins.")
    limit = int(text) if text else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4
    return limit - sum(pin.stop - pin.start for pin in _held if pin.locks)


def owner_of(array: npt.NDArray[Any]) -> Owner | None:
    """The array whose end frees this one's memory, if that can be pinned. A mapped file has none."""
    while not array.flags.owndata:
        if not isinstance(array.base, np.ndarray):
            return None
        array = array.base
    return None if id(array) in _refused else array


def note(kernel: object, owners: Sequence[Owner]) -> None:
    """A kernel has used these, and might have been faster had they been pinned."""
    if len(_noted) > _MOST_NOTED:
        _noted.clear()
    for owner in owners:
        key = (id(kernel), owner.ctypes.data, owner.nbytes)
        if key in _noted:
            _watched[id(owner)] = owner
        _noted.add(key)


@contextmanager
def pinning(owners: Sequence[Owner], cards: Sequence[Device]) -> Iterator[None]:
    """Pin the watched ones among these while the block runs."""
    with ExitStack() as stack:
        if due := [owner for owner in owners if id(owner) in _watched]:
            thread = threading.Thread(target=_pin, args=(due, cards), name="splitcl-pin")
            with suppress(RuntimeError):  # no thread starts while the interpreter exits
                thread.start()
                stack.callback(thread.join)
        yield


def _pin(owners: Sequence[Owner], cards: Sequence[Device]) -> None:
    with _lock:
        _release([pin for pin in _held if not pin.locks])
        for owner in owners:
            start = owner.ctypes.data
            try:
                if owner.nbytes <= room():
                    _held.extend(
                        filter(None, [pins.acquire_for_life(owner, start, start + owner.nbytes, cards)])
                    )
            except (cl.Error, MemoryError) as error:
                logger.debug("an array stays staged, as it could not be pinned: {}", error)
                _refused[id(owner)] = owner


def _release(some: Sequence[pins.Pin]) -> None:
    _held[:] = [pin for pin in _held if pin not in some]
    pins.release(some)


def reset() -> None:
    """Forget what was seen, and unpin each array once no launch is using it."""
    with _lock:
        _release(list(_held))
        _noted.clear()
        _watched.clear()


def _before_fork() -> None:
    if _held:
        reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
