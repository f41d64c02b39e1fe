"""Expressions on Dask arrays."""

import pickle
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest

from splitcl import evaluate, reduce
from splitcl.errors import ArgumentTypeError, ArgumentValueError
from tests.expressions.support import assert_same

X = np.random.default_rng(0).integers(-9, 9, (60, 50)).astype(np.float32)


def test_operands_of_any_chunks_broadcast_into_a_lazy_result(launches):
    x, y = da.from_array(X, ((7, 53), 20)), da.from_array(X[:, :1], 25)
    result = evaluate("a * x + y - z", a=2.0, x=x, y=y, z=X[0])
    assert (result.shape, result.dtype, launches) == (X.shape, np.float32, [])
    assert_same(pickle.loads(pickle.dumps(result)).compute(), 2 * X + X[:, :1] - X[0])


@pytest.mark.parametrize("op", ["sum", "prod", "max", "any"])
def test_a_lazy_reduction_combines_blocks_in_a_tree(op):
    values = np.exp2(np.sign(X) * (-1) ** np.arange(50)).astype(np.float32)
    result = reduce(op, "x", x=da.from_array(values, ((0, 30, 1, 20, 9), 10)))
    assert result.shape == ()
    assert_same(result.compute(), getattr(np, op)(values.astype(np.float64)).astype(result.dtype))


def test_blocks_of_unknown_size_and_of_no_dimensions_work():
    x = da.from_array(X.ravel(), 1000)
    assert reduce("sum", "x", x=x[x > 0]).compute() == X[X > 0].sum()
    assert_same(evaluate("x - top", x=x, top=reduce("max", "x", x=x)).compute(), X.ravel() - X.max())


def test_keys_depend_on_the_expression_and_the_operands_alone():
    x = da.ones(10, chunks=5)
    names = [
        call(text, x=x, a=a).name
        for call in (evaluate, lambda text, **operands: reduce("sum", text, **operands))
        for text, a in [("x * a", 2), ("x * a", 2), ("x * a", 2.0), ("x * a", 3), ("x + a", 2)]
    ]
    assert (names[0], names[5]) == (names[1], names[6])
    assert len(set(names)) == 8


def test_errors_come_while_the_graph_is_built():
    x = da.ones(10, chunks=5, dtype=np.uint8)
    with pytest.raises(ArgumentValueError, match="cannot be broadcast"):
        evaluate("x + y", x=x, y=np.ones(3))
    with pytest.raises(ArgumentValueError, match="out of bounds"):
        evaluate("x + a", x=x, a=-1)
    with pytest.raises(ArgumentTypeError, match="out cannot be used"):
        evaluate("x", x=x, out=np.ones(10))
    with pytest.raises(ArgumentValueError, match="memory is 'cpy'"):
        evaluate("x", x=x, memory="cpy")
    with pytest.raises(ArgumentValueError, match="min of no elements"):
        reduce("min", "x", x=x[:0])


def test_a_block_counts_as_the_dtype_that_its_array_declares():
    x, tenth = da.from_array(X, 20), da.from_delayed(dask.delayed(0.1), (), "f8")
    assert_same(evaluate("x * tenth", x=x, tenth=tenth).compute(), X * np.float64(0.1))
    wider = x.map_blocks(lambda block: block.astype("f8"), dtype="f4")
    assert_same(evaluate("x - w", x=x, w=wider).compute(), X - X)
    with pytest.raises(ArgumentTypeError, match="'w' is declared as int32, but has a block of float32"):
        reduce("max", "w", w=x.map_blocks(np.abs, dtype="i4")).compute()


def test_a_stored_array_beside_a_dask_array_is_read_by_block():
    stored = pytest.importorskip("zarr").zeros(X.shape, chunks=(20, 50), dtype="f4")
    result = evaluate("x + stored", x=da.from_array(X, 20), stored=stored)
    stored[:] = X
    assert_same(result.compute(), 2 * X)
    assert evaluate("x + stored", x=da.from_array(X, 20), stored=stored).name != result.name


def test_a_graph_is_built_with_no_device_and_the_same_keys_in_each_process():
    script = """
import sys, pyopencl, splitcl
pyopencl.get_platforms = None
evaluate = splitcl.evaluate
assert "dask.array" not in sys.modules
import dask
import dask.array as da
print(splitcl.reduce("sum", "x", x=evaluate("exp(x) * a", x=da.ones(10, chunks=5), a=2)).name)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (
        printed.stdout.strip()
        == reduce("sum", "x", x=evaluate("exp(x) * a", x=da.ones(10, chunks=5), a=2)).name
    )
