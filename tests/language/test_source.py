"""Options, includes and files as people save them."""

import pickle

import pyopencl as cl
import pytest

from splitcl.errors import ArgumentTypeError, ArgumentValueError, SourceError
from splitcl.language.preprocessor import preprocess
from splitcl.language.source import Source
from splitcl.language.translation import translate
from tests.language.support import nothing_predefined, queues

KERNEL = "// r\u00e9sum\u00e9\n__kernel void k(__global int *a) {\n a[0] = \\\n 1; /* \u00fc */\n}\n"


def words(source):
    return " ".join(
        token.text for token in preprocess(source.text, nothing_predefined) if token.text[0] != "#"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "mac-roman"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "my kernels" / "k.cl"
    path.parent.mkdir()
    path.write_bytes(KERNEL.replace("\n", newline).encode(encoding))
    source = Source.from_file(path)
    assert source.label == "k.cl"
    assert words(source) == words(Source.from_text(KERNEL))
    assert translate(source, None, nothing_predefined).written == {0}


@pytest.mark.parametrize(
    "options",
    [
        "-DA=1 -D B -DF(x)=x+2 -DGONE -UGONE -cl-mad-enable",
        ["-DA=1", "-D", "B", "-DF(x)=x + 2", "-DGONE", "-U", "GONE", "-cl-mad-enable"],
        ["-DA=1 -DB", "-D F(x)=x+2", "-cl-mad-enable"],
    ],
)
def test_macro_options_become_directives_and_the_rest_is_left_for_the_driver(options):
    source = Source.from_text("A B F(3) GONE", options)
    assert words(source) == "1 1 3 + 2 GONE"
    assert source.options == ("-cl-mad-enable",)


def test_more_macros_can_be_put_on_top():
    assert words(Source.from_text("WIDTH").define({"WIDTH": 8})) == "8"


@pytest.mark.parametrize("options", ["-D", "-D1=2", '-I "open', ["-DA=1\n2"]])
def test_a_malformed_option_is_an_error(options):
    with pytest.raises(ArgumentValueError):
        Source.from_text("", options)


def test_a_source_or_options_of_the_wrong_type_and_a_missing_file_are_errors(tmp_path):
    with pytest.raises(ArgumentTypeError, match="bytes"):
        Source.from_text(b"")
    with pytest.raises(ArgumentTypeError, match="options"):
        Source.from_text("", [1])
    with pytest.raises(SourceError, match=r"missing\.cl"):
        Source.from_file(tmp_path / "missing.cl")


def test_a_source_outlives_its_includes_and_follows_their_changes(tmp_path):
    folder = tmp_path / "with space"
    folder.mkdir()
    (folder / "n.h").write_text("#define N 4")
    old = Source.from_text("#include <n.h>\nN", ["-I", str(folder)])
    (folder / "n.h").write_text("#define N 5")
    new = Source.from_text("#include <n.h>\nN", f'-I "{folder}"')
    (folder / "n.h").unlink()
    assert (words(pickle.loads(pickle.dumps(old))), words(new)) == ("4", "5")
    assert old.options == ()
    assert len({old, new, pickle.loads(pickle.dumps(old))}) == 2


def test_guards_pragma_once_and_cycles_include_each_file_once(tmp_path):
    (tmp_path / "a.h").write_text('// a\n#ifndef A_H\n#define A_H\n#include "b.h"\na\n#endif\n')
    (tmp_path / "b.h").write_text('#pragma once\n#include "a.h"\nb')
    (tmp_path / "plain.h").write_text("plain")
    names = ["a", "b", "a", "plain", "plain"]
    text = '#if 0\n#include "a.h"\n#endif\n/*\n#include "plain.h"\n*/\n'
    (tmp_path / "k.cl").write_text(text + "".join(f'#include "{name}.h"\n' for name in names))
    assert words(Source.from_file(tmp_path / "k.cl")) == "b a plain plain"


def test_a_file_may_include_itself_under_a_condition(tmp_path):
    path = tmp_path / "k.cl"
    path.write_text(
        '#ifndef T\n#define T one\n#include "k.cl"\n#undef T\n#define T two\n#include "k.cl"\n#else\nT\n#endif'
    )
    assert words(Source.from_file(path)) == "one two"


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_drivers_log_names_the_users_files_and_lines(tmp_path, rewritten):
    (tmp_path / "part.h").write_text("\n\nint f(void) { return first_mistake; }\n")
    (tmp_path / "k.cl").write_text(
        '#include "part.h"\n#if 0\n#include "part.h"\n#endif\n'
        "__kernel void k(__global int *a) {\n#pragma unroll\nfor (int i = 0; i < N; i++)\na[f()] = second_mistake;\n}"
    )
    source = Source.from_file(tmp_path / "k.cl", "-DN=2")
    text = translate(source, None, nothing_predefined).text if rewritten else source.text
    with pytest.raises(cl.RuntimeError) as caught:
        cl.Program(queues()[0].context, text).build(cache_dir=False)
    assert "part.h:3:" in str(caught.value)
    assert "k.cl:8:" in str(caught.value)
