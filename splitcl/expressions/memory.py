"""Writes the functions that move ``WIDTH`` elements between arrays and vectors.

They are safe at any alignment. Lanes past the end repeat earlier elements, so the end of an array
is computed by the same code as the rest, and from valid values.
"""

from __future__ import annotations

from splitcl.expressions.dtypes import HALF, STORAGE, DType, register
from splitcl.expressions.operands import ArrayKind


def run_parameters(kind: ArrayKind) -> list[str]:
    """Return the names of the numbers that locate the elements of a broadcast array."""
    return [f"{name}{run}" for run in range(kind.runs) for name in ("period", "extent")]


def loader(name: str, kind: ArrayKind) -> str:
    """Return a function that loads what the result's elements from ``i`` on need of an array."""
    held = register(kind.dtype)
    numbers = "".join(f", long {number}" for number in run_parameters(kind))

    def one(index: str) -> str:
        return f"vload_half({index}, p)" if kind.dtype == HALF else f"p[{index}]"

    def vector(index: str) -> str:
        if kind.dtype == HALF:
            return f"V(vload_half)(0, p + {index})"
        return f"CONVERT({held}, LOAD(p + {index}))"

    here = _index("i", kind.runs)
    shortcuts = f"if (i + WIDTH <= n) return {vector(here)};"
    if kind.runs:
        # Each shortcut saves divisions: within a row, around a short row, and on one value.
        period, extent = run_parameters(kind)[-2:]
        row = f"({_index('i', kind.runs - 1)}) * {extent}" if kind.runs > 1 else "0"
        shortcuts = f"""if ({period} == 1) {{
        if (i % {extent} + WIDTH <= {extent}) return {vector(f"{row} + i % {extent}")};
        if ({int(kind.runs == 1)}) {{
            long at = i % {extent};
            for (int lane = 0; lane < WIDTH; lane++, at = at + 1 < {extent} ? at + 1 : 0)
                lanes[lane] = {one("at")};
            return LOAD(lanes);
        }}
    }} else if (i % {period} + WIDTH <= {period}) {{
        return (V({held}))({one(here)});
    }}"""
    return f"""
INLINE V({held}) {name}(long i, long n, __global const {STORAGE[kind.dtype]} *p{numbers}) {{
#if WIDTH > 1
    {held} lanes[WIDTH];
    {shortcuts}
#pragma unroll 1
    for (int lane = 0; lane < WIDTH; lane++)
        lanes[lane] = {one(_index("min(i + lane, n - 1)", kind.runs))};
    return LOAD(lanes);
#else
    return {one(here)};
#endif
}}"""


def _index(i: str, runs: int) -> str:
    index = i
    for run in range(runs):
        along = f"{i} / period{run} % extent{run}"
        index = f"({index}) * extent{run} + {along}" if run else along
    return index


def storer(dtype: DType) -> str:
    """Return ``store``, which writes the lanes of a vector that lie within the result."""
    held, stored = register(dtype), STORAGE[dtype]
    if dtype == HALF:
        vector, one = "V(vstore_half)(v, 0, p + i)", "vstore_half(lanes[lane], i + lane, p)"
    else:
        vector, one = f"STORE(CONVERT({stored}, v), p + i)", "p[i + lane] = lanes[lane]"
    return f"""
#define RESULT {stored}

INLINE void store(V({held}) v, __global RESULT *p, long i, long n) {{
    if (WIDTH == 1 || i + WIDTH <= n) {{
        {vector};
    }} else {{
        {held} lanes[WIDTH];
        STORE(v, lanes);
        for (int lane = 0; lane < WIDTH; lane++)
            if (i + lane < n) {one};
    }}
}}"""
