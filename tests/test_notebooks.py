"""Tests for notebook structure and links. `nbdev_test` executes the code cells."""

import json
import re
from pathlib import Path

import pytest

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "nbs"
NOTEBOOK_PATHS = sorted(path for path in NOTEBOOK_DIRECTORY.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
LESSON_PATHS = [path for path in NOTEBOOK_PATHS if path.parent.name == "course"]


def read_cells(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return [cell | {"source": "".join(cell["source"])} for cell in cells]


def test_notebook_links_resolve():
    links = [
        (path, link)
        for path in NOTEBOOK_PATHS
        for link in re.findall(r"\]\(([\w./]+\.(?:ipynb|md))", path.read_text("utf-8"))
    ]
    assert len(links) > 100
    assert not [(path.name, link) for path, link in links if not (path.parent / link).exists()]


def test_sidebar_lists_all_notebooks():
    sidebar_paths = re.findall(r"[\w/]+\.ipynb", (NOTEBOOK_DIRECTORY / "_quarto.yml").read_text())
    assert set(sidebar_paths) == {path.relative_to(NOTEBOOK_DIRECTORY).as_posix() for path in NOTEBOOK_PATHS}


def test_title_cell_contains_only_title_and_description():
    """nbdev renders only the title and blockquote description of the first cell."""
    assert not [
        path.name for path in NOTEBOOK_PATHS if not re.fullmatch(r"# .+\n\n> .+", read_cells(path)[0]["source"])
    ]


def test_figures_have_alt_text():
    figures = [
        (path.name, cell["source"])
        for path in NOTEBOOK_PATHS
        for cell in read_cells(path)
        if any("image/png" in output.get("data", {}) for output in cell.get("outputs", []))
    ]
    assert len(figures) > 50
    assert not [name for name, source in figures if not re.search(r'^#\| fig-alt: ".+"$', source, flags=re.M)]


@pytest.mark.parametrize("path", LESSON_PATHS, ids=lambda path: path.stem)
def test_exercises_have_collapsed_solutions_with_assertions(path):
    cells = read_cells(path)
    solutions = [
        next_cell for cell, next_cell in zip(cells, cells[1:]) if re.search(r"^\*\*\d\.\*\*", cell["source"], re.M)
    ]
    assert len(solutions) >= 3
    for solution in solutions:
        assert "\nassert " in solution["source"]
        assert "#| code-fold: true" in solution["source"]  # Collapsed on the Quarto site.
        assert solution["metadata"] == {"jupyter": {"source_hidden": True}}  # Collapsed in JupyterLab.
        assert not solution["outputs"]
