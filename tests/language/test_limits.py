"""Sources past the limits, and damaged ones, end in a refusal or a clear error."""

import random

import pytest

from splitcl.errors import Error, SourceError
from splitcl.language import limits
from splitcl.language.footprints import NDRange, analyse
from splitcl.language.source import Source
from splitcl.language.tokens import TOKEN
from splitcl.language.translation import Unreadable
from tests.language.support import analyse_text, holds, read


def kernel(body, before=""):
    return (
        f"{before}\nkernel void k(global int *a, global int *b) {{ int i = get_global_id(0), j = i; {body} }}"
    )


def test_a_huge_source_is_an_error():
    with pytest.raises(SourceError, match="characters"):
        Source.from_text(" " * (limits.SOURCE_CHARACTERS + 1))


def test_includes_that_never_end_or_that_multiply_are_errors(tmp_path):
    (tmp_path / "self.h").write_text('#include "self.h"')
    with pytest.raises(SourceError, match="nest"):
        Source.from_file(tmp_path / "self.h")
    for level in range(30):
        (tmp_path / f"{level}.h").write_text(f'#include "{level + 1}.h"\n' * 2)
    with pytest.raises(SourceError, match="includes"):
        Source.from_file(tmp_path / "0.h")


@pytest.mark.parametrize("leaf", ["x", ""])
def test_a_macro_bomb_is_an_error(leaf):
    macros = "".join(f"#define M{level + 1} M{level} M{level}\n" for level in range(60))
    with pytest.raises(SourceError, match="macros expand"):
        read(f"#define M0 {leaf}\n{macros}M60")


@pytest.mark.parametrize(
    "text",
    [
        kernel("a[i] = " + "(" * 1000 + "1" + ")" * 1000 + ";"),
        kernel("a[i] = " + "1 + " * limits.EXPRESSION_TOKENS + "1;"),
        kernel("a[i] = " + "- " * 3000 + "1;"),
        kernel("if (i) " * 3000 + ";"),
        kernel("a[i] = " + "F(" * 100 + "1" + ")" * 100 + ";", "#define F(x) x"),
        "#if " + "(" * 3000 + "1" + ")" * 3000 + "\n#endif",
        ";" * (limits.TOKENS + 1),
        kernel(
            "",
            "struct S0 { int a; };" + "".join(f"struct S{n + 1} {{ struct S{n} a, b; }};" for n in range(40)),
        ),
        '"\\' * 1_000_000 + " ",
    ],
    ids=[
        "brackets",
        "length",
        "operators",
        "statements",
        "macro calls",
        "condition",
        "tokens",
        "structs",
        "quotes",
    ],
)
def test_a_source_that_nests_too_deeply_or_is_too_long_is_unreadable(text):
    with pytest.raises(Unreadable):
        read(text)


def test_calls_that_multiply_are_refused():
    helpers = "".join(
        f"int f{level + 1}(int x) {{ return f{level}(x) + f{level}(x); }}" for level in range(30)
    )
    assert "steps" in read(kernel("a[f30(i)] = 0;", "int f0(int x) { return x; }" + helpers)).refusal


@pytest.mark.parametrize(
    "body",
    [
        "j = " + "j + " * 2000 + "0;",
        "j += i;" * 3000,
        "j *= j;" * 100,
        "j = (j + i) / 3; if (j < 0) return;" * 400,
        "bool p = i > 3;" + "p = (p && b[i]) || (!p && i < 9);" * 100 + "if (p) j = 0;",
        "bool p = i > 3;" + "p = p && p;" * 100 + "while (p) { j = 0; p = b[j]; }",
        "".join(f"if (b[{at}]) j += {at};" for at in range(200)),
        "".join(f"if (b[i] == {at}) return; a[i + {at}] = 0;" for at in range(600)),
        "".join(f"for (; j < {at} * i; j += 3);" for at in range(60)),
        "".join(f"for (int k{at} = 0; k{at} < 1000000; k{at}++) " for at in range(40)) + "j++;",
        "".join(f"a[i * {at} + {at * at}] = 0;" for at in range(2000)),
    ],
    ids=[
        "sum",
        "chain",
        "squares",
        "quotients",
        "conditions",
        "conjunctions",
        "choices",
        "guards",
        "loops",
        "nest",
        "sites",
    ],
)
def test_an_intricate_kernel_still_gets_footprints_that_hold(body):
    written = analyse_text(kernel(body + "a[j] = 0; a[i] = 0;"), (1000,)).footprints[0]
    assert holds(written.may_write(0, 7, 8), 28)
    assert not (written.surely_writes(0, 7, 8) - written.may_write(0, 7, 8))
    assert written.disjoint(0, 1000)
    assert written.cells == (4,)


ORIGINAL = """
#define AT(x, y) ((y) * w + (x))
typedef struct { float2 p; int id[2]; } Item;
constant int steps[] = {-1, 1};
float pick(global const float *p, int i, int n) { return i < n ? p[clamp(i, 0, n - 1)] : 0.f; }
kernel void k(global const float *a, global Item *b, global uint *c, local float *t, int w) {
    int x = get_global_id(0), y = get_group_id(1);
    for (int k = 0; k < 2; k++) { if (x % 2) continue; t[k] += pick(a, AT(x + steps[k], y), w << 2); }
    switch (x & 3) { case 0: b[x].p.y = t[0]; break; default: b[x].id[1] = sizeof(Item); }
    do { atomic_inc(&c[x / w]); } while (--x > w);
    vstore2((float2)(t[0], 1), x, (global float *)b);
}"""


def test_a_damaged_source_is_analysed_or_unreadable_and_nothing_else():
    rng, analysed = random.Random(3), 0
    spans = [found.span() for found in TOKEN.finditer(ORIGINAL)]
    for _ in range(800):
        (start, stop), (first, last) = rng.choice(spans), rng.choice(spans)
        try:
            translation = read(
                ORIGINAL[:start] + rng.choice((ORIGINAL[first:last], "", "0", "x")) + ORIGINAL[stop:]
            )
        except Unreadable, Error:
            continue
        buffers = {index: index for index in translation.alignment}
        found = analyse(
            [translation], dict.fromkeys(translation.deciding, 8), NDRange((32, 4), (4, 1), (0, 0)), buffers
        )
        for footprint in found.footprints.values():
            assert not footprint.reads(0, 4, 4)
            assert footprint.surely_writes(0, 0, 8).size <= footprint.may_write(0, 0, 8).size
            assert footprint.disjoint(0, 32)
        analysed += 1
    assert analysed > 100
