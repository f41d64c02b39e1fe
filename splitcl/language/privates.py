"""Which private variables nothing can change unseen, so that their values can be followed.

Taking a variable's address puts it in memory, where nothing is known, unless the address is only *lent*:
given straight to a helper that does no more than look through it, or lend it on. Names stand for variables,
so a doubt about one variable falls on all of its name in the function.
"""

from typing import NamedTuple

from pycparser import c_ast  # type: ignore[import-untyped]

from splitcl.language.builtins import is_builtin
from splitcl.language.syntax import Function, Node, Program, variable_of


class Uses(NamedTuple):
    """How a function uses its names."""

    addressed: frozenset[str]  # Their addresses are taken, and not only lent.
    kept: frozenset[str]  # They are used otherwise than as `*p`, `p->x`, `p[0]` or a loan.
    decayed: frozenset[str]  # They are used otherwise than as `a[i]`.


class Privates:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._uses: dict[Function, Uses | None] = {}

    def uses(self, function: Function) -> Uses | None:
        """None while the function is being examined, as happens if it calls itself."""
        if function not in self._uses:
            self._uses[function] = None
            self._uses[function] = self._examine(function.nodes)
        return self._uses[function]

    def _examine(self, nodes: list[Node]) -> Uses:
        lent, fields, looked_through, subscripted = set(), set(), set(), set()
        names, addresses = [], []
        for node in nodes:
            match node:
                case c_ast.ID():
                    names.append(node)
                case c_ast.ArrayRef():
                    subscripted.add(node.name)
                    if isinstance(node.subscript, c_ast.Constant) and node.subscript.value == "0":
                        looked_through.add(node.name)
                case c_ast.StructRef():
                    fields.add(node.field)
                    if node.type == "->":
                        looked_through.add(node.name)
                case c_ast.UnaryOp(op="*"):
                    looked_through.add(node.expr)
                case c_ast.UnaryOp(op="&"):
                    addresses.append(node)
                case c_ast.FuncCall():
                    lent.update(self._loans(node))
        pointed_into = {_pointer_of(node.expr) for node in addresses}
        safe = (looked_through | lent | fields) - pointed_into
        indexed = (subscripted | fields) - pointed_into
        return Uses(
            frozenset(name for node in addresses if node not in lent and (name := variable_of(node.expr))),
            frozenset(node.name for node in names if node not in safe),
            frozenset(node.name for node in names if node not in indexed),
        )

    def _loans(self, call: Node) -> list[Node]:
        """The arguments of a call that the callee does not keep."""
        name = variable_of(call.name) or ""
        defined = self._program.definitions.get(name, [])
        if len(defined) != 1 or is_builtin(name) or not call.args or not defined[0].declaration.type.args:
            return []
        uses = self.uses(defined[0])
        pairs = zip(call.args.exprs, defined[0].declaration.type.args.params, strict=False)
        return [argument for argument, parameter in pairs if uses and parameter.name not in uses.kept]


def _pointer_of(node: Node) -> Node:
    """The ``p`` of ``*p``, ``p->a`` or ``p[i]``, or of a field of these."""
    while isinstance(node, c_ast.StructRef) and node.type == ".":
        node = node.name
    if isinstance(node, c_ast.StructRef | c_ast.ArrayRef):
        return node.name
    return node.expr if isinstance(node, c_ast.UnaryOp) else None
