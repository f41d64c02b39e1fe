"""A kernel's parameters as a driver reports them, for source that splitcl cannot read itself."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pyopencl as cl

from splitcl.errors import ArgumentValueError, BuildError
from splitcl.language.signature import Parameter, builtin_parameter
from splitcl.language.source import Source
from splitcl.runtime import probes
from splitcl.runtime.connection import Connection
from splitcl.runtime.programs import built

_SPACES = {
    getattr(cl.kernel_arg_address_qualifier, name.upper()): name for name in ("global", "constant", "local")
}
_SCALARS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double")
_WIDTHS = ("", "2", "3", "4", "8", "16")


def signature(
    connection: Connection, source: Source, name: str | None
) -> tuple[str, tuple[Parameter, ...], tuple[int, int, int] | None]:
    """The kernel's name, its parameters and its required work-group size."""
    program = built(connection, source.text, (*source.options, "-cl-kernel-arg-info"), cached=False)
    names = [found for found in program.kernel_names.split(";") if found]
    if name is None and len(names) == 1:
        name = names[0]
    if name is None or name not in names:
        wanted = "Pass name= to choose a kernel" if name is None else f"There is no kernel '{name}'"
        raise ArgumentValueError(f"{wanted}: {source.label} has {', '.join(names) or 'none'}.")
    kernel = cl.Kernel(program, name)
    parameters = tuple(_resolved(connection, source, _parameter(kernel, i)) for i in range(kernel.num_args))
    x, y, z = kernel.get_work_group_info(cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, connection.device)
    return name, parameters, (x, y, z) if x else None


def _parameter(kernel: cl.Kernel, index: int) -> Parameter:
    info = cl.kernel_arg_info
    ask: Callable[[cl.kernel_arg_info], Any] = partial(kernel.get_arg_info, index)
    type_name = ask(info.TYPE_NAME).rstrip("* \0")
    space = _SPACES.get(ask(info.ADDRESS_QUALIFIER), "private")
    const = bool(ask(info.TYPE_QUALIFIER) & cl.kernel_arg_type_qualifier.CONST)
    if type_name == "sampler_t":
        space = "sampler"
    elif type_name.startswith("image") and type_name.endswith("_t"):
        space = "image"
        const = ask(info.ACCESS_QUALIFIER) == cl.kernel_arg_access_qualifier.READ_ONLY
    return builtin_parameter(ask(info.NAME), space, type_name, const)


def _resolved(connection: Connection, source: Source, parameter: Parameter) -> Parameter:
    """Drivers leave a typedef's name as it is, so ask the compiler what it stands for."""
    name = parameter.type_name
    if parameter.dtype is not None or parameter.space in ("image", "sampler", "local") or name == "void":
        return parameter
    scalars = _SCALARS if connection.has_double else _SCALARS[:-1]
    types = [scalar + width for scalar in scalars for width in _WIDTHS]
    tests = " + ".join(f"{n} * __builtin_types_compatible_p({name}, {t})" for n, t in enumerate(types, 1))
    probe = (
        f"\n__kernel void splitcl_type(__global long *out) {{ out[0] = {tests}; out[1] = sizeof({name}); }}"
    )
    try:
        program = built(connection, source.text + probe, source.options)
    except BuildError:
        return parameter
    answer = probes.answers(program, "splitcl_type", connection.queues.plain, (2,))
    if not 0 < answer[0] <= len(types):
        return replace(parameter, size=int(answer[1]))
    return builtin_parameter(parameter.name, parameter.space, types[answer[0] - 1], parameter.const)
