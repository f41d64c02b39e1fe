"""Every operation against NumPy, on all pairs of edge values."""

import numpy as np
import pytest

from splitcl import evaluate
from splitcl.errors import ArgumentValueError
from splitcl.expressions.operations import CASTS, FUNCTIONS
from tests.expressions.support import assert_same, by_numpy, edge_values


def assert_all_follow_numpy(texts, ulps=0, **operands):
    """Compare many expressions in one build for each result dtype, by choosing among them."""
    by_dtype = {}
    for text in texts:
        try:
            expected = by_numpy(text, **operands)
        except TypeError:
            continue
        by_dtype.setdefault(expected.dtype, {})[text] = expected
    assert by_dtype
    for cases in by_dtype.values():
        *firsts, last = cases
        joined = "".join(f"where(case == {n}, {text}, " for n, text in enumerate(firsts))
        case = np.arange(len(cases), dtype=np.int32)[:, None]
        rows = evaluate(joined + last + ")" * len(firsts), operands, case=case)
        for row, (text, expected) in zip(np.atleast_2d(rows), cases.items(), strict=True):
            assert_same(row, expected, ulps, text)
            if expected.dtype.kind == "f" and not text.startswith(("fmin", "fmax", "minimum", "maximum")):
                zeros = (expected == 0) & (row == 0)
                assert_same(np.signbit(row[zeros]), np.signbit(expected[zeros]), label=text)


def pairs(left, right):
    x, y = np.meshgrid(edge_values(left), edge_values(right))
    return {"x": x.ravel(), "y": y.ravel()}


def calls(dtype, wanted):
    """Return a call of each function whose result for ``dtype`` is of one of the ``wanted`` kinds."""
    texts = []
    for operation in dict.fromkeys(FUNCTIONS.values()):
        if operation in CASTS or operation.arity == 3:
            continue
        text = f"{operation.name}({', '.join('xy'[: operation.arity])})"
        try:
            kind = by_numpy(text, x=np.ones(1, dtype), y=np.ones(1, dtype)).dtype.kind
        except TypeError:
            continue
        if kind in wanted:
            texts.append(text)
    return texts


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_float_functions_follow_numpy_at_zeros_infinities_and_nan(dtype):
    assert_all_follow_numpy(calls(dtype, "bf"), ulps=16, **pairs(dtype, dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_unusual_value_does_not_spoil_its_neighbours(dtype):
    rng = np.random.default_rng(0)
    info = np.finfo(dtype)
    x, y = (rng.normal(size=(2, 4000)) * 10 ** rng.uniform(-3, 2, (2, 4000))).astype(dtype)
    for array in (x, y):
        array[rng.integers(0, 4000, 200)] = rng.choice(
            [0, np.inf, np.nan, 1e9, 1e30, info.max, info.tiny], 200
        )
    assert_all_follow_numpy(["sin(x)", "cos(x)", "tan(x)", "x ** y", "x % y"], ulps=16, x=x, y=y)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_integer_functions_wrap_shift_and_divide_as_in_numpy(dtype):
    texts = [text.replace("power(x, y)", "power(x, y & 127)") for text in calls(dtype, "biu")]
    assert_all_follow_numpy([*texts, "clip(x, y, x ^ y)"], **pairs(dtype, dtype))


def test_maths_on_bytes_gives_float16_as_in_numpy():
    texts = ["sqrt(x)", "exp(x)", "sin(x) * y + 0.1", "hypot(x, y) / 3"]
    assert_all_follow_numpy(texts, ulps=2, **pairs("int8", "int8"))


def test_float16_arrays_are_rounded_after_each_operation():
    assert_all_follow_numpy(["x * y + x", "x - 0.1"], **pairs("float16", "float16"))


def test_signed_and_unsigned_64_bit_integers_are_compared_by_value():
    texts = [f"{a} {symbol} {b}" for symbol in ("<", ">=", "==", "!=") for a, b in ("xy", "yx")]
    assert_all_follow_numpy(texts, **pairs("int64", "uint64"))


@pytest.mark.parametrize("a", [-(2**70), -1, 0, 255, 256, 2**70])
def test_integers_compare_with_python_integers_of_any_size(a):
    texts = ["x < a", "a <= x", "x == a", "x != a", "x > -1", "300 > x"]
    assert_all_follow_numpy(texts, x=edge_values("uint8"), a=a)


@pytest.mark.parametrize("p", [2.0, 0.5, -1.0, 0.0, 1.0, 3.0, 4.0, -2.5])
def test_scalar_exponents_follow_numpy(p):
    assert_all_follow_numpy(["x ** p", "x ** 2", "x ** 0.5"], ulps=16, x=edge_values("float32"), p=p)


def test_where_and_clip_take_python_integers_that_do_not_fit():
    texts = ["clip(x, -5, a)", "clip(x, 2, 50)"]
    if np.lib.NumpyVersion(np.__version__) < "2.5.0":  # later ones refuse these
        texts += ["where(x > 3, x, a)", "where(~(x > 3), -1, x)"]
    assert_all_follow_numpy(texts, x=edge_values("uint8"), a=300)


def test_casts_follow_astype():
    x = np.array([0.0, 0.7, 1.0, 100.9, -0.0, 3.5], np.float32)
    texts = ["int32(x)", "int32(bool(x))", "int32(uint8(int64(x) * 9))", "float64(x) / 3"]
    assert_all_follow_numpy(texts, x=x)


def test_a_negative_integer_exponent_is_an_error_as_in_numpy():
    x = np.arange(5000)
    with pytest.raises(ArgumentValueError, match="negative integer power"):
        evaluate("x ** p", x=x, p=-1)
    with pytest.raises(ArgumentValueError, match="negative integer power"):
        evaluate("x ** p", x=x, p=np.where(x == 4999, -1, 2))
    assert_same(evaluate("x ** p", x=x, p=x % 3), x ** (x % 3))
