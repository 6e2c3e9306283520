"""The course's notebooks: their location, their set-up cell, and their student copies."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbformat import NotebookNode

PACKAGE = Path(__file__).parent.parent
LESSON_PATTERN = "[0-9][0-9]_*.ipynb"
ASSIGNMENT_PATTERN = "assignment_[a-z]_*.ipynb"
REFERENCE_NAMES = ("glossary.md", "reading.md")


def list_lessons() -> list[Path]:
    """Return the lessons in order: from inside an installed wheel, or from a checkout."""
    for directory in (PACKAGE / "notebooks", PACKAGE.parent / "notebooks"):
        if paths := sorted(directory.glob(LESSON_PATTERN)):
            return paths
    raise FileNotFoundError(f"expected the lessons in {PACKAGE / 'notebooks'}: reinstall acm-lite")


def list_notebooks(directory: Path | None = None) -> list[Path]:
    """Return the lessons, then the assignments: those in `directory`, or the installed ones."""
    directory = directory or list_lessons()[0].parent
    return sorted([*directory.glob(LESSON_PATTERN), *directory.glob(ASSIGNMENT_PATTERN)])


def read_reference_pages() -> dict[str, bytes]:
    """Return the pages that the lessons link to, by name, to be written beside the lessons."""
    directory = list_lessons()[0].parent
    if not (directory / REFERENCE_NAMES[0]).exists():  # a handout's wheel has them there
        directory = directory.parent / "docs"
    return {name: flatten_links((directory / name).read_bytes()) for name in REFERENCE_NAMES}


def flatten_links(content: bytes) -> bytes:
    """Adapt Markdown links to one directory that holds the notebooks and the reference pages.

    A link to any other page of the manual is reduced to its text.
    """

    def rewrite_link(match: re.Match[bytes]) -> bytes:
        text, name, anchor = match.groups(b"")
        is_copied = name.endswith(b".ipynb") or name.decode() in REFERENCE_NAMES
        return b"[%b](%b%b)" % (text, name, anchor) if is_copied else text

    link = rb"\[([^][]+)\]\((?:\.\./(?:docs|notebooks)/)?(\w+\.(?:md|ipynb))(#[\w-]+)?\)"
    return re.sub(link, rewrite_link, content)


def get_short_name(path: Path) -> str:
    """Return "01" for 01_*.ipynb, and "a" for assignment_a_*.ipynb."""
    return path.name.removeprefix("assignment_").partition("_")[0]


def select_notebooks(short_names: Sequence[str]) -> list[Path]:
    """Return the installed notebooks with these short names, or all if there are none."""
    paths = {get_short_name(path): path for path in list_notebooks()}
    if unknown := [name for name in short_names if name not in paths]:
        raise ValueError(f"expected notebooks among {' '.join(paths)}, got {unknown[0]!r}")
    return [path for name, path in paths.items() if name in short_names or not short_names]


def get_tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def stamp_setup_cell(notebook: NotebookNode, source: str = "") -> None:
    """Replace the text of the cell tagged "setup" with setup_cell.py, with SOURCE = `source`."""
    text = Path(__file__).with_name("setup_cell.py").read_text(encoding="utf-8").rstrip()
    literal = json.dumps(source, ensure_ascii=False)  # a JSON string is a Python string literal
    for cell in notebook.cells:
        if "setup" in get_tags(cell):
            cell.source = text.replace('SOURCE = ""', f"SOURCE = {literal}", 1)


def make_student_copy(path: Path, source: str = "") -> NotebookNode:
    """Return a lesson without solutions or outputs, whose set-up cell installs from `source`."""
    notebook = nbformat.read(path, 4)
    notebook.cells = [cell for cell in notebook.cells if "solution" not in get_tags(cell)]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    stamp_setup_cell(notebook, source)
    return notebook


def has_tag(path: Path, tag: str) -> bool:
    """Return whether a notebook file has a cell with `tag`. The file need not be valid JSON."""
    return json.dumps(tag).encode() in path.read_bytes()  # in a cell's text, quotes are escaped
