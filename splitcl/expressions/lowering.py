"""Types an expression by NumPy's rules and writes it as the OpenCL function ``compute``.

Nothing of the user's text reaches the source: values are named by their step's position, and
literals are printed from the parsed numbers. Scalar operands become kernel arguments.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from types import NoneType
from typing import Any

import numpy as np

from splitcl.errors import ArgumentTypeError, ArgumentValueError, SourceError
from splitcl.expressions import dtypes, guards, memory, operations, scalars
from splitcl.expressions.dtypes import BOOL, STORAGE, DType, register
from splitcl.expressions.operands import ArrayKind, Kind
from splitcl.expressions.syntax import Apply, Expression, Literal, Span

#: OpenCL promises 1,024 bytes of arguments, and a launch adds some of its own.
MAX_ARGUMENTS = 112

_INT = np.dtype(np.int32)


@dataclass(frozen=True)
class ScalarArgument:
    """How the value of one step becomes a kernel argument or a constant."""

    position: int
    span: Span
    convert: Callable[[Any], Any]

    def __call__(self, value: Any) -> Any:
        try:
            return self.convert(value)
        except scalars.REFUSALS as error:
            raise ArgumentValueError(self.span.point(f"this value cannot be used: {error}.")) from None


@dataclass(frozen=True, eq=False)
class Lowered:
    """An expression as OpenCL C.

    ``parameters`` maps names to C types: those of the arrays, those of ``scalars`` and, if
    ``can_fail``, a flag that a negative integer exponent sets.
    """

    dtype: DType
    functions: str
    statements: str
    result: str
    parameters: dict[str, str]
    scalars: tuple[ScalarArgument, ...]
    can_fail: bool


@lru_cache(maxsize=256)
def lower(expression: Expression, kinds: tuple[Kind, ...]) -> Lowered:
    """Type and write ``expression`` for operands of ``kinds``."""
    return _Writer(expression, kinds).write()


class _Writer:
    def __init__(self, expression: Expression, kinds: tuple[Kind, ...]) -> None:
        self.steps = expression.steps
        self.kinds = kinds
        self.dtypes: dict[int, DType] = {}
        self.functions: dict[str, str] = {}
        self.statements: list[str] = []
        self.parameters: dict[str, str] = {}
        self.scalars: dict[str, ScalarArgument] = {}
        self.can_fail = False

    def write(self) -> Lowered:
        for position, kind in enumerate(self.kinds):
            if isinstance(kind, ArrayKind):
                self._load(position, kind)
        for position, step in enumerate(self.steps):
            if isinstance(step, Apply) and self.kinds[position] is NoneType:
                self._apply(position, step)
        last = len(self.steps) - 1
        dtype = np.dtype(self._type(last))
        result = self._value(last, dtype)
        if self.can_fail:
            self.parameters["failed"] = "__global int *"
        if len(self.parameters) > MAX_ARGUMENTS:
            raise SourceError(
                f"the expression needs {len(self.parameters)} kernel arguments, and the limit is "
                f"{MAX_ARGUMENTS}. Evaluate it in parts."
            )
        return Lowered(
            dtype,
            "\n".join(self.functions.values()),
            "\n    ".join(self.statements),
            result,
            self.parameters,
            tuple(self.scalars.values()),
            self.can_fail,
        )

    def _type(self, position: int) -> Any:
        """Return a step's dtype, or ``int`` or ``float`` for a Python scalar, which adapts."""
        kind: Any = self.kinds[position]
        if position in self.dtypes:
            return self.dtypes[position]
        return kind if kind in (int, float) else np.dtype(kind)

    def _define(self, position: int, dtype: DType, code: str) -> None:
        self.dtypes[position] = dtype
        self.statements.append(f"const V({register(dtype)}) v{position} = {code};")

    def _load(self, position: int, kind: ArrayKind) -> None:
        function = f"load_{kind.dtype.name}_{kind.runs}"
        self.functions[function] = memory.loader(function, kind)
        parameters = {f"array{position}": f"__global const {STORAGE[kind.dtype]} *"}
        parameters |= {f"array{position}_{name}": "long " for name in memory.run_parameters(kind)}
        self.parameters |= parameters
        code = f"{function}(i, n, {', '.join(parameters)})"
        self._define(position, kind.dtype, f"TRUTH({code} != 0)" if kind.dtype == BOOL else code)

    def _value(self, position: int, dtype: DType, convert: Callable[..., Any] = scalars.cast) -> str:
        """Return code for a step's value as a vector of ``dtype``."""
        if position in self.dtypes:
            return dtypes.converted(f"v{position}", self.dtypes[position], dtype)
        return f"(V({register(dtype)}))({self._scalar(position, dtype, convert, dtype)})"

    def _scalar(self, position: int, dtype: DType, convert: Callable[..., Any], passed: DType) -> str:
        step = self.steps[position]
        argument = ScalarArgument(position, step.span, partial(convert, dtype))
        if isinstance(step, Literal):
            return dtypes.literal(argument(step.value), passed)
        name = f"scalar{position}_{convert.__name__}_{dtype.name}"
        self.parameters[name] = f"{register(passed)} "
        self.scalars[name] = argument
        return name

    def _apply(self, position: int, step: Apply) -> None:
        operation = step.operation
        *inputs, result = self._resolve(step)
        if operation in operations.COMPARISONS and (exact := self._compare_integers(step, inputs)):
            self._define(position, result, exact)
            return
        converters: list[Callable[..., Any]] = [scalars.cast] * len(inputs)
        if operation is operations.WHERE and result.kind in "iu":
            converters[1:] = [scalars.wrap] * 2
        elif operation is operations.CLIP and result.kind in "iu":
            converters[1:] = [scalars.clamp] * 2
        elif operation is operations.POWER:
            exponent = step.arguments[1]
            if exponent not in self.dtypes:
                operation = operations.SCALAR_POWER
                converters[1] = scalars.cast if result.kind == "f" else scalars.exponent
            elif result.kind == "i" and self.dtypes[exponent].kind == "i":
                self.can_fail = True
                self.statements.append(f"if (ANY(v{exponent} < 0)) atomic_or(failed, 1);")
        values = ", ".join(map(self._value, step.arguments, inputs, converters, strict=False))
        function = f"step{position}"
        self._write_function(function, operation.code(inputs[-1]), inputs, result)
        self._define(position, result, dtypes.narrowed(f"{function}({values})", result))

    def _resolve(self, step: Apply) -> tuple[DType, ...]:
        """Return the dtypes that NumPy converts the arguments to, then that of the result."""
        operation = step.operation
        given = [self._type(position) for position in step.arguments]
        samples = [kind() if isinstance(kind, type) else kind for kind in given]
        if operation in operations.CASTS:
            return (operations.CASTS[operation],) * 2
        if operation is operations.WHERE:
            return (BOOL, *(np.result_type(*samples[1:]),) * 3)
        if operation is operations.CLIP:
            return (np.result_type(*samples),) * 4
        if operation is operations.ROUND:
            return (dtypes.HALF if given[0] == BOOL else given[0],) * 2
        if operation.name.startswith("logical_"):
            return (BOOL,) * (operation.arity + 1)
        assert isinstance(operation.function, np.ufunc)
        try:
            return operation.function.resolve_dtypes((*given, None))
        except TypeError:
            names = " and ".join(np.dtype(kind).name for kind in given)
            message = f"NumPy does not define {operation.name} for {names}. Cast first, as in int64(x)."
            raise ArgumentTypeError(step.span.point(message)) from None

    def _compare_integers(self, step: Apply, inputs: list[DType]) -> str | None:
        """Return code for a comparison of integers that may have no type in common.

        NumPy compares those by value: int64 with uint64, and any with a Python integer.
        """
        symbol = operations.COMPARISONS[step.operation]
        for side, position in enumerate(step.arguments):
            dtype, other = inputs[side], inputs[1 - side]
            if self.kinds[position] is int and dtype.kind in "iu":
                own = self._value(position, dtype, scalars.clamp)
                beyond = f"(V(int))({self._scalar(position, dtype, scalars.excess, _INT)})"
            elif dtype.kind == "i" and other.kind == "u":
                signed = self._value(position, dtype)
                own, beyond = f"CONVERT(ulong, {signed})", f"-TRUTH({signed} < 0)"
            else:
                continue
            order = slice(None, None, -1 if side else 1)
            within = f" {symbol} ".join([own, self._value(step.arguments[1 - side], other)][order])
            outside = f" {symbol} ".join([beyond, "0"][order])
            return f"{beyond} != 0 ? TRUTH({outside}) : TRUTH({within})"
        return None

    def _write_function(self, name: str, code: str, inputs: list[DType], result: DType) -> None:
        """Add an operation's code as a function, with its placeholders filled in."""
        held = register(inputs[-1])
        bits = 8 * dtypes.widened(inputs[-1]).itemsize
        signed = "long" if bits == 64 else "int"
        words = {
            "T": f"V({held})",
            "U": f"V(u{signed})",
            "TO_T": f"V(convert_{held})",
            "SIGNED": f"V(convert_{signed})",
            "UNSIGNED": f"V(convert_u{signed})",
            "BITS": str(bits),
        }
        for word in re.findall(r"\w+", code):
            if (word, held) in guards.GUARDS:
                words[word] = f"guarded_{word}"
                self.functions[words[word]] = guards.guarded(words[word], word, held)
        body = re.sub(r"\w+", lambda word: words.get(word[0], word[0]), code)
        if "return" not in body:
            body = f"return {body};"
        parameters = ", ".join(f"V({register(dtype)}) {a}" for dtype, a in zip(inputs, "abc", strict=False))
        self.functions[name] = f"\nINLINE V({register(result)}) {name}({parameters}) {{\n    {body}\n}}"
