"""Runs a job to its end: one round, and more if a device fails and others must redo its chunks."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress

from loguru import logger

from splitcl.errors import BuildError, CapacityError, DeviceError, Error
from splitcl.execution import locking, outcome, signals
from splitcl.execution.job import Job
from splitcl.execution.recipe import MustRunUnsplit
from splitcl.execution.round import Round, Unfit
from splitcl.execution.staffing import Squeeze, Staffing
from splitcl.execution.tasks import is_fatal
from splitcl.language.ranges import NOTHING, Range, Ranges, span
from splitcl.reporting.progress import progress_bar
from splitcl.reporting.records import ChunkRecord, Records
from splitcl.reporting.report import Report
from splitcl.runtime import autopin, pins, quirks
from splitcl.runtime.lane import Chunk

_MOST_SQUEEZES = 4


class Launch:
    """One run of a job."""

    def __init__(self, job: Job, began: float, *, may_pin: bool = False) -> None:
        """A launch that ``may_pin`` counts toward the pinning of arrays that are used in a loop."""
        self.job = job
        self.awaits_pins = False  # the next call of this form may come with pinned arrays, and gain from them
        self.rounds: list[Round] = []
        self.staffing: Staffing | None = None
        self._began = began
        self._may_pin = may_pin
        self._interruption: BaseException | None = None

    @property
    def troubled(self) -> bool:
        """Whether a device failed, or ran out of memory."""
        return bool(self.job.roster.faults or (self.staffing and self.staffing.squeezes))

    def run(self, *, progress: bool = False) -> Report:
        job, plan = self.job, self.job.plan
        reason = "Nothing ran: global_size is zero."
        if plan.length * plan.items_across:
            with signals.deferred(self._interrupt), ExitStack() as stack:
                advance = None
                if progress:
                    advance = stack.enter_context(progress_bar(plan.kernel, plan.length * plan.items_across))
                reason = self._run_guarded(stack, advance)
                job.finished = True
            if self._interruption is not None:
                raise outcome.annotate(self._interruption, plan, self._done(), NOTHING)
        chunks: list[ChunkRecord] = sorted(
            (c.record for c in self._chunks() if c.done), key=lambda c: c.start
        )
        records = Records(plan.kernel, reason, plan.dimension, job.roster.records, chunks)
        logger.debug("{}: {}", plan.kernel, reason)
        job.roster.warn()
        return Report(time.perf_counter() - self._began, lambda: records)

    def _run_guarded(self, stack: ExitStack, advance: Callable[[int], None] | None) -> str:
        job = self.job
        saved = [device.connection.saved_bytes for device in job.roster.devices]
        try:
            for operand in job.arguments.operands:
                if operand.needs_copy:
                    operand.data  # noqa: B018 - copies an input now, before any output that overlaps it is written
            reason = self._run_pinning(locking.borrow_pins(job, stack), advance)
        except BaseException as error:
            refused = isinstance(error, BuildError | MustRunUnsplit) or (
                isinstance(error, Error) and not (self.rounds or job.roster.faults)
            )
            if self._chunks() or not refused:
                uncertain = _ranges(chunk for chunk in self._chunks() if chunk.touched) - self._done()
                outcome.annotate(error, job.plan, self._done(), uncertain)
            raise
        finally:
            if any(chunk.touched or chunk.done for chunk in self._chunks()):
                for operand in job.arguments.operands:
                    operand.write_back()
        for device, record, before in zip(job.roster.devices, job.roster.records, saved, strict=True):
            record.bytes_out += device.connection.saved_bytes - before
        return reason

    def _run_pinning(self, pinned: list[list[Range]], advance: Callable[[int], None] | None) -> str:
        job = self.job
        cards = locking.cards_of(job) if self._may_pin else []
        owners = locking.worth_pinning(job, pinned, cards) if cards else []
        with autopin.pinning(owners, cards):
            reason = self._run_rounds(pinned, advance)
        assert self.staffing is not None
        others_are_pinned = cards and not any(pinned) and pins.any_pinned()
        if owners or others_are_pinned:
            self.awaits_pins = locking.would_gain(
                job, min(self.rounds[-1].seconds, self.staffing.best_seconds)
            )
        if self.awaits_pins:
            autopin.note(job.recipe, owners)
        return reason

    def _run_rounds(self, pinned: list[list[Range]], advance: Callable[[int], None] | None) -> str:
        job, plan = self.job, self.job.plan
        staffing = self.staffing = Staffing(job, tuple(map(bool, pinned)))
        todo = span(plan.start, plan.stop)
        while todo:
            unfit = None
            try:
                self.rounds.append(
                    Round(staffing, staffing.assign(list(todo)), list(todo), pinned, self._began, advance)
                )
                if self._interruption is None:
                    self.rounds[-1].run()
                    self._review(staffing, self.rounds[-1])
                    self._learn(staffing, self.rounds[-1])
            except Unfit as error:
                unfit = error.position, error.cause
            if unfit is not None:  # outside the handler, so that what this raises is not chained to itself
                self._set_aside(staffing, *unfit)
            if self._interruption is not None:
                raise self._interruption
            todo = span(plan.start, plan.stop) - self._done()
        ran = [round_ for round_ in self.rounds if round_.lanes]
        reason = next((r.assignment.reason for r in ran if not r.schedule.gave_up), ran[0].assignment.reason)
        if any(round_.schedule.gave_up for round_ in ran):
            reason += " Another choice was tried first, and proved too slow."
        return " ".join([reason, *job.roster.faults])

    def _review(self, staffing: Staffing, round_: Round) -> None:
        """Deal with the lanes that failed."""
        failed = [(lane, lane.error) for lane in round_.lanes if lane.error is not None]
        for _, error in failed:
            if is_fatal(error):
                raise error
        for lane, error in failed:
            if any(chunk.dirty and not chunk.done for chunk in lane.chunks):
                raise DeviceError(
                    f"{lane.record.name} failed after it had begun to change data that the kernel reads, so "
                    f"those chunks cannot run again: {error}"
                ) from error
        for lane, error in failed:
            self._set_aside(staffing, lane.position, error)

    def _set_aside(self, staffing: Staffing, position: int, error: BaseException) -> None:
        """Go on without a device; or, if it ran out of memory, with less of it."""
        roster = self.job.roster
        squeeze = staffing.squeezes.get(position, Squeeze())
        if isinstance(error, MustRunUnsplit) and not any(chunk.touched for chunk in self._chunks()):
            raise error
        if isinstance(error, DeviceError):
            roster.leave_out(position, error)
        elif isinstance(error, BuildError | CapacityError):
            roster.fail(position, error)
        elif quirks.is_out_of_memory(error) and squeeze.times < _MOST_SQUEEZES:
            connection = roster.devices[position].connection
            with connection.lock, suppress(Exception):
                held = connection.pool.allocated
                staffing.squeezes[position] = Squeeze(squeeze.times + 1, held // 2 or None)
                connection.pool.shrink(0)
            staffing.squeezes.setdefault(position, Squeeze(_MOST_SQUEEZES))
            roster.records[position].notes.append("ran out of memory, and went on with smaller chunks")
        else:
            roster.fail(position, error)

    def _learn(self, staffing: Staffing, round_: Round) -> None:
        team, history, seconds = round_.assignment.team, staffing.history, round_.seconds
        for lane in round_.lanes:
            load, rate = staffing.loads[lane.position], round_.schedule.rate(lane.number)
            if rate is None:
                continue
            warm = [chunk.record for chunk in lane.chunks if not chunk.cold]
            in_kernel = sum(s.stop - s.start for record in warm for s in record.spans if s.phase == "kernel")
            length = sum(record.stop - record.start for record in warm)
            # Its rate with the host's cores to itself, and with resident data already in place.
            unhindered = 1 / max(in_kernel / length, load.moved / load.link / load.length, 1e-15)
            history.record_rate(team, lane.position, load, rate, max(rate, unhindered))
            if len(team) == 1 and lane.layout.is_simple:
                seconds = min(seconds, in_kernel + load.repeat_seconds)
        whole = len(self.rounds) == 1 and round_.completed and not any(chunk.cold for chunk in self._chunks())
        if round_.schedule.gave_up:
            seconds = self.job.plan.length / sum(
                round_.schedule.rate(lane.number) or 0 for lane in round_.lanes
            )
        if round_.assignment.judged and (whole or round_.schedule.gave_up):
            history.record_time(team, staffing.loads[team[0]], seconds)

    def _chunks(self) -> list[Chunk]:
        return [chunk for round_ in self.rounds for lane in round_.lanes for chunk in lane.chunks]

    def _done(self) -> Ranges:
        return _ranges(chunk for chunk in self._chunks() if chunk.done)

    def _interrupt(self, error: BaseException) -> None:
        self._interruption = error
        if self.rounds:
            self.rounds[-1].schedule.cancel()


def _ranges(chunks: Iterator[Chunk]) -> Ranges:
    return Ranges((chunk.record.start, chunk.record.stop) for chunk in chunks)
