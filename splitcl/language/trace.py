"""What a kernel accesses, whatever its arguments: one symbolic execution, made once for each source."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pycparser import c_ast  # type: ignore[import-untyped]

from splitcl.language import terms, values
from splitcl.language.declarations import Declared, type_name
from splitcl.language.guards import IdStyle, id_style
from splitcl.language.limits import Refused, Unreadable
from splitcl.language.loops import Loop
from splitcl.language.machine import Access, Extent, Memory
from splitcl.language.signature import Parameter, describe
from splitcl.language.statements import Statements
from splitcl.language.syntax import Function, Node, Program
from splitcl.language.terms import Term
from splitcl.language.types import LONG, LONG_LONG, Pointer, holds_double, is_integer
from splitcl.language.values import BASE, Value

_WIDEST_ALIGNMENT = 128  # Every buffer has it, and a kernel that looks at an address may count on that.


@dataclass(frozen=True)
class Trace:
    """``accesses`` has an entry for each global or constant pointer parameter."""

    parameters: tuple[Parameter, ...]
    accesses: Mapping[int, Sequence[Access]]
    alignment: Mapping[int, int]
    loops: Sequence[Loop]  # In the order in which they start.
    work: Mapping[Loop | None, int]
    followed: bool  # If not, it may cast const away unseen.
    refusal: str | None
    deciding: tuple[int, ...]
    item_functions: frozenset[str]  # Those that footprints depend on.
    touches_double: bool
    ids: IdStyle
    double_names: frozenset[str]  # The program's typedefs that stand for double precision.


def trace(program: Program, kernel: Function) -> Trace:
    machine = Statements(program)
    try:
        for node in program.declarations:
            if not isinstance(node, c_ast.FuncDef):
                machine.execute(node)
    except Refused as reason:
        raise Unreadable(f"line {machine.line}: {reason}") from None
    declared = machine.scopes.parameters(kernel.declaration)
    parameters = tuple(_parameter(*each) for each in declared)
    arrays = {
        index: each.type.target_align
        for index, (_, each) in enumerate(declared)
        if isinstance(each.type, Pointer) and each.type.space != "local"
    }
    machine.array_names.update({index: parameters[index].name for index in arrays})
    typedefs = {name: each for name, each in machine.scopes.names.items() if isinstance(each, Declared)}
    arguments = [_argument(index, each, index in arrays) for index, (_, each) in enumerate(declared)]
    followed = _execute(machine, kernel, arguments)
    accesses = _by_parameter(machine, arrays)
    every = [access for own in accesses.values() for access in own]
    guards = {term for access in every for term in access.path}
    guards.update(term for loop in machine.loops for term in loop.entry)
    inputs = _inputs(
        [*guards, *(access.offset for access in every), *(each.counter for each in machine.loops)]
    )
    is_flat = len({term.data[1] for term in inputs if term.op == "item"}) < 2
    exposed = _origins(machine.exposed)
    for index in arrays.keys() & (exposed | _origins(machine.escaped) if None in exposed else exposed):
        arrays[index] = max(arrays[index], _WIDEST_ALIGNMENT)
    return Trace(
        parameters=parameters,
        accesses=accesses,
        alignment={
            index: max([align, *(each.extent.align for each in accesses[index])])
            for index, align in arrays.items()
        },
        loops=machine.loops,
        work=machine.work,
        followed=followed,
        refusal=next(_refusals(machine, parameters, accesses), None),
        deciding=tuple(sorted({term.data[0] for term in inputs if term.op == "scalar"})),
        item_functions=frozenset(term.data[0] for term in inputs if term.op == "item"),
        touches_double=machine.touches_double,
        ids=id_style(every, machine.narrowed, flat=is_flat, loops=bool(machine.loops)),
        double_names=frozenset(name for name, each in typedefs.items() if holds_double(each.type)),
    )


def _parameter(node: Node, declared: Declared) -> Parameter:
    type_ = declared.type
    if type_ is LONG_LONG:
        raise Unreadable(f"the size of '{node.name}' depends on the device")
    if not isinstance(type_, Pointer):
        return describe(node.name, "private", type_name(node), type_, declared.const)
    if not type_.space:
        raise Unreadable(f"the pointer '{node.name}' has no address space")
    return describe(
        node.name, type_.space, type_name(node), type_.target, type_.const or type_.space == "constant"
    )


def _argument(index: int, declared: Declared, is_array: bool) -> Value:
    if isinstance(declared.type, Pointer):
        return Value(declared.type, (terms.const(index, BASE) if is_array else values.ELSEWHERE, values.ZERO))
    leaves = (
        terms.unknown(BASE, "") if leaf is BASE else Term("scalar", leaf, (), (index, offset))
        for leaf, offset in values.layout(declared.type)
    )
    return Value(declared.type, tuple(leaves))


def _execute(machine: Statements, kernel: Function, arguments: Sequence[Value]) -> bool:
    """Follow the body. False where that fails: then every array may be accessed anywhere, and a const one
    counts as written if any pointer is cast.
    """
    try:
        machine.inline(kernel, arguments)
        return True
    except Refused as reason:
        machine.refuse(str(reason))
    except Unreadable as reason:
        machine.refusal = str(reason)
    except RecursionError:
        machine.refuse("the kernel nests too deeply to follow")
    machine.forget()
    names = machine.program.called_from(kernel.name)
    casts = any(
        isinstance(node, c_ast.Cast) and isinstance(node.to_type.type, c_ast.PtrDecl)
        for function in machine.program.functions
        if function.name in names
        for node in function.nodes
    )
    anywhere = terms.unknown(LONG, "is not understood")
    for argument in arguments:
        if isinstance(argument.type, Pointer):
            for kind in ("read", "write") if casts or not argument.type.const else ("read",):
                place = Memory(LONG, argument.leaves[0], anywhere)
                machine.access(kind, place, Extent(1, _WIDEST_ALIGNMENT, (), ((0, 1),)))
    return False


def _origins(bases: Iterable[Term]) -> set[int | None]:
    """The numbers that the bases may have, with None for one of unknown origin."""
    found = terms.reachable(bases, lambda term: [each for each in term.args if each.type is BASE])
    return {term.number for term in found if not term.args}


def _by_parameter(machine: Statements, arrays: Iterable[int]) -> dict[int, list[Access]]:
    accesses: dict[int, list[Access]] = {index: [] for index in arrays}
    escaped = _origins(machine.escaped)
    for access in machine.accesses:
        origins = _origins([access.base])
        for index, own in accesses.items():
            if None in origins and index in escaped:
                offset = terms.unknown(LONG, "goes through a pointer that is not followed")
                own.append(access._replace(offset=offset, extent=access.extent._replace(sure=())))
            if index in origins:
                here = [terms.has_value(access.base, index)] if len(origins) > 1 else []
                own.append(access._replace(path=(*access.path, *here)))
    return accesses


def _inputs(roots: Iterable[Term]) -> set[Term]:
    """Every term that an evaluation of the roots may look at."""

    def inputs(term: Term) -> Iterable[Term]:
        if term.op in ("counter", "trips"):
            return tuple(term.data.regular)
        return (*term.args, *term.data.again) if term.op in ("head", "drift") else term.args

    return terms.reachable(roots, inputs)


def _refusals(
    machine: Statements, parameters: Sequence[Parameter], accesses: Mapping[int, Sequence[Access]]
) -> Iterator[str]:
    yield from (f"'{each.name}' is an image" for each in parameters if each.space == "image")
    if machine.refusal:
        yield machine.refusal
    for index, own in accesses.items():
        for access in own:
            if use := access.atomic:
                where = f"line {access.line}: {use.name} on '{parameters[index].name}'"
                if use.operation is None or not is_integer(use.type):
                    yield f"{where} depends on the order of the work-items"
                elif use.used:
                    yield f"{where} has its result used"
