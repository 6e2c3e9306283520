"""Which exercises a notebook has, and their reference solutions."""

import re
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from acm_lite.course.exercises import Exercise
from acm_lite.course.notebooks import make_student_copy


def get_package_name(notebook_path: str | Path) -> str:
    """Return "lesson01" for 01_*.ipynb, and "assignment_a" for assignment_a_*.ipynb."""
    match = re.match(r"(\d\d|assignment_[a-z])_", Path(notebook_path).name)
    if match is None:
        raise ValueError(f"expected a notebook of the course, got {Path(notebook_path).name!r}")
    return f"lesson{match[1]}" if match[1].isdigit() else match[1]


def get_exercises(notebook_path: str | Path) -> list[Exercise]:
    """Return a notebook's exercises in order. Only the file's name is used, never its content."""
    module = import_module(f"acm_lite.course.{get_package_name(notebook_path)}.check")
    return [value for value in vars(module).values() if isinstance(value, Exercise)]


def extract_solutions(notebook: NotebookNode) -> dict[str, str]:
    """Return {exercise name: source of its solution}.

    A solution is the Python block in the Markdown cell after its exercise. Run All cannot execute
    Markdown, so a solution never replaces the reader's answer.
    """
    solutions = {}
    for cell, next_cell in pairwise(notebook.cells):
        call = re.search(r"^check\.(\w+)\(", cell.source, re.MULTILINE)
        block = re.search(r"^```python\n(.*?)^```", next_cell.source, re.MULTILINE | re.DOTALL)
        if call and block and "solution" in next_cell.metadata.get("tags", []):
            solutions[call[1]] = block[1]
    return solutions


def make_solved_copy(path: Path) -> NotebookNode:
    """Return the student copy with each solution inserted above its check, as a submission."""
    notebook = make_student_copy(path)
    for name, solution in extract_solutions(nbformat.read(path, 4)).items():
        call = f"check.{name}({name})"
        cell = next(cell for cell in notebook.cells if cell.source.endswith(call))
        cell.source = f"{cell.source.removesuffix(call)}{solution}\n\n{call}"
    return notebook
