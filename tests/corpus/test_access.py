"""``access=``: ranges that the user knows and the source cannot show."""

import numpy as np
import pytest

import splitcl
from splitcl.errors import ArgumentTypeError, ArgumentValueError
from tests.corpus.case import KERNELS
from tests.corpus.data import csr_matrix, floats, ints
from tests.support import PAIR, SCATTER, STRATEGIES, assert_identical, assert_matches_plain, moved

ROWS = 2000
SPLIT = {"devices": PAIR, "shares": (2, 3), "memory": "copy"}
SOURCE = (KERNELS / "irregular.cl").read_text()
VALUES, COLUMNS, STARTS = csr_matrix(ROWS, 300)
X = floats(300)

SEGMENTS = """
__kernel void number(__global const int *starts, __global int *out) {
    int row = get_global_id(0);
    for (int j = starts[row]; j < starts[row + 1]; j += 2) out[j] = row;
}"""


def entries(start, stop):
    return STARTS[start], STARTS[stop]


def product(access, **launch):
    args = [VALUES, COLUMNS, STARTS, X, floats(ROWS)]
    launch = {"global_size": ROWS, **SPLIT, **launch}
    return assert_matches_plain(SOURCE, args, name="spmv_csr", access=access, **launch)


def test_a_sparse_matrix_travels_once_when_its_rows_are_declared():
    matrix = VALUES.nbytes + COLUMNS.nbytes
    declared = product({"values": entries, "columns": entries})
    rest = 2 * X.nbytes + 4 * (ROWS + len(declared.chunks))
    assert moved(declared) == (matrix + rest, 4 * ROWS)
    assert moved(product(None)) == (2 * matrix + rest, 4 * ROWS)


@pytest.mark.parametrize("memory", STRATEGIES)
def test_the_function_is_given_global_ids_with_the_offset(memory):
    report = product({"values": entries}, global_size=1000, global_offset=700, memory=memory)
    assert [device.items for device in report.devices] == [400, 600]


def test_a_range_past_the_ends_of_the_array_is_clipped():
    generous = product({"values": lambda start, stop: (-50, VALUES.size + 50)})
    assert moved(generous) == moved(product(None))


@pytest.mark.parametrize("memory", STRATEGIES)
def test_a_declared_output_keeps_the_elements_that_are_not_written(memory):
    out = ints(VALUES.size)
    launch = {**SPLIT, "memory": memory, "global_size": ROWS}
    report = assert_matches_plain(SEGMENTS, [STARTS, out], access={"out": entries}, **launch)
    assert all(device.items for device in report.devices)
    if memory == "copy":
        assert moved(report) == (out.nbytes + 4 * (ROWS + len(report.chunks)), out.nbytes)


def test_declared_outputs_that_overlap_are_merged():
    to = np.arange(ROWS, dtype=np.int32).reshape(-1, 125)[:, ::-1].ravel()
    access = {"y": lambda start, stop: (start - 125, stop + 125)}
    report = assert_matches_plain(
        SCATTER, [to, floats(ROWS), floats(ROWS)], access=access, global_size=ROWS, **SPLIT
    )
    assert moved(report)[1] == 4 * (ROWS + 2 * 125)


def test_a_declaration_fixes_the_split_to_the_last_dimension():
    source = (KERNELS / "algebra.cl").read_text()
    args = ints(64 * 64), ints(64 * 64), 64
    free = splitcl.Kernel(source, "row_first")
    declared = splitcl.Kernel(source, "row_first", access={"a": lambda start, stop: (0, 64 * 64)})
    assert [kernel.plan(*args, global_size=(64, 64)).dimension for kernel in (free, declared)] == [0, 1]


@pytest.mark.parametrize(
    ("access", "message"),
    [
        ({"out": lambda start, stop: 1 // 0}, r"access\['out'\].*ZeroDivisionError"),
        ({"out": lambda start, stop: None}, "two integers"),
        ({"out": lambda start, stop: (0.0, 5.5)}, "two integers"),
        ({"out": lambda start, stop: (1, 2, 3)}, "two integers"),
        ({"out": lambda start: (0, 1)}, "two integers"),
        ({"out": lambda start, stop: (stop, start)}, "first is past end"),
        ({"starts": lambda start, stop: (start, [stop + 1][start > 0])}, "IndexError"),
        ({"output": entries}, r"\['output'\].*\['starts', 'out'\]"),
    ],
)
def test_a_bad_function_is_explained_and_changes_nothing(access, message):
    out = np.full(VALUES.size, -1, np.int32)
    with pytest.raises(ArgumentValueError, match=message):
        splitcl.Kernel(SEGMENTS, access=access)(STARTS, out, global_size=ROWS, **SPLIT)
    assert_identical(out, np.full_like(out, -1))


@pytest.mark.parametrize("access", [{"out": (0, 5)}, [entries], entries])
def test_access_must_map_names_to_functions(access):
    with pytest.raises(ArgumentTypeError, match="array names to functions"):
        splitcl.Kernel(SEGMENTS, access=access)
