"""``.cl`` files as editors and operating systems leave them."""

import codecs

import numpy as np
import pytest

import splitcl
from splitcl.errors import BuildError, SourceError
from tests.corpus.data import ints
from tests.support import PAIR, assert_identical, moved

N = 1000

MAIN = """\
// {comment}
#include "factor.h"
#define SCALED(v) \\
    (FACTOR * (v))
/* {comment} */
__kernel void scale(__global const int *x, __global int *y) {{
    y[get_global_id(0)] = SCALED(x[get_global_id(0)]); // {comment}
}}"""
HEADER = "/* {comment} */\n#define FACTOR 3 // {comment}"


def assert_triples_and_splits(kernel):
    x, y = ints(N), ints(N)
    report = kernel(x, y, global_size=N, devices=PAIR, shares=(2, 3), memory="copy")
    assert_identical(y, 3 * x)
    assert [device.items for device in report.devices] == [400, 600]
    assert moved(report) == (x.nbytes, y.nbytes)


def write(path, text, comment="plain", encoding="ascii", newline="\n", mark=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(mark + text.format(comment=comment).replace("\n", newline).encode(encoding))
    return path


@pytest.mark.parametrize(
    "style",
    [
        {"newline": "\r\n"},
        {"newline": "\r"},
        {"comment": "Größe à côté", "encoding": "utf-8"},
        {"comment": "Größe à côté", "encoding": "utf-8", "mark": codecs.BOM_UTF8, "newline": "\r\n"},
        {"comment": "Größe à côté", "encoding": "latin-1"},
        {"comment": "“déjà vu” … 5 €", "encoding": "cp1252"},
        {"comment": "размер массива", "encoding": "koi8-r"},
        {"comment": "配列の大きさ", "encoding": "shift_jis"},
    ],
    ids=lambda style: "-".join(repr(value).strip("'") for key, value in style.items() if key != "comment"),
)
def test_any_encoding_and_line_ending_works_in_a_file_and_its_header(tmp_path, style):
    write(tmp_path / "factor.h", HEADER, **style)
    assert_triples_and_splits(splitcl.Kernel.from_file(write(tmp_path / "scale.cl", MAIN, **style)))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
@pytest.mark.parametrize("wide", ["scale.cl", "factor.h"])
def test_a_file_in_utf_16_is_named_with_the_remedy(tmp_path, wide, encoding):
    for name, text in (("scale.cl", MAIN), ("factor.h", HEADER)):
        write(tmp_path / name, text, encoding=encoding if name == wide else "ascii")
    with pytest.raises(SourceError, match=f"{wide} holds NUL .* Save it as UTF-8"):
        splitcl.Kernel.from_file(tmp_path / "scale.cl")


@pytest.mark.parametrize(
    "options",
    [lambda folder: ["-I", str(folder)], lambda folder: [f"-I{folder}"], lambda folder: f'-I "{folder}"'],
    ids=["two words", "one word", "quoted"],
)
def test_names_may_hold_spaces_and_accents(tmp_path, options):
    header = write(tmp_path / "my headers é" / "factor.h", HEADER)
    main = write(tmp_path / "My Kernels (new)" / "mise à l'échelle.cl", MAIN)
    assert_triples_and_splits(splitcl.Kernel.from_file(main, options=options(header.parent)))


def test_a_header_finds_its_own_neighbours_and_none_is_needed_after_loading(tmp_path):
    headers = [
        write(tmp_path / "factor.h", '#include "deep/outer.h"\n#include "deep/outer.h"'),
        write(
            tmp_path / "deep" / "outer.h", '#pragma once\n#include "factor.h"\nint once(void) {{ return 1; }}'
        ),
        write(tmp_path / "deep" / "factor.h", HEADER),
    ]
    kernel = splitcl.Kernel.from_file(write(tmp_path / "scale.cl", MAIN))
    for header in headers:
        header.unlink()
    assert_triples_and_splits(kernel)


def test_the_headers_of_pyopencl_are_found_as_they_are_there():
    source = """#include <pyopencl-complex.h>
        __kernel void scale(__global const int *x, __global int *y) {
            y[get_global_id(0)] = cfloat_mulr(cfloat_new(x[get_global_id(0)], 1), 3).real;
        }"""
    assert_triples_and_splits(splitcl.Kernel(source))


def test_a_missing_file_or_header_is_named(tmp_path):
    with pytest.raises(SourceError, match=r"absent\.cl"):
        splitcl.Kernel.from_file(tmp_path / "absent.cl")
    main = write(tmp_path / "scale.cl", MAIN)
    with pytest.raises(BuildError, match=r"factor\.h"):
        splitcl.Kernel.from_file(main)(*np.zeros((2, N), np.int32), global_size=N, devices="cpu")
