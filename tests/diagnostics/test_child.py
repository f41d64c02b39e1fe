"""Calls in a child process come back as an answer or as a reason, whatever the child does."""

import os
import sys
import time

import pytest

from splitcl.diagnostics import child


def chatter(value):
    print("a driver's noise {")
    return {"value": value, "process": os.getpid()}


def fail():
    raise ValueError("first line\nsecond line")


def crash():
    print("last words", file=sys.stderr, flush=True)
    os.abort()


def cache_contents():
    return [name for name in os.listdir(os.environ["POCL_CACHE_DIR"]) if name == "warm"]


def test_the_answer_comes_from_another_process_whatever_it_prints():
    answer, failure = child.call(chatter, [1, "two"], timeout=120)
    assert (answer["value"], failure) == ([1, "two"], None)
    assert answer["process"] != os.getpid()


def test_an_exception_becomes_one_line():
    assert child.call(fail, timeout=120) == (None, "first line second line")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signals")
def test_a_crash_is_reported_with_the_last_output():
    assert child.call(crash, timeout=120).failure == "the process crashed with SIGABRT: last words"


def test_a_child_that_hangs_is_given_up():
    assert child.call(time.sleep, 3600, timeout=0.2).failure == "no answer within 0.2 s"


def test_the_users_cache_is_hidden_only_on_request(monkeypatch, tmp_path):
    (tmp_path / "warm").touch()
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path))
    assert child.call(cache_contents, timeout=120).value == ["warm"]
    assert child.call(cache_contents, timeout=120, empty_cache=True).value == []
