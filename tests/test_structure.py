"""The direction of imports between subpackages, and the docstrings of the public names."""

import ast
import doctest
import inspect
import re
import warnings
from importlib.util import resolve_name
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import nash_stacking

PACKAGE_DIRECTORY = Path(nash_stacking.__file__).parent
# From the lowest layer to the highest. A package may import only those before it.
LAYERS = [
    "utils",
    "solvers",
    "metrics",
    "games",
    "schema",
    "leakage",
    "preprocessing",
    "tasks",
    "learners",
    "cross_fitting",
    "pso",
    "stacking",
    "stacking.nash",
    "stacking.multilevel",
    "serialization",
    "inspection",
    "evaluation",
    "plotting",
    "report",
    "io",
    "cli",
]
DOCUMENTED_NAMES = [name for name in nash_stacking.__all__ if name != "DATASETS"]  # A dictionary has no docstring.


def iter_imported_modules(source, package):
    """Yield the absolute name of everything that `source` imports, at any depth."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def get_layer_index(module):
    """Return the index in LAYERS of a module, or -1 for another library. A public name counts as the highest layer."""
    if not module.startswith("nash_stacking"):
        return -1
    indices = [index for index, layer in enumerate(LAYERS) if f"{module}.".startswith(f"nash_stacking.{layer}.")]
    return max(indices, default=len(LAYERS) - 1)


def find_upward_imports(source, layer):
    modules = iter_imported_modules(source, f"nash_stacking.{layer}")
    return [module for module in modules if get_layer_index(module) > LAYERS.index(layer)]


def read_layer_sources(layer):
    paths = PACKAGE_DIRECTORY.joinpath(*layer.split(".")).glob("*.py")
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def test_layers_list_every_subpackage():
    directories = (path.parent.relative_to(PACKAGE_DIRECTORY) for path in PACKAGE_DIRECTORY.glob("*/**/__init__.py"))
    assert {".".join(directory.parts) for directory in directories} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_has_docstring_and_no_upward_imports(layer):
    sources = read_layer_sources(layer)
    assert ast.get_docstring(ast.parse(sources["__init__.py"]))
    assert not {name: modules for name, source in sources.items() if (modules := find_upward_imports(source, layer))}


@pytest.mark.parametrize(
    "statement",
    [
        "from ..multilevel.levels import Level",
        "from ... import report",
        "import nash_stacking.io.tables",
        "def run():\n    from nash_stacking import compare",
    ],
)
def test_upward_import_is_detected(statement):
    assert find_upward_imports(statement, "stacking.nash")


@pytest.mark.parametrize("layer", [layer for layer in LAYERS if layer != "plotting"])
def test_only_plotting_imports_matplotlib(layer):
    for source in read_layer_sources(layer).values():
        libraries = {module.partition(".")[0] for module in iter_imported_modules(source, f"nash_stacking.{layer}")}
        assert not libraries & {"matplotlib", "seaborn"}


@pytest.mark.parametrize("name", [name for name in DOCUMENTED_NAMES if name != "NewValueWarning"])
def test_docstring_covers_parameters_and_return_value(name):
    value = getattr(nash_stacking, name)
    text = inspect.getdoc(value)
    signature = inspect.signature(value)
    entries = re.findall(r"^(\w+(?:, \w+)*)(?: : .*)?$", text, flags=re.M)
    assert set(signature.parameters) <= set(", ".join(entries).split(", "))
    assert not re.search(r"\S\n\w+\n-{4}", text), "a section needs a blank line before it"
    if inspect.isfunction(value) and signature.return_annotation is not None:
        assert "\nReturns\n-------\n" in text


@pytest.mark.parametrize("name", DOCUMENTED_NAMES)
def test_docstring_example_passes(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(nash_stacking, name)), {}, name, None, 0)
    with warnings.catch_warnings():
        failed, attempted = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert attempted and not failed
