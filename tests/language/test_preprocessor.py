"""Devices compile the preprocessor's output, so it is held against a real one."""

import random
import shutil
import subprocess

import pytest

from splitcl.language.preprocessor import preprocess
from splitcl.language.source import Source
from splitcl.language.tokens import render, scan
from splitcl.language.translation import Unreadable, translate
from tests.language.support import nothing_predefined

needs_cpp = pytest.mark.skipif(not shutil.which("cpp"), reason="no C preprocessor is installed")

TRICKY = [
    "#define C(a, b) a##b\n#define X(a, b) C(a, b)\n#define N 4\nC(float, N) X(float, N) C(1., 5f) C(<, <=) C(,)",
    "#define T(a, b, c) a ## b ## c\nT(1, , 3) T(, , z) T(x y, , u v)",
    '#define S(x) #x\n#define E(x) S(x)\n#define N  1 +  2\nS(N) E(N) S( "a\\n"  \'"\' ) S() E(__LINE__)',
    "#define self self + other\n#define other self\nself other",
    "#define f(a) a * g\n#define g(a) f(a)\nf(2)(9) f (1) f\n(3) f",
    "#define call(m, x) m(x)\n#define twice(x) x x\ncall(twice, twice(1)) call(twice, (a, b))",
    "#define V(a, ...) a(__VA_ARGS__)\n#define W(a, rest...) a(0, ## rest)\nV(f) V(f, 1, (2, 3)) W(g) W(g, 1, 2)",
    "#define NEG -1\n#define E 2\n#define f 3\n-NEG 1E+E 1.f 0x1p-E .5f x.f +NEG 1..2",
    "#define P (x)\n#define Q(x)x\n#define Z() z\nP Q(1)Q(2) Z() Z( )",
    "#def\\\nine A 1 /* a\nb */ + 2 // c \\\n d\nA/**/A fl\\\noat \"// no\" '/'\n__LINE__",
    "#define A 1\nA\n#undef A\n#define A 2\nA",
    "#if 0\n#if garbage(\n#error no\n#else\nno\n#endif\n#elif 1\nyes\n#elif 1/0\nno\n#else\nno\n#endif",
    "#define D defined(A)\n#define A\n#if D && defined A && !defined ( B )\nyes\n#endif",
    "#define M(x) (x + 1)\n#if M(2) == 3 && !M && 'a' == 97 && '\\n' == 10 && 010 == 8\nyes\n#endif",
    "#if -1 < 0u\nno\n#elif -7 / 2 == -3 && -7 % 2 == -1 && (1 || 1 / 0) && (1 ? -1 : 0u) > 0\nyes\n#endif",
    "#if 0x7fffffff + 1 > 0 && 0xffffffff > -1 && (1 < 2) << 40 && ~0u == 18446744073709551615u\nyes\n#endif",
]


def ours(text):
    return [token.text for token in preprocess(text, nothing_predefined)]


def theirs(text):
    done = subprocess.run(
        ["cpp", "-P", "-undef", "-w"], input=text + "\n", capture_output=True, text=True, check=True
    )
    return [text for line in scan(done.stdout) for text, _, _ in line]


def random_condition(rng, depth):
    if depth == 0:
        return rng.choice(("0", "1", "2", "7", "3u", "0u", "0x10", "100L", "UNDEFINED"))
    left, middle, right = (random_condition(rng, rng.randrange(depth)) for _ in range(3))
    op = rng.choice(("+", "-", "*", "&", "|", "^", "<", ">=", "==", "!=", "&&", "||"))
    forms = (f"{left} {op} {right}", f"({left} {op} {right})", f"{rng.choice('-~!')} {left}")
    return rng.choice(
        (*forms, f"({left} ? {middle} : {right})", f"{left} / 3", f"{left} % 5", f"({left} >> 1)")
    )


@needs_cpp
@pytest.mark.parametrize("text", TRICKY)
def test_tricky_text_comes_out_as_from_a_real_preprocessor(text):
    assert ours(text) == theirs(text)


@needs_cpp
def test_random_conditions_are_decided_as_by_a_real_preprocessor():
    rng = random.Random(2)
    text = "".join(f"#if ({random_condition(rng, 4)}) > 0\nyes{at}\n#endif\n" for at in range(600))
    assert ours(text) == theirs(text)


def test_pragmas_stay_on_lines_of_their_own_with_their_macros_expanded():
    text = "#define N 4\n#define all 1\n#pragma OPENCL EXTENSION all : enable\n"
    text += '#pragma unroll N\na _Pragma("unroll N") b'
    lines = [line.strip() for line in render(preprocess(text, nothing_predefined)).splitlines()]
    kept = [line for line in lines if line and not line.startswith("#line")]
    assert kept == ["#pragma OPENCL EXTENSION all : enable", "#pragma unroll 4", "a", "#pragma unroll 4", "b"]


def test_the_device_is_asked_once_for_all_that_the_source_tests():
    asked = []

    def ask(names):
        asked.append(list(names))
        return {"cl_khr_fp64": 1, "__OPENCL_VERSION__": 120, "OTHER": None}

    text = "#define V __OPENCL_VERSION__\n#ifdef cl_khr_fp64\na\n#endif\n#if V >= 120 && !defined(OTHER)\nb\n#endif"
    assert [token.text for token in preprocess(text, ask)] == ["a", "b"]
    assert asked == [["OTHER", "__OPENCL_VERSION__", "cl_khr_fp64"]]


def test_the_device_is_not_asked_about_defined_macros_or_include_guards():
    text = "#ifndef K_H\n#define K_H\n#define N 2\n#if N > 1\na\n#endif\n#endif"
    assert [token.text for token in preprocess(text, pytest.fail)] == ["a"]


def test_sources_that_preprocess_alike_share_a_translation():
    source = Source.from_text("__kernel void k(__global int *a) { a[0] = USED; }")
    macros = ({"USED": 1}, {"USED": 1, "SPARE": 2}, {"USED": 2})
    first, same, other = (translate(source.define(each), None, pytest.fail) for each in macros)
    assert first is same
    assert first is not other


@pytest.mark.parametrize(
    "text",
    [
        "#error no",
        '#include "absent.h"',
        "#if 1",
        "#endif",
        "#if 1 +\n#endif",
        "#if 1 / 0\n#endif",
        "/* open",
        "#define F(x) x\nF(1",
        "#define C(a, b) a##b\nC(+, -)",
    ],
)
def test_what_a_compiler_would_reject_is_unreadable(text):
    with pytest.raises(Unreadable):
        ours(text)
