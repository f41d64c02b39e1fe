"""The operations of the language: for each, NumPy's function and OpenCL C that agrees with it.

Code is an expression or a function body over the arguments ``a``, ``b`` and ``c``. It must hold
for scalars and for vectors. ``T`` is the arguments' type, ``BITS`` its size, and ``SIGNED(x)``
and ``UNSIGNED(x)`` convert to the integer types of that size. Signed overflow is undefined in C
and wraps in NumPy, so integer arithmetic is done unsigned.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from splitcl.expressions.dtypes import STORAGE, DType


@dataclass(frozen=True, eq=False)
class Operation:
    """One operation. Code for a narrower kind of dtype falls back on the next wider kind."""

    function: Callable[..., Any]
    floating: str = ""
    signed: str = ""
    unsigned: str = ""
    boolean: str = ""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def arity(self) -> int:
        if isinstance(self.function, np.ufunc):
            return self.function.nin
        return 3 if self.function in (np.where, np.clip) else 1

    def code(self, dtype: DType) -> str:
        """Return the code for arguments of ``dtype``."""
        choices = (self.boolean, self.unsigned, self.signed, self.floating)
        return next(code for code in choices["buif".index(dtype.kind) :] if code)


def _wrapping(symbol: str) -> str:
    return f"TO_T(UNSIGNED(a) {symbol} UNSIGNED(b))"


_NEGATED = "TO_T(-UNSIGNED(a))"

# Dividing by 0, or the lowest integer by -1, traps on a CPU. Those lanes divide by 1.
_DIVISOR = "T d = b == 0 || b == -1 ? (T)(1) : b;"
_UNSIGNED_DIVISOR = "T d = b == 0 ? (T)(1) : b;"
_UNSIGNED_REMAINDER = f"{_UNSIGNED_DIVISOR} return a % d;"

_FLOOR_DIVIDE = Operation(
    np.floor_divide,
    """T rest = fmod(a, b), exact = (a - rest) / b;
    exact = rest != 0 && (b < 0) != (rest < 0) ? exact - 1 : exact;
    T whole = floor(exact);
    whole = exact - whole > 0.5f ? whole + 1 : whole;
    return b == 0 ? a / b : exact == 0 ? copysign((T)(0), a / b) : whole;""",
    f"""{_DIVISOR} T whole = a / d;
    whole = whole * d != a && (a ^ d) < 0 ? whole - 1 : whole;
    return b == 0 ? b : b == -1 ? {_NEGATED} : whole;""",
    f"{_UNSIGNED_DIVISOR} return b == 0 ? b : a / d;",
)
_REMAINDER = Operation(
    np.remainder,
    """T rest = fmod(a, b);
    return rest == 0 ? copysign((T)(0), b) : (b < 0) != (rest < 0) ? rest + b : rest;""",
    f"{_DIVISOR} T rest = a % d; return rest != 0 && (rest ^ d) < 0 ? rest + d : rest;",
    _UNSIGNED_REMAINDER,
)

POWER = Operation(
    np.power,
    "pow(a, b)",
    """U result = (U)(1), base = UNSIGNED(a);
    for (U rest = UNSIGNED(b); ANY(rest != 0); rest >>= 1) {
        result = (rest & 1) != 0 ? result * base : result;
        base *= base;
    }
    return TO_T(result);""",
)
#: ``POWER`` where all lanes share the exponent. The compiler drops the tests for a literal.
SCALAR_POWER = Operation(
    np.power,
    """if (FIRST(b) == 2) return a * a;
    if (FIRST(b) == 3) return a * a * a;
    if (FIRST(b) == 4) return (a * a) * (a * a);
    if (FIRST(b) == 1) return a;
    if (FIRST(b) == -1) return 1 / a;
    if (FIRST(b) == 0.5f) return sqrt(a);
    return pow(a, b);""",
    POWER.signed,
)
WHERE = Operation(np.where, "SIGNED(a) != 0 ? b : c")
CLIP = Operation(np.clip, "T low = a > b || a != a ? a : b; return low < c || low != low ? low : c;")
ROUND = Operation(np.round, "rint(a)", "a")

COMPARISONS = {
    Operation(function, f"TRUTH(a {symbol} b)"): symbol
    for function, symbol in (
        (np.equal, "=="),
        (np.not_equal, "!="),
        (np.less, "<"),
        (np.less_equal, "<="),
        (np.greater, ">"),
        (np.greater_equal, ">="),
    )
}
CASTS = {Operation(dtype.type, "a"): dtype for dtype in STORAGE}

_SAME_NAME = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh rint fabs"
_INVERSES = "sin cos tan sinh cosh tanh"

_OPERATIONS = (
    Operation(np.add, "a + b", _wrapping("+"), boolean="a | b"),
    Operation(np.subtract, "a - b", _wrapping("-")),
    Operation(np.multiply, "a * b", _wrapping("*")),
    Operation(np.divide, "a / b"),
    Operation(np.negative, "-a", _NEGATED),
    Operation(np.positive, "a"),
    Operation(np.absolute, "fabs(a)", f"a < 0 ? {_NEGATED} : a", "a"),
    Operation(np.square, "a * a", "TO_T(UNSIGNED(a) * UNSIGNED(a))"),
    Operation(np.sign, "a > 0 ? (T)(1) : a < 0 ? (T)(-1) : a == 0 ? (T)(0) : a"),
    Operation(np.fmod, "fmod(a, b)", f"{_DIVISOR} return a % d;", _UNSIGNED_REMAINDER),
    Operation(np.bitwise_and, signed="a & b"),
    Operation(np.bitwise_or, signed="a | b"),
    Operation(np.bitwise_xor, signed="a ^ b"),
    Operation(np.invert, signed="~a", boolean="a ^ 1"),
    Operation(np.left_shift, signed=f"UNSIGNED(b) < BITS ? {_wrapping('<<')} : (T)(0)"),
    Operation(
        np.right_shift,
        signed="a >> (UNSIGNED(b) < BITS ? b : (T)(BITS - 1))",
        unsigned="b < BITS ? a >> b : (T)(0)",
    ),
    Operation(np.logical_and, "TRUTH(a != 0 && b != 0)"),
    Operation(np.logical_or, "TRUTH(a != 0 || b != 0)"),
    Operation(np.logical_xor, "TRUTH((a != 0) != (b != 0))"),
    Operation(np.logical_not, "TRUTH(a == 0)"),
    Operation(np.minimum, "a < b || a != a ? a : b"),
    Operation(np.maximum, "a > b || a != a ? a : b"),
    Operation(np.fmin, "a < b || b != b ? a : b"),
    Operation(np.fmax, "a > b || b != b ? a : b"),
    Operation(np.floor, "floor(a)", "a"),
    Operation(np.ceil, "ceil(a)", "a"),
    Operation(np.trunc, "trunc(a)", "a"),
    Operation(np.isnan, "TRUTH(a != a)"),
    Operation(np.isinf, "TRUTH(fabs(a) == INFINITY)", "(V(int))(0)"),
    Operation(np.isfinite, "TRUTH(fabs(a) < INFINITY)", "(V(int))(1)"),
    Operation(np.signbit, "TRUTH(signbit(a))"),
    Operation(np.copysign, "copysign(a, b)"),
    Operation(np.arctan2, "atan2(a, b)"),
    Operation(np.hypot, "hypot(a, b)"),
    Operation(np.degrees, "degrees(a)"),
    Operation(np.radians, "radians(a)"),
    Operation(np.logaddexp, "(a > b ? a : b) + log1p(exp(a == b ? (T)(0) : -fabs(a - b)))"),
    *(Operation(getattr(np, name), f"{name}(a)") for name in _SAME_NAME.split()),
    *(Operation(getattr(np, f"arc{name}"), f"a{name}(a)") for name in _INVERSES.split()),
    *(_FLOOR_DIVIDE, _REMAINDER, POWER, WHERE, CLIP, ROUND, *COMPARISONS, *CASTS),
)

#: Every operation under the names that an expression may call it by.
FUNCTIONS = {operation.name: operation for operation in _OPERATIONS}
FUNCTIONS |= {f"a{name}": FUNCTIONS[f"arc{name}"] for name in (*_INVERSES.split(), "tan2")}
FUNCTIONS |= {
    alias: FUNCTIONS[name]
    for alias, name in {
        "abs": "absolute",
        "deg2rad": "radians",
        "mod": "remainder",
        "pow": "power",
        "rad2deg": "degrees",
        "true_divide": "divide",
    }.items()
}
