"""What OpenCL's built-in functions compute and what they access.

A function that is not listed here, or that is handed a pointer it is not known to take, is refused.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

from splitcl.language import terms, values
from splitcl.language.limits import Refused
from splitcl.language.machine import AtomicUse, Extent, Machine, Memory
from splitcl.language.syntax import ASSEMBLY
from splitcl.language.terms import Term
from splitcl.language.types import (
    BOOL,
    BUILTIN_TYPES,
    FLOAT,
    INT,
    LONG,
    UINT,
    ULONG,
    UNKNOWN,
    VOID,
    Pointer,
    Scalar,
    Type,
    Vector,
    is_integer,
)
from splitcl.language.values import Value

GROUP_FUNCTIONS = re.compile(
    r"get_(local_\w+|group_id|num_groups|enqueued_\w+|\w*sub_group\w*)|barrier|wait_group_events"
    r"|(intel_|async_)?(work|sub)_group_\w+"
)

_MATHS_COST = 20
_MATHS = (
    r"(native_|half_)?(a?(sin|cos|tan)(h|pi)?|atan2(pi)?|cbrt|erfc?|exp(2|10|m1)?|fmod|hypot|[lt]gamma"
    r"|log(2|10|1p|b)?|pow[nr]?|remainder|rootn|r?sqrt|divide|recip)|(fast_)?normalize|smoothstep"
)
_CHEAP_MATHS = (
    "ceil|copysign|fabs|fdim|floor|fma|fmax|fmin|ldexp|mad|maxmag|minmag|nextafter|rint|round|trunc"
    "|degrees|radians|mix|step|sign|cross"
)
_ATOMIC_OPERATIONS = {
    **dict.fromkeys(("add", "sub", "inc", "dec"), "add"),
    **{name: name for name in ("min", "max", "and", "or", "xor")},
}
_LIMITS = {
    f"{scalar.name.upper()}_{end}": values.constant(number, values.promote(scalar))
    for scalar in BUILTIN_TYPES.values()
    if isinstance(scalar, Scalar) and scalar.kind in "iu"
    for end, number in (("MIN", scalar.low), ("MAX", scalar.high))
}
_CONSTANTS = {
    **{name.replace("SHORT", "SHRT"): value for name, value in _LIMITS.items()},
    "CHAR_BIT": values.constant(8),
    "true": values.constant(1, BOOL),
    "false": values.constant(0, BOOL),
    "NULL": Value(Pointer(VOID), (values.NULL, values.ZERO)),
}
_FLOAT_CONSTANT = re.compile(r"M_\w+|(FLT|DBL|HALF)_(MAX|MIN|EPSILON)|MAXFLOAT|HUGE_VALF?|INFINITY|NAN")


class Call(NamedTuple):
    machine: Machine
    name: str
    arguments: Sequence[Value]
    used: bool  # Whether the kernel looks at the result.

    @property
    def common_type(self) -> Type:
        """The type of the overload that numbers and vectors select."""
        types = [argument.type for argument in self.arguments]
        return types[0] if len(set(types)) == 1 else reduce(values.common_type, types)

    def target(self, position: int) -> Memory:
        """What a pointer argument points to."""
        if not isinstance(self.arguments[position].type, Pointer):
            raise Refused(f"the pointer given to '{self.name}' is not understood")
        return self.machine.target(self.arguments[position])

    def unknown(self, type_: Type = UNKNOWN) -> Value:
        return values.unknown(type_, f"comes from '{self.name}'")


_Rule = Callable[[Call, re.Match[str]], Value]
_RULES: list[tuple[str, _Rule, bool]] = []


def named_constant(name: str) -> Value:
    """The value of a name that the source does not declare."""
    return _CONSTANTS.get(name) or Value(FLOAT if _FLOAT_CONSTANT.fullmatch(name) else UNKNOWN)


def is_builtin(name: str) -> bool:
    return _find(name) is not None


def call_builtin(call: Call) -> Value:
    found = _find(call.name)
    if found is None:
        raise Refused("it holds inline assembly" if call.name == ASSEMBLY else f"'{call.name}' is not known")
    rule, match, takes_pointers = found
    if not takes_pointers and any(isinstance(argument.type, Pointer) for argument in call.arguments):
        raise Refused(f"'{call.name}' is given a pointer")
    call.machine.work[call.machine.loop] += 1
    return rule(call, match)


@lru_cache(maxsize=1024)
def _find(name: str) -> tuple[_Rule, re.Match[str], bool] | None:
    for pattern, rule, takes_pointers in _RULES:
        if match := re.fullmatch(pattern, name):
            return rule, match, takes_pointers
    return None


def _rule(pattern: str, pointers: bool = False) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        _RULES.append((pattern, rule, pointers))
        return rule

    return register


def _item(name: str, dimension: int) -> Value:
    return values.integer(Term("item", ULONG, (), (name, dimension)))


@_rule("get_(?:enqueued_)?(global_(?:id|size|offset)|local_(?:id|size)|group_id|num_groups)")
def _work_item(call: Call, match: re.Match[str]) -> Value:
    dimension = values.convert(call.arguments[0], UINT).term
    if dimension.number is not None:
        return _item(match[1], dimension.number)
    result = _item(match[1], 3)
    for number in range(3):
        result = values.choose(terms.has_value(dimension, number), _item(match[1], number), result)
    return result


@_rule("get_(global|local)_linear_id")
def _linear_id(call: Call, match: re.Match[str]) -> Value:
    result = values.constant(0, ULONG)
    for dimension in (2, 1, 0):
        index = _item(f"{match[1]}_id", dimension)
        if match[1] == "global":
            index = values.binary("-", index, _item("global_offset", dimension))
        result = values.binary("+", values.binary("*", result, _item(f"{match[1]}_size", dimension)), index)
    return result


@_rule("get_work_dim")
def _work_dim(call: Call, match: re.Match[str]) -> Value:
    return values.convert(_item("work_dim", 0), UINT)


@_rule("min|max|clamp")
def _extreme(call: Call, match: re.Match[str]) -> Value:
    type_, (first, second, *_) = call.common_type, call.arguments
    if call.name != "clamp":
        return values.lanewise(call.name, type_, first, second)
    return values.lanewise("min", type_, values.lanewise("max", type_, first, second), call.arguments[2])


@_rule("mul24|mad24")
def _multiply(call: Call, match: re.Match[str]) -> Value:
    """There are overloads for ``int`` and ``uint`` alone, and any argument that matches one selects it."""
    type_ = call.common_type
    if is_integer(type_):
        type_ = UINT if any(each.type is UINT for each in call.arguments) else INT
    product = values.lanewise("mul24", type_, *call.arguments[:2])
    return product if call.name == "mul24" else values.lanewise("+", type_, product, call.arguments[2])


@_rule("abs")
def _magnitude(call: Call, match: re.Match[str]) -> Value:
    (value,) = call.arguments
    if not is_integer(value.type) or f"u{value.type.name}" not in BUILTIN_TYPES:
        return value if is_integer(value.type) else call.unknown()
    wide = values.convert(value, LONG)
    magnitude = values.lanewise("max", LONG, wide, values.unary("-", wide))
    return values.convert(magnitude, BUILTIN_TYPES[f"u{value.type.name}"])


@_rule("select")
def _select(call: Call, match: re.Match[str]) -> Value:
    no, yes, test = call.arguments
    if no.type != yes.type or not isinstance(no.type, Scalar | Vector):
        return call.unknown()
    if isinstance(no.type, Vector) and len(test.leaves) == len(no.leaves):
        return Value(
            no.type,
            tuple(map(terms.select, map(values.top_bit, test.leaves), yes.leaves, no.leaves, strict=False)),
        )
    if not values.is_scalar(test) or isinstance(no.type, Vector):
        return call.unknown(no.type)
    return values.convert(values.choose(values.truth(test), yes, no), no.type)


@_rule(r"(convert|as)_((?:u?(?:char|short|int|long)|half|float|double)\d*)(_sat)?(?:_rt[enpz])?")
def _conversion(call: Call, match: re.Match[str]) -> Value:
    type_, (value,) = BUILTIN_TYPES.get(match[2], UNKNOWN), call.arguments
    targets = [leaf for leaf, _ in values.layout(type_)]
    if match[3] or len(targets) != len(value.leaves) or not isinstance(value.type, Scalar | Vector):
        return call.unknown(type_)
    return Value(type_, tuple(map(terms.convert, value.leaves, targets, strict=False)))


@_rule(f"({_MATHS})|{_CHEAP_MATHS}")
def _maths(call: Call, match: re.Match[str]) -> Value:
    call.machine.work[call.machine.loop] += _MATHS_COST if match[1] else 0
    floats = [each.type for each in call.arguments if not each.leaves] or [FLOAT]
    return call.unknown(reduce(values.common_type, floats))


@_rule("dot|(fast_)?(length|distance)")
def _geometry(call: Call, match: re.Match[str]) -> Value:
    call.machine.work[call.machine.loop] += _MATHS_COST // 2
    type_ = call.common_type
    return call.unknown(
        type_.element if isinstance(type_, Vector) else UNKNOWN if is_integer(type_) else type_
    )


@_rule("any|all")
def _across_lanes(call: Call, match: re.Match[str]) -> Value:
    (value,) = call.arguments
    if not isinstance(value.type, Vector) or not value.leaves:
        return call.unknown(INT)
    join = terms.any_of if call.name == "any" else terms.all_of
    return values.boolean(join(map(values.top_bit, value.leaves)))


@_rule(r"is(finite|inf|nan|normal|(not)?equal|(greater|less)(equal)?|lessgreater|(un)?ordered)|signbit")
def _predicate(call: Call, match: re.Match[str]) -> Value:
    return call.unknown(INT if all(map(values.is_scalar, call.arguments)) else UNKNOWN)


@_rule("fract|modf|sincos|frexp|lgamma_r|remquo", pointers=True)
def _two_results(call: Call, match: re.Match[str]) -> Value:
    target = call.target(-1)
    call.machine.store(target, call.unknown(target.type))
    call.machine.work[call.machine.loop] += _MATHS_COST
    return call.unknown()


@_rule(r"v(load|store)(a?)(_half)?(2|3|4|8|16)?(?:_rt[enpz])?", pointers=True)
def _vector_access(call: Call, match: re.Match[str]) -> Value:
    target, lanes = call.target(-1), int(match[4] or 1)
    if not isinstance(target.type, Scalar):
        raise Refused(f"the pointer given to '{call.name}' is not understood")
    size = target.type.size
    stride = size * (4 if match[2] and lanes == 3 else lanes)
    extent = Extent(stride, stride if match[2] else size, ((0, size * lanes),), ((0, stride),))
    place = target._replace(offset=values.advance(target.offset, call.arguments[-2], stride))
    call.machine.access("read" if match[1] == "load" else "write", place, extent)
    element = FLOAT if match[3] else target.type
    return call.machine.content(place._replace(type=Vector(element, lanes) if lanes > 1 else element))


@_rule("__builtin_nontemporal_store", pointers=True)
def _streaming_store(call: Call, match: re.Match[str]) -> Value:
    call.machine.store(call.target(1), call.arguments[0])
    return call.unknown()


@_rule("async_work_group_(strided_)?copy", pointers=True)
def _group_copy(call: Call, match: re.Match[str]) -> Value:
    """A loop over the elements. The stride, if any, is that of the side in global memory."""
    machine, (destination, source) = call.machine, (call.target(0), call.target(1))
    outside, loop = machine.state, machine.enter_loop()
    more = terms.less(loop.counter, values.convert(call.arguments[2], ULONG).term)
    loop.close([more], {})
    machine.state = outside.where(more)
    index = values.integer(loop.counter)
    if match[1]:
        index = values.binary("*", index, values.convert(call.arguments[3], ULONG))
    kind, place = ("read", source) if destination.space == "local" else ("write", destination)
    offset = values.advance(place.offset, index, place.type.size)
    machine.access(kind, place._replace(offset=offset), place.extent)
    machine.state, machine.loop = outside, loop.parent
    return call.unknown()


@_rule(
    r"atomic_work_item_fence|(read_|write_)?mem_fence|barrier|wait_group_events|(__builtin_)?prefetch|printf",
    pointers=True,
)
def _no_access(call: Call, match: re.Match[str]) -> Value:
    return call.unknown()


@_rule(
    r"atom(?:ic)?_(?:fetch_)?(add|sub|inc|dec|min|max|and|x?or|(?:cmp)?xchg|init|load|store|exchange"
    r"|compare_exchange_(?:strong|weak)|flag_(?:test_and_set|clear))(?:_explicit)?",
    pointers=True,
)
def _atomic(call: Call, match: re.Match[str]) -> Value:
    target = call.target(0)
    use = AtomicUse(call.name, _ATOMIC_OPERATIONS.get(match[1]), target.type, call.used)
    call.machine.access("atomic", target, target.extent, use)
    call.machine.work[call.machine.loop] += _MATHS_COST
    if match[1].startswith("compare_exchange"):
        expected = call.target(1)
        call.machine.load(expected)
        call.machine.store(expected, call.unknown(expected.type))
    return call.unknown(UNKNOWN if match[1].startswith(("compare", "flag")) else target.type)


@_rule(
    r"abs_diff|(add|sub|mad)_sat|r?hadd|clz|ctz|popcount|(mad|mul)_hi|rotate|upsample|bitselect|shuffle2?|ilogb"
    r"|nan|(read|write)_image(f|u?i|h)|get_image_\w+|get_\w*sub_group\w*|(intel_)?(work|sub)_group_\w+"
    r"|amd_(bitalign|bytealign|bfe|bfm|m?q?sad\w*|(un)?pack\d?|lerp|(min|max|median)3)"
    r"|__builtin_(expect|popcount|clz|ctz)"
)
def _unfollowed(call: Call, match: re.Match[str]) -> Value:
    return call.unknown()
