"""From a source to all that can be known about one of its kernels before a launch."""

import re
import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field

from splitcl.errors import ArgumentValueError, Error
from splitcl.language import limits
from splitcl.language.builtins import GROUP_FUNCTIONS
from splitcl.language.limits import Unreadable
from splitcl.language.preprocessor import Ask, preprocess
from splitcl.language.rewrite import Hidden, rewrite
from splitcl.language.signature import Parameter
from splitcl.language.source import Source
from splitcl.language.syntax import Program
from splitcl.language.tokens import render
from splitcl.language.trace import Trace, trace

__all__ = ["Hidden", "Translation", "Unreadable", "translate"]

_DOUBLE = re.compile(r"(convert_|as_|atomic_)?double\d*(_rt[enpz])?")


@dataclass(frozen=True, eq=False)
class Translation:
    """One kernel, read and rewritten. Parameters are named by their positions."""

    name: str
    parameters: tuple[Parameter, ...]
    required_local_size: tuple[int, int, int] | None
    observes_groups: bool
    refusal: str | None  # Why it can never be split, whatever the arguments.
    uses_double: bool
    read: frozenset[int]
    written: frozenset[int]
    alignment: Mapping[int, int]  # What the widest access through each global or constant pointer needs.
    deciding: tuple[int, ...]  # The by-value parameters that footprints or cost may depend on.
    text: str = field(repr=False)
    hidden: tuple[Hidden, ...]
    trace: Trace = field(repr=False)


_cache: OrderedDict[tuple[str, str | None], Translation] = OrderedDict()
_cache_lock = threading.Lock()


def translate(source: Source, name: str | None, ask: Ask) -> Translation:
    """Read the kernel ``name``, or the only one.

    ``ask`` gives the values of macros that the device predefines, with None for those that it does not.
    Sources that preprocess to the same text give the same object.
    """
    try:
        tokens = preprocess(source.text, ask)
    except RecursionError:
        raise Unreadable("a condition nests too deeply") from None
    key = render(tokens), name
    with _cache_lock:
        if key in _cache:
            _cache.move_to_end(key)
            return _cache[key]
    try:
        program = Program(tokens)
        translation = _translate(program, _choose_kernel(program, name, source.label))
    except Error, Unreadable:
        raise
    except RecursionError:
        raise Unreadable("the source nests too deeply") from None
    except Exception as error:  # Only a compiler can tell what is wrong with a source that is not valid.
        raise Unreadable(f"the source is not understood ({type(error).__name__})") from error
    with _cache_lock:
        translation = _cache.setdefault(key, translation)
        if len(_cache) > limits.TRANSLATIONS:
            _cache.popitem(last=False)
    return translation


def _choose_kernel(program: Program, name: str | None, label: str) -> str:
    kernels = program.kernels()
    if name in kernels or (name is None and len(kernels) == 1):
        return name or kernels[0]
    if not kernels:
        raise ArgumentValueError(f"{label} has no kernel. Mark a function with __kernel.")
    problem = "has several kernels" if name is None else f"has no kernel named {name!r}"
    raise ArgumentValueError(f"{label} {problem}. Pass name= with one of: {', '.join(kernels)}.")


def _translate(program: Program, name: str) -> Translation:
    (kernel,) = program.definitions[name]
    traced = trace(program, kernel)
    text, hidden = rewrite(program, kernel, traced)
    called = program.called_from(name)
    words = {
        token.text
        for function in program.functions
        if function.name in called
        for token in program.tokens[function.start : function.stop]
    }
    kinds = {index: {access.kind for access in accesses} for index, accesses in traced.accesses.items()}
    return Translation(
        name=name,
        parameters=traced.parameters,
        required_local_size=_required_local_size(program, name),
        observes_groups=any(map(GROUP_FUNCTIONS.fullmatch, called - program.definitions.keys()))
        or not words.isdisjoint(("local", "__local"))
        or any(each.space == "local" for each in traced.parameters),
        refusal=traced.refusal,
        uses_double=traced.touches_double
        or bool(words & traced.double_names)
        or any(map(_DOUBLE.fullmatch, words)),
        read=frozenset(index for index, own in kinds.items() if own - {"write"}),
        written=frozenset(
            index
            for index, own in kinds.items()
            if own - {"read"} and traced.parameters[index].space == "global"
        ),
        alignment=traced.alignment,
        deciding=traced.deciding,
        text=text,
        hidden=hidden,
        trace=traced,
    )


def _required_local_size(program: Program, name: str) -> tuple[int, int, int] | None:
    attribute = program.function_attribute(name, "reqd_work_group_size")
    if attribute is None:
        return None
    x, y, z = program.numbers(attribute)
    return x, y, z
