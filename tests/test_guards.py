"""Random guards on the ids. Intel's runtime gets some wrong in a plain launch, so the reference is NumPy."""

import operator
import random

import numpy as np
import pytest

import splitcl
from tests.support import needs

pytestmark = [needs("intel/2"), pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")]

TYPES = {"int": np.int32, "uint": np.uint32, "long": np.int64, "size_t": np.uint64, "ulong": np.uint64}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_}
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
RELATIONS |= {"==": operator.eq, "!=": operator.ne}
OPERATIONS = ARITHMETIC | RELATIONS | {"&&": operator.and_, "||": operator.or_}
WIDTH, HEIGHT, GROUP = 64, 48, 16
WRITES = ("o[{}] += 1;", "atomic_inc(o + {});", "for (int k = 0; k < get_work_dim(); k++) o[{}] += k == 0;")
PLACES = ({"devices": "intel"}, {"devices": "intel/2", "shares": (1, 2)})
PLACES += ({"devices": "intel/2", "shares": (1, 1), "memory": "copy"},)


def text(node):
    return f"({text(node[1])} {node[0]} {text(node[2])})" if isinstance(node, tuple) else str(node)


def value(node, names):
    """With C's conversions: to the wider type, and of two as wide to the unsigned one."""
    if not isinstance(node, tuple):
        return names[node] if isinstance(node, str) else np.array([node], np.int32)
    left, right = value(node[1], names), value(node[2], names)
    common = max(left.dtype, right.dtype, key=lambda dtype: (dtype.itemsize, dtype.kind == "u"))
    return OPERATIONS[node[0]](left.astype(common), right.astype(common))


def comparison(pick, ids):
    own = pick([*ids, *ids, "item", "group"])
    varying = [own] * 12 + [(pick("+-"), own, pick(["a", "b", 1, 2]))] * 3
    varying += [("*", own, 2), ("-", "a", own), ("&", own, 1), ("+", own, pick(ids))]
    uniform = ["a", "b"] * 6 + [0, 1, 2, 3, 17, 40, 63]
    uniform += [(pick("+--*"), pick("ab"), pick(["a", "b", 0, 1, 2]))] * 5
    sides = pick([(pick(varying), pick(uniform))] * 5 + [(pick(uniform), pick(varying))])
    return pick([(pick(["<", "<", "<", *RELATIONS]), *sides)] * 6 + [("==", "item", 0)])


@pytest.mark.parametrize("seed", [*range(80), 10619])
def test_a_random_guard_picks_the_items_that_numpy_does(seed):
    pick = random.Random(seed).choice
    ids, id_type, scalar_type = (
        pick(["x", "xy"]),
        pick(["int", *TYPES]),
        pick(["int", "uint", "long", "ulong"]),
    )
    guard = comparison(pick, ids)
    for _ in range(pick([0, 1, 1, 2, 3])):
        guard = (pick(["&&"] * 11 + ["||"]), guard, comparison(pick, ids))
    size, local = ((WIDTH, HEIGHT), (GROUP, 4)) if ids == "xy" else ((WIDTH * HEIGHT,), (GROUP,))
    write = pick(WRITES).format(f"y * {WIDTH} + x" if ids == "xy" else "x")
    source = f"""__kernel void k(__global int *o, {scalar_type} a, {scalar_type} b) {{
        {id_type} x = get_global_id(0), y = get_global_id(1), item = get_local_id(0), group = get_group_id(0);
        {pick([f"if {text(guard)}", f"if (!{text(guard)}) return;"])} {write}
    }}"""
    kernel = splitcl.Kernel(source)
    y, x = np.divmod(np.arange(WIDTH * HEIGHT, dtype=TYPES[id_type]), size[0])
    numbers = [0, 0, 1, 2, 5, 24, 47, 48, 64, 1536, 3000, 3072, 5000] + [-1, -7] * ("u" not in scalar_type)
    for _ in range(12):
        a, b = np.array([[pick(numbers)], [pick(numbers)]], TYPES[scalar_type])
        names = {"x": x, "y": y, "item": x % GROUP, "group": x // GROUP, "a": a, "b": b}
        got = np.zeros(x.size, np.int32)
        kernel(got, a[0], b[0], global_size=size, local_size=local, **pick(PLACES))
        assert (got == value(guard, names)).all(), (source, a, b)
