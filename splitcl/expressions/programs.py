"""Places a lowered expression in a kernel template, and launches the kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from splitcl.errors import ArgumentValueError
from splitcl.expressions import dtypes
from splitcl.expressions.dtypes import DType
from splitcl.expressions.lowering import Lowered
from splitcl.expressions.operands import Bound, Layout
from splitcl.kernel import Kernel, LaunchOptions
from splitcl.shipped import shipped_source

#: Work-items in a work-group.
GROUP = 256

# Generated code may compare an integer with itself, and PoCL prints its warnings to the terminal.
_OPTIONS = "-w -cl-fp32-correctly-rounded-divide-sqrt"


@dataclass(frozen=True)
class Template:
    """A kernel around ``compute``, in which a work-group owns ``block`` consecutive elements."""

    file: str
    name: str
    block: int
    reads_only: bool = False  # it writes next to nothing

    def groups(self, size: int) -> int:
        """Return the number of work-groups that cover ``size`` elements."""
        return -(-size // self.block)


class Program:
    """An expression, cast to ``dtype``, in a template. ``support`` is the code the template needs."""

    def __init__(self, template: Template, lowered: Lowered, dtype: DType, support: str) -> None:
        self.template = template
        self.lowered = lowered
        self.kernel = Kernel(_source(template, lowered, dtype, support), template.name, options=_OPTIONS)

    def run(self, bound: Bound, layout: Layout, size: int, result: Any, options: LaunchOptions) -> None:
        """Compute ``size`` elements, and leave what the template makes of them in ``result``."""
        arguments: list[Any] = [size, result, *layout.arguments]
        arguments += [scalar(bound.values[scalar.position]) for scalar in self.lowered.scalars]
        if not size:
            return
        if self.lowered.can_fail:
            arguments.append(np.zeros(1, np.int32))
        self.kernel(*arguments, global_size=self.template.groups(size) * GROUP, local_size=GROUP, **options)
        if self.lowered.can_fail and arguments[-1][0]:
            raise ArgumentValueError(
                f"{bound.expression.text!r} raises integers to a negative integer power, so the result "
                "is not valid. Cast the base first, as in float64(x) ** y."
            )


def _source(template: Template, lowered: Lowered, dtype: DType, support: str) -> str:
    held = dtypes.register(dtype)
    macros = {
        "GROUP": GROUP,
        "BLOCK": template.block,
        "PARAMETERS": "".join(f", {kind}{name}" for name, kind in lowered.parameters.items()),
        "ARGUMENTS": "".join(f", {name}" for name in lowered.parameters),
    }
    generated = f"""{lowered.functions}

INLINE V({held}) compute(long i, long n PARAMETERS) {{
    {lowered.statements}
    return {dtypes.converted(lowered.result, lowered.dtype, dtype)};
}}
{support}
"""
    parts = [
        "#pragma OPENCL EXTENSION cl_khr_fp64 : enable" if "double" in generated else "",
        f"#define READS_ONLY {int(template.reads_only)}",
        shipped_source("vectors.h"),
        shipped_source("expression.h"),
        *(f"#define {name} {value}" for name, value in macros.items()),
        dtypes.ROUND_TO_HALF if "round_to_half" in generated else "",
        generated,
        shipped_source(template.file),
    ]
    return "\n".join(parts)
