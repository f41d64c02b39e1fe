"""Strided boxes on their way between arrays, staging slots and buffers."""

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import splitcl
from splitcl.language.regions import Box
from splitcl.runtime import bricks
from splitcl.runtime.bricks import Brick, Level
from splitcl.runtime.copier import Copy
from splitcl.runtime.transfers import box_view
from tests.support import PAIR, assert_identical, whole_numbers


@st.composite
def boxes(draw):
    width, rows, sheets = draw(st.integers(1, 90)), draw(st.integers(2, 9)), draw(st.integers(2, 9))
    pitch = width + draw(st.integers(1, 40))
    sheet = pitch * (rows + draw(st.integers(0, 4))) + draw(st.sampled_from([0, 0, 0, 7]))
    steps = ((pitch, rows), (sheet, sheets))[: draw(st.integers(0, 2))]
    return Box(draw(st.integers(0, 2 * sheet)), width, steps)


def brick_of(box):
    return Brick(box.start, box.start, box.width, tuple(Level(n, stride, stride) for stride, n in box.steps))


@pytest.mark.parametrize("device", splitcl.devices(PAIR), ids=lambda device: device.runtime)
@pytest.mark.parametrize("upload", [True, False])
@given(box=boxes())
def test_the_commands_for_a_box_copy_it_and_nothing_else(device, upload, box):
    queue = device.connection.queues.plain
    source = whole_numbers(box.stop, np.uint8) + 1
    got, expected = np.zeros_like(source), np.zeros_like(source)
    box_view(expected, box.start, box)[...] = box_view(source, box.start, box)
    host, held = (source, got) if upload else (got, source)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=held)
    for brick in bricks.commands(brick_of(box)):
        bricks.enqueue(queue, upload, host, buffer, brick, None).wait()
    if upload:
        cl.enqueue_copy(queue, got, buffer)
    assert_identical(got, expected)


def test_the_inside_of_a_cube_takes_a_few_commands():
    inside = Box(4 * (128 * 128 + 129) + 300, 4 * 126, ((4 * 128, 126), (4 * 128 * 128, 500)))
    assert len(list(bricks.commands(brick_of(inside)))) <= 7


@pytest.mark.parametrize("width", [5, 63, 64, 65, 504, 1023, 1024, 70_001])
@pytest.mark.parametrize("stream", [False, True])
def test_staging_copies_rows_of_any_width(width, stream):
    source = whole_numbers((3, 500_000 // width + 1, width), np.uint8) + 1
    got = np.zeros(np.add(source.shape, 3), np.uint8)
    copy = Copy()
    copy.start([(got[1:-2, 1:-2, 1:-2], source)], stream=stream)
    while not copy.done():
        copy.wait()
    assert_identical(got, np.pad(source, (1, 2)))
