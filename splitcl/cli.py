"""The ``splitcl`` command. Each subcommand prints what one call of ``splitcl.diagnostics`` returns."""

import functools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import pyopencl as cl
from loguru import logger

from splitcl import diagnostics
from splitcl.diagnostics.result import Result
from splitcl.errors import Error
from splitcl.reporting import figures
from splitcl.reporting.document import printable

_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


def _enable_log(_context: click.Context, _parameter: click.Parameter, verbose: bool) -> None:
    if verbose:
        logger.enable("splitcl")


def _check_folder(_context: click.Context, _parameter: click.Parameter, path: Path | None) -> Path | None:
    """Fail before the measuring, not after it."""
    if path is not None and not path.parent.is_dir():
        raise click.ClickException(printable(f"Cannot write '{path}': there is no folder '{path.parent}'."))
    return path


_verbose = click.option(
    "-v", "--verbose", is_flag=True, expose_value=False, callback=_enable_log, help="Log to stderr."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="splitcl")
@_verbose
def main() -> None:
    """Run one OpenCL kernel across every CPU and GPU, and see what this machine's drivers really do."""


def _command(function: Callable[..., Result]) -> click.Command:
    """Add a subcommand with the common options. It prints its result, or its error on one line."""

    @main.command()
    @click.option("--devices", "spec", metavar="SPEC", help="Such as 'cpu,gpu', 'cpu/2', an index or a name.")
    @click.option("--json", "as_json", is_flag=True, help="Print JSON in place of tables.")
    @_verbose
    @functools.wraps(function)
    def command(as_json: bool, **options: Any) -> None:
        try:
            result = function(**options)
        except (Error, cl.Error, OSError, MemoryError) as error:
            logger.opt(exception=error).debug("the command failed")
            raise click.ClickException(printable(" ".join(str(error).split()))) from error
        click.echo(json.dumps(result.to_dict(), indent=2) if as_json else str(result))
        if not result.ok:
            sys.exit(1)

    return command


@_command
def devices(spec: str | None) -> Result:
    """List the devices, and those that are left out."""
    return diagnostics.list_devices(spec)


@_command
@click.option("--plot", type=_FILE, callback=_check_folder, help="Draw the timeline to this file.")
@click.option("--trace", type=_FILE, callback=_check_folder, help="Write a Perfetto trace to this file.")
def demo(spec: str | None, plot: Path | None, trace: Path | None) -> Result:
    """Split a computation, verify it and print the report."""
    if plot:
        figures.check_destination(plot)
    result = diagnostics.demo(spec)
    if plot:
        result.report.plot(plot)
    if trace:
        result.report.save_trace(trace)
    return result


@_command
def addresses(spec: str | None) -> Result:
    """Show where each device finds its part of one buffer."""
    return diagnostics.addresses(spec)


@_command
@click.option("--plot", type=_FILE, callback=_check_folder, help="Draw the bandwidths to this file.")
def memory(spec: str | None, plot: Path | None) -> Result:
    """Measure memory flags, transfers and the largest buffer."""
    if plot:
        figures.check_destination(plot)
    result = diagnostics.memory(spec)
    if plot:
        result.plot(plot)
    return result


@_command
def doctor(spec: str | None) -> Result:
    """Test every driver and device, and say how to mend them."""
    return diagnostics.doctor(spec)
