"""Symbolic execution of statements, declarations and calls.

Every statement is executed once. A jump parks its state under the name of its target, where it later joins
the flow. A jump that finds no target ahead of it, such as a backward ``goto``, is refused.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pycparser import c_ast  # type: ignore[import-untyped]

from splitcl.language import flow, limits, terms, values
from splitcl.language.declarations import Declared
from splitcl.language.expressions import Expressions, Mutable
from splitcl.language.flow import State, Variable
from splitcl.language.limits import Refused
from splitcl.language.loops import Loop
from splitcl.language.machine import Memory, Slot
from splitcl.language.privates import Privates, Uses
from splitcl.language.syntax import Function, Node, Program, variable_of, walk
from splitcl.language.terms import Term
from splitcl.language.types import Array, Pointer, Scalar, Type, Vector, is_integer
from splitcl.language.values import BASE, Value

_LABELS = (c_ast.Case, c_ast.Default)


class _Frame(NamedTuple):
    """A call under way."""

    uses: Uses
    result: Slot
    used: bool  # Whether the caller looks at the result.


class Statements(Expressions):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._jumps: dict[str, list[State]] = {}
        self._frames: list[_Frame] = []
        self._privates = Privates(program)

    def inline(self, function: Function, arguments: Sequence[Value], used: bool = True) -> Value:
        uses = self._privates.uses(function)
        if uses is None or len(self._frames) >= limits.CALL_DEPTH:
            raise Refused(f"'{function.name}' calls itself, or calls nest more than {limits.CALL_DEPTH} deep")
        outer, line, self._jumps = self._jumps, self.line, {}
        with self._scope(function=True):
            result = _slot(self.scopes.resolve(function.declaration.type.type).type)
            self._frames.append(_Frame(uses, result, used))
            parameters = self.scopes.parameters(function.declaration)
            for (node, declared), argument in zip(parameters, arguments, strict=False):
                self.store(self._bind(node.name, declared), argument)
            self.store(result, values.unknown(result.type))
            self.execute(function.body)
            self._land("return")
        if self._jumps:
            raise Refused("a goto jumps backward or into a block")
        self._frames.pop()
        self._jumps, self.line = outer, line
        value = self.load(result)
        self.state.variables.pop(result.variable, None)
        return value

    def execute(self, node: Node | None) -> None:
        if node is None:
            return
        self.step(node)
        match node:
            case c_ast.Decl():
                self.declare(node)
            case c_ast.Typedef():
                self.scopes.define_type(node)
            case c_ast.DeclList():
                for declaration in node.decls:
                    self.execute(declaration)
            case c_ast.Compound():
                with self._scope():
                    for item in node.block_items or ():
                        self.execute(item)
            case c_ast.Label():
                self._land(f"goto {node.name}")
                self.execute(node.stmt)
            case _ if self.state.dead or isinstance(node, _LABELS):
                if any(isinstance(each, _LABELS) for each in walk(node, skip=c_ast.Switch)):
                    raise Refused("a case label stands inside another statement")
            case _:
                self._run(node)

    def _run(self, node: Node) -> None:
        match node:
            case c_ast.If():
                yes, no = node.iftrue, node.iffalse
                self.branch(self.test(node.cond), lambda: self.execute(yes), lambda: self.execute(no))
            case c_ast.For():
                with self._scope():
                    self.execute(node.init)
                    self._loop(node.cond, node.stmt, node.next)
            case c_ast.While() | c_ast.DoWhile():
                self._loop(node.cond, node.stmt, None, test_first=isinstance(node, c_ast.While))
            case c_ast.Switch():
                self._switch(node)
            case c_ast.Return():
                if node.expr:
                    self.store(self._frames[-1].result, self.evaluate(node.expr, self._frames[-1].used))
                self._jump("return")
            case c_ast.Break() | c_ast.Continue():
                self._jump(type(node).__name__.lower())
            case c_ast.Goto():
                self._jump(f"goto {node.name}")
            case c_ast.EmptyStatement() | c_ast.StaticAssert():
                pass
            case _:
                self.evaluate(node, used=False)

    def declare(self, node: Node) -> None:
        """Take in the declaration of a variable, in a function or at program scope."""
        declared = _completed(self.scopes.resolve(node), node.init)
        if node.name is None or isinstance(node.type, c_ast.FuncDecl):
            return
        lasting = not self._frames or "static" in node.storage or "extern" in node.storage
        fixed = declared.const or declared.space == "constant" or declared.type.name == "sampler_t"
        if not lasting and (lanes := self._as_vector(node, declared)):
            self._declare_lanes(node, lanes)
        elif fixed and node.init and isinstance(declared.type, Array):
            self.scopes.names[node.name] = self._table(node, declared.type)
        elif lasting and not fixed:
            self.scopes.names[node.name] = Mutable(declared.type)
        elif lasting:
            value = self.initial(declared.type, node.init) if node.init else values.unknown(declared.type)
            self.scopes.names[node.name] = Memory(value.type) if isinstance(value.type, Array) else value
        else:
            place = self._bind(node.name, declared)
            if node.init:
                self.store(place, self.initial(declared.type, node.init))
            elif isinstance(place, Slot):
                self.store(place, values.unknown(place.type, f"depends on '{node.name}', which may be unset"))

    def _as_vector(self, node: Node, declared: Declared) -> Vector | None:
        """The vector that stands for a short array of integers, if it is only ever indexed."""
        array = declared.type
        if not isinstance(array, Array) or not isinstance(array.element, Scalar) or not array.length:
            return None
        private = declared.space != "local" and node.name not in self._frames[-1].uses.decayed
        plain = not node.init or 0 < _plain_length(node.init) <= array.length
        short = is_integer(array.element) and array.length <= limits.FOLLOWED_ELEMENTS
        return Vector(array.element, array.length) if private and plain and short else None

    def _declare_lanes(self, node: Node, vector: Vector) -> None:
        place = self.scopes.names[node.name] = _slot(vector)
        self.store(place, values.unknown(vector, f"depends on '{node.name}', which may be unset"))
        if node.init:
            given = [self.initial(vector.element, each).term for each in node.init.exprs]
            self.store(place, Value(vector, (*given, *values.zero(vector).leaves[len(given) :])))

    def _table(self, node: Node, array: Array) -> Memory:
        """A constant array. If it holds integers, its reads are bounded by them."""
        element: Type = array
        while isinstance(element, Array):
            element = element.element
        entries = [self.initial(element, each) for each in _entries(node.init)]
        for entry in entries:
            self.escape(entry)
        numbers = [entry.term.number if is_integer(element) else None for entry in entries]
        if not isinstance(element, Scalar) or None in numbers:
            return Memory(array)
        return Memory(array, self.table(element, [0, *filter(None, numbers)], node.name))

    def _bind(self, name: str, declared: Declared) -> Slot | Memory:
        shared = declared.space == "local"  # Other work-items change it.
        in_memory = shared or isinstance(declared.type, Array) or name in self._frames[-1].uses.addressed
        place = Memory(declared.type, space=declared.space) if in_memory else _slot(declared.type)
        self.scopes.names[name] = place
        return place

    @contextmanager
    def _scope(self, function: bool = False) -> Iterator[None]:
        with self.scopes.nested(function) as names:
            yield
        for place in names.values():
            if isinstance(place, Slot):
                self.state.variables.pop(place.variable, None)

    def _jump(self, target: str, condition: Term = terms.TRUE) -> None:
        leaving = self.state.where(condition)
        if not leaving.dead:
            self._jumps.setdefault(target, []).append(leaving)
        self.state = self.state.where(terms.negate(condition))

    def _land(self, target: str) -> None:
        self.state = flow.join([*self._jumps.pop(target, ()), self.state])

    def _loop(self, test: Node | None, body: Node, step: Node | None, test_first: bool = True) -> None:
        outer, loop = self._jumps, self.enter_loop()
        heads = {
            variable: tuple(
                leaf if leaf.type is BASE and not replaced else loop.head(leaf)
                for leaf in self.state.variables[variable]
            )
            for variable, replaced in self._assigned([part for part in (test, body, step) if part]).items()
        }
        self.state.variables.update(heads)
        self._jumps = {}
        if test and test_first:
            self._jump("break", terms.negate(self.test(test)))
        self.execute(body)
        self._land("continue")
        self.execute(step)
        if test and not test_first:
            self._jump("break", terms.negate(self.test(test)))
        successors = {
            head: after
            for variable, leaves in heads.items()
            for head, after in zip(leaves, leaves if self.state.dead else self._leaves(variable), strict=True)
            if head.data is loop
        }
        loop.close(self.state.path[len(loop.entry) :], successors)
        exits, self._jumps, self.loop = self._jumps, outer, loop.parent
        self._leave(loop, heads, exits)

    def _leave(self, loop: Loop, heads: dict[Variable, flow.Leaves], exits: dict[str, list[State]]) -> None:
        """Go on after a loop. It is known that one of its exits is taken, but not which."""
        entry, after = loop.entry, self.state.where(terms.FALSE)
        for number, (target, states) in enumerate(exits.items(), 1):
            variables = flow.join(states).variables
            for variable in heads.keys() & variables.keys():
                variables[variable] = tuple(map(loop.final, variables[variable]))
            taken = terms.TRUE if number == len(exits) else terms.unknown_condition()
            state = State(entry, variables).where(taken)
            entry = (*entry, terms.negate(taken))
            if target == "break":
                after = state
            else:
                self._jumps.setdefault(target, []).append(state)
        self.state = after

    def _leaves(self, variable: Variable) -> flow.Leaves:
        return self.load(_whole(variable)).leaves

    def _assigned(self, parts: Sequence[Node]) -> dict[Variable, bool]:
        """The variables in scope that the nodes may change, and whether by more than a step."""
        found: dict[Variable, bool] = {}
        for node in (node for part in parts for node in walk(part)):
            if isinstance(node, c_ast.Assignment):
                target, replaced = node.lvalue, node.op == "=" and not _is_step(node)
            elif isinstance(node, c_ast.UnaryOp) and node.op[-2:] in ("++", "--"):
                target, replaced = node.expr, False
            elif isinstance(node, c_ast.UnaryOp) and node.op == "&":
                target, replaced = node.expr, True
            else:
                if self.loans and isinstance(node, c_ast.ID) and (lent := self._lent_through(node.name)):
                    found[lent.variable] = True
                continue
            name = variable_of(target)
            place = self.scopes.lookup(name or variable_of(target, subscripts=True) or "")
            if isinstance(place, Slot) and (name or not isinstance(place.type, Pointer)):
                found[place.variable] = replaced or found.get(place.variable, False)
        return {
            variable: replaced for variable, replaced in found.items() if variable in self.state.variables
        }

    def _lent_through(self, name: str) -> Slot | None:
        place = self.scopes.lookup(name)
        if isinstance(place, Slot) and isinstance(place.type, Pointer):
            return self.loans.get(self.load(place).leaves[0])
        return None

    def _switch(self, node: Node) -> None:
        subject = values.unary("+", self.evaluate(node.cond))
        items = (node.stmt.block_items or []) if isinstance(node.stmt, c_ast.Compound) else [node.stmt]
        outer = self._jumps.pop("break", None)
        entries: dict[Node, State] = {}
        for case in items:
            if isinstance(case, c_ast.Case):
                label = values.convert(self.evaluate(case.expr), subject.type)
                matches = values.truth(values.binary("==", subject, label))
                entries[case] = self.state.where(matches)
                self.state = self.state.where(terms.negate(matches))
        unmatched, self.state = self.state, self.state.where(terms.FALSE)
        with self._scope():
            for item in items:
                if isinstance(item, _LABELS):
                    self.state = flow.join([self.state, entries.get(item, unmatched)])
                for statement in item.stmts if isinstance(item, _LABELS) else [item]:
                    self.execute(statement)
        if not any(isinstance(item, c_ast.Default) for item in items):
            self._jumps.setdefault("break", []).append(unmatched)
        self._land("break")
        if outer:
            self._jumps["break"] = outer


def _is_step(assignment: Node) -> bool:
    """Whether an assignment reads ``p = p + ...``, after which a pointer is still in its array."""
    target, value = assignment.lvalue, assignment.rvalue
    adds = isinstance(value, c_ast.BinaryOp) and value.op in ("+", "-") and isinstance(value.left, c_ast.ID)
    return adds and isinstance(target, c_ast.ID) and bool(value.left.name == target.name)


def _slot(type_: Type) -> Slot:
    return _whole(Variable(type_))


def _whole(variable: Variable) -> Slot:
    return Slot(variable.type, variable, tuple(at for at, _ in enumerate(values.layout(variable.type))))


def _completed(declared: Declared, initializer: Node | None) -> Declared:
    """The declaration of an array of numbers, with the length that its initializer gives it."""
    array = declared.type
    if isinstance(array, Array) and array.length is None and isinstance(array.element, Scalar):
        return declared._replace(type=Array(array.element, _plain_length(initializer) or None))
    return declared


def _plain_length(node: Node | None) -> int:
    """The length of a list of numbers with no inner braces or designators, and otherwise 0."""
    given = node.exprs if isinstance(node, c_ast.InitList) else []
    strings = any(isinstance(each, c_ast.Constant) and each.type == "string" for each in given)
    return len(given) if given and not strings and given == list(_entries(node)) else 0


def _entries(node: Node) -> Iterator[Node]:
    """The expressions of an initializer, whatever its braces and designators."""
    if isinstance(node, c_ast.InitList):
        for each in node.exprs:
            yield from _entries(each)
    else:
        yield from _entries(node.expr) if isinstance(node, c_ast.NamedInitializer) else [node]
