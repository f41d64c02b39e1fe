"""The corpus. Every count of elements here is worked out from the kernel's text.

Outputs start out full of other values, so that a hole that is overwritten shows.
"""

import numpy as np
from pyopencl import LocalMemory

from tests.corpus.case import KERNELS, Case, Traffic, merged, read, updated, whole, written
from tests.corpus.data import N, csr_matrix, floats, ints, records, shuffled, uints

GROUP = 64
GROUPS = N // GROUP
ROWS, COLS = 128, 160
GRID, CELLS = (COLS, ROWS), ROWS * COLS

_both = updated(ints())
STREAMS = [
    Case(
        "streams/triad", [read(floats(6000)), read(floats(6000)), written(floats(6000)), 3.0, 6000], N, GROUP
    ),
    Case("streams/reverse", [read(ints(5003)), written(ints(5003))], 5003),
    Case("streams/grid_stride", [read(floats()), updated(floats()), N], 512, GROUP),
    Case("streams/blocked", [read(ints(6001)), written(ints(6001)), 6001], 500),
    Case("streams/rgb_to_grey", [read(ints(3 * N, np.uint8)), written(ints(N, np.uint8))], N),
    Case("streams/haar_step", [read(ints()), written(ints()), N // 2], N // 2),
    Case("streams/unpack_bits", [read(uints(N // 32), halo=1), written(ints(N, np.uint8))], N),
    Case("streams/threshold", [read(floats()), updated(floats()), 4.0], N),
    Case(
        "streams/difference",
        [read(ints(N, np.int64), 4001, halo=1), written(ints(N, np.int64), 4000)],
        4000,
        global_offset=1000,
    ),
    Case("streams/add", [_both, read(ints()), _both.array], N),
]

_INNER = (ROWS - 2) * (COLS - 2)
STENCILS = [
    Case("stencils/fir", [read(floats(N + 15), halo=15), whole(floats(16)), written(floats()), 16], N),
    Case(
        "stencils/jacobi",
        [read(floats(CELLS), halo=2 * COLS), written(floats(CELLS), _INNER), ROWS, COLS],
        GRID,
        (32, 4),
    ),
    Case(
        "stencils/box_blur",
        [read(ints(CELLS, np.uint8), halo=4 * COLS), written(ints(CELLS, np.uint16)), ROWS, COLS, 2],
        GRID,
    ),
    Case(
        "stencils/hotspot",
        [read(floats(CELLS)), read(floats(CELLS), halo=2 * COLS), written(floats(CELLS)), ROWS, COLS],
        GRID,
    ),
    Case(  # the first chunk and the last each need the row at the other end
        "stencils/life",
        [read(ints(CELLS, below=2), CELLS + 2 * COLS, halo=2 * COLS), written(ints(CELLS)), ROWS, COLS],
        GRID,
    ),
    Case("stencils/ring", [read(ints(4096), 4096 + 2, halo=2), written(ints(4096)), 4095], 4096),
    Case(
        "stencils/seven_point",
        [
            read(floats(34 * 10 * 42), halo=2 * 34 * 10),
            written(floats(34 * 10 * 42), 32 * 8 * 40),
            34,
            10,
            42,
        ],
        (32, 8, 40),
    ),
    Case(
        "stencils/max_pool", [read(floats(CELLS)), written(floats(CELLS // 4)), COLS], (COLS // 2, ROWS // 2)
    ),
    Case("stencils/flat_gradient", [read(ints(CELLS), halo=COLS), written(ints(CELLS)), ROWS, COLS], CELLS),
]

ALGEBRA = [
    Case(
        "algebra/gemm",
        [read(floats(256 * 24)), whole(floats(24 * 64)), updated(floats(256 * 64)), 2.0, 3.0, 256, 64, 24],
        (64, 256),
        (32, 8),
    ),
    Case(
        "algebra/tiled_product",
        [written(floats(256 * 64)), read(floats(256 * 24)), whole(floats(24 * 64)), 24, 64],
        (64, 256),
        (8, 8),
    ),
    Case("algebra/matvec", [read(floats(CELLS)), whole(floats(COLS)), COLS, written(floats(ROWS))], ROWS),
    Case("algebra/column_sums", [updated(floats(COLS)), read(floats(CELLS)), COLS, ROWS], COLS),
    Case("algebra/column_scan", [Traffic(ints(CELLS), CELLS, CELLS - COLS), ROWS, COLS], COLS),
    Case(
        "algebra/transpose",
        [written(floats(CELLS)), read(floats(CELLS)), COLS, ROWS, LocalMemory(4 * 8 * 9)],
        GRID,
        (8, 8),
    ),
    Case(  # the 117 rows below the pivot change, and every chunk needs the pivot's
        "algebra/eliminate",
        [
            Traffic(floats(128 * 128), 118 * 128, 117 * 128, halo=128),
            read(floats(128), 117),
            128,
            10,
        ],
        (128, 128),
    ),
    Case(
        "algebra/shortest_paths",
        [updated(uints(128 * 128), halo=128), 128, 77],
        (128, 128),
    ),
    Case("algebra/channel_bias", [updated(floats(5 * 48 * 49)), read(floats(48)), 5, 49], 48),
    Case("algebra/row_first", [read(ints(CELLS)), written(ints(CELLS)), COLS], (ROWS, COLS)),
]

_SCRATCH = LocalMemory(4 * 4 * GROUP)
GROUPED = [
    Case("groups/reduce", [read(ints(2 * N - 70)), written(ints(GROUPS)), _SCRATCH, 2 * N - 70], N, GROUP),
    Case("groups/strided_dot", [read(floats()), read(floats()), written(floats(16)), N], 16 * GROUP, GROUP),
    Case("groups/scan", [updated(uints()), written(uints(GROUPS)), _SCRATCH], N, GROUP),
    Case("groups/add_offsets", [updated(uints()), read(uints(GROUPS))], N, GROUP),
    Case("groups/digit_counts", [read(uints()), written(uints(16 * GROUPS)), 2], N, GROUP),
    Case("groups/staged_copy", [read(floats()), written(floats())], N, GROUP),
    Case(
        "groups/pathfinder", [read(ints(5900)), read(ints(5900), halo=2), written(ints(5900)), 5900], N, GROUP
    ),
    Case("groups/all_pairs", [whole(floats(4 * 320)), written(floats(4 * 320)), _SCRATCH], 320, 32),
]

CONTROL = [
    Case("control/collatz", [read(uints(1000)), written(ints(1000, np.uint16))], 1000),
    Case("control/row_checksum", [read(ints(CELLS, np.uint8)), written(uints(ROWS)), COLS], ROWS),
    Case("control/first_above", [read(ints(CELLS)), written(ints(ROWS)), COLS, 95], ROWS),
    Case("control/dispatch", [read(ints(N + 8), N), read(ints(), 0), written(ints()), 2], N),
    Case("control/countdown", [read(floats(CELLS)), written(floats(CELLS)), COLS], ROWS),
    Case("control/sort_rows", [updated(ints(200 * 12)), 12], 200),
    Case("control/square_both", [updated(ints()), updated(ints())], N),
    Case("control/ping_pong", [updated(ints()), updated(ints()), 5], N),
    Case("control/unsigned_guard", [read(ints(5000)), written(ints(5000)), 5000, 300], N),
    Case("control/early_exit", [read(ints(), 5000), written(ints(), 5000), 5000], N),
]

_PLACE = np.dtype([("lat", "f4"), ("lng", "f4")])
_PARTICLE = np.dtype(
    [("position", "4f4"), ("velocity", "4f4"), ("age", "i4"), ("alive", "u1"), ("padding", "11u1")]
)
_WINDOW = np.array((10 * COLS + 7, COLS, 2), [("first", "i4"), ("pitch", "i4"), ("gain", "f4")])[()]
_GRAVITY = np.array((0, 0, -9, 0), [(lane, "f4") for lane in "xyzw"])[()]
TYPES = [
    Case("types/nearest", [read(records(_PLACE, 6000)), written(floats(6000)), 6000, 30.0, 90.0], (64, 96)),
    Case("types/advance", [updated(records(_PARTICLE, 1000)), _GRAVITY], 1000),
    Case("types/crop", [read(floats(CELLS), 100 * 90), written(floats(100 * 90)), _WINDOW], (100, 90)),
    Case("types/triple_product", [read(floats((N, 4))), read(floats((N, 4))), written(floats())], N),
    Case("types/packed_points", [read(floats((N, 3))), written(floats((N, 3)))], N),
    Case("types/sliding_window", [read(ints(N + 3), halo=3), written(ints())], N),
    Case("types/halves", [read(floats(N, np.float16)), written(floats(N, np.float16))], N // 4),
    Case("types/swap_bytes", [read(ints(4 * N, np.uint8)), written(uints())], N),
    Case("types/wide", [updated(floats()), read(ints(N, np.uint8))], N // 8),
    Case("types/brighten", [updated(ints((ROWS, COLS, 4), np.uint8, 256)), np.uint8(40)], GRID),
]

_INCLUDE = ("-I", str(KERNELS / "include"))
CONFIGURED = [
    Case(
        "configured/map_cube",
        [read(floats()), written(floats())],
        N // 6,
        options=(*_INCLUDE, "-D", "PER_ITEM=6", "-cl-mad-enable"),
    ),
    Case(
        "configured/horner",
        [updated(floats(N, np.float64)), whole(floats(20, np.float64), 6)],
        N,
        options=(*_INCLUDE, "-DDOUBLE_PRECISION", "-DDEGREE=5"),
    ),
    Case(
        "configured/butterfly",
        [read(floats().view(np.complex64)), written(floats().view(np.complex64)), np.complex64(2 - 1j)],
        N // 4,
        options=_INCLUDE,
    ),
    Case(
        "configured/coalesced",
        [read(floats()), written(floats())],
        N // 4,
        GROUP,
        options=(*_INCLUDE, "-DPER_ITEM=4"),
    ),
]

_values, _columns, _starts = csr_matrix(1000, 300)
IRREGULAR = [
    Case(
        "irregular/spmv_csr",
        [whole(_values), whole(_columns), read(_starts, halo=1), whole(floats(300)), written(floats(1000))],
        1000,
    ),
    Case(
        "irregular/spmv_ellpack",
        [read(floats(6000)), read(ints(6000)), whole(floats(100)), written(floats(1000)), 1000, 6],
        1024,
        GROUP,
    ),
    Case("irregular/look_up", [read(ints(N, np.uint8, 256)), whole(ints(256)), written(ints())], N),
    Case("irregular/lower_bound", [whole(np.sort(ints(500))), 500, read(ints()), written(ints())], N),
    Case(
        "irregular/permute",
        [read(ints(N, np.int16)), read(shuffled(N, np.uint32)), merged(ints(N, np.int16))],
        N,
    ),
    Case(
        "irregular/expand_frontier",
        [
            updated(ints(N, np.int8, 2)),
            read(ints(3 * N, below=N)),
            whole(ints(N, np.int8, 2)),
            merged(np.zeros(N, np.int8)),
            merged(np.zeros(1, np.int32)),
            3,
        ],
        N,
    ),
    Case("irregular/bitonic_pass", [updated(uints(4096)), 16, 64], 2048, GROUP),
    Case("irregular/bit_reverse", [read(floats(4096)), merged(floats(4096)), 12], 4096),
    Case(
        "irregular/assign_clusters",
        [read(floats(6 * 1000)), whole(floats(5 * 6)), written(ints(1000)), 1000, 5, 6],
        1024,
        GROUP,
    ),
]

ATOMICS = [
    Case("atomics/histogram", [read(ints(N, np.uint8, 256)), merged(uints(256))], N, GROUP),
    Case("atomics/count_inside", [read(ints(2 * N)), merged(ints(1)), 80], N),
    Case("atomics/extremes", [read(ints()), merged(ints(1)), merged(ints(1))], N),
    Case("atomics/bloom", [read(uints()), merged(uints(512)), 512 * 32], N),
]

# An unsplit launch sends every array whole, and fetches those that the kernel may write.
UNSPLIT = [
    Case(
        "atomics/take_tickets",
        [read(ints()), updated(ints()), updated(np.zeros(1, np.int32))],
        N,
        unsplit="atomic_inc",
    ),
    Case("atomics/float_sum", [read(floats(512)), updated(floats(1))], 512, unsplit="atomic_cmpxchg"),
    Case("atomics/mark_owners", [read(ints()), updated(ints(200))], N, unsplit="atomic_xchg"),
]

CORPUS = STREAMS + STENCILS + ALGEBRA + GROUPED + CONTROL + TYPES + CONFIGURED + IRREGULAR + ATOMICS + UNSPLIT
