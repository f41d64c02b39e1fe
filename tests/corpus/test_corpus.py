"""Every kernel of the corpus against one plain launch, on one, two and three lanes."""

import re

import pytest

import splitcl
from tests.corpus.case import KERNELS
from tests.corpus.cases import CORPUS
from tests.support import PAIR, STRATEGIES, TRIPLE, moved

SHARES = [(1,), (5, 3), (2, 5, 3)]
SLACK = 0.02  # a footprint may leave out a stencil's corners, or round a halo up


def teams():
    """Devices and their shares. Smaller teams are parts of the largest, so that no device builds twice."""
    *others, last = splitcl.devices(TRIPLE or PAIR)
    return [([*others[: len(shares) - 1], last], shares) for shares in SHARES[: len(others) + 1]]


@pytest.mark.parametrize("case", CORPUS, ids=lambda case: case.path)
def test_a_kernel_gives_the_one_device_answer_and_moves_only_what_it_needs(case):
    copied = []
    for devices, shares in teams():
        for memory in STRATEGIES:
            report = case.assert_matches_plain(devices=devices, shares=shares, memory=memory)
            busy = [share for share, device in zip(shares, report.devices, strict=True) if device.items]
            if case.unsplit:
                assert busy == [max(shares)]
                assert re.search(f"unsplit.*{case.unsplit}", report.reason)
            else:
                assert busy == list(shares), report.reason
            if memory == "copy":
                copied.append((moved(report), case.needed_bytes(len(busy), len(report.chunks))))
    for actual, needed in copied:
        assert actual == pytest.approx(needed, rel=SLACK), copied


def test_nine_kernels_in_ten_are_expected_to_split():
    assert len(CORPUS) >= 60
    assert sum(not case.unsplit for case in CORPUS) >= 0.9 * len(CORPUS)


def test_every_file_of_kernels_has_cases():
    assert {case.file for case in CORPUS} == set(KERNELS.glob("*.cl"))
