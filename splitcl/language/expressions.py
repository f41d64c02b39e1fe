"""Symbolic execution of expressions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

from pycparser import c_ast  # type: ignore[import-untyped]

from splitcl.language import builtins, flow, limits, members, terms, values
from splitcl.language.constants import integer_literal
from splitcl.language.declarations import Scopes
from splitcl.language.limits import Refused
from splitcl.language.machine import Machine, Memory, Place, Slot
from splitcl.language.syntax import Function, Node, Program, position, variable_of
from splitcl.language.terms import Term
from splitcl.language.types import (
    CHAR,
    FLOAT,
    INT,
    LONG_LONG,
    UINT,
    ULONG,
    UNKNOWN,
    VOID,
    Array,
    Field,
    Pointer,
    Record,
    Type,
    Vector,
)
from splitcl.language.values import Value


class Mutable(Memory):
    """A variable that outlives a work-item, and is no argument."""


class Expressions(Machine, ABC):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self.program = program
        self.scopes = Scopes(program, self.evaluate)
        self.narrowed: set[int] = set()  # The positions of the calls whose high bits are dropped.
        self._steps = 0

    @abstractmethod
    def inline(self, function: Function, arguments: Sequence[Value], used: bool = True) -> Value:
        """Execute a call of a function that the source defines."""

    def step(self, node: Node) -> None:
        """Count a node against the limit, and make its line the current one."""
        self._steps += 1
        if self._steps > limits.TRACE_STEPS:
            raise Refused(f"the kernel has more than {limits.TRACE_STEPS:,} steps with its calls inlined")
        if node.coord:
            self.line = self.program.line(node)

    def branch[T](self, condition: Term, yes: Callable[[], T], no: Callable[[], T]) -> tuple[T, T]:
        """Execute each arm where it is taken, and join."""
        other = self.state.where(terms.negate(condition))
        self.state = self.state.where(condition)
        first = yes()
        self.state, other = other, self.state
        second = no()
        self.state = flow.join([other, self.state])
        return first, second

    def test(self, node: Node) -> Term:
        return values.truth(self.evaluate(node))

    def evaluate(self, node: Node, used: bool = True) -> Value:
        """The value of an expression. It is not ``used`` if the kernel drops it."""
        self.step(node)
        match node:
            case c_ast.ID() | c_ast.ArrayRef() | c_ast.StructRef():
                return self.load(self._place(node))
            case c_ast.BinaryOp():
                return self._chain(node)
            case c_ast.Constant():
                return _literal(node)
            case c_ast.Assignment():
                return self._assignment(node)
            case c_ast.UnaryOp():
                return self._unary(node)
            case c_ast.FuncCall():
                return self._call(node, used)
            case c_ast.Cast():
                return self._cast(node)
            case c_ast.TernaryOp():
                return self._ternary(node, used)
            case c_ast.ExprList():
                return [self.evaluate(each, used and each is node.exprs[-1]) for each in node.exprs][-1]
            case c_ast.CompoundLiteral():
                type_ = self.scopes.resolve(node.type).type
                value = self.initial(type_, node.init)
                return self.load(Memory(type_)) if isinstance(type_, Array) else value
        raise Refused("an expression is not understood")

    def initial(self, type_: Type, node: Node) -> Value:
        """The value that an initializer gives an object."""
        if not isinstance(node, c_ast.InitList):
            return self._evaluate_as(node, type_)
        if isinstance(type_, Vector) and len(node.exprs) == type_.lanes:
            parts = [Field("", type_.element, 0)] * type_.lanes
        else:
            parts = list(type_.fields) if isinstance(type_, Record) and not type_.union else []
        given = _by_part(parts, node.exprs) if parts else None
        if given is None:
            for each in node.exprs:
                self.initial(UNKNOWN, each.expr if isinstance(each, c_ast.NamedInitializer) else each)
            return values.unknown(type_)
        made = {at: self.initial(parts[at].type, each) for at, each in given.items()}
        filled = (made.get(at) or values.zero(part.type) for at, part in enumerate(parts))
        return Value(type_, tuple(leaf for value in filled for leaf in value.leaves))

    def _evaluate_as(self, node: Node, type_: Type) -> Value:
        value = self.evaluate(node, type_ is not VOID)
        self._note_narrowing(node, value, type_)
        return self.convert(value, type_)

    def _note_narrowing(self, node: Node, value: Value, type_: Type) -> None:
        """Note the calls of whose results a conversion keeps only the low 32 bits."""
        pending = [node] if value.type is ULONG and type_ in (INT, UINT) else []
        while pending:
            node = pending.pop()
            if isinstance(node, c_ast.BinaryOp) and node.op in ("+", "-", "*"):
                pending += node.left, node.right
            elif isinstance(node, c_ast.FuncCall):
                self.narrowed.add(position(node.name))

    def _place(self, node: Node) -> Place:
        match node:
            case c_ast.ID():
                return self._named(node.name)
            case c_ast.ArrayRef():
                whole = self._place(node.name)
                if isinstance(whole.type, Vector):
                    return members.subscript(whole, whole.type, self.evaluate(node.subscript))
                return self._target(
                    values.binary("+", self.load(whole), self.evaluate(node.subscript)), whole
                )
            case c_ast.StructRef() if isinstance(node.name, c_ast.ExprList) and node.type == ".":
                self.escape(self.evaluate(node.name))  # Lanes of a vector literal, parsed as a comma list.
                return Value(UNKNOWN)
            case c_ast.StructRef():
                whole = self._place(node.name)
                return members.member(
                    whole if node.type == "." else self._target(self.load(whole), whole), node.field.name
                )
            case c_ast.UnaryOp(op="*"):
                whole = self._place(node.expr)
                return self._target(self.load(whole), whole)
        return self.evaluate(node)

    def _named(self, name: str) -> Place:
        meaning = self.scopes.lookup(name)
        if isinstance(meaning, Mutable):
            self.refuse(f"'{name}' is a program-scope variable that can change")
        if isinstance(meaning, Slot | Memory | Value):
            return meaning
        if name in self.program.definitions:
            raise Refused(f"the function '{name}' is used as a value")
        return builtins.named_constant(name)

    def _target(self, pointer: Value, origin: Place) -> Slot | Memory:
        if not isinstance(pointer.type, Pointer):
            raise Refused("a pointer is not understood")
        if lent := self.loans.get(pointer.leaves[0]):
            if lent.type != pointer.type.target:
                raise Refused("a pointer is converted to another type without a cast")
            return lent
        target = self.target(pointer)
        if isinstance(origin, Memory) and isinstance(origin.type, Array):  # It may lie in a packed struct.
            return target._replace(align=min(target.align, origin.align))
        return target

    def _assignable(self, node: Node) -> Slot | Memory:
        place = self._place(node)
        if isinstance(place, Value):
            raise Refused("the target of an assignment is not understood")
        return place

    def _assignment(self, node: Node) -> Value:
        value = self.evaluate(node.rvalue)
        place = self._assignable(node.lvalue)
        if node.op != "=":
            self.work[self.loop] += 1
            value = values.binary(node.op[:-1], self.load(place), value)
        else:
            self._note_narrowing(node.rvalue, value, place.type)
        return self.store(place, value)

    def _chain(self, node: Node) -> Value:
        """``a + b + c ...``, without a level of recursion for each operand."""
        links = []
        while isinstance(node, c_ast.BinaryOp):
            links.append(node)
            node = node.left
        value = self.evaluate(node)
        for link in reversed(links):
            if link.op in ("&&", "||"):
                value = self._logical(link, value)
            else:
                value = values.binary(link.op, value, self.evaluate(link.right))
            self.work[self.loop] += value.type.lanes if isinstance(value.type, Vector) else 1
        return value

    def _logical(self, node: Node, left: Value) -> Value:
        if isinstance(left.type, Vector):
            return values.logical(node.op, left, self.evaluate(node.right))
        first = values.truth(left)
        go_on = first if node.op == "&&" else terms.negate(first)
        right = self.branch(go_on, lambda: self.evaluate(node.right), lambda: left)[0]
        if not values.is_scalar(left) or not values.is_scalar(right):
            if values.is_scalar(left):  # A vector on the right is evaluated whatever is on the left.
                self.branch(
                    terms.negate(go_on),
                    lambda: self._perhaps(partial(self.evaluate, node.right)),
                    lambda: left,
                )
            return Value(UNKNOWN)
        both = [first, values.truth(right)]
        return values.boolean(terms.all_of(both) if node.op == "&&" else terms.any_of(both))

    def _perhaps(self, action: Callable[[], Value]) -> Value:
        """Do what may or may not be done."""
        return self.branch(terms.unknown_condition(), action, lambda: Value(VOID))[0]

    def _ternary(self, node: Node, used: bool) -> Value:
        test = self.evaluate(node.cond)
        condition = values.truth(test)
        arms = [partial(self.evaluate, arm, used) for arm in (node.iftrue, node.iffalse)]
        if values.is_scalar(test):
            yes, no = self.branch(condition, *arms)
        else:  # A vector selects lane by lane, from both arms. It cannot select a pointer.
            yes, no = map(self._perhaps, arms)
            if not isinstance(yes.type, Pointer) and not isinstance(no.type, Pointer):
                self.escape(Value(UNKNOWN, yes.leaves + no.leaves))
                return Value(UNKNOWN)
        type_ = values.common_type(yes.type, no.type)
        return values.choose(condition, self.convert(yes, type_), self.convert(no, type_))

    def _unary(self, node: Node) -> Value:
        match node.op:
            case "*":
                return self.load(self._place(node))
            case "&":
                return self._address(self._place(node.expr))
            case "sizeof":
                return self._size(node.expr)
            case "++" | "--" | "p++" | "p--":
                place = self._assignable(node.expr)
                old = self.load(place)
                new = self.store(place, values.binary(node.op[-1], old, values.constant(1)))
                return old if node.op[0] == "p" else new
            case "+" | "-" | "~" | "!":
                return values.unary(node.op, self.evaluate(node.expr))
        raise Refused(f"'{node.op}' is not understood")

    def _address(self, place: Place) -> Value:
        if isinstance(place, Value):
            self.escape(place)
            place = Memory(place.type)
        elif isinstance(place, Slot) and place.picks == ():
            place = Memory(place.type)
        elif isinstance(place, Slot) and place.picks and not place.index:
            return self.lend(place)
        if isinstance(place, Slot) or place.vector:
            raise Refused("an address is not understood")
        return Value(Pointer(place.type, place.space), (place.base, place.offset))

    def _size(self, node: Node) -> Value:
        """Only types and objects have a size here: the width of a computed float is not followed."""
        if isinstance(node, c_ast.Typename):
            size = self.scopes.resolve(node).type.size
        else:
            outside, self.state = self.state, self.state.where(terms.FALSE)
            place, self.state = self._place(node), outside
            size = 0 if isinstance(place, Value) else place.type.size
        return values.constant(size, ULONG) if size else values.unknown(ULONG)

    def _cast(self, node: Node) -> Value:
        type_ = self.scopes.resolve(node.to_type).type
        if not isinstance(type_, Vector) or not isinstance(node.expr, c_ast.ExprList):
            return self._evaluate_as(node.expr, type_)
        parts = [self.evaluate(each) for each in node.expr.exprs]
        converted = [
            part if isinstance(part.type, Vector) else self.convert(part, type_.element) for part in parts
        ]
        leaves = tuple(leaf for part in converted for leaf in part.leaves)
        whole = len(leaves) == type_.lanes and all(leaf.type is type_.element for leaf in leaves)
        whole = whole and self.program.operands(node) == len(parts)
        return Value(type_, leaves) if whole else values.unknown(type_)

    def _call(self, node: Node, used: bool) -> Value:
        if not isinstance(node.name, c_ast.ID):
            raise Refused("a call is not understood")
        name = node.name.name
        arguments = [self.evaluate(each) for each in (node.args.exprs if node.args else ())]
        self.step(node)
        defined = self.program.definitions.get(name, [])
        if not defined:
            return builtins.call_builtin(builtins.Call(self, name, arguments, used))
        if len(defined) == 1 and not builtins.is_builtin(name):
            return self.inline(defined[0], arguments, used)
        return self._call_overloaded(name, defined, arguments)

    def _call_overloaded(self, name: str, defined: Sequence[Function], arguments: Sequence[Value]) -> Value:
        """Only integers have types exact enough to pick an overload. Otherwise each one may be called."""
        given = [each.type for each in arguments]
        has_pointer = any(isinstance(type_, Pointer) for type_ in given)
        candidates = []
        for function in defined:
            with self.scopes.nested(function=True):
                wanted = [declared.type for _, declared in self.scopes.parameters(function.declaration)]
            if wanted == given and not has_pointer and all(each.leaves for each in arguments):
                return self.inline(function, arguments)
            if len(wanted) == len(given):
                candidates.append(partial(self.inline, function, arguments))
        if builtins.is_builtin(name) and has_pointer:
            candidates.append(partial(builtins.call_builtin, builtins.Call(self, name, arguments, True)))
        for candidate in candidates:
            self.escape(self._perhaps(candidate))
        return Value(UNKNOWN)


def _by_part(parts: Sequence[Field], given: Sequence[Node]) -> dict[int, Node] | None:
    """The initializer of each part that has one, if each is surely whole. C lets inner braces be left out."""
    names = {part.name: at for at, part in enumerate(parts)}
    found: dict[int, Node] = {}
    at = -1
    for each in given:
        at, value = at + 1, each
        if isinstance(each, c_ast.NamedInitializer):
            name = variable_of(each.name[0]) if len(each.name) == 1 else None
            at, value = names.get(name or ".", len(parts)), each.expr
        if at >= len(parts) or at in found:
            return None
        if isinstance(parts[at].type, Array | Record | Vector) and not isinstance(value, c_ast.InitList):
            return None
        found[at] = value
    return found


def _literal(node: Node) -> Value:
    if node.type == "string":
        return Value(Pointer(CHAR), (values.ELSEWHERE, values.ZERO))
    if "ll" in node.value.lower():
        return Value(LONG_LONG)
    return Value(FLOAT) if node.value == "0.0" else integer_literal(node.value) or Value(UNKNOWN)
