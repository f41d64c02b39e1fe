"""Finds out whether staging into a device's slots should bypass the processor's cache.

Where the slots stay in the cache, plain stores are far faster. Where they do not, plain stores first fetch each
line from memory, and streaming stores win. Nothing that a driver reports tells the two hosts apart, so the first
large launches try both.
"""

_SETTLING = 8  # chunks after a change, which the earlier way still affects
_TIMED = 12
_MARGIN = 1.05
_BOUND = 1.5e10  # bytes a second; under this, something other than staging sets the pace
_VOTES = 2


class Tuner:
    """Times a streaming stretch of a launch between two plain ones, until one way has won twice.

    A launch speeds up as it warms, so streaming must beat the plain stretch that follows it too.
    """

    def __init__(self) -> None:
        self.stream = False
        self._votes = {False: 0, True: 0}
        self.restart()

    @property
    def settled(self) -> bool:
        return max(self._votes.values()) >= _VOTES

    def restart(self) -> None:
        """A launch begins."""
        self.stream = self._votes[True] >= _VOTES
        self._rates: list[float] = []
        self._count = self._bytes = 0
        self._since = 0.0

    def observe(self, nbytes: int, now: float) -> None:
        """A staged chunk of the launch has ended."""
        if self.settled:
            return
        self._count += 1
        if self._count <= _SETTLING:
            self._since = now
            return
        self._bytes += nbytes
        if self._count < _SETTLING + _TIMED:
            return
        self._rates.append(self._bytes / (now - self._since))
        self._count = self._bytes = 0
        self.stream = not self.stream
        if len(self._rates) == 3:
            before, streamed, after = self._rates
            if max(self._rates) > _BOUND:
                self._votes[streamed > _MARGIN * max(before, after)] += 1
            self.restart()
