"""Imports run one way, and the pure packages touch neither a driver nor Dask."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import splitcl

ROOT = Path(splitcl.__file__).parent

#: Each may import only from those before it.
LAYERS = "errors shipped units language planning scheduling reporting runtime arrays execution".split()  # noqa: SIM905
LAYERS += "cluster kernel expressions kernels diagnostics cli __main__ __init__".split()  # noqa: SIM905
PURE = ("language", "planning", "scheduling")


def module_name(path):
    return ".".join(("splitcl", *path.relative_to(ROOT).with_suffix("").parts))


MODULES = {module_name(path): path for path in ROOT.rglob("*.py")}


def imports(node):
    """What a module imports at run time, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level
        for alias in node.names:
            full = f"{node.module}.{alias.name}"
            yield full if full in MODULES or f"{full}.__init__" in MODULES else node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


IMPORTS = {name: set(imports(ast.parse(path.read_text("utf-8")))) for name, path in MODULES.items()}


def layer(name):
    return LAYERS.index([*name.split("."), "__init__"][1])


def test_packages_import_only_from_earlier_layers():
    upward = [
        (name, other)
        for name, others in IMPORTS.items()
        for other in others
        if other.partition(".")[0] == "splitcl" and layer(other) > layer(name)
    ]
    assert upward == []


def test_no_modules_import_each_other():
    graph = {name: others & MODULES.keys() for name, others in IMPORTS.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


@pytest.mark.parametrize("package", PURE)
def test_a_pure_package_imports_no_driver_and_no_dask(package):
    used = {other for name, others in IMPORTS.items() if name.split(".")[1] == package for other in others}
    assert used
    assert not {other.partition(".")[0] for other in used} & {"pyopencl", "dask", "distributed"}


def test_every_package_is_in_the_wheel():
    listed = (Path(__file__).parents[1] / "pyproject.toml").read_text()
    packages = [name.removesuffix(".__init__") for name in MODULES if name.endswith("__init__")]
    assert [package for package in packages if f'"{package}",' not in listed] == []
