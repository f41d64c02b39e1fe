"""Threads, forks, interpreter exit, driver loading and memory use. Most need a fresh interpreter."""

import gc
import os
import random
import subprocess
import sys
import textwrap
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import splitcl
from tests.support import (
    HISTOGRAM,
    PAIR,
    SAXPY,
    SCALE,
    STENCIL,
    assert_identical,
    needs,
    stencil_step,
    whole_numbers,
)

i32, f32 = np.int32, np.float32
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or forks")


def run(script, **variables):
    """Run a script in a new interpreter that has not inherited this one's registration of Intel's runtime."""
    drivers = [d for d in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if "libintelocl" not in d]
    env = {**os.environ, "OCL_ICD_FILENAMES": os.pathsep.join(drivers), **variables}
    if not drivers:  # the loader crashes on an empty list
        del env["OCL_ICD_FILENAMES"]
    command = [sys.executable, "-c", f"SAXPY = {SAXPY!r}\nPAIR = {PAIR!r}\n" + textwrap.dedent(script)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@linux
def test_importing_loads_no_driver_and_no_dask():
    loaded = run("""
        import sys, splitcl
        maps = open("/proc/self/maps").read()
        print([name for name in ("libintelocl", "libpocl", "libnvidia") if name in maps], "dask" in sys.modules)
    """)
    assert loaded == "[] False"


@needs("intel")
def test_using_pyopencl_first_does_not_cost_the_intel_device():
    printed = run("""
        import contextlib, numpy as np, pyopencl as cl
        with contextlib.suppress(cl.Error):
            assert not any("Intel" in platform.name for platform in cl.get_platforms())
        import splitcl
        x = np.ones(8, np.float32)
        splitcl.Kernel(SAXPY)(2, x, x, global_size=8, devices="cpu/2", shares=(1, 1))
        print(splitcl.devices("cpu")[0].runtime, x.sum())
    """)
    assert printed == "intel 24.0"


def test_with_no_device_the_error_says_what_to_install():
    printed = run("""
        import pyopencl as cl, splitcl
        cl.get_platforms = list
        splitcl.runtime.intel.library = lambda: None
        try:
            splitcl.devices()
        except splitcl.Error as error:
            print(error)
    """)
    assert "pip install intel-opencl-rt" in printed


@linux
def test_a_forked_child_is_told_to_spawn():
    printed = run("""
        import os, warnings, numpy as np, splitcl
        warnings.simplefilter("ignore", DeprecationWarning)
        kernel, x = splitcl.Kernel(SAXPY), np.ones(8, np.float32)
        for _ in range(3):
            kernel(2, x, x, global_size=8)
        if os.fork() == 0:
            try:
                kernel(2, x, x, global_size=8)
            except splitcl.Error as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert "'spawn'" in printed


def test_the_interpreter_exits_cleanly_with_live_arrays_and_after_an_error():
    printed = run("""
        import numpy as np, splitcl
        kernel, a, x = splitcl.Kernel(SAXPY), splitcl.zeros(1_000_000, np.float32), np.ones(1_000_000, np.float32)
        held = splitcl.pinned(x)
        held.__enter__()
        report = kernel(2, x, a, global_size=a.size, devices=PAIR, shares=(1, 1), memory="copy")
        try:
            kernel(2, x[1:], a, global_size=a.size)
        except splitcl.Error as error:
            kept = error
        print(a[-1])
    """)
    assert printed == "2.0"


@linux
def test_streaming_takes_little_host_memory_beyond_the_arrays():
    extra = run("""
        import resource, numpy as np, splitcl
        kernel, options = splitcl.Kernel(SAXPY), dict(devices=PAIR, shares=(1, 1), memory="copy")
        x, y = np.ones((2, 1 << 28), np.float32)
        kernel(0, x, y, global_size=1024, **options)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        kernel(2, x, y, global_size=x.size, **options)
        assert y.min() == y.max() == 3
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10)
    """)
    assert int(extra) < 400


def test_no_cache_keeps_an_array_alive():
    kernel = splitcl.Kernel(SAXPY)
    gc.disable()
    try:
        for options in [{"devices": "cpu"}] * 4 + [
            {"devices": PAIR, "shares": (1, 1), "memory": m} for m in ("auto", "copy")
        ]:
            x, y = np.ones(500_000, f32), splitcl.zeros(500_000, f32)
            report = kernel(2, x, y, global_size=x.size, **options)
            alive = [weakref.ref(x), weakref.ref(y.storage)]
            del x, y
            assert [reference() is None for reference in alive] == [True, True]
            assert report.devices
    finally:
        gc.enable()


def test_a_changed_include_is_seen_by_the_next_kernel(tmp_path):
    (tmp_path / "k.cl").write_text('#include "v.h"\n__kernel void k(__global int *x) { x[0] = VALUE; }')
    x = np.zeros(1, i32)
    for value in (1, 2):
        (tmp_path / "v.h").write_text(f"#define VALUE {value}")
        splitcl.Kernel.from_file(tmp_path / "k.cl")(x, global_size=1)
        assert x[0] == value


def test_eight_threads_share_kernels_devices_and_an_array():
    kernels = [splitcl.Kernel(source) for source in (SAXPY, SCALE, STENCIL, HISTOGRAM)]
    saxpy, scale, stencil, histogram = kernels
    source = whole_numbers(120_000)
    shared, pair = splitcl.asarray(source), splitcl.devices(PAIR)

    def launches(seed):
        rng, total, added = random.Random(seed), splitcl.zeros(source.shape, f32), 0
        for _ in range(500):
            options = rng.choice([{}, {"devices": "cpu"}, {"devices": pair}, {"devices": pair[::-1]}]).copy()
            options["memory"] = rng.choice(["auto", "copy"])
            if isinstance(options.get("devices"), list):
                options["shares"] = rng.choice([None, (1, 1), (1, 3)])
            n, kind = rng.choice([1000, 4099, source.size]), rng.randrange(4)
            if kind == 0:
                saxpy(1, shared, total, global_size=source.size, **options)
                added += 1
            elif kind == 1:
                y = np.zeros(n, f32)
                scale(rng.choice([source, shared]), y, global_size=n, **options)
                assert_identical(y, 3 * source[:n] + 1)
            elif kind == 2:
                u, v, expected = (
                    whole_numbers((30, 40), i32, n),
                    np.zeros((30, 40), i32),
                    np.zeros((30, 40), i32),
                )
                stencil(u, v, 30, 40, global_size=(40, 30), **options)
                stencil_step(u, expected)
                assert_identical(v, expected)
            else:
                values, counts = source[:n].astype(i32), np.zeros(100, i32)
                histogram(values, counts, global_size=n, **options)
                assert_identical(counts, np.bincount(values, minlength=100).astype(i32))
        assert_identical(total, added * source)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(launches, range(8)))


@linux
def test_memory_stays_flat_over_launches_of_changing_sizes():
    """SPLITCL_TEST_LAUNCHES=100000 makes this the long run."""
    count = int(os.environ.get("SPLITCL_TEST_LAUNCHES", "6000"))
    kernel, rng, pair = splitcl.Kernel(SAXPY), random.Random(0), splitcl.devices(PAIR)
    choices = [
        {"devices": "cpu"},
        {"devices": pair[1:], "memory": "copy"},
        {"devices": pair, "shares": (1, 1)},
    ]

    def usage_after(launches):
        for _ in range(launches):
            n = rng.randrange(1, 50_000)
            y = rng.choice([np.zeros, splitcl.zeros])(n, f32)
            kernel(1, np.ones(n, f32), y, global_size=n, **rng.choice(choices))
            assert y[-1] == 1
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") >> 20, sum(d.connection.pool.allocated for d in pair) >> 20

    (host, device), (later_host, later_device) = usage_after(count // 3), usage_after(count - count // 3)
    print(f"host {host} -> {later_host} MiB, devices {device} -> {later_device} MiB")
    assert later_host - host < 32
    assert later_device - device < 32


def test_a_thread_that_outlives_the_main_one_can_still_split():
    printed = run("""
        import threading, numpy as np, splitcl
        def work():
            threading.main_thread().join()
            x = np.ones(4_000_000, np.float32)
            for shares in ((1, 1), None):
                splitcl.Kernel(SAXPY)(1, x, x, global_size=x.size, devices="cpu/2", shares=shares)
            print(x.min(), x.max())
        threading.Thread(target=work).start()
    """)
    assert printed == "4.0 4.0"


def test_the_interpreter_exits_cleanly_while_a_daemon_thread_launches():
    printed = run("""
        import threading, numpy as np, splitcl
        kernel, x, going = splitcl.Kernel(SAXPY), np.ones(4_000_000, np.float32), threading.Event()
        def work():
            while True:
                kernel(0, x, x, global_size=x.size, devices="cpu")
                going.set()
        threading.Thread(target=work, daemon=True).start()
        print(going.wait())
    """)
    assert printed == "True"


def test_no_cache_keeps_what_an_access_function_looks_at():
    starts = np.arange(101)
    alive, x = weakref.ref(starts), np.ones(100, f32)
    splitcl.Kernel(SCALE, access={"x": lambda a, b, s=starts: (s[a], s[b])})(x, x * 0, global_size=100)
    del starts
    gc.collect()
    assert alive() is None
