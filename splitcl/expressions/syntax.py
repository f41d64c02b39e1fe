"""Reads an expression with ``ast`` into a list of steps. The text is never executed."""

import ast
import difflib
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from splitcl.errors import SourceError
from splitcl.expressions import scalars
from splitcl.expressions.operations import FUNCTIONS, Operation

MAX_LENGTH = 10_000
MAX_DEPTH = 200

_OPERATORS: dict[type[ast.AST], tuple[str, Callable[..., Any]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("subtract", operator.sub),
    ast.Mult: ("multiply", operator.mul),
    ast.Div: ("divide", operator.truediv),
    ast.FloorDiv: ("floor_divide", operator.floordiv),
    ast.Mod: ("remainder", operator.mod),
    ast.Pow: ("power", operator.pow),
    ast.BitAnd: ("bitwise_and", operator.and_),
    ast.BitOr: ("bitwise_or", operator.or_),
    ast.BitXor: ("bitwise_xor", operator.xor),
    ast.LShift: ("left_shift", operator.lshift),
    ast.RShift: ("right_shift", operator.rshift),
    ast.USub: ("negative", operator.neg),
    ast.UAdd: ("positive", operator.pos),
    ast.Invert: ("invert", operator.invert),
    ast.Eq: ("equal", operator.eq),
    ast.NotEq: ("not_equal", operator.ne),
    ast.Lt: ("less", operator.lt),
    ast.LtE: ("less_equal", operator.le),
    ast.Gt: ("greater", operator.gt),
    ast.GtE: ("greater_equal", operator.ge),
}

_REMEDIES: dict[type[ast.AST], str] = {
    ast.BoolOp: "'and' and 'or' do not work on elements. Use & and |, with each comparison in parentheses.",
    ast.Not: "'not' does not work on elements. Use ~ or logical_not().",
    ast.IfExp: "'if' does not work on elements. Use where(condition, a, b).",
    ast.Compare: "comparisons cannot be chained. Put each in parentheses: (a < b) & (b < c).",
    ast.Subscript: "indexing is not supported. Pass the slice as an operand.",
    ast.Attribute: "attributes are not supported. Pass the value as an operand.",
    ast.MatMult: "@ does not work on elements. Use splitcl.kernels.matmul.",
    ast.Constant: "a literal must be a bool, an integer or a real number.",
}


@dataclass(frozen=True)
class Span:
    """A stretch of an expression's text, in characters."""

    text: str
    start: int
    stop: int

    def point(self, message: str) -> str:
        """Return ``message``, then the text around this span with the span underlined."""
        first, last = max(self.start - 40, 0), self.start + 80
        marks = "^" * max(min(self.stop, last) - self.start, 1)
        return f"{message}\n    {self.text[first:last]}\n    {' ' * (self.start - first)}{marks}"


@dataclass(frozen=True)
class Name:
    """An operand."""

    span: Span
    name: str


@dataclass(frozen=True)
class Literal:
    """A number, or the result of arithmetic on numbers."""

    span: Span
    value: Any


@dataclass(frozen=True)
class Apply:
    """An operation on earlier steps. ``on_scalars`` computes it where all of those are scalars."""

    span: Span
    operation: Operation
    on_scalars: Callable[..., Any]
    arguments: tuple[int, ...]


Step = Name | Literal | Apply


@dataclass(frozen=True, eq=False)
class Expression:
    """Steps in an order that they can be computed in. None repeats, and the last is the result."""

    text: str
    steps: tuple[Step, ...]


@lru_cache(maxsize=256)
def parse(text: str) -> Expression:
    """Read ``text``, or raise a ``SourceError`` that points at what is wrong with it."""
    if len(text) > MAX_LENGTH:
        raise SourceError(
            f"the expression has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. "
            "Evaluate it in parts."
        )
    line = " ".join(word for row in text.splitlines() for word in row.partition("#")[0].split())
    try:
        tree = ast.parse(line, mode="eval")
    except SyntaxError as error:
        at = (error.offset or len(line) + 1) - 1
        raise SourceError(Span(line, at, at).point(f"the expression cannot be read: {error.msg}.")) from None
    except RecursionError, MemoryError:
        raise _too_deep() from None
    except ValueError as error:
        raise SourceError(f"the expression cannot be read: {error}.") from None
    reader = _Reader(line)
    reader.add(reader.read(tree.body, 1))
    return Expression(text, tuple(reader.steps))


def _too_deep() -> SourceError:
    return SourceError(f"the expression nests more than {MAX_DEPTH} operations. Evaluate it in parts.")


class _Reader:
    def __init__(self, line: str) -> None:
        self.line = line
        self.encoded = line.encode()
        self.steps: list[Step] = []
        self.positions: dict[object, int] = {}

    def add(self, step: Step) -> int:
        """Return the position of ``step``, which is appended unless an equal one exists."""
        key: object
        if isinstance(step, Apply):
            key = (step.operation, step.on_scalars, step.arguments)
        else:
            key = step.name if isinstance(step, Name) else len(self.steps)
        if key not in self.positions:
            self.positions[key] = len(self.steps)
            self.steps.append(step)
        return self.positions[key]

    def read(self, node: ast.expr, depth: int) -> Step:
        if depth > MAX_DEPTH + 1:
            raise _too_deep()
        span = self._span(node)
        if isinstance(node, ast.Name):
            return Name(span, node.id)
        if isinstance(node, ast.Constant) and type(node.value) in scalars.SCALAR_TYPES:
            return Literal(span, node.value)
        operation, on_scalars, children = self._operation(node, span)
        steps = [self.read(child, depth + 1) for child in children]
        numbers = [step.value for step in steps if isinstance(step, Literal)]
        if len(numbers) < len(steps):
            return Apply(span, operation, on_scalars, tuple(map(self.add, steps)))
        try:
            return Literal(span, scalars.compute(on_scalars, numbers))
        except scalars.REFUSALS as error:
            raise SourceError(span.point(f"this cannot be computed: {error}.")) from None

    def _operation(self, node: ast.expr, span: Span) -> tuple[Operation, Callable[..., Any], list[ast.expr]]:
        symbol: ast.AST = node
        children: list[ast.expr] = []
        match node:
            case ast.Call():
                operation = self._function(node, span)
                return operation, operation.function, node.args
            case ast.BinOp():
                symbol, children = node.op, [node.left, node.right]
            case ast.UnaryOp():
                symbol, children = node.op, [node.operand]
            case ast.Compare(ops=[only]):
                symbol, children = only, [node.left, *node.comparators]
        if type(symbol) not in _OPERATORS:
            remedy = _REMEDIES.get(type(symbol), "only arithmetic, comparisons and calls are supported.")
            raise SourceError(span.point(remedy))
        name, on_scalars = _OPERATORS[type(symbol)]
        return FUNCTIONS[name], on_scalars, children

    def _function(self, call: ast.Call, span: Span) -> Operation:
        match call.func:
            case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="np" | "numpy"), attr=name):
                operation = FUNCTIONS.get(name)
            case _:
                raise SourceError(span.point("only NumPy's functions can be called, by name."))
        if operation is None:
            if name in ("sum", "prod", "min", "max", "any", "all"):
                hint = " Use splitcl.reduce for a reduction, or minimum() and maximum() for elements."
            else:
                hint = "".join(f" Use {near}()?" for near in difflib.get_close_matches(name, FUNCTIONS, 1))
            raise SourceError(self._span(call.func).point(f"there is no function {name!r}.{hint}"))
        if call.keywords or len(call.args) != operation.arity:
            plural = "s" * (operation.arity > 1)
            raise SourceError(span.point(f"{name}() takes {operation.arity} positional argument{plural}."))
        return operation

    def _span(self, node: ast.expr) -> Span:
        start, stop = (len(self.encoded[:end].decode()) for end in (node.col_offset, node.end_col_offset))
        return Span(self.line, start, stop)
