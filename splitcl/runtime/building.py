"""The one place where source goes to a device's compiler."""

import threading
import warnings
from collections.abc import Sequence

import pyopencl as cl

_lock = threading.Lock()  # warning filters are global


def build(context: cl.Context, text: str, options: Sequence[str] = (), *, cached: bool = True) -> cl.Program:
    """Build a program, without the warning that pyopencl makes of a successful build's log.

    A program from pyopencl's binary cache has no argument information; ``cached=False`` avoids that cache.
    """
    with _lock, warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        program = cl.Program(context, text)
        quoted = [f'"{option}"' if " " in option else option for option in options]
        program.build(quoted, cache_dir=None if cached else False)  # type: ignore[arg-type]
        return program
