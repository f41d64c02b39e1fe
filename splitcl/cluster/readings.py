"""Every way in which a device might read a source, found without asking a device.

A condition can test what a driver predefines, and a graph is built before it is known which devices will run
it. So the source is read under each plausible answer, and planned for all of those readings together. A worker
whose device answers in some other way compares its own footprints with the planned ones.
"""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from splitcl.errors import Error, SourceError
from splitcl.execution.recipe import Variant, understood, with_device_macros
from splitcl.language.source import Source
from splitcl.language.translation import Translation, Unreadable, translate

Answers = dict[str, int | None]

_MOST_COMBINATIONS = 64
_DEVICE_KINDS = ((False, 1), (True, 1), (True, 8), (True, 16))  # SPLITCL_CPU and SPLITCL_WIDTH
_VERSIONS = (300, 200, 120, 110)
_DRIVER_NAME = re.compile(r"(_|cl_|cles_|CL_|CLK_|FP_|M_|FLT_|DBL_|HALF_|POCL_|INTEL_|NV_|AMD_)\w*")
_VERSION_NAME = re.compile(r"CL_VERSION_(\d)_(\d)")


@lru_cache(maxsize=256)
def readings(source: Source, name: str | None) -> tuple[Variant, ...]:
    """The distinct variants. A reading that fails, as one that ends in ``#error`` does, runs nowhere."""
    sources = dict.fromkeys(with_device_macros(source, *kind) for kind in _DEVICE_KINDS)
    found: dict[Translation, Variant] = {}
    failures: list[Exception] = []
    for each in sources:
        for outcome in _explore(each, name):
            if isinstance(outcome, Translation):
                found.setdefault(outcome, understood(each, outcome))
            else:
                failures.append(outcome)
    if found:
        return tuple(found.values())
    if isinstance(failures[0], Error):
        raise failures[0]
    raise SourceError(
        f"{source.label} cannot be split by block, because it is not understood ({failures[0]}). Call the "
        "kernel on NumPy arrays, where it runs unsplit, and where a compiler reports any mistake in it."
    )


def _explore(source: Source, name: str | None) -> Iterator[Translation | Exception]:
    """Read once with no macro defined, which shows the names that are tested, and then with other answers."""
    asked: set[str] = set()

    def read(answers: Answers) -> Translation | Exception:
        def ask(names: Sequence[str]) -> Mapping[str, int | None]:
            asked.update(names)
            return answers

        try:
            return translate(source, name, ask)
        except (Unreadable, Error) as error:
            return error

    yield read({})
    choices = {macro: _values(macro, source.text) for macro in sorted(asked) if _DRIVER_NAME.fullmatch(macro)}
    if choices:
        yield from map(read, _combinations(choices))


def _values(macro: str, text: str) -> Sequence[int | None]:
    """What drivers may define a macro as."""
    if macro in ("__OPENCL_VERSION__", "__OPENCL_C_VERSION__"):
        return _VERSIONS
    if version := _VERSION_NAME.fullmatch(macro):
        value = int(version[1]) * 100 + int(version[2]) * 10
        return (value,) if value <= 120 else (value, None)
    compared = {int(number) for number in re.findall(rf"\b{macro}\s*[<>=!]=?\s*(\d+)", text)}
    return (*sorted({1, *compared, *(number + 1 for number in compared)}, reverse=True), None)


def _combinations(choices: Mapping[str, Sequence[int | None]]) -> Iterator[Answers]:
    """All of them; or, if they are many, those one change away from all defined and from all undefined."""
    if math.prod(map(len, choices.values())) <= _MOST_COMBINATIONS:
        for values in itertools.product(*choices.values()):
            yield dict(zip(choices, values, strict=True))
        return
    for end in (0, -1):
        base = {macro: options[end] for macro, options in choices.items()}
        for macro, options in choices.items():
            yield from ({**base, macro: value} for value in options)
