"""Bad arguments get a clear error before anything is written; unusual ones give the right result."""

import numpy as np
import pyopencl as cl
import pyopencl.cltypes
import pytest

import splitcl
from splitcl.errors import ArgumentTypeError, ArgumentValueError, OutOfRangeError
from tests.support import PAIR, SAXPY, SCALE, STRATEGIES, assert_identical, whole_numbers

f32 = np.float32
saxpy, scale = splitcl.Kernel(SAXPY), splitcl.Kernel(SCALE)


@pytest.fixture(params=STRATEGIES)
def split(request):
    return {"devices": PAIR, "shares": (1, 1), "memory": request.param}


def read_only(array):
    array.flags.writeable = False
    return array


def ones(n=8, dtype=f32):
    return np.ones(n, dtype)


@pytest.mark.parametrize("warm", [False, True], ids=["first launch", "repeated launch"])
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda a, x, y: (a, y), ArgumentTypeError, r"takes 3 arguments \(a, x, y\), but got 2"),
        (
            lambda a, x, y: (a, ones(8, float), y),
            ArgumentTypeError,
            r"'x' is float64.*x.astype\(np.float32\)",
        ),
        (lambda a, x, y: (a, ones(8, np.int32), y), ArgumentTypeError, "'x' is int32"),
        (lambda a, x, y: (a, [1.0] * 8, y), ArgumentTypeError, "'x' is a list"),
        (lambda a, x, y: (a, 1.0, y), ArgumentTypeError, "'x' is a float"),
        (lambda a, x, y: (x, x, y), ArgumentTypeError, "'a' is an array"),
        (lambda a, x, y: ("2", x, y), ArgumentTypeError, "'a' is '2'"),
        (lambda a, x, y: (np.complex64(1j), x, y), ArgumentTypeError, "Pass a real number"),
        (lambda a, x, y: (1e300, x, y), ArgumentValueError, "which holds"),
        (lambda a, x, y: (a, x, read_only(y)), ArgumentValueError, "'y' is read-only"),
        (lambda a, x, y: (a, ones(7), y), OutOfRangeError, "element 7 of 'x', which has 7"),
        (lambda a, x, y: (a, ones(0), y), OutOfRangeError, "'x', which has 0"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(change, error, message, warm):
    kernel = splitcl.Kernel(SAXPY)
    for _ in range(3 * warm):
        kernel(2.0, ones(), ones(), global_size=8, devices="cpu")
    y = ones()
    with pytest.raises(error, match=message) as raised:
        kernel(*change(2.0, ones(), y), global_size=8, devices="cpu")
    assert isinstance(raised.value, splitcl.Error)
    assert_identical(y, ones())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"global_size": -1}, "sizes of 0 or more"),
        ({"global_size": 8.0}, "Pass an int"),
        ({"global_size": (1, 1, 1, 8)}, "1 to 3 sizes"),
        ({"global_size": 2**70}, "limit"),
        ({"local_size": 3}, "does not divide"),
        ({"local_size": (2, 2)}, "has 1 dimensions"),
        ({"global_offset": -1}, "0 or more"),
        ({"memory": "zero-copy"}, "takes one of"),
        ({"devices": PAIR, "shares": (1,)}, "there are 2 devices"),
        ({"devices": PAIR, "shares": (0, 0)}, "one above 0"),
        ({"devices": PAIR, "shares": (1, float("nan"))}, "finite"),
        ({"devices": PAIR, "shares": "12"}, "a number for each"),
        ({"devices": []}, "Pass a spec"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(splitcl.Error, match=message):
        saxpy(2, ones(), ones(), **{"global_size": 8, **options})


def test_scalars_convert_by_value_and_must_fit():
    kernel = splitcl.Kernel(
        "__kernel void k(uchar c, float f, __global float *out) { out[0] = c; out[1] = f; }"
    )
    out = np.zeros(2, f32)
    for _ in range(3):
        kernel(np.int64(200), np.int32(2), out, global_size=1)
    assert out.tolist() == [200, 2]
    for bad in (300, -1):
        with pytest.raises(ArgumentValueError, match="holds 0 to 255"):
            kernel(bad, 1, out, global_size=1)
    with pytest.raises(ArgumentTypeError, match="Pass an integer"):
        kernel(1.5, 1, out, global_size=1)


def test_vectors_and_structs_pass_by_value():
    kernel = splitcl.Kernel("""
    typedef struct { char tag; int count; } Pair;
    __kernel void k(float3 v, Pair p, __global float *out) { out[0] = v.x + 10 * v.z + 100 * p.count + p.tag; }""")
    pair, out = np.array((1, 5), np.dtype([("tag", "i1"), ("count", "i4")], align=True)), np.zeros(1, f32)
    for vector, record in [
        ((1, 2, 3), pair),
        (cl.cltypes.make_float3(1, 2, 3), pair[()]),
        ([1, 2, 3], (1, 5)),
    ] * 2:
        out[0] = 0
        kernel(vector, record, out, global_size=1)
        assert out[0] == 532
    with pytest.raises(ArgumentTypeError, match="dtype"):
        kernel((1, 2, 3), pair.astype([("tag", "i1"), ("count", "i4")]), out, global_size=1)


def test_rows_of_three_are_refused_for_float3():
    kernel = splitcl.Kernel("__kernel void k(__global float3 *p) { p[get_global_id(0)] *= 2; }")
    with pytest.raises(ArgumentValueError, match="four values"):
        kernel(np.ones((8, 3), f32), global_size=6)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[::2],
        lambda a: a[::-1],
        lambda a: a.T,
        lambda a: a[:, 3:9],
        lambda a: a.view(">f4").byteswap(True),
    ],
    ids=["strided", "reversed", "transposed", "columns", "byte-swapped"],
)
def test_any_layout_is_seen_in_c_order(view, split):
    base = whole_numbers((40, 30))
    y = view(base)
    x, before, outside = whole_numbers(y.shape, seed=1), y.astype(f32), float(base.size - y.size)
    total = None if not outside else base.sum() - y.sum()
    saxpy(2, x, y, global_size=y.size, **split)
    np.testing.assert_array_equal(y, before + 2 * x)
    assert total is None or base.sum() - y.sum() == total
    scale(y, x, global_size=y.size, **split)
    np.testing.assert_array_equal(x, 3 * y + 1)


def test_an_empty_launch_does_nothing(split):
    report = saxpy(2, ones(0), ones(0), global_size=0, **split)
    assert [device.items for device in report.devices] == [0, 0]


def test_an_empty_array_that_no_item_reaches_is_fine(split):
    kernel = splitcl.Kernel("""
    __kernel void k(__global const float *x, int n, __global float *y) {
        int i = get_global_id(0);
        y[i] = i < n ? x[i] : 5;
    }""")
    y = ones()
    kernel(ones(0), 0, y, global_size=8, **split)
    assert_identical(y, 5 * ones())


def test_one_array_given_twice_is_one_buffer(split):
    kernel = splitcl.Kernel("""
    __kernel void k(__global float *a, __global const float *b) {
        size_t i = get_global_id(0);
        a[i] = 2;
        a[i] += b[i];
    }""")
    x = ones(1000)
    kernel(x, x.reshape(10, 100), global_size=1000, **split)
    assert_identical(x, 4 * ones(1000))


@pytest.mark.parametrize("warm", [False, True], ids=["first launch", "repeated launch"])
def test_an_input_that_overlaps_an_output_is_copied_first(warm):
    kernel = splitcl.Kernel(SCALE)
    for _ in range(3 * warm):
        kernel(ones(999), ones(999), global_size=999, devices="cpu")
    x = whole_numbers(1000)
    expected = np.concatenate([x[:1], 3 * x[:-1] + 1])
    kernel(x[:-1], x[1:], global_size=999, devices="cpu")
    assert_identical(x, expected)


def test_overlapping_outputs_are_refused_and_interleaved_ones_are_not(split):
    kernel = splitcl.Kernel(
        "__kernel void k(__global float *a, __global float *b) { a[get_global_id(0)] = 2; b[get_global_id(0)] = 3; }"
    )
    x = ones(16)
    with pytest.raises(ArgumentValueError, match="'a' and 'b' overlap"):
        kernel(x[:8], x[4:12], global_size=8, **split)
    with pytest.raises(ArgumentValueError, match="share memory"):
        kernel(np.lib.stride_tricks.as_strided(x, (8,), (0,)), ones(), global_size=8, **split)
    kernel(x[::2], x[1::2], global_size=8, **split)
    assert x.tolist() == [2, 3] * 8


def test_a_repeated_launch_notices_a_new_bound():
    kernel = splitcl.Kernel(
        "__kernel void k(__global float *x, int n) { if (get_global_id(0) < n) x[get_global_id(0)] += 1; }"
    )
    x = np.zeros(8, f32)
    for n in (4, 4, 4, 4, 8):
        kernel(x, n, global_size=16, devices="cpu")
    assert x.tolist() == [5] * 4 + [1] * 4
    with pytest.raises(OutOfRangeError):
        kernel(x, 9, global_size=16, devices="cpu")


def test_struct_fields_are_checked_as_strictly_as_scalars_and_by_name():
    kernel = splitcl.Kernel("""
    typedef struct { int a; int b; } S;
    __kernel void k(S value, __global S *out) { out[0] = value; }""")
    out = np.zeros(1, [("a", "i4"), ("b", "i4")])
    for bad in ((1.9, 1), (1, None), ("1", "2"), (1, 2**40), (1,)):
        with pytest.raises(splitcl.Error, match="'value'"):
            kernel(bad, out, global_size=1)
    with pytest.raises(ArgumentTypeError, match="'out'"):
        kernel((1, 2), np.zeros(1, [("b", "i4"), ("a", "i4")]), global_size=1)


def test_an_input_of_another_dtype_on_the_outputs_bytes_is_copied_first():
    x = np.arange(100_000.0)
    out, expected = x.view(f32).reshape(2, -1), np.broadcast_to(x + 1, (2, x.size)).astype(f32)
    assert_identical(splitcl.evaluate("x + 1", x=x, out=out), expected)


def test_an_access_function_cannot_launch():
    kernel = scale.with_access(
        {"x": lambda start, stop: (start, splitcl.reduce("max", "n", n=np.array([stop])))}
    )
    with pytest.raises(ArgumentValueError, match="cannot launch"):
        kernel(ones(), ones(), global_size=8)


def test_check_cuts_even_a_small_launch_and_ignores_padding():
    source = """
    __kernel void k(__global const float *x, __global float3 *y, int n) {
        int i = get_global_id(0);
        y[i] = (float3)(x[i], 1, 2) / x[min(i + 1, n - 1)];
    }"""
    x, y = whole_numbers(5003) + 1, np.ones((5003, 4), f32)
    splitcl.Kernel(source)(x, y, x.size, global_size=x.size, check=True)
    with pytest.raises(splitcl.errors.MismatchError, match="access="):
        splitcl.Kernel(source, access={"x": lambda *ids: ids})(x, y, x.size, global_size=x.size, check=True)
