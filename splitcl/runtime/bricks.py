"""Copies a strided box between the host and a buffer, in the fewest commands that every driver accepts."""

from collections.abc import Iterator
from typing import NamedTuple

import pyopencl as cl

from splitcl.runtime import quirks
from splitcl.runtime.slots import Bytes


class Level(NamedTuple):
    """The rows of a rectangle, or a stack of rectangles."""

    repeats: int
    host_pitch: int
    device_pitch: int


class Brick(NamedTuple):
    """``width`` bytes, repeated by each of up to two ``levels``, inner to outer."""

    host_offset: int
    device_offset: int
    width: int
    levels: tuple[Level, ...] = ()

    def part(self, level: int, first: int, end: int) -> Brick:
        """Some of the repeats at one level."""
        host, device, width, levels = self
        _, host_pitch, pitch = levels[level]
        kept = (Level(end - first, host_pitch, pitch),) if end - first > 1 else ()
        return Brick(
            host + first * host_pitch,
            device + first * pitch,
            width,
            levels[:level] + kept + levels[level + 1 :],
        )


def commands(brick: Brick) -> Iterator[Brick]:
    """Bricks that one command each can copy, and that together cover this one.

    NVIDIA wants the buffer to hold the whole pitch of the last row or rectangle, so that travels on its own.
    """
    if not (levels := brick.levels):
        yield brick
        return
    inner, outer, top = levels[0], levels[-1], len(levels) - 1
    too_far = outer.device_pitch > quirks.LARGEST_PITCH
    skewed = outer.device_pitch % inner.device_pitch or outer.host_pitch % inner.host_pitch
    fewest = top if too_far or outer.repeats <= inner.repeats else 0
    if too_far or skewed or levels[fewest].repeats <= 2:
        for number in range(levels[fewest].repeats):
            yield from commands(brick.part(fewest, number, number + 1))
    else:
        yield from commands(brick.part(top, outer.repeats - 1, outer.repeats))
        yield from _unwrapped(brick.part(top, 0, outer.repeats - 1))


def _unwrapped(brick: Brick) -> list[Brick]:
    """Drivers refuse a row, or a rectangle of a stack, that crosses a multiple of its pitch."""
    host, device, width, levels = brick
    if not levels:
        return [brick]
    rows, _, pitch = levels[0]
    if (room := pitch - device % pitch) < width:
        first, rest = (
            Brick(host, device, room, levels),
            Brick(host + room, device + room, width - room, levels),
        )
        return _unwrapped(first) + _unwrapped(rest)
    height = levels[-1].device_pitch // pitch
    if len(levels) > 1 and (room := height - device // pitch % height) < rows:
        return [brick.part(0, 0, room), brick.part(0, room, rows)]
    return [brick]


def enqueue(
    queue: cl.CommandQueue,
    upload: bool,
    memory: Bytes,
    buffer: cl.Buffer,
    brick: Brick,
    after: list[cl.Event] | None,
) -> cl.Event:
    """Start one of the copies that ``commands`` gives."""
    start, offset, extent, levels = brick
    where: dict[str, object] = {"dst_offset" if upload else "src_offset": offset}
    if levels:
        origin: list[int] = []
        for repeats, host_pitch, pitch in reversed(levels):
            position, offset = divmod(offset, pitch)
            origin.insert(0, position)
            extent += (repeats - 1) * host_pitch
        counts, host_pitches, pitches = zip(*levels, strict=True)
        where = {
            "buffer_origin": (offset, *origin),
            "host_origin": (0, 0),
            "region": (brick.width, *counts),
            "buffer_pitches": pitches,
            "host_pitches": host_pitches,
        }
    host = memory[start : start + extent]
    ends = (buffer, host) if upload else (host, buffer)
    event: cl.Event = cl.enqueue_copy(queue, *ends, is_blocking=False, wait_for=after, **where)  # type: ignore[call-overload]
    return event
