"""Regions, against plain sets of bytes."""

import random

from splitcl.language.regions import EMPTY, EVERYTHING, Box, Region
from tests.language.support import assert_well_formed, bytes_of


def region(start, width, *steps):
    return Region((Box(start, width, steps),))


def random_region(rng):
    boxes = []
    for _ in range(rng.randint(1, 3)):
        box = Box(rng.randint(-10, 40), rng.choice((1, 2, 4, 5, 8, 60)))
        for _ in range(rng.randint(0, 2)):
            box = box.repeated(rng.choice((3, 8, 8, 16, 50, 64)), rng.randint(2, 5)) or box
        boxes.append(box)
    return Region.union(boxes), set().union(*(bytes_of(Region((box,))) for box in boxes))


def test_union_and_clip_are_exact_and_a_difference_errs_on_the_large_side():
    rng = random.Random(1)
    for _ in range(1500):
        (one, first), (other, second) = random_region(rng), random_region(rng)
        start, stop = sorted(rng.randint(-20, 200) for _ in range(2))
        for result in (one | other, one - other, one.clip(start, stop)):
            assert_well_formed(result)
        assert bytes_of(one | other) == first | second
        assert bytes_of(one.clip(start, stop)) == {byte for byte in first if start <= byte < stop}
        assert first - second <= bytes_of(one - other) <= first
        assert (one.start, one.stop) == (min(first), max(first) + 1)
        assert one.size >= len(first)


def test_touching_ranges_and_neighbouring_columns_coalesce():
    assert Region.span(0, 4) | Region.span(4, 9) == Region.span(0, 9)
    assert region(0, 4, (100, 9)) | region(4, 8, (100, 9)) == region(0, 12, (100, 9))
    assert region(0, 4, (100, 9)) | region(900, 4, (100, 3)) == region(0, 4, (100, 12))
    assert region(0, 4, (8, 9)) | region(4, 4, (8, 9)) == Region.span(0, 72)


def test_a_union_of_crossing_rectangles_counts_each_byte_once():
    cross = region(100, 30, (100, 8)) | region(10, 10, (100, 10))
    assert cross.size == len(bytes_of(cross)) == 260


def test_a_difference_is_exact_for_ranges_equal_boxes_and_a_border():
    assert (Region.span(0, 10) - Region.span(3, 5)).boxes == (Box(0, 3), Box(5, 5))
    assert not region(0, 4, (100, 9)) - region(0, 4, (100, 9))
    assert (Region.span(0, 10**12) - region(10**6 + 1, 10**6 - 2, (10**6, 10**6 - 2))).size == 4 * 10**6 - 4


def test_the_empty_region_is_false_and_everything_clips_to_any_array():
    assert not EMPTY
    assert not Region.span(5, 5)
    assert EVERYTHING.clip(0, 2**40) == Region.span(0, 2**40)
