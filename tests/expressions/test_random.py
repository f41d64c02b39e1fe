"""Random expressions, dtypes and shapes against NumPy. ``SPLITCL_EXAMPLES`` sets how many."""

import os
import random

import numpy as np
import pytest

from splitcl import evaluate
from splitcl.errors import Error
from tests.expressions.support import assert_same, by_numpy, edge_values

DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "f4", "f4", "f8"]

# Each of these has one right answer, so any depth of them can be compared exactly.
FORMS = [
    *(f"({{}} {symbol} {{}})" for symbol in ("+", "-", "*", "+", "-", "*", "%", "&", "|", "^", "<<", ">>")),
    *(f"({{}} {symbol} {{}})" for symbol in ("<", "<=", "==", "!=", ">", ">=")),
    *("(-{})", "invert({})", "abs({})", "floor({})", "sign({})", "isnan({})", "square({})", "float64({})"),
    *("minimum({}, {})", "maximum({}, {})", "logical_xor({}, {})", "where({}, {}, {})", "where({}, {}, {})"),
]
# These may round differently on a device, so they come last.
LAST_FORMS = ["{}", "{}", "{} / {}", "{} // 3", "sqrt({})", "tanh({})", "exp({})"]
LEAVES = ["x", "y", "z", "x", "y", "z", "a", "2", "0.5", "(-3)", "True"]


def random_text(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(LEAVES)
    form = rng.choice(FORMS)
    return form.format(*(random_text(rng, depth - 1) for _ in range(form.count("{}"))))


def random_array(rng, shape):
    own = [n if rng.random() < 0.7 else 1 for n in shape[rng.choice([0, 0, 1]) :]]
    array = np.random.default_rng(rng.getrandbits(32)).choice(edge_values(rng.choice(DTYPES)), own)
    layout = rng.choice([np.asarray, np.asarray, np.asfortranarray, np.flip])
    return layout(array)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SPLITCL_EXAMPLES", "30"))))
def test_a_random_expression_gives_numpys_result_or_is_refused_as_by_numpy(seed):
    rng = random.Random(seed)
    while True:
        shape = [rng.choice([1, 2, 3, 16, 17, 45]) for _ in range(rng.randint(1, 3))]
        operands = {name: random_array(rng, shape) for name in "xyz"}
        operands["a"] = rng.choice([3, -1, 0.1, 1000, np.float32(1.5), np.int16(-2), np.uint8(200)])
        text = rng.choice(LAST_FORMS).format(random_text(rng, 3), random_text(rng, 2))
        try:
            expected = by_numpy(text, **operands)
        except TypeError, OverflowError, ValueError, ZeroDivisionError:
            with pytest.raises(Error):
                evaluate(text, operands)
        else:
            break
    assert_same(evaluate(text, operands), expected, ulps=8, label=text)
