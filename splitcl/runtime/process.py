"""Refuses OpenCL work in a forked child, where drivers hang because their threads are gone."""

from __future__ import annotations

import os

from splitcl.errors import DeviceError

_drivers_loaded = False
forked = False


def use_drivers() -> None:
    """Call before any driver call that may be the first in this process."""
    global _drivers_loaded
    if forked:
        raise DeviceError(
            "This process was forked after its parent had used OpenCL, and drivers hang in such a child. "
            "Start it with the 'spawn' method: multiprocessing.get_context('spawn')."
        )
    _drivers_loaded = True


def _after_fork() -> None:
    global forked
    forked = _drivers_loaded


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
