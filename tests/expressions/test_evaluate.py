"""Shapes, operands, ``out`` and splitting."""

import tracemalloc

import numpy as np
import pytest

import splitcl
from splitcl import evaluate
from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.expressions import elementwise, memory
from tests.expressions.support import COPIES, assert_same, by_numpy, traffic


def ramp(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape, dtype=int)) % 251).astype(dtype).reshape(shape)


@pytest.mark.usefixtures("variant")
def test_any_length_and_alignment_is_computed_and_nothing_else_is_written():
    for n in (0, 1, 15, 16, 17, 4095, 4096, 4097, 50_021):
        x, padded = ramp(n + 1)[1:], np.full(n + 40, -1, np.float32)
        out = padded[3 : n + 3]
        assert evaluate("a * x + y", a=2.0, x=x, y=x[::-1], out=out) is out
        assert_same(out, 2 * x + x[::-1])
        assert (padded[:3] == -1).all()
        assert (padded[n + 3 :] == -1).all()


@pytest.mark.usefixtures("variant")
def test_operands_broadcast_as_in_numpy():
    shapes = [
        ((37, 1), (129,)),
        ((500, 1), (1, 3)),
        ((5, 1, 33), (7, 1)),
        ((9, 1, 2), (1, 40, 1)),
        ((1,), (4, 1, 19)),
        ((0, 1), (3,)),
    ]
    for left, right in shapes:
        x, y = ramp(*left), ramp(*right)
        assert_same(evaluate("x * 256 + y", x=x, y=y), x * 256 + y)


def test_broadcasting_makes_no_expanded_copy():
    out = np.empty((2000, 2000), np.float32)
    x, y = np.broadcast_to(ramp(2000, 1), out.shape), ramp(2000)
    evaluate("x * 256 + y", x=x, y=y, out=out)
    tracemalloc.start()
    evaluate("x * 256 + y", x=x, y=y, out=out, devices="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 4
    assert_same(out, x * 256 + y)


def test_a_new_scalar_or_shape_uses_the_same_kernel(launches):
    for a, shape in [(2.0, (5,)), (-1e30, (1,)), (0.25, (7, 1000))]:
        x = ramp(*shape)
        assert_same(evaluate("x * (a + 1)", a=a, x=x), x * (a + 1))
    assert len({id(kernel) for kernel, _ in launches}) == 1


@pytest.mark.parametrize(
    ("text", "a"),
    [
        ("x * a", 0.1),
        ("x * a", np.float64(0.1)),
        ("x * a", np.array(0.1)),
        ("x * a", 1e300),
        ("x * sqrt(a)", 2),
        ("x * (1 / a)", 3),
        ("a + 1", 2),
        ("x * (2 * pi)", None),
    ],
)
def test_python_scalars_adapt_and_numpy_scalars_keep_their_dtype(text, a):
    x = ramp(9)
    assert_same(evaluate(text, x=x, a=a), by_numpy(text, x=x, a=a))


def test_out_may_overlap_an_operand_in_any_way():
    for source in (slice(1, None), slice(None, -1), slice(None, 0, -1)):
        x = ramp(20_001)
        expected = x[source] * 2 + x[1:]
        evaluate("a * x + y", a=2.0, x=x[source], y=x[1:], out=x[1:])
        assert_same(x[1:], expected)
    grid = ramp(300, 300)
    expected = grid - grid[0]
    assert_same(evaluate("x - y", x=grid, y=grid[0], out=grid), expected)


def test_out_may_be_wider_larger_strided_or_byte_swapped():
    out = np.zeros((7, 6), ">f8")[:, ::2]
    evaluate("x / 2", x=ramp(3, dtype=">f4"), out=out)
    assert (out == [0, 0.5, 1]).all()


def test_operands_may_have_any_name():
    x = ramp(5)
    names = {"out": x, "devices": 2, "größe": x, "__kernel": 1}
    result = evaluate("out * devices + größe + expr + __kernel + abs(abs) + e", names, expr=1, abs=-x, e=0)
    assert_same(result, 4 * x + 2)


def test_an_expression_may_span_lines_and_name_numpy():
    assert_same(evaluate("\n  np.abs(x)  # size\n  + 1\n", x=[-1, 2]), np.array([2, 3]))


@pytest.mark.parametrize(
    ("text", "keywords", "error", "words"),
    [
        ("x + y", {"y": ramp(4)}, ArgumentValueError, r"x \(3,\), y \(4,\)"),
        ("x + y", {}, ArgumentTypeError, "no operand is called 'y'"),
        ("x + y", {"y": 1j}, ArgumentTypeError, "'y' is a complex"),
        ("x + y", {"y": np.array(["a"])}, ArgumentTypeError, "'y' has dtype <U1"),
        ("x + y", {"y": [[1], [1, 2]]}, ArgumentTypeError, "'y' cannot be read as an array"),
        ("x + y", {"y": np.ma.array([1, 2, 3])}, ArgumentTypeError, "masked"),
        ("1 + (x & 1)", {}, ArgumentTypeError, r"(?s)bitwise_and for float32 and int64.*\n {9}\^{5}$"),
        ("uint8(x) + a", {"a": 300}, ArgumentValueError, "300 out of bounds for uint8"),
        ("x + 1 / a", {"a": 0}, ArgumentValueError, "division by zero"),
        ("x + a ** a ** a", {"a": 99}, ArgumentValueError, "more than 4096 bits"),
        ("x", {"out": ramp(4)}, ArgumentValueError, r"out has shape \(4,\)"),
        ("x", {"out": ramp(3, dtype=int)}, ArgumentTypeError, "out is int64, but the result is float32"),
        ("x", {"out": [0, 0, 0]}, ArgumentTypeError, "out is a list"),
        ("x", {"device": "cpu"}, ArgumentTypeError, "the options are devices"),
    ],
)
def test_a_bad_operand_gets_an_error_that_names_it(text, keywords, error, words):
    with pytest.raises(error, match=words):
        evaluate(text, x=ramp(3), **keywords)


def test_an_array_operand_gives_an_array():
    x = ramp(100, 70)
    result = evaluate("a * x + y", a=2.0, x=splitcl.asarray(x), y=x)
    assert isinstance(result, splitcl.Array)
    assert evaluate("a * x + y", a=2.0, x=result, y=result, out=result) is result
    assert_same(result, 9 * x)


def test_a_split_moves_each_element_once(launches):
    x, y = ramp(1_000_003), ramp(1_000_003)
    assert_same(evaluate("a * x + y", a=2.0, x=x, y=y, **COPIES), 3 * x)
    assert traffic(launches) == (2 * x.nbytes, x.nbytes)


def test_a_split_sends_a_column_in_parts_and_a_row_whole(launches):
    x, y = ramp(1024, 1), ramp(512)
    assert_same(evaluate("x * 256 + y", x=x, y=y, **COPIES), x * 256 + y)
    assert traffic(launches) == (x.nbytes + 2 * y.nbytes, 1024 * 512 * 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint64, np.int16])
@pytest.mark.parametrize("skip", [0, 1, 4])
def test_a_result_that_is_stored_past_the_cache_is_exact_at_any_alignment(dtype, skip, launches, monkeypatch):
    monkeypatch.setattr(memory, "_STREAMED_BYTES", 64)
    monkeypatch.setattr(elementwise, "_program", elementwise._program.__wrapped__)
    x, padded = ramp(50_021, dtype=dtype), np.full(50_061, 7, dtype)
    out = padded[skip : skip + x.size]
    for options, moved in ((COPIES, (x.nbytes, x.nbytes)), ({"devices": "cpu"}, (0, 0))):
        out[:] = 7
        launches.clear()
        assert_same(evaluate("3 * x + 1", x=x, out=out, **options), 3 * x + 1)
        assert traffic(launches) == moved
    assert (np.delete(padded, np.s_[skip : skip + x.size]) == 7).all()


@pytest.mark.parametrize("shape", [(301, 700), (31, 1, 70, 101)], ids=str)
def test_arrays_in_fortran_order_are_not_copied(shape):
    x, row = np.asfortranarray(ramp(*shape)), ramp(shape[-1])
    result, expected = evaluate("x * row + 1", x=x, row=row), x * row + 1
    assert result.flags.f_contiguous
    assert_same(result, expected)
    assert splitcl.reduce("max", "x * row + 1", x=x, row=row) == expected.max()
    for out in (np.empty(shape, np.float32), x):
        assert evaluate("x * row + 1", x=x, row=row, out=out) is out
        assert_same(out, expected)
