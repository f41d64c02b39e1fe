"""The examples in the manual and in docstrings run, and the manual's links lead somewhere."""

import doctest
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import splitcl
from tests.test_design import MODULES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(examples(page)), "utf-8")
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "name", sorted(name for name, path in MODULES.items() if ">>> " in path.read_text("utf-8"))
)
def test_docstring_examples_give_what_they_show(name):
    results = doctest.testmod(importlib.import_module(name.removesuffix(".__init__")))
    assert (results.failed, results.attempted > 0) == (0, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_and_the_readme_leave_nothing_out():
    reference, readme = (ROOT / "docs/api.md").read_text("utf-8"), PAGES[0].read_text("utf-8")
    assert [name for name in splitcl.__all__ if not re.search(rf"`(splitcl\.)?{name}\b", reference)] == []
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
