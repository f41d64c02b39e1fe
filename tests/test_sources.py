"""Source that is easy to misread gives what one plain launch gives."""

import numpy as np
import pytest

import splitcl
from splitcl.errors import OutOfRangeError
from tests.support import PAIR, PAIRS, assert_identical, assert_matches_plain

pytestmark = pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")

FIELD = "((__global S *)y)[i].b = x[i];"
AGAIN = "int j = 0; again: p[get_global_id(0)] += 9; if (++j < 2) goto again;"

#: What stands before the kernel, its body, and whether it splits.
CASES = {
    "unsigned macro": (
        "#if ULONG_MAX > 0xffffffff\n#define V 1\n#else\n#define V 2\n#endif",
        "y[i] = V;",
        True,
    ),
    "comma operator": ("#define V (1000, i)", "int2 v = (int2)(V); y[v.x] = x[i];", True),
    "true as a vector": ("", "int2 live = true; if (any(live)) y[i + 300 + 300 * live.x] = x[i];", True),
    "a struct through its first field": (
        "typedef struct { int t[1]; int a; } S;",
        "S s; s.a = 0; ((S *)s.t)->a = 256; y[s.a + i] = 1;",
        False,
    ),
    "a struct that starts with an array": (
        "typedef struct { int t[1]; int a; } S; void set(S *s) { s->t[0] = 3; }",
        "S s, *none = 0; set(&s); y[i] = s.t[0];",
        True,
    ),
    "vector literal": ("", "int2 v = (int2)(min(i, 9), i); y[v.y] = x[v.x];", True),
    "names like built-ins": (
        "int atom_type(__global const int *p, int i) { return p[i]; }"
        "int convert_pixel(__global const int *p) { return *p; }"
        "int read_image_px(__global const int *p) { return *p; }",
        "y[i] = atom_type(x, i) + convert_pixel(x + i) + read_image_px(x + i);",
        True,
    ),
    "const cast away by a typedef": ("typedef __global int *gp;", f"gp p = (gp)x; {AGAIN}", False),
    "aligned member": (
        "typedef struct { char a; __attribute__((aligned(16))) struct { int q; } t; int b; } S;",
        FIELD,
        False,
    ),
    "packed ahead": (
        "struct __attribute__((packed)) T; typedef struct T { char a; int b; } S;",
        FIELD,
        False,
    ),
    "packed": ("typedef struct __attribute__((packed)) T { char a; int b; } S;", FIELD, True),
    "layout pragma": ("#pragma options align=packed\ntypedef struct { char a; int b; } S;", FIELD, False),
}

GUARDS = {
    "j != 0": lambda j: j != 0,
    "j > 0": lambda j: j > 0,
    "j != 200": lambda j: j != 200,
    "j + 3 != 200": lambda j: j != 197,
    "get_global_size(0) - j < 100": lambda j: j > 156,
    "j <= get_global_offset(0) - 1": lambda j: j >= 0,
    "j > 200 || j < 200": lambda j: j != 200,
    "j - 1 > 48 || j <= 0": lambda j: (j > 49) | (j == 0),
    "j * 2 != 0": lambda j: j != 0,
    "j > (int)get_global_offset(0) || j > 2": lambda j: j > 0,
    "j < 3 || j >= 250": lambda j: (j < 3) | (j >= 250),
}


def kernel(before, body, first=""):
    head = "__kernel void k(__global const int *x, __global int *y)"
    return f"{before}\n{head} {{\n{first}\nint i = get_global_id(0); {body} }}"


def arrays():
    return [np.arange(1, 8193, dtype=np.int32), np.zeros(8192, np.int32)]


def splits(source, devices):
    report = assert_matches_plain(
        source, arrays(), global_size=256, devices=devices, memory="copy", shares=(1, 1)
    )
    return all(device.items for device in report.devices)


@pytest.mark.parametrize("case", CASES)
def test_it_splits_only_where_it_is_understood(case):
    before, body, expected = CASES[case]
    assert splits(kernel(before, body), PAIR) == expected


@pytest.mark.parametrize("devices", PAIRS)
def test_a_pragma_may_open_the_body(devices):
    assert splits(kernel("", "y[i] = x[i];", "#pragma OPENCL FP_CONTRACT OFF"), devices)


@pytest.mark.parametrize("devices", PAIRS)
def test_a_header_that_is_named_through_a_macro_is_read_anew(devices, tmp_path):
    (tmp_path / "k.cl").write_text(kernel('#define CONFIG "config.h"\n#include CONFIG', "y[i] = V;"))
    for value in (1, 2):
        (tmp_path / "config.h").write_text(f"#define V {value}\n")
        x, y = arrays()
        splitcl.Kernel.from_file(tmp_path / "k.cl")(x, y, global_size=4, devices=devices)
        assert y[:4].tolist() == [value] * 4


@pytest.mark.parametrize("devices", PAIRS)
@pytest.mark.parametrize("kind", ["size_t", "int", "uint"])
@pytest.mark.parametrize("guard", GUARDS)
def test_a_guard_on_the_id_picks_the_same_items_in_every_chunk(guard, kind, devices):
    """Intel's runtime crashes on some of these in a plain launch, so the reference is NumPy."""
    source = kernel("", f"{kind} j = get_global_id(0); if ({guard}) return; y[get_global_id(0)] += x[j];")
    x, y = arrays()
    splitcl.Kernel(source)(x, y, global_size=256, devices=devices, memory="copy", shares=(1, 1))
    assert_identical(y, np.where(GUARDS[guard](x - 1) | (x > 256), 0, x))


@pytest.mark.parametrize("devices", PAIRS)
def test_a_guard_on_both_the_local_and_the_global_id_picks_the_right_items(devices):
    source = """__kernel void k(__global int *y, int n) {
        size_t i = get_global_id(0), item = get_local_id(0);
        if (!(n != i && item <= n * 0)) return;
        for (int k = 0; k < get_work_dim(); k++) y[i] += k == 0;
    }"""
    y, ids = np.zeros(3072, np.int32), np.arange(3072)
    splitcl.Kernel(source)(y, 32, global_size=y.size, local_size=16, devices=devices, shares=(1, 1))
    assert_identical(y, ((ids % 16 == 0) & (ids != 32)).astype(np.int32))


def test_a_read_only_array_does_not_make_a_later_one_count_as_unwritten():
    body = f"gp p = (gp)x; if (y[0]) {{ {AGAIN} }}"
    unsure, (x, y) = splitcl.Kernel(kernel("typedef __global int *gp;", body)), arrays()
    options = {"global_size": 4, "devices": splitcl.devices(PAIR)[1:], "memory": "copy"}
    for writeable in (False, False, False, True):
        x.flags.writeable = y[0] = writeable
        unsure(x, y, **options)
    assert x[:5].tolist() == [19, 20, 21, 22, 5]


def test_a_null_pointer_that_is_surely_read_is_an_error():
    _, y = arrays()
    with pytest.raises(OutOfRangeError, match="'x' is None"):
        splitcl.Kernel(kernel("", "y[i] = x[i];"))(None, y, global_size=4)
    splitcl.Kernel(kernel("", "y[i] = x ? x[i] : 7;"))(None, y, global_size=4)
    assert y[:5].tolist() == [7, 7, 7, 7, 0]


@pytest.mark.parametrize("offset", [0, 2**31 - 2**16 - 600, 2**31 - 300, 2**32 - 300])
def test_an_id_that_is_cut_to_32_bits_wraps_as_in_a_plain_launch(offset):
    source = kernel("", "y[get_global_id(0) - get_global_offset(0)] = (i < 0) + (i >> 20) * 2;")
    x, y = arrays()
    splitcl.Kernel(source)(x, y, global_size=600, global_offset=offset)
    ids = (offset + np.arange(600)).astype(np.int32)
    np.testing.assert_array_equal(y[:600], (ids < 0) + (ids >> 20) * 2)
