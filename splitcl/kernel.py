"""``Kernel``: joins the stages of a launch, and holds no logic of theirs."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.execution import outcome
from splitcl.execution.check import run_checked
from splitcl.execution.job import Call, prepare
from splitcl.execution.launch import Launch
from splitcl.execution.recipe import MustRunUnsplit, recipe_for
from splitcl.execution.shortcut import Shortcut, shortcut_for
from splitcl.language.source import Source
from splitcl.planning.geometry import Sizes
from splitcl.planning.plan import Plan
from splitcl.planning.reaches import AccessFunction, calling
from splitcl.reporting.report import Report
from splitcl.runtime.devices import DeviceSpec, default_spec
lazy from splitcl.cluster.lazy import lazy

Memory = Literal["auto", "sub-buffer", "copy"]
Access = Mapping[str, AccessFunction]

_MOST_SHORTCUTS = 64


class LaunchOptions(TypedDict, total=False):
    """The options that functions built on ``Kernel`` pass through to it."""

    devices: DeviceSpec
    shares: Sequence[float] | None
    memory: Memory
    progress: bool


class Kernel:
    """An OpenCL C kernel, to be run across devices. It is built on first use, picklable and thread-safe.

    Parameters
    ----------
    source : str
        OpenCL C. Included files are read now.
    name : str, optional
        Needed when the source has several kernels.
    options : str or list of str, optional
        Build options, such as ``"-D N=4 -I include"``.
    access : dict, optional
        For an array whose ranges the source cannot show, a function from a half-open range of global ids in
        the last dimension to the half-open range of flat elements that those work-items may read or write.

    Examples
    --------
    >>> import numpy as np, splitcl
    >>> double = splitcl.Kernel("__kernel void double_(__global int *x) { x[get_global_id(0)] *= 2; }")
    >>> x = np.arange(4, dtype=np.int32)
    >>> report = double(x, global_size=x.size)
    >>> x.tolist()
    [0, 2, 4, 6]
    """

    def __init__(
        self,
        source: str | Source,
        name: str | None = None,
        *,
        options: str | Sequence[str] = (),
        access: Access | None = None,
    ) -> None:
        if not isinstance(source, str | Source):
            raise ArgumentTypeError(
                f"source is a {type(source).__name__}. Pass a str, or use Kernel.from_file."
            )
        if access is not None and not (isinstance(access, Mapping) and all(map(callable, access.values()))):
            raise ArgumentTypeError(
                "access must map array names to functions: (start, stop) -> (first, end)."
            )
        self.source = source if isinstance(source, Source) else Source.from_text(source, options)
        self.name = name
        self.access = dict(access or {})
        self._recipe = recipe_for(self.source, name)
        self._declared = tuple(self.access)
        self._shortcuts: dict[object, Shortcut] = {}

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        name: str | None = None,
        *,
        options: str | Sequence[str] = (),
        access: Access | None = None,
    ) -> Kernel:
        """Read a ``.cl`` file. Its own folder is searched for includes."""
        return cls(Source.from_file(Path(path), options), name, access=access)

    def with_access(self, access: Access | None) -> Kernel:
        """The same kernel with other access functions. It shares this one's programs and measured rates."""
        kernel = Kernel(self.source, self.name, access=access)
        kernel._shortcuts = self._shortcuts
        return kernel

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.source, self.name, self.access)

    def __repr__(self) -> str:
        return f"Kernel({self.name or ''!r}, from {self.source.label})"

    def __call__(
        self,
        *args: Any,
        global_size: Sizes,
        local_size: Sizes | None = None,
        global_offset: Sizes | None = None,
        devices: DeviceSpec = None,
        shares: Sequence[float] | None = None,
        memory: Memory = "auto",
        check: bool = False,
        progress: bool = False,
    ) -> Report:
        """Run the kernel, and wait for it. Arrays that it writes are updated in place.

        Parameters
        ----------
        *args
            NumPy arrays or ``Array`` objects, scalars, ``pyopencl.LocalMemory``, or None for a null pointer.
        global_size, local_size, global_offset : int or tuple of int
            As in pyopencl.
        devices : str or list of Device, optional
            See ``splitcl.devices``.
        shares : sequence of float, optional
            A fixed split in device order, in place of the adaptive one.
        memory : {"auto", "sub-buffer", "copy"}
            Whether devices that share the host's memory work in place, or get copies as a discrete GPU does.
        check : bool
            Run on copies, and compare with unsplit runs before any array is changed.
        progress : bool
            Show a bar if the launch is long.
        """
        if calling.active:
            raise ArgumentValueError("An access function cannot launch kernels. Use NumPy in it.")
        try:
            chosen = default_spec() if devices is None else devices
            key: object = (global_size, local_size, global_offset, chosen, shares, memory, self._declared)
            try:
                shortcut = self._shortcuts.get(key)
            except TypeError:
                key = _hashable(key)
                shortcut = self._shortcuts.get(key)
            if shortcut is not None and not check and (report := shortcut.run(args)) is not None:
                return report
            call = Call(args, global_size, local_size, global_offset, devices, shares, memory)
            return self._run(call, key, check, progress)
        except KeyboardInterrupt as interrupt:
            if not hasattr(interrupt, "done"):
                outcome.annotate_whole(interrupt, global_size, global_offset, done=False)
            raise

    def _run(self, call: Call, key: object, check: bool, progress: bool) -> Report:
        began = time.perf_counter()
        while True:
            job = prepare(self._recipe, self.access, call)
            try:
                if check:
                    return run_checked(job, began, progress=progress)
                launch = Launch(job, began, may_pin=True)
                report = launch.run(progress=progress)
                if key is not None and (shortcut := shortcut_for(launch, call.args)):
                    if len(self._shortcuts) >= _MOST_SHORTCUTS:
                        self._shortcuts.clear()
                    self._shortcuts[key] = shortcut
                return report
            except MustRunUnsplit:
                continue
            except KeyboardInterrupt as interrupt:
                if job.finished:
                    outcome.annotate_whole(interrupt, call.global_size, call.global_offset, done=True)
                raise

    def plan(
        self,
        *args: Any,
        global_size: Sizes,
        local_size: Sizes | None = None,
        global_offset: Sizes | None = None,
        devices: DeviceSpec = None,
        shares: Sequence[float] | None = None,
        memory: Memory = "auto",
        check: bool = False,
        progress: bool = False,
    ) -> Plan:
        """Check and plan a launch without running it. Print the result to see the ranges and merge rules."""
        call = Call(args, global_size, local_size, global_offset, devices, shares, memory)
        return prepare(self._recipe, self.access, call).plan

    def lazy(
        self,
        *args: Any,
        global_size: Sizes,
        local_size: Sizes | None = None,
        global_offset: Sizes | None = None,
        devices: DeviceSpec = None,
        shares: Sequence[float] | None = None,
        memory: Memory = "auto",
        check: bool = False,
        progress: bool = False,
    ) -> Any:
        """Describe the launch on Dask arrays, and leave the inputs unchanged.

        Returns the arrays that the kernel writes, as lazy Dask arrays: one alone, or several as a tuple in
        parameter order. ``devices``, ``shares`` and ``memory`` apply to each task, on its worker.
        """
        return lazy(self, Call(args, global_size, local_size, global_offset, devices, shares, memory), check)


def _hashable(key: Any) -> object:
    """The key with its lists as tuples; or None, under which no shortcut is kept."""
    key = tuple(tuple(part) if type(part) is list else part for part in key)
    try:
        hash(key)
    except TypeError:
        return None
    return key


def _restore(source: Source, name: str | None, access: Access) -> Kernel:
    return Kernel(source, name, access=access)
