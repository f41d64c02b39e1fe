"""Random kernels are really run, and their accesses are compared with their footprints.

Set SPLITCL_FUZZ_SECONDS to go on for that long, and SPLITCL_FUZZ_SEED to start from another kernel.
"""

import itertools
import os
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyopencl as cl
import pytest

from splitcl.language.footprints import Footprint, NDRange, analyse
from tests.language.generator import LOG_LENGTH, LOGGED, PLAIN, Generator
from tests.language.support import assert_well_formed, bytes_of, holds, queues, read

KERNELS_PER_BUILD = 60
LAUNCHES_PER_KERNEL = 4
ENUMERABLE = 50_000


@dataclass
class Observed:
    """The bytes that each plane of work-items touched, along each dimension."""

    reads: list[list[set[int]]]
    writes: list[list[set[int]]]
    complete: bool  # False if an item gave up, so that it touched less than it would have.


def random_launch(generator: Generator) -> tuple[NDRange, dict[int, int]]:
    pick, count = generator.random.choice, generator.dimensions
    local = tuple(pick(((1, 2, 4, 8), (1, 2, 4), (1, 2))[count - 1]) for _ in range(count))
    size = tuple(each * pick(((2, 3, 5, 12), (2, 3, 4), (2, 3))[count - 1]) for each in local)
    offset = tuple(pick((0, 0, 0, 0, 0, 3, 120)) for _ in size)
    n, m = (max(1, pick((*size, size[0] - 1, size[-1] - 3, size[0] + 2, 3, 5, 16, 100))) for _ in range(2))
    return NDRange(size, local, offset), {3: n, 4: m, 5: pick((0, 1, 7, 2**31, 2**32 - 1, 2**32 - 5))}


def observe(kernel: cl.Kernel, generator: Generator, ndrange: NDRange, scalars: dict[int, int]) -> Observed:
    queue = queues()[0]
    log = np.zeros((*ndrange.size[::-1], LOG_LENGTH, 2), np.int64)
    data = np.array(
        [generator.random.choice((0, 1, 2, 3, 5, 9, -1, -(2**31), 2**31 - 1)) for _ in range(16)], np.int32
    )
    buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=each) for each in (log, data)]
    arguments = np.int32(scalars[3]), np.int32(scalars[4]), np.uint32(scalars[5])
    kernel(queue, ndrange.size, ndrange.local, *buffers, *arguments, global_offset=ndrange.offset)
    cl.enqueue_copy(queue, log, buffers[0])
    reads, writes = ([[set() for _ in range(size)] for size in ndrange.size] for _ in range(2))
    for item in np.ndindex(*ndrange.size):
        entries = log[item[::-1]][1:]
        for address, width in set(map(tuple, entries[entries[:, 1] != 0].tolist())):
            for dim, at in enumerate(item):
                (reads if width > 0 else writes)[dim][at].update(range(address, address + abs(width)))
    return Observed(reads, writes, complete=bool((log[..., 0, 0] >= 0).all()))


def check_covers(query, touched: list[set[int]], dim: int, start: int, stop: int, size: int) -> None:
    region, whole = query(dim, start, stop), query(dim, 0, size)
    assert_well_formed(region)
    real = {byte for byte in set().union(*touched[start:stop]) if abs(byte) < 2**61}
    if region.size <= ENUMERABLE and whole.size <= ENUMERABLE:
        assert real <= bytes_of(region) <= bytes_of(whole)
    else:
        assert all(holds(region, byte) for byte in sorted(real)[:: 1 + len(real) // 500])


def check_sure(footprint: Footprint, seen: Observed, dim: int, start: int, stop: int) -> bool:
    sure, real = footprint.surely_writes(dim, start, stop), set().union(*seen.writes[dim][start:stop])
    assert_well_formed(sure)
    if seen.complete:
        assert all(box.size <= len(real) for box in sure.boxes)
        assert bytes_of(sure) <= real
    return seen.complete and bool(sure)


def check_disjoint(footprint: Footprint, dim: int, granule: int, size: int) -> bool:
    if not footprint.disjoint(dim, granule):
        return False
    for cut in range(granule, size, granule):
        below, above = footprint.may_write(dim, 0, cut), footprint.may_write(dim, cut, size)
        if below.size <= ENUMERABLE:
            assert not any(holds(above, byte) for byte in bytes_of(below))
    return bool(footprint.may_write(dim, 0, size))


def check_launch(
    footprints: dict[int, Footprint], seen: Observed, generator: Generator, ndrange: NDRange
) -> Counter:
    counts = Counter(launches=1)
    for dim, (size, local) in enumerate(zip(ndrange.size, ndrange.local, strict=True)):
        edges = range(0, size + 1, local)
        for start, stop in [(0, size), *(sorted(generator.random.sample(edges, 2)) for _ in range(3))]:
            check_covers(footprints[0].reads, seen.reads[dim], dim, start, stop, size)
            check_covers(footprints[1].may_write, seen.writes[dim], dim, start, stop, size)
            counts["sure"] += check_sure(footprints[1], seen, dim, start, stop)
        counts["disjoint"] += sum(check_disjoint(footprints[1], dim, local * each, size) for each in (1, 2))
    for footprint, touched in ((footprints[0], seen.reads[0]), (footprints[1], seen.writes[0])):
        if seen.complete and (certain := footprint.certain()):
            assert {certain[0], certain[1] - 1} <= set().union(*touched)
            counts["certain"] += 1
    return counts


def check_batch(first_seed: int) -> Counter:
    generators = [Generator(seed) for seed in range(first_seed, first_seed + KERNELS_PER_BUILD)]
    texts = [generator.kernel() for generator in generators]
    program = cl.Program(queues()[0].context, LOGGED + "".join(texts)).build(
        "-w -cl-opt-disable", cache_dir=False
    )
    counts = Counter(kernels=len(texts))
    for generator, text in zip(generators, texts, strict=True):
        translation, kernel = read(PLAIN + text), cl.Kernel(program, generator.name)
        assert translation.refusal is None, text
        for _ in range(LAUNCHES_PER_KERNEL):
            ndrange, scalars = random_launch(generator)
            seen = observe(kernel, generator, ndrange, scalars)
            try:
                deciding = {index: scalars[index] for index in translation.deciding}
                analysis = analyse([translation], deciding, ndrange, {0: 0, 1: 1, 2: 2})
                counts += check_launch(analysis.footprints, seen, generator, ndrange)
            except Exception as error:
                error.add_note(f"{text}\n{ndrange}, n, m, u = {list(scalars.values())}")
                raise
    return counts


@pytest.mark.timeout(0)
@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_the_accesses_of_random_kernels_agree_with_their_footprints():
    deadline = time.monotonic() + float(os.environ.get("SPLITCL_FUZZ_SECONDS", 0))
    counts = Counter()
    for seed in itertools.count(int(os.environ.get("SPLITCL_FUZZ_SEED", 0)), KERNELS_PER_BUILD):
        counts += check_batch(seed)
        if time.monotonic() > deadline:
            break
    print(dict(counts))
    assert min(counts["sure"], counts["disjoint"], counts["certain"]) >= 10
