"""The corpus on the copy path of a simulated device, which notices an access outside a window."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.corpus.cases import CORPUS

_FOUND = (
    Path("/usr").glob(f"{folder}/liboclgrind-rt-icd.so") for folder in ("lib*/oclgrind", "lib*", "local/lib*")
)
LIBRARY = next((path for paths in _FOUND for path in paths), None)

pytestmark = pytest.mark.skipif(LIBRARY is None and not os.environ.get("CI"), reason="needs Oclgrind")


def simulate(what):
    assert LIBRARY, "Oclgrind is not installed"
    drivers = filter(None, [str(LIBRARY), os.environ.get("OCL_ICD_FILENAMES")])
    child = subprocess.run(
        [sys.executable, "-m", "tests.corpus.simulated", what],
        env={**os.environ, "OCL_ICD_FILENAMES": os.pathsep.join(drivers), "OCLGRIND_MAX_ERRORS": "5"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stderr
    return child


@pytest.mark.parametrize("file", sorted({case.file.stem for case in CORPUS}))
def test_no_kernel_reaches_outside_its_windows(file):
    child = simulate(file)
    assert child.stdout.split() == [case.path for case in CORPUS if case.file.stem == file]
    assert "Invalid" not in child.stderr, child.stderr


def test_an_access_outside_a_window_would_be_noticed():
    assert "Invalid read" in simulate("overreach").stderr
