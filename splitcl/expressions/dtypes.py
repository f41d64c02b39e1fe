"""How each NumPy dtype is stored, computed with and written in OpenCL C.

Types narrower than 32 bits are computed in 32 bits and narrowed after each operation, so
operations need code for six types only, and float16 needs no extension.
"""

import math
from typing import Any

import numpy as np

type DType = np.dtype[Any]

BOOL = np.dtype(np.bool_)
HALF = np.dtype(np.float16)

STORAGE: dict[DType, str] = {
    np.dtype(dtype): name
    for dtype, name in {
        "bool": "uchar",
        "int8": "char",
        "uint8": "uchar",
        "int16": "short",
        "uint16": "ushort",
        "int32": "int",
        "uint32": "uint",
        "int64": "long",
        "uint64": "ulong",
        "float16": "half",
        "float32": "float",
        "float64": "double",
    }.items()
}

ROUND_TO_HALF = """
INLINE V(float) round_to_half(V(float) v) {
    ushort bits[WIDTH];
    V(vstore_half)(v, 0, (half *)bits);
    return V(vload_half)(0, (const half *)bits);
}"""


def widened(dtype: DType) -> DType:
    """Return the dtype that values of ``dtype`` are computed in."""
    return np.dtype(f"{'i' if dtype == BOOL else dtype.kind}{max(dtype.itemsize, 4)}")


def register(dtype: DType) -> str:
    """Return the OpenCL type that values of ``dtype`` are computed in."""
    return STORAGE[widened(dtype)]


def narrowed(code: str, dtype: DType) -> str:
    """Return code that wraps or rounds a computed value to what ``dtype`` can hold."""
    if dtype == HALF:
        return f"round_to_half({code})"
    if dtype.itemsize >= 4 or dtype == BOOL:
        return code
    return f"CONVERT({register(dtype)}, CONVERT({STORAGE[dtype]}, {code}))"


def converted(code: str, source: DType, target: DType) -> str:
    """Return code that casts a value as ``astype`` does."""
    if source == target:
        return code
    if target == BOOL:
        return f"TRUTH({code} != 0)"
    return narrowed(f"CONVERT({register(target)}, {code})", target)


def literal(value: Any, dtype: DType) -> str:
    """Return a scalar constant that holds exactly ``value``."""
    if dtype.kind != "f":
        text = f"{int(value) % 2**64}UL"
    elif math.isnan(value):
        text = "NAN"
    elif math.isinf(value):
        text = "INFINITY" if value > 0 else "-INFINITY"
    else:
        text = f"{float(value):.17e}{'f' if dtype.itemsize < 8 else ''}"
    return f"({register(dtype)})({text})"
