"""Overlaps work on one thread: generators yield what they wait for, and a ``Flow`` resumes them.

One thread polling many commands beats a thread for each: every hand-over of the GIL costs about as much as
moving a megabyte, and drivers lock while they wait.
"""

import time
from collections.abc import Generator, Iterable
from typing import Protocol

import pyopencl as cl

_SHORTEST_NAP = 1e-5
_LONGEST_NAP = 1e-3


class Wait(Protocol):
    """Something that ends. Neither method raises: a failure is left in ``error``."""

    error: BaseException | None

    def done(self) -> bool: ...
    def wait(self) -> None: ...


type Steps = Generator[Wait]


def until(wait: Wait) -> Steps:
    """Pause until ``wait`` ends, and raise its error if it failed."""
    if not wait.done():
        yield wait
    if wait.error is not None:
        raise wait.error


class Commands:
    """Enqueued commands. The last must depend on all the others."""

    __slots__ = ("error", "events")

    def __init__(self, events: list[cl.Event]) -> None:
        self.events = events
        self.error: BaseException | None = None

    def done(self) -> bool:
        try:
            if self.error is None:
                if self.events[-1].command_execution_status > 0:
                    return False
                if (status := min(event.command_execution_status for event in self.events)) < 0:
                    self.events[-1].wait()
                    raise RuntimeError(f"a command ended with OpenCL status {status}")
        except BaseException as error:
            self.error = error
        return True

    def wait(self) -> None:
        try:
            self.events[-1].wait()
        except BaseException as error:
            self.error = error


class Midway(Commands):
    """Commands that may end before those of an earlier generator, and must be seen to at once."""

    __slots__ = ()


class Flag:
    """Set by one generator of a flow for another."""

    __slots__ = ("error", "is_set")

    def __init__(self, is_set: bool = False) -> None:
        self.is_set = is_set
        self.error: BaseException | None = None

    def done(self) -> bool:
        return self.is_set

    def wait(self) -> None:
        """Returns at once: the setter runs on this thread."""

    def fail(self, error: BaseException) -> None:
        if not self.is_set:
            self.is_set, self.error = True, error


class Flow:
    """Runs generators side by side, oldest first. One that raises ends alone; the first error is kept."""

    __slots__ = ("_paused", "error")

    def __init__(self, steps: Iterable[Steps] = ()) -> None:
        self._paused: dict[Steps, Wait] = {}
        self.error: BaseException | None = None
        for generator in steps:
            self.resume(generator)

    def __len__(self) -> int:
        return len(self._paused)

    def resume(self, steps: Steps) -> None:
        """Run a generator, new or paused, to its next wait."""
        try:
            self._paused[steps] = next(steps)
        except BaseException as error:
            self._paused.pop(steps, None)
            if self.error is None and not isinstance(error, StopIteration):
                self.error = error

    def advance(self) -> None:
        """Block until at least one generator has ended."""
        count, since = len(self._paused), time.perf_counter()
        while count and len(self._paused) == count:
            if self._poll():
                since = time.perf_counter()
                continue
            waits = [wait for wait in self._paused.values() if not isinstance(wait, Flag)]
            if len(waits) == 1 or {type(wait) for wait in waits} == {Commands}:  # these end in order
                waits[0].wait()
            else:
                time.sleep(min(_LONGEST_NAP, max(_SHORTEST_NAP, (time.perf_counter() - since) / 20)))

    def _poll(self) -> bool:
        moved = False
        for steps, wait in list(self._paused.items()):
            if wait.done():
                self.resume(steps)
                moved = True
        return moved

    def done(self) -> bool:
        self._poll()
        return not self._paused

    def wait(self) -> None:
        while self._paused:
            self.advance()
