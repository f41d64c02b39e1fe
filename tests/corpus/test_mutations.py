"""Mutated sources give the driver's own answer or a splitcl error, and nothing else.

No mutation may make the reference crash, hang or race. So the places that can change are marked in the
source, indices stay far inside the arrays, and each work-item writes only its own element.
"""

import random
import re

import numpy as np
import pyopencl as cl
import pytest

import splitcl
from tests.corpus.data import ints
from tests.support import PAIR, assert_identical, copies, plain_launch

N, MARGIN = 256, 1 << 15

# «a¦b¦c» stands for a, and can mutate into b or c.
TEMPLATE = """
#define STEP «2¦3¦(1 << 2)¦-1¦0»
typedef «int¦short¦long¦char¦uchar» index_t;
int fetch(__global const int *from, index_t at) { return «from[at]¦at[from]¦*(from - at)¦from[at / 2]¦0»; }

__kernel void mutant(__global «const¦¦volatile» int *x, __global int *y, int n) {
    const int i = get_global_id(0);
    __global const int *middle = (__global const int *)x + 32768;
    int at = «i¦n - i¦i * 3¦i % 7¦-i¦i ^ 21¦get_group_id(0)¦get_local_id(0)¦i >> 2¦(i - 99) / 4¦(i - 99) % 8»;
    uint sum = «0¦y[i]¦get_num_groups(0)»;
    if (i «>=¦>¦==¦<¦!=» «n¦n / 2¦(uint)-n¦middle[i]») «return¦at++¦sum = 5»;
    for (int k = «0¦-3¦i & 3»; k «<¦<=» «4¦0¦n / 50¦i % 5»; «k++¦k += 2¦++k, at--») {
        «¦if (k == 2) continue;¦if (middle[k + i] > 60) break;¦if (i & 1) at += 40;¦middle += 9;»
        sum += fetch(middle, at «+¦-¦*¦|¦&» k);
        at «+=¦-=¦^=¦=» STEP;
    }
    «¦if (sum & 1)¦if (i % 3)¦if (i > 30 && i < 200)¦if (at > 50u)» y[i] «=¦+=¦^=» sum + middle[«at¦0¦at * STEP»];
}
"""
PLACE = re.compile("«(.*?)»")
DAMAGE = [
    "}",
    "{",
    ")",
    "(",
    "/*",
    '"',
    "'",
    "@",
    "\\",
    "#",
    "\n#if\n",
    "\n#endif\n",
    "\n#else\n",
    "é",
    "int int",
]
NOISE = ["/* } */", "// {\n", "\\\n", "\n#if 0\n'\n#endif\n", "\n#pragma nothing\n", "\f", "\n#line 7\n"]


def mutant(seed):
    chance = random.Random(seed)

    def choose(place):
        original, *others = place[1].split("¦")
        return chance.choice(others) if chance.random() < 0.4 else original

    source = PLACE.sub(choose, TEMPLATE)
    for insertions in [NOISE, NOISE] + [DAMAGE] * (seed % 3 == 0):
        at = chance.choice([space.start() for space in re.finditer(" ", source) if space.start() > 30])
        source = f"{source[:at]} {chance.choice(insertions)} {source[at:]}"
    return source


@pytest.mark.parametrize("seed", range(30))
def test_a_mutant_gives_the_right_result_or_a_splitcl_error(seed):
    source, args = mutant(seed), [ints(2 * MARGIN), ints(N), np.int32(200)]
    got = copies(args)

    def launch():
        kernel = splitcl.Kernel(source)
        kernel(*got, global_size=N, local_size=16, devices=PAIR, shares=(3, 5), memory="copy")

    try:
        expected = plain_launch(source, args, N, 16)
    except cl.Error:
        expected = args
        with pytest.raises(splitcl.Error):
            launch()
    else:
        launch()
    for result, reference in zip(got[:2], expected, strict=False):
        assert_identical(result, reference)
