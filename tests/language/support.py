"""What the tests of the language package share."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import pyopencl as cl

from splitcl.language.footprints import Analysis, NDRange, analyse
from splitcl.language.regions import Box, Region
from splitcl.language.source import Source
from splitcl.language.translation import Translation, translate


def nothing_predefined(names: Sequence[str]) -> dict[str, None]:
    return dict.fromkeys(names)


def read(text: str, name: str | None = None, options: str | Sequence[str] = ()) -> Translation:
    return translate(Source.from_text(text, options), name, nothing_predefined)


def analyse_text(text: str, size, local=None, offset=None, **scalars) -> Analysis:
    """Analyse a kernel with each array a buffer of its own, numbered by its position."""
    translation = read(text)
    names = [parameter.name for parameter in translation.parameters]
    ndrange = NDRange(size, local, offset or (0,) * len(size))
    deciding = {index: scalars[names[index]] for index in translation.deciding}
    return analyse([translation], deciding, ndrange, {index: index for index in translation.alignment})


def bytes_of(region: Region) -> set[int]:
    return {
        box.start + sum(offsets) + byte
        for box in region.boxes
        for offsets in product(*(range(0, stride * count, stride) for stride, count in box.steps))
        for byte in range(box.width)
    }


def holds(region: Region, byte: int) -> bool:
    return any(_box_holds(box, byte) for box in region.boxes)


def _box_holds(box: Box, byte: int) -> bool:
    rest = byte - box.start
    for stride, count in reversed(box.steps):
        rest -= min(max(rest // stride, 0), count - 1) * stride
    return 0 <= rest < box.width


def assert_well_formed(region: Region) -> None:
    for box in region.boxes:
        assert box.width > 0
        assert len(box.steps) <= 2
        extent = box.width
        for stride, count in box.steps:
            assert stride > extent
            assert count >= 2
            extent += stride * (count - 1)


@cache
def _contexts() -> list[cl.Context]:
    """They are kept, because Intel's runtime does not keep a queue's context alive."""
    platforms = sorted(cl.get_platforms(), key=lambda platform: "Intel" not in platform.name)
    return [cl.Context(platform.get_devices()[:1]) for platform in platforms if platform.get_devices()]


@cache
def queues() -> list[cl.CommandQueue]:
    """A queue on the first device of each platform, with the one that compiles fastest first."""
    return [cl.CommandQueue(context) for context in _contexts()]
