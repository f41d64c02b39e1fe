"""Calls a function in a fresh interpreter, so that a driver that crashes or hangs takes only that with it."""

import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from loguru import logger

from splitcl.reporting.plain import plain

_CACHES = ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
_START = "import sys; from splitcl.diagnostics.child import serve; serve(*sys.argv[1:])"


class Outcome(NamedTuple):
    """What the function returned, after a trip through JSON; or why it did not return."""

    value: Any
    failure: str | None


def call(
    function: Callable[..., object], *args: object, timeout: float, empty_cache: bool = False
) -> Outcome:
    """Call a module-level function, with arguments that JSON can carry."""
    name = f"{function.__module__}:{function.__name__}"
    logger.debug("calling {}{} in a child process", name, args)
    with tempfile.TemporaryDirectory(prefix="splitcl-", ignore_cleanup_errors=True) as folder:
        # Drivers print what they like, so the answer comes in a file.
        answer, log = Path(folder, "answer.json"), Path(folder, "log")
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        if empty_cache:
            environment |= dict.fromkeys(_CACHES, folder) | {"PYOPENCL_NO_CACHE": "1"}
        command = [sys.executable, "-P", "-c", _START, name, json.dumps(args), str(answer)]
        try:
            with log.open("wb") as output:
                status = subprocess.call(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=environment,
                    timeout=timeout,
                )
        except subprocess.TimeoutExpired:
            return Outcome(None, f"no answer within {timeout:g} s")
        if status == 0 and answer.exists():
            return Outcome(*json.loads(answer.read_text()))
        last_lines = log.read_text(errors="replace").strip().splitlines()[-3:]
        return Outcome(None, ": ".join(filter(None, [_ending(status), " ".join(last_lines)[-400:]])))


def serve(name: str, args: str, answer: str) -> None:
    """The child's side of ``call``."""
    _forbid_core_dumps()
    module, function = name.split(":")
    try:
        outcome = Outcome(plain(getattr(importlib.import_module(module), function)(*json.loads(args))), None)
    except Exception as error:
        outcome = Outcome(None, " ".join(str(error).split()) or type(error).__name__)
    Path(answer).write_text(json.dumps(outcome))
    os._exit(0)  # releasing a broken context may hang


def _forbid_core_dumps() -> None:
    """A crash is an answer here, and its dump could be as large as the largest buffer."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _ending(status: int) -> str:
    if -status in set(signal.Signals):
        return f"the process crashed with {signal.Signals(-status).name}"
    return f"the process ended with status {status}"
