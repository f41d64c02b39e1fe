"""Plain pyopencl on one device, with the kernel and the sizes that splitcl is given."""

from functools import cache, cached_property
from typing import Any

import numpy as np
import pyopencl as cl

import splitcl
from benchmarks.harness import Contender
from benchmarks.machine import labelled_devices
from benchmarks.problem import Problem
from splitcl.runtime.building import build

_READ_WRITE, _IN_PLACE = cl.mem_flags.READ_WRITE, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR


@cache
def _context(device: splitcl.Device) -> cl.Context:
    """Kept by itself, since on Intel's runtime a queue does not keep its context alive."""
    return cl.Context([device.cl_device])


@cache
def queue_for(device: splitcl.Device) -> cl.CommandQueue:
    """A queue in a context of its own, which shares nothing with splitcl."""
    return cl.CommandQueue(_context(device), device.cl_device)


@cache
def _program(device: splitcl.Device, text: str, options: tuple[str, ...]) -> cl.Program:
    return build(_context(device), text, options)


def _as_tuple(sizes: Any) -> Any:
    return (sizes,) if isinstance(sizes, int) else sizes


class Plain:
    """A problem's launch on one device. The first call builds the kernel."""

    def __init__(self, problem: Problem, device: splitcl.Device) -> None:
        self._problem, self._device, self._launch = problem, device, problem.launch
        self._context, self._queue = _context(device), queue_for(device)
        self._sizes = _as_tuple(self._launch.global_size), _as_tuple(self._launch.local_size)
        self._arrays = {at: arg for at, arg in enumerate(self._launch.args) if isinstance(arg, np.ndarray)}
        self._read = [
            at for at, array in self._arrays.items() if problem.updates or not problem.is_output(array)
        ]

    def in_place(self) -> None:
        """Work in the host's own arrays, as one does on a CPU."""
        buffers = {
            at: cl.Buffer(self._context, _IN_PLACE, hostbuf=array) for at, array in self._arrays.items()
        }
        self._enqueue(buffers)
        for at in self._written:
            mapped, _ = cl.enqueue_map_buffer(
                self._queue, buffers[at], cl.map_flags.READ, 0, buffers[at].size, np.uint8, is_blocking=False
            )
            mapped.base.release(self._queue)
        self._queue.finish()
        self._problem.finish(self._launch.args)

    def copying(self) -> None:
        """Upload, launch and download, through buffers that are kept between calls."""
        for at in self._read:
            cl.enqueue_copy(self._queue, self._kept[at], self._arrays[at])
        self._run_and_read(self._kept)

    def round_trip(self) -> None:
        """Make buffers from the arrays, launch, and read back."""
        context, flags = self._context, _READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self._run_and_read({at: cl.Buffer(context, flags, hostbuf=a) for at, a in self._arrays.items()})

    def _run_and_read(self, buffers: dict[int, cl.Buffer]) -> None:
        self._enqueue(buffers)
        for at in self._written:
            cl.enqueue_copy(self._queue, self._arrays[at], buffers[at])
        self._problem.finish(self._launch.args)

    def _enqueue(self, buffers: dict[int, cl.Buffer]) -> None:
        args = [buffers.get(at, arg) for at, arg in enumerate(self._launch.args)]
        self._kernel(self._queue, *self._sizes, *args)

    @cached_property
    def _kept(self) -> dict[int, cl.Buffer]:
        return {at: cl.Buffer(self._context, _READ_WRITE, a.nbytes) for at, a in self._arrays.items()}

    @cached_property
    def _written(self) -> frozenset[int]:
        return self._launch.variant(self._device).written

    @cached_property
    def _kernel(self) -> cl.Kernel:
        variant = self._launch.variant(self._device)
        kernel = cl.Kernel(_program(self._device, variant.source.text, variant.source.options), variant.name)
        kernel.set_scalar_arg_dtypes([p.dtype if p.space == "private" else None for p in variant.parameters])
        return kernel


def plain_peers(problem: Problem, kind: str | None = None) -> list[Contender]:
    """A contender for each device, or for each of one ``kind``."""
    peers = []
    for label, device in labelled_devices().items():
        if kind in (None, device.kind):
            plain = Plain(problem, device)
            run = plain.in_place if device.kind == "cpu" else plain.copying
            peers.append(Contender(f"pyopencl {label}", run, "peer"))
    return peers
