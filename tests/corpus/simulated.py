"""Runs in a child process that has Oclgrind, which prints each invalid access to standard error."""

import sys

import numpy as np

import splitcl
from tests.corpus.cases import CORPUS
from tests.corpus.data import ints

DEVICES = "oclgrind,cpu"


def corpus(file):
    """The simulator takes each end of the range in turn: only the second has shifted pointers."""
    devices = splitcl.devices(DEVICES)
    for case in CORPUS:
        if case.file.stem == file:
            for order, shares in ((devices, (1, 3)), (devices[::-1], (3, 1))):
                print(case.path, file=sys.stderr, flush=True)
                shares = (
                    [3 if device.kind == "simulator" else 1 for device in order] if case.unsplit else shares
                )
                report = case.assert_matches_plain(devices=order, shares=shares, memory="copy")
                assert report.devices[order.index(devices[0])].items
            print(case.path)


def overreach():
    """Reads outside its window, as ``access=`` leaves out the elements that it needs."""
    source = "__kernel void far(__global int *x, __global int *y) { y[get_global_id(0)] = x[get_global_id(0) + 4096]; }"
    kernel = splitcl.Kernel(source, access={"x": lambda start, stop: (start, stop)})
    kernel(ints(8192), np.zeros(8, np.int32), global_size=8, devices=DEVICES, shares=(1, 0), memory="copy")


if __name__ == "__main__":
    overreach() if sys.argv[1] == "overreach" else corpus(sys.argv[1])
