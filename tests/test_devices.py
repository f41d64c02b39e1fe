"""Finding and choosing devices, and the quirks of their drivers."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

import splitcl
from splitcl.errors import DeviceError
from splitcl.runtime import copier, intel, quirks
from splitcl.runtime.connection import Connection
from splitcl.runtime.discovery import Found, without_duplicates
from splitcl.runtime.holders import host_buffer
from splitcl.runtime.programs import built
from tests.faults import driver_error, failing, out_of_memory
from tests.support import PAIRS, SAXPY, has, needs

KEPT = []  # a sub-device must live as long as the process


@pytest.mark.skipif("CI" not in os.environ, reason="only CI must have every runtime")
def test_ci_has_both_cpu_runtimes():
    assert has("intel,pocl")


def test_the_cpu_is_listed_once_and_first():
    kinds = [device.kind for device in splitcl.devices()]
    assert (kinds[0], kinds.count("cpu")) == ("cpu", 1)


@needs("intel,pocl")
def test_intels_runtime_is_preferred_and_pocl_can_be_named():
    assert [splitcl.devices(spec)[0].runtime for spec in (None, "cpu", "0", "PoCL", "portable")] == [
        "intel"
    ] * 3 + ["pocl"] * 2


def test_sub_devices_divide_the_cores_and_stay_the_same():
    halves = splitcl.devices(" cpu / 2 ")
    assert sum(half.compute_units for half in halves) == splitcl.devices("cpu")[0].compute_units
    assert halves == splitcl.devices("cpu/2")
    assert halves[0].name != halves[1].name


def test_the_environment_chooses_the_default(monkeypatch):
    monkeypatch.setenv("SPLITCL_DEVICES", "cpu/2")
    assert [device.memory_limit for device in splitcl.devices(memory_limit=5)] == [5, 5]
    assert len(splitcl.devices("cpu")) == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("cpu,no such thing", "No device matches 'no such thing'. This machine has 0: "),
        ("cpu,", "No device matches ''"),
        ("99", "No device matches '99'"),
        ("cpu/0", "cannot be divided into 0"),
        ("cpu/9999", "compute units"),
        ("cpu,0", "twice"),
    ],
)
def test_a_device_that_was_asked_for_is_never_dropped(spec, message):
    with pytest.raises(splitcl.Error, match=message):
        splitcl.devices(spec)


@pytest.mark.skipif(has("gpu"), reason="needs a machine without a GPU")
def test_asking_for_a_missing_gpu_says_what_to_install():
    with pytest.raises(DeviceError, match="maker's driver"):
        splitcl.devices("cpu,gpu")


@pytest.mark.parametrize("limit", [0, -1, "1GB", 1.5])
def test_a_bad_memory_limit_is_refused(limit):
    with pytest.raises(splitcl.Error, match="number of bytes"):
        splitcl.devices(memory_limit=limit)


def test_two_cards_of_one_model_are_both_kept_and_one_card_listed_twice_is_not():
    listed = [
        Found(None, "gpu", "nvidia", b"bus 1", None),
        Found(None, "gpu", "nvidia", b"bus 2", None),
        Found(None, "gpu", "other", b"bus 1", None),
        Found(None, "simulator", "oclgrind", "sim", None),
        Found(None, "cpu", "pocl", "cpu", "no linker", usable=False),
        Found(None, "cpu", "pocl", "cpu", None),
    ]
    assert [entry.skipped is None for entry in without_duplicates(listed)] == [
        True,
        True,
        False,
        False,
        False,
        True,
    ]
    assert without_duplicates(listed[3:5])[0].skipped is None


def pocl(version):
    return SimpleNamespace(name="Portable Computing Language", version=f"OpenCL 3.0 PoCL {version} Linux")


def test_the_pocl_wheel_is_unusable_without_a_linker(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setenv("PATH", "")
    assert "binutils" in quirks.why_unusable(pocl("3.0-rc2"))
    assert quirks.why_unusable(pocl("5.0")) is None


def test_only_pocl_gets_explicit_vectors_and_its_wheel_not_the_widest():
    def width(platform):
        return quirks.explicit_width(SimpleNamespace(platform=platform, type=2, native_vector_width_float=16))

    assert [width(pocl("3.0")), width(pocl("5.0")), width(SimpleNamespace(name="Intel(R) OpenCL"))] == [
        8,
        16,
        1,
    ]
    assert quirks.cpu_preference(pocl("7.1")) > quirks.cpu_preference(pocl("3.0"))


def test_only_nvidia_is_kept_from_large_offsets():
    assert quirks.mishandles_offset("nvidia", (2**31 - 5,), (10,))
    assert not quirks.mishandles_offset("nvidia", (0,), (2**33,))
    assert not quirks.mishandles_offset("pocl", (2**31,), (10,))


def test_running_out_of_memory_is_told_from_other_errors():
    assert [quirks.is_out_of_memory(e) for e in (out_of_memory(), driver_error(-5), driver_error())] == [
        True,
        True,
        False,
    ]


def test_the_raw_query_agrees_with_pyopencl():
    device = splitcl.devices()[-1].cl_device
    assert int.from_bytes(quirks.raw_device_info(device, 0x1002, 4), "little") == device.max_compute_units


def test_a_cpu_works_on_a_read_only_unaligned_array_without_copying_it():
    x, connection = np.zeros(100_001, np.uint8)[1:], splitcl.devices("cpu")[0].connection
    x.flags.writeable = False
    source = "__kernel void k(__global const char *x, __global ulong *at) { at[0] = (ulong)x; }"
    address = np.zeros(1, np.uint64)
    buffers = host_buffer(connection, x, written=False), host_buffer(connection, address, written=True)
    built(connection, source, ()).k(connection.queues.plain, (1,), None, *buffers).wait()
    assert address[0] == x.ctypes.data


def test_nvidias_line_numbers_are_turned_into_the_users():
    text = '#define A 1\n#line 1 "main.cl"\none\n#line 7 "part.h"\nseven\neight\n'
    assert (
        quirks.with_users_lines("<kernel>:3:1: a\n<kernel>:6:2: b", text) == "main.cl:1:1: a\npart.h:8:2: b"
    )


@needs("pocl/2")
def test_pocl_survives_one_kernel_on_two_sub_devices_with_ever_wider_grids():
    kernel, x = splitcl.Kernel(SAXPY), np.ones(512 * 1300, np.float32)
    y = np.zeros_like(x)
    for groups in range(300, 1300, 5):
        kernel(1, x, y, global_size=512 * groups, local_size=512, devices="pocl/2", shares=(1, 1.1))
    assert (y[0], y[512 * 1294]) == (200, 1)


@needs("pocl")
def test_pocl_survives_ever_larger_staging_copies_after_it_has_unloaded_their_kernel():
    """It keeps 128 kernels loaded, and each wider grid counts as one more."""
    connection = splitcl.devices("pocl")[0].connection
    engine, queue = copier._Engine(connection), connection.queues.plain
    other = cl.Kernel(built(connection, "__kernel void other() {}", ()), "other")
    for width in range(1, 200):
        other(queue, (width,), (1,)).wait()
    source, got = np.ones(32 << 20, np.uint8), np.zeros(32 << 20, np.uint8)
    cl.wait_for_events([engine.start(got[: n << 20], source[: n << 20], False) for n in range(1, 33)])
    assert got.all()


@pytest.mark.parametrize("spec", [spec for spec in PAIRS if "/" in spec])
def test_a_sub_devices_queues_run_on_it_and_not_on_its_parent(spec):
    half = splitcl.devices(spec)[0]
    assert {queue.device.max_compute_units for queue in half.connection.queues} == {half.compute_units}


@pytest.mark.skipif(os.name == "nt", reason="spaces do no harm on Windows")
def test_intels_runtime_is_never_loaded_from_a_path_with_a_space(tmp_path, monkeypatch):
    installed = tmp_path / "my env" / "libintelocl.so"
    installed.parent.mkdir()
    for file in (installed, installed.with_name("cl.cfg")):
        file.write_text(file.name)
    monkeypatch.setattr(intel, "library", lambda: installed)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    linked = intel._loadable.__wrapped__()
    assert (" " in str(linked), linked.samefile(installed), linked.with_name("cl.cfg").read_text()) == (
        False,
        True,
        "cl.cfg",
    )
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    with pytest.raises(OSError, match="folder without one"):
        intel._loadable.__wrapped__()


@needs("pocl/2")
def test_pocl_leaves_cores_free_beside_a_card_with_no_second_build(monkeypatch):
    assert [quirks.cores_beside_card(*case) for case in (("pocl", 16), ("pocl", 4), ("intel", 16))] == [
        14,
        4,
        16,
    ]
    monkeypatch.setattr(quirks, "cores_beside_card", lambda runtime, cores: 1)
    whole = splitcl.devices("pocl")[0].connection
    connection = Connection(whole.device, "cpu", "pocl", "")
    KEPT.append(connection)
    x = np.ones(100, np.float32)
    kernel, queue = cl.Kernel(built(connection, SAXPY, ()), "saxpy"), connection.queues_beside_card.kernel
    kernel(queue, x.shape, None, np.float32(2), *[host_buffer(connection, x, True)] * 2).wait()
    assert connection.beside_card.max_compute_units == 1
    assert (x == 3).all()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has such turns")
def test_asking_for_short_turns_keeps_a_threads_priority():
    def ask():
        niceness = os.nice(3)
        quirks.ask_for_short_turns()
        return os.nice(0) - niceness, os.sched_getscheduler(0)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(ask).result() == (0, os.sched_getscheduler(0))


@pytest.mark.parametrize(
    "runtime", [pytest.param(name, marks=needs(f"{name}/2")) for name in ("intel", "pocl")]
)
def test_first_chunks_start_before_the_lanes_threads_but_on_intels_runtime(runtime):
    x, starters = np.ones(10_000, np.float32), []
    kernel, options = (
        splitcl.Kernel(SAXPY),
        {"global_size": x.size, "devices": f"{runtime}/2", "shares": (1, 1)},
    )
    kernel(0, x, x, **options)
    with failing("kernel", lambda *_: starters.append(threading.current_thread())):
        kernel(0, x, x, **options)
    assert (starters[0] is threading.main_thread()) == (runtime == "pocl")
