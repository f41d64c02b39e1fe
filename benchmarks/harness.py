"""Times contenders against each other.

A section is a function of one ``Bench``::

    def run(bench: Bench) -> None:
        case = Case("sum", x.size, x.nbytes, reset=clear_the_output, verify=raise_if_it_is_wrong)
        bench.compare(case, [Contender("splitcl", ours, warmups=6), Contender("numpy", theirs, "peer")])
        bench.record("start-up", "splitcl", [0.41, 0.39, 0.40])

Each contender's first call is timed by itself, and verified. After its warm-ups, the contenders take
turns, so that a drift of the machine falls on all alike. A turn is a short burst of calls, and starts
only once the threads of the turn before have stopped spinning.
"""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmarks.rows import Role, Row, size_label

#: In its first launches at each size, splitcl pins the arrays and tries several teams of devices.
WARMUPS = 8

_TURN_SECONDS, _TURN_CALLS = 0.05, 30
_BUDGET_SECONDS = 0.8  # a contender that has used this much, and has two samples, gets no more turns
_SLOW_SECONDS, _SLOW_FACTOR = 0.6, 3  # beyond both, against the best peer, a contender is dropped


def _nothing() -> None:
    pass


@dataclass(frozen=True)
class Case:
    """One task at one size.

    ``reset`` blanks the outputs, and ``verify`` raises unless one call has made them right. ``nbytes``
    counts inputs plus outputs. The work grows as ``size ** exponent``.
    """

    name: str
    size: int
    nbytes: int = 0
    reset: Callable[[], object] = _nothing
    verify: Callable[[], object] = _nothing
    exponent: float = 1


@dataclass(frozen=True)
class Contender:
    """One way to do a case. Only ``run`` is timed, and it returns when the work is done.

    One with outputs of its own takes their blank state from the case's in ``prepare``, and copies them
    back in ``collect``. ``describe`` is called after the timing, for the row's note.
    """

    name: str
    run: Callable[[], object]
    role: Role = "splitcl"
    warmups: int = 0
    prepare: Callable[[], object] = _nothing
    collect: Callable[[], object] = _nothing
    describe: Callable[[], str] | None = None


@dataclass
class Bench:
    """The settings of a run, and the rows that it has measured. Empty ``kernels`` or ``sizes`` mean all."""

    quick: bool = False
    has_gpu: bool = False
    kernels: Sequence[str] = ()
    sizes: Sequence[int | str] = ()
    section: str = ""
    rows: list[Row] = field(default_factory=list)

    def pick(self, *, quick: int, cpu: int, gpu: int) -> int:
        """The size that suits this mode and this machine."""
        return quick if self.quick else gpu if self.has_gpu else cpu

    def compare(self, case: Case, contenders: Sequence[Contender], *, rounds: int = 3) -> dict[str, Row]:
        """Verify and time the contenders, and return their rows by name. One that raises is marked failed."""
        rows = {c.name: self._add(case.name, case.size, c.name, c.role, case.nbytes) for c in contenders}
        self._drop_the_hopeless(case, rows)
        samples: dict[str, list[float]] = {name: [] for name in rows}

        def start(contender: Contender, row: Row) -> None:
            row.first = verified_call(case, contender)
            for _ in range(contender.warmups):
                contender.run()

        def take_turn(contender: Contender, row: Row) -> None:
            own = samples[contender.name]
            if len(own) < 2 or sum(own) < _BUDGET_SECONDS:
                own += _burst(contender.run, 3 if self.quick else _TURN_CALLS)

        def finish(contender: Contender, row: Row) -> None:
            row.summarise(samples[contender.name])
            if contender.warmups:  # it adapts, so a warm call may take another path than the first did
                verified_call(case, contender)
            if contender.describe:
                row.note = contender.describe()

        for number, step in enumerate([start, *[take_turn] * (2 if self.quick else rounds), finish]):
            for contender in reversed(contenders) if number % 2 else contenders:
                if (row := rows[contender.name]).status == "ok":
                    with _recording_failure(row):
                        step(contender, row)
        _show(list(rows.values()))
        return rows

    def record(
        self,
        case: str,
        contender: str,
        samples: Sequence[float],
        *,
        unit: str = "s",
        size: int = 0,
        nbytes: int = 0,
        role: Role = "splitcl",
        first: float | None = None,
        note: str = "",
    ) -> Row:
        """Add a figure that was measured some other way."""
        row = self._add(case, size, contender, role, nbytes)
        row.unit, row.first, row.note = unit, first, note
        row.summarise(samples)
        _show([row])
        return row

    def skip(self, case: str, why: str) -> None:
        """Note that this machine cannot measure a case."""
        row = self._add(case, 0, "splitcl")
        row.status, row.note = "skipped", why
        print(f" {case}: skipped, {why}", flush=True)

    @contextmanager
    def attempt(self, case: str, size: int = 0) -> Iterator[None]:
        """If the block raises, add a failed row and carry on after it."""
        row = Row(self.section, case, size, "set-up")
        with _recording_failure(row):
            yield
        if row.status == "failed":
            self.rows.append(row)
            _show([row])

    def _add(self, case: str, size: int, contender: str, role: Role = "splitcl", nbytes: int = 0) -> Row:
        self.rows.append(Row(self.section, case, size, contender, role, nbytes=nbytes))
        return self.rows[-1]

    def _drop_the_hopeless(self, case: Case, rows: dict[str, Row]) -> None:
        """Judge each contender by its own time at the nearest smaller size."""
        smaller = {
            row.contender: row
            for row in sorted(self.rows, key=lambda row: row.size)
            if (row.section, row.case, row.status) == (self.section, case.name, "ok")
            and 0 < row.size < case.size
            and row.contender in rows
        }
        expected = {n: row.low * (case.size / row.size) ** case.exponent for n, row in smaller.items()}
        best = min((seconds for n, seconds in expected.items() if rows[n].role != "splitcl"), default=0.0)
        best = min((seconds for n, seconds in expected.items() if rows[n].role == "peer"), default=best)
        for name, seconds in expected.items():
            if rows[name].role != "splitcl" and seconds > max(_SLOW_SECONDS, _SLOW_FACTOR * best):
                rows[name].status, rows[name].median = "dropped", seconds
                rows[name].note = f"too slow, judged at {size_label(smaller[name].size)}"


def verified_call(case: Case, contender: Contender) -> float:
    """Time one call on blank outputs, and raise if its result is wrong."""
    case.reset()
    contender.prepare()
    [seconds] = _burst(contender.run, 1)
    contender.collect()
    case.verify()
    return seconds


def _burst(run: Callable[[], object], most: int) -> list[float]:
    _wait_for_idle_threads()
    times: list[float] = []
    while len(times) < most and sum(times) < _TURN_SECONDS:
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return times


def _wait_for_idle_threads(window: float = 0.004, most: int = 50) -> None:
    """OpenMP, TBB and BLAS keep their threads spinning after a call, which would slow the next contender."""
    for _ in range(most):
        used = time.process_time()
        time.sleep(window)
        if time.process_time() - used < window / 2:
            return


@contextmanager
def _recording_failure(row: Row) -> Iterator[None]:
    try:
        yield
    except Exception:
        row.status, row.note = "failed", traceback.format_exc()


def _show(rows: Sequence[Row]) -> None:
    figures = (f"{row.contender} {row.figure().removesuffix(' (dropped)').replace(' ', '')}" for row in rows)
    print(f" {rows[0].case} {size_label(rows[0].size)}".rstrip() + ": " + ", ".join(figures), flush=True)
