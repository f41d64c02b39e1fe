"""The conclusions of ``memory``, each on invented measurements that should and should not lead to it."""

from dataclasses import replace

import pytest

from splitcl.diagnostics import memory_findings as findings
from splitcl.diagnostics.flag_probes import ACCESSES, PLACEMENTS, Access, Placement
from splitcl.diagnostics.rule_probes import Trial, Trials
from splitcl.diagnostics.transfers import DIRECTIONS, METHODS, Transfer

SIZE = 64 << 20
GIB = 1 << 30


def placements(flag, **change):
    """Every flag behaves alike, but for the change to one."""
    alike = [Placement(name, 1e-5, 0, 0, 50, 50, 1e-5, 1e-5, None, None) for name in PLACEMENTS]
    changed = [replace(placement, **change) if placement.flag == flag else placement for placement in alike]
    return " ".join(findings.conclude_placements(changed, SIZE))


def trials(at="works", past="refused", on_host="refused", misuse="works"):
    return Trials(
        Trial("no flag", 8 * GIB, at),
        Trial("no flag", 9 * GIB, past),
        Trial("ALLOC_HOST_PTR", 9 * GIB, on_host),
        Trial("READ_ONLY", 1024, misuse, "SIGSEGV"),
        Trial("WRITE_ONLY", 1024, "works"),
    )


def test_zero_copy_needs_writes_to_arrive_and_not_only_the_same_pointer():
    assert "is zero-copy" in placements("USE_HOST_PTR", in_place=True, maps_to_host_pointer=True)
    assert "is not zero-copy" in placements("USE_HOST_PTR", in_place=False, maps_to_host_pointer=True)


def test_host_memory_counts_as_taken_only_when_it_is_most_of_the_buffer():
    assert "of its own with ALLOC_HOST_PTR." in placements("ALLOC_HOST_PTR", host_bytes_used=SIZE)
    assert "takes no host memory" in placements("ALLOC_HOST_PTR", host_bytes_used=SIZE // 20)


def test_nothing_is_said_of_host_memory_that_was_not_measured():
    assert "host memory" not in placements("no flag", host_bytes_used=None)


def test_a_slow_first_use_is_named_and_noise_is_not():
    assert "allocating or copying with no flag." in placements("no flag", first_use_rate=2)
    assert "first kernel" not in placements("no flag", first_use_rate=30)


def test_what_holds_for_every_flag_is_said_once():
    lazy = [Placement(flag, 1e-5, 0, 0, 2, 50, 1e-5, 1e-5, None, None) for flag in PLACEMENTS]
    assert "copying whatever the flag." in " ".join(findings.conclude_placements(lazy, SIZE))


def test_a_flag_that_slows_later_kernels_is_named_and_noise_is_not():
    assert "clearly slower with ALLOC_HOST_PTR." in placements("ALLOC_HOST_PTR", reuse_rate=5)
    assert "no clear effect" in placements("ALLOC_HOST_PTR", reuse_rate=25)


@pytest.mark.parametrize(
    ("rates", "words"),
    [
        ((11, 90), "READ_ONLY has no clear effect on speed."),
        ((20, 100), "READ_ONLY makes first use 2.0 times faster."),
        ((10, 25), "READ_ONLY makes reuse 4.0 times slower."),
    ],
)
def test_an_access_flag_has_an_effect_only_past_the_noise(rates, words):
    accesses = [Access(flag, *(rates if flag == "READ_ONLY" else (10, 100))) for flag in ACCESSES]
    assert findings.conclude_accesses(accesses, trials())[0].startswith(words)


@pytest.mark.parametrize(
    ("verdict", "ending"),
    [
        ("works", "not enforced: a kernel wrote to such a buffer."),
        ("fails in use", "wrote to such a buffer failed (SIGSEGV)."),
        ("not tried", "effect on speed."),
    ],
)
def test_an_access_flag_is_called_unenforced_only_if_breaking_it_worked(verdict, ending):
    accesses = [Access(flag, 10, 100) for flag in ACCESSES]
    assert findings.conclude_accesses(accesses, trials(misuse=verdict))[0].endswith(ending)


def test_a_transfer_method_wins_only_by_a_clear_margin_at_the_largest_size():
    rates = {("pinned", "upload", SIZE): 55, ("pinned", "download", SIZE): 12, ("mapped", "download", 64): 99}
    keys = [(method, way, nbytes) for method in METHODS for way in DIRECTIONS for nbytes in (64, SIZE)]
    assert findings.conclude_transfers([Transfer(*key, rates.get(key, 10)) for key in keys]) == [
        "To upload 64 MiB, pinned is best, at 55 GB/s: 5.5 times faster than a plain copy.",
        "To download 64 MiB, nothing clearly beats a plain copy, at 10 GB/s.",
    ]


@pytest.mark.parametrize(
    ("verdicts", "words"),
    [
        (("works", "refused", "refused"), "is refused. ALLOC_HOST_PTR does not lift the limit."),
        (("works", "refused", "works"), "is refused. ALLOC_HOST_PTR lifts the limit."),
        (("works", "fails in use", "fails in use"), "then fails in use. ALLOC_HOST_PTR does not lift"),
        (("works", "works", "works"), "works too. That needs no ALLOC_HOST_PTR."),
        (("refused", "refused", "refused"), "8 GiB as the largest buffer, but one of that size is refused."),
        (("not tried", "not tried", "not tried"), "The memory limit forbids trying a larger one."),
    ],
)
def test_alloc_host_ptr_lifts_the_limit_only_if_it_works_where_no_flag_does_not(verdicts, words):
    assert words in " ".join(findings.conclude_limit(trials(*verdicts)))
