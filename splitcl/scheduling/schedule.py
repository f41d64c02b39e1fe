"""Who takes the next chunk.

Lanes pull chunks. Under fixed shares each has its own ranges. Otherwise all pull from the same ranges, and
each takes a part of what it could do before everything ends, were all lanes to keep their measured rates.
Chunks therefore shrink toward the end, and the lanes finish together. Lengths and rates count work-items along
the split dimension. Callers pass the time in, so the schedule runs as well on simulated devices.
"""

import math
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from splitcl.language.ranges import Range

_CAUTION = 1 / 3  # of its fair part, what a lane takes at once; work may grow costlier along the range
_BOLD = 0.4  # the same, where it does not
_PROBE = 1 / 16  # the same, while its rate is only a guess
_PARTS = 12  # chunks in a share, if long enough: a costly stretch must not fall to one lane
_SHORT = 2.5e-3  # seconds; handing out a chunk takes about a twentieth of this
_LAST = 1e-3  # seconds; what is left of a lane's part is not cut finer
_WORTH = 0.25  # of the work that a CPU displaces by taking cores from staging, what it must do itself
_TRIAL = 1 / 2048  # of the work, the first chunk of a team that has a deadline
_EVIDENCE = 5e-3  # seconds of work
_IN_HAND = 0.3  # seconds of work that a lane may have queued; an interrupt waits for them
_GROWTH = 8
_MEMORY = 0.6  # the weight of earlier chunks in a lane's rate


@dataclass(slots=True)
class Pace:
    """What is known of a lane before it starts."""

    rate: float
    measured: bool  # else the rate is a guess
    least: int  # smaller chunks waste the device
    most: int
    seconds: float  # the longest that a chunk should take
    staging: float = 0.0  # seconds of this lane's cores that each unit of the other lanes' work takes
    even: bool = False  # its rate is the same all along the range, so a few large chunks will do


class _Lane:
    __slots__ = ("backlog", "done", "largest", "latest", "pace", "rate", "seconds", "since", "todo", "total")

    def __init__(self, pace: Pace, todo: deque[Range]) -> None:
        self.pace = pace
        self.todo = todo
        self.rate = pace.rate
        self.largest = math.inf if pace.measured else 0.0  # the largest chunk that has been timed
        self.total = (0, 0.0)  # the length and seconds of all timed chunks
        self.latest = 0.0  # the rate of the last of them
        self.backlog = 0
        self.since = 0.0  # when it began the oldest chunk of its backlog
        self.seconds = 1e-3 if pace.measured else 0.0
        self.done = self.seconds * pace.rate

    def outlook(self, now: float) -> tuple[float, float]:
        """Its rate, and the work that it still has in hand. Being late is evidence of being slow."""
        if not self.backlog:
            return self.rate, 0.0
        elapsed = now - self.since
        rate = min(self.rate, self.backlog / elapsed) if elapsed > 0 else self.rate
        return rate, self.backlog - rate * elapsed


class Schedule:
    """Hands out chunks. Safe to call from every lane's thread."""

    def __init__(
        self,
        paces: Sequence[Pace],
        todo: Sequence[Iterable[Range]],
        granule: int,
        grain: int,
        deadline: float = math.inf,
    ) -> None:
        """``todo`` has each lane's ranges, or one entry that all share. Large chunks are multiples of ``grain``.

        The schedule gives up, and leaves the rest undone, once the rest would take more than ``deadline`` seconds.
        """
        queues = [deque(ranges) for ranges in todo]
        self._shared = len(queues) < len(paces)
        self._lanes = {n: _Lane(pace, queues[0 if self._shared else n]) for n, pace in enumerate(paces)}
        self._all = list(self._lanes.values())
        self._total = sum(stop - start for queue in queues for start, stop in queue)
        self._granule = granule
        self._grain = grain
        self._lock = threading.Lock()
        self.closed = threading.Event()  # the shared ranges are all handed out
        self.cancelled = False
        self.gave_up = False
        self._deadline = deadline

    def cancel(self) -> None:
        """Let the chunks in flight end, and start no more. Takes no lock, so a signal handler may call it."""
        self.cancelled = True

    def stop_sharing(self) -> None:
        """From now on a lane takes all that it can, without counting on the others."""
        self._shared = False

    def take(self, lane: int, now: float) -> Range | None:
        """The lane's next chunk, or None if it should have none just now."""
        with self._lock:
            own = self._lanes[lane]
            if not self.has_work(lane):
                return None
            start, stop = own.todo[0]
            length = min(self._length(own, now), stop - start)
            if not length:
                return None
            if stop - start - length < min(own.pace.least, length) // 2:
                length = stop - start
            if start + length < stop:
                own.todo[0] = (start + length, stop)
            else:
                own.todo.popleft()
                if self._shared and not own.todo:
                    self.closed.set()
            if not own.backlog:
                own.since = now
            own.backlog += length
            return start, start + length

    def has_work(self, lane: int) -> bool:
        return bool(self._lanes[lane].todo) and not self.cancelled

    def finish(self, lane: int, length: int, now: float, *, timed: bool = True) -> None:
        """A chunk is merged. Its time does not count if it held a compilation."""
        with self._lock:
            own = self._all[lane]  # it may have left, with this chunk in flight
            own.backlog -= length
            if timed:
                # A pipeline finishes chunks in bursts, so the deeper it is, the longer it must remember.
                memory = _MEMORY ** (length / (own.backlog + length))
                own.done = own.done * memory + length
                own.seconds = own.seconds * memory + max(now - own.since, 1e-9)
                own.rate = own.done / own.seconds
                own.total = (own.total[0] + length, own.total[1] + max(now - own.since, 1e-9))
                own.largest = max(own.largest, length)
                self._judge(own, length / max(now - own.since, 1e-9))
            own.since = now

    def _judge(self, own: _Lane, latest: float) -> None:
        """Give up only on good evidence: a small chunk is mostly overhead, and any one can be held up."""
        rate, previous, own.latest = max(latest, own.latest), own.latest, latest
        if self._deadline < math.inf and own.total[1] > (_EVIDENCE if previous else 10 * _EVIDENCE):
            others = sum(other.rate for other in self._lanes.values() if other is not own)
            if sum(stop - start for start, stop in own.todo) > self._deadline * (rate + others):
                self.gave_up = self.cancelled = True

    def rate(self, lane: int) -> float | None:
        """The lane's mean rate while it had work, if any was timed."""
        length, seconds = self._all[lane].total
        return length / seconds if length else None

    def leave(self, lane: int) -> None:
        """The lane has ended or failed, so the others must not count on it."""
        with self._lock:
            del self._lanes[lane]

    def _length(self, own: _Lane, now: float) -> int:
        pace = own.pace
        if own.backlog >= (own.rate * _IN_HAND if own.largest else 2 * pace.least):
            return 0
        wanted = own.rate * pace.seconds
        if not own.largest:
            wanted *= _PROBE
            if self._deadline < math.inf:
                wanted = min(wanted, self._total * _TRIAL)
        elif own.largest < wanted:
            wanted = min(wanted, own.largest * _GROWTH)
        if self._shared and len(self._lanes) > 1:
            wanted = min(wanted, self._fair_length(own, now))
            if wanted <= 0:
                return 0
        length = int(min(max(wanted, pace.least), pace.most))
        step = self._grain if length >= self._grain else self._granule
        return max(step, length - length % step)

    def _fair_length(self, own: _Lane, now: float) -> float:
        """How much to take for all to finish together; 0 if even its smallest chunk would finish last."""
        left = sum(stop - start for start, stop in own.todo)
        rate, in_hand = own.outlook(now)
        if own.pace.even and not own.backlog and left < rate * _LAST / 2:
            return left  # sooner than another lane's pipeline could take it in
        others = [lane.outlook(now) for lane in self._lanes.values() if lane is not own]
        their_rate, theirs = sum(other[0] for other in others), sum(other[1] for other in others)
        smallest = min(own.pace.least, left)
        fastest = rate >= max(other[0] for other in others)
        if (in_hand + smallest) / rate > (left + theirs) / their_rate and (own.backlog or not fastest):
            return 0
        if (
            own.largest
            and rate < _WORTH * their_rate * min(1.0, their_rate * own.pace.staging)
            and not fastest
        ):
            return 0
        fair = rate * (left + in_hand + theirs) / (rate + their_rate) - in_hand
        if fair <= 0 and own.backlog:
            return 0
        if not own.largest:
            return max(1, fair * _PROBE / 4)
        last = min(fair, rate * _LAST)
        if own.pace.even:
            return max(1, last, fair * _BOLD)
        usual = (
            own.pace.rate / sum(lane.pace.rate for lane in self._lanes.values()) if own.pace.measured else 1
        )
        part = self._total * min(usual, rate / (rate + their_rate)) / _PARTS
        return max(1, last, min(fair * _CAUTION, max(part, min(rate, own.pace.rate) * _SHORT)))


def divide(ranges: Iterable[Range], shares: Sequence[float], granule: int) -> list[list[Range]]:
    """Cut work into consecutive parts in proportion to ``shares``, on multiples of ``granule``."""
    todo = deque(ranges)
    granules = sum(-(-(stop - start) // granule) for start, stop in todo)
    parts: list[list[Range]] = []
    given = 0
    for position in range(len(shares)):
        count = round(granules * (sum(shares[: position + 1]) / sum(shares))) - given
        given += count
        parts.append([])
        while count > 0:
            start, stop = todo.popleft()
            end = min(stop, start + count * granule)
            parts[-1].append((start, end))
            count -= -(-(end - start) // granule)
            if end < stop:
                todo.appendleft((end, stop))
    return parts
