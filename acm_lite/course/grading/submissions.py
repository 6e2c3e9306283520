"""From a download to each student's notebooks, read into memory before any of them runs."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from acm_lite.course.grading.files import File, iterate_files
from acm_lite.course.grading.students import count_wrapper_directories, parse_student
from acm_lite.course.notebooks import list_notebooks
from acm_lite.course.registry import get_package_name

TICK = re.compile(r"(✓|\\u2713)\s*Correct", re.IGNORECASE)
CHECK_IMPORT = re.compile(rb"acm_lite\.course\.(\w+) import [\w ,(]*check\b")


class Cell(NamedTuple):
    number: int  # from 1, counting Markdown cells too
    is_code: bool
    source: str
    has_saved_tick: bool


@dataclass
class Submission:
    """One notebook file."""

    file_name: str
    reference_path: Path | None  # the course's notebook of which it is a copy, if known
    cells: list[Cell] = field(default_factory=list)
    error: str = ""  # why it cannot be run


def load_submissions(path: Path) -> dict[str, list[Submission]]:
    """Return {student: notebooks}, sorted by name. A student may have no notebook."""
    entries = [(file.parts, _parse_submission(file)) for file in iterate_files(path)]
    notebook_paths = [parts for parts, submission in entries if submission]
    if not notebook_paths:
        raise ValueError(f"expected .ipynb files in {path}, found none")
    depth = count_wrapper_directories([parts for parts, _ in entries], notebook_paths)
    students: dict[str, list[Submission]] = {}
    for parts, submission in entries:
        if student := parse_student(parts[depth:]):
            students.setdefault(student, []).extend([submission] if submission else [])
    return dict(sorted(students.items(), key=lambda item: item[0].casefold()))


def parse_cells(content: bytes) -> list[Cell]:
    """Return a notebook's cells, except solutions. Unlike nbformat, tolerate any metadata."""
    cells = []
    for number, cell in enumerate(json.loads(content)["cells"], 1):
        is_code = cell["cell_type"] == "code"
        if is_code or "solution" not in str(cell.get("metadata", {}).get("tags")):
            source = "".join(cell["source"]).replace("\r\n", "\n").strip("\n")
            has_tick = bool(TICK.search(str(cell.get("outputs"))))
            cells.append(Cell(number, is_code, source, has_tick))
    return cells


def _parse_submission(file: File) -> Submission | None:
    if file.content is None and not file.error:
        return None
    submission = Submission("/".join(file.parts), _find_reference(file), error=file.error)
    if file.content is not None:
        try:
            submission.cells = parse_cells(file.content)
        except (ValueError, RecursionError) as error:
            submission.error = f"is corrupt: invalid JSON ({error})"
        except (AttributeError, KeyError, TypeError):
            submission.error = "is corrupt: it is JSON, but not a list of notebook cells"
    return submission


def _find_reference(file: File) -> Path | None:
    """Identify a notebook by the checks that it imports, or else by its file name."""
    packages = [name.decode() for name in CHECK_IMPORT.findall(file.content or b"")]
    paths = {get_package_name(path): path for path in list_notebooks()}
    by_content = [paths[name] for name in packages if name in paths]
    by_name = [path for path in paths.values() if path.stem in file.parts[-1].lower()]
    by_both = [path for path in by_name if path in by_content]
    return next(iter(by_both + by_content + by_name), None)
