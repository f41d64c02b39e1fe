"""Writes the functions that move ``WIDTH`` elements between arrays and vectors.

They are safe at any alignment. Lanes past the end repeat earlier elements, so the end of an array
is computed by the same code as the rest, and from valid values.
"""

from splitcl.expressions.dtypes import HALF, STORAGE, DType, register
from splitcl.expressions.operands import ArrayKind

STREAM_ALIGNMENT = 16  # what NumPy gives a new array

_STREAMED_BYTES = 128 << 20  # a smaller result may still be in the cache when it is next read


def run_parameters(kind: ArrayKind) -> list[str]:
    """Return the names of the numbers that locate the elements of a broadcast array."""
    return [f"{name}{run}" for run in range(kind.runs) for name in ("period", "extent")]


def loader(name: str, kind: ArrayKind) -> str:
    """Return a function that loads what the result's elements from ``i`` on need of an array."""
    held = register(kind.dtype)
    numbers = "".join(f", long {number}" for number in run_parameters(kind))
    own, later = (_element(kind.dtype, _index(i, kind.runs)) for i in ("i", "(i + lane)"))
    return f"""
INLINE V({held}) {name}(long i, long n, __global const {STORAGE[kind.dtype]} *p{numbers}) {{
#if WIDTH > 1
    {held} lanes[WIDTH];
    {_shortcuts(kind, own)}
#pragma unroll 1
    for (int lane = 0; lane < WIDTH; lane++) lanes[lane] = i + lane < n ? {later} : lanes[0];
    return LOAD(lanes);
#else
    return {own};
#endif
}}"""


def _shortcuts(kind: ArrayKind, own: str) -> str:
    """Return the ways to fill a vector that need no division for each lane."""
    if not kind.runs:
        return f"PREFETCH(p + i);\n    if (i + WIDTH <= n) return {_vector(kind.dtype, 'i')};"
    period, extent = run_parameters(kind)[-2:]
    row = f"{_index('i', kind.runs - 1)} * {extent} + " if kind.runs > 1 else ""
    around_the_row = f"""
        for (int lane = 0; lane < WIDTH; lane++, at = at + 1 < {extent} ? at + 1 : 0)
            lanes[lane] = {_element(kind.dtype, "at")};
        return LOAD(lanes);"""
    return f"""if ({period} == 1) {{
        long at = i % {extent};
        if (at + WIDTH <= {extent}) return {_vector(kind.dtype, f"{row}at")};{"" if row else around_the_row}
    }} else if (i % {period} + WIDTH <= {period}) {{
        return (V({register(kind.dtype)}))({own});
    }}"""


def _element(dtype: DType, index: str) -> str:
    return f"vload_half({index}, p)" if dtype == HALF else f"p[{index}]"


def _vector(dtype: DType, index: str) -> str:
    if dtype == HALF:
        return f"V(vload_half)(0, p + {index})"
    return f"CONVERT({register(dtype)}, LOAD(p + {index}))"


def _index(i: str, runs: int) -> str:
    if not runs:
        return i
    # A run that starts at the first axis never wraps around, which saves a division.
    index = f"(period0 * extent0 == n ? {i} / period0 : {i} / period0 % extent0)"
    for run in range(1, runs):
        index = f"({index} * extent{run} + {i} / period{run} % extent{run})"
    return index


def storer(dtype: DType, streams: bool) -> str:
    """Return ``store``, which writes the lanes of a vector that lie within the result.

    If it ``streams``, a CPU writes a large result past its cache, which saves first reading each line.
    """
    held, stored = register(dtype), STORAGE[dtype]
    streaming = ""
    if streams and dtype.itemsize >= 4:
        lanes = STREAM_ALIGNMENT // dtype.itemsize
        streaming = f"""
#if SPLITCL_CPU && defined(__clang__)
    if (n >= {_STREAMED_BYTES // dtype.itemsize} && i + WIDTH <= n) {{
        RESULT lanes[WIDTH];
        STORE(CONVERT({stored}, v), lanes);
#pragma unroll
        for (int part = 0; part < WIDTH / {lanes}; part++)
            __builtin_nontemporal_store(vload{lanes}(part, lanes), (__global {stored}{lanes} *)(p + i) + part);
        return;
    }}
#endif"""
    if dtype == HALF:
        vector, one = "V(vstore_half)(v, 0, p + i)", "vstore_half(lanes[lane], i + lane, p)"
    else:
        vector, one = f"STORE(CONVERT({stored}, v), p + i)", "p[i + lane] = lanes[lane]"
    return f"""
#define RESULT {stored}
#define HELD {held}

INLINE void store(V(HELD) v, __global RESULT *p, long i, long n) {{{streaming}
    if (WIDTH == 1 || i + WIDTH <= n) {{
        {vector};
    }} else {{
        HELD lanes[WIDTH];
        STORE(v, lanes);
        for (int lane = 0; lane < WIDTH; lane++)
            if (i + lane < n) {one};
    }}
}}"""
