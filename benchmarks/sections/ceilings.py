"""What the hardware allows."""

from functools import partial

import numpy as np
import pyopencl as cl

import splitcl
from benchmarks import data
from benchmarks.data import Data, Output
from benchmarks.harness import Bench, Case, Contender
from benchmarks.machine import labelled_devices
from benchmarks.peers.opencl import queue_for


def run(bench: Bench) -> None:
    """Host memory (bytes read plus written), and each GPU's link, from ordinary and from pinned arrays."""
    source = data.uniform(bench.pick(quick=10**5, cpu=2**27, gpu=2**27), 0, 1)
    output = Output(data.filled(source.shape), source.take, rtol=0, atol=0)
    copies = {"1 thread": np.copyto, "all threads": data.copy}
    bench.compare(
        Case("host memory", source.size, 2 * source.nbytes, output.reset, output.verify),
        [Contender(name, partial(copy, output.array, source), "reference") for name, copy in copies.items()],
    )
    for label, device in labelled_devices().items():
        if device.kind == "gpu":
            _link(bench, f"{label} link, ordinary", device, source, output, both_ways=False)
            context, flags = queue_for(device).context, cl.mem_flags.USE_HOST_PTR
            pins = [cl.Buffer(context, flags, hostbuf=array) for array in (source, output.array)]
            _link(bench, f"{label} link, pinned", device, source, output, both_ways=True)
            for pin in pins:
                pin.release()


def _link(
    bench: Bench, name: str, device: splitcl.Device, source: Data, output: Output, *, both_ways: bool
) -> None:
    up = queue_for(device)
    down = cl.CommandQueue(up.context)
    arriving, leaving = (cl.Buffer(up.context, cl.mem_flags.READ_WRITE, source.nbytes) for _ in range(2))
    cl.enqueue_copy(up, leaving, source)
    upload = partial(cl.enqueue_copy, up, arriving, source)
    download = partial(cl.enqueue_copy, down, output.array, leaving)
    read_back = partial(cl.enqueue_copy, up, output.array, arriving)

    def exchange() -> None:
        events = [upload(is_blocking=False), download(is_blocking=False)]
        up.flush()
        down.flush()
        cl.wait_for_events(events)

    bench.compare(
        Case(name, source.size, source.nbytes, output.reset, output.verify),
        [
            Contender("upload", upload, "reference", collect=read_back),
            Contender("download", download, "reference"),
        ],
    )
    if both_ways:
        case = Case(name, source.size, 2 * source.nbytes, output.reset, output.verify)
        bench.compare(case, [Contender("both at once", exchange, "reference")])
