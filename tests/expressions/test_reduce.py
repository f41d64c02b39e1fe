"""Reductions against NumPy."""

import math

import numpy as np
import pytest

import splitcl
from splitcl import reduce
from splitcl.errors import ArgumentTypeError, ArgumentValueError
from tests.expressions.support import COPIES, assert_same, traffic

OPS = ["sum", "prod", "min", "max", "any", "all"]
SIZES = [1, 17, 16_383, 16_385, 100_003]


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *[("sum", "int8"), ("sum", "bool"), ("sum", "uint64"), ("prod", "int32"), ("min", "uint8")],
        *[("max", "int64"), ("min", "bool"), ("min", "float64"), ("max", "float32")],
    ],
)
def test_exact_reductions_have_numpys_value_and_dtype(op, dtype):
    for n in SIZES:
        x = (np.random.default_rng(n).integers(-(2**62), 0, n) | 1).astype(dtype)
        result = reduce(op, "x", x=x)
        assert isinstance(result, np.generic)
        assert_same(result, getattr(np, op)(x))


def test_any_and_all_notice_one_element_anywhere():
    x = np.zeros(40_001, np.float32)
    assert not reduce("any", "x", x=x)
    assert reduce("all", "x == 0", x=x)
    for position in (0, 16_384, 40_000):
        x[:] = 0
        x[position] = 1e-30
        assert reduce("any", "x", x=x)
        assert not reduce("all", "x == 0", x=x)


@pytest.mark.usefixtures("variant")
def test_a_float32_sum_is_correctly_rounded_where_numpys_drifts():
    rng = np.random.default_rng(0)
    for x in [*(rng.normal(size=n).astype(np.float32) for n in SIZES), np.full(3_000_001, 0.1, np.float32)]:
        assert_same(reduce("sum", "x", x=x), np.float32(x.sum(dtype=np.float64)))


def test_a_sum_over_a_billion_broadcast_values_is_at_least_as_accurate_as_numpys():
    row = np.random.default_rng(0).random(40_000, np.float32)
    x = np.broadcast_to(row, (25_000, row.size))
    assert reduce("sum", "x", x=x) == np.float32(25_000 * math.fsum(row.tolist()))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_product_does_not_overflow_because_of_its_order(dtype):
    x = np.append(np.tile(np.array([1024, 1 / 1024], dtype), 50_000), np.array([-3], dtype))
    assert_same(reduce("prod", "x", x=x), x.prod())
    assert reduce("prod", "x", x=x[::2]) == -np.inf
    assert reduce("prod", "x", x=x[1::2]) == 0


@pytest.mark.parametrize("op", OPS[:5])
@pytest.mark.parametrize("specials", [[np.nan], [np.inf], [np.inf, -np.inf], [np.inf, 0]])
def test_nan_and_infinity_behave_as_in_numpy(op, specials):
    x = np.ones(20_001, np.float32)
    x[[5, -1][: len(specials)]] = specials
    with np.errstate(invalid="ignore"):
        assert_same(reduce(op, "x", x=x), getattr(np, op)(x))


@pytest.mark.parametrize("op", OPS)
def test_empty_input_behaves_as_in_numpy(op):
    x = np.empty((3, 0), np.int16)
    if op in ("min", "max"):
        with pytest.raises(ArgumentValueError, match="no elements"):
            reduce(op, "x", x=x)
    else:
        assert_same(reduce(op, "x", x=x), getattr(np, op)(x))


def test_an_unknown_reduction_is_an_error_that_lists_the_known_ones():
    with pytest.raises(ArgumentValueError, match="sum, prod, min, max, any, all"):
        reduce("mean", "x", x=np.ones(3))


def test_out_is_refused_rather_than_ignored():
    with pytest.raises(ArgumentTypeError, match="has no out"):
        reduce("sum", "x", x=np.ones(3), out=np.ones(()))


def test_an_array_reduces_to_a_numpy_scalar():
    assert_same(reduce("sum", "x", x=splitcl.asarray(np.ones(50_000, np.float32))), np.float32(50_000))


def test_a_split_brings_back_one_pair_for_each_work_group(launches):
    x = np.ones(64 * 16_384 - 5, np.float32)
    assert reduce("sum", "x", x=x, **COPIES) == x.size
    assert traffic(launches) == (x.nbytes, 64 * 8)
