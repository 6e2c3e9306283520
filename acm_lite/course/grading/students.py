"""Which student a file belongs to, from its path in a download."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import count

from acm_lite.course.notebooks import list_notebooks

Parts = tuple[str, ...]
# The groups identify the student. They include the platform's number, as two may share a name.
PLATFORM_PATTERNS = {
    "Moodle": r"(.+?)_(\d+)_assignsubmission_",
    "Blackboard": r".+?_([^_]+)_attempt_\d{4}(?:-\d\d){5}",
    "Brightspace": r"(\d+)-\d+ - (.+?) ?- ",
    "Canvas": r"([^_]+)_(?:LATE_|late_)?(\d{3,})_\d{4,}_",
}
EXTENSION = re.compile(r"\.(ipynb(\.txt|\.json)?|zip)$", re.IGNORECASE)


def parse_student(parts: Parts) -> str | None:
    """Return the student named by a path's first part, or None for a stray file, such as a CSV."""
    name = parts[0] if parts else ""
    for pattern in PLATFORM_PATTERNS.values():
        if match := re.match(pattern, name):
            return " ".join(match.groups())
    stem = EXTENSION.sub("", name)
    if stem == name:
        return name if len(parts) > 1 else None
    remainder = _compile_stem_pattern().sub(" ", stem).strip()
    return remainder if remainder.strip(" ()") and not remainder.startswith("(") else stem


def count_wrapper_directories(paths: Sequence[Parts], notebook_paths: Sequence[Parts]) -> int:
    """Return how many leading directories enclose the whole class, and so name no student."""
    for depth in count():
        named = [parts[depth:] for parts in paths if parse_student(parts[depth:])]
        if len({parts[0] for parts in named}) != 1 or any(len(parts) == 1 for parts in named):
            break
    students = {parse_student(parts[depth:]) for parts in notebook_paths}
    return depth if len(students - {path.stem for path in list_notebooks()}) > 1 else 0


@cache
def _compile_stem_pattern() -> re.Pattern[str]:
    """Match a course notebook's name, with the separators and the prefix that Colab gives it."""
    stems = "|".join(path.stem for path in list_notebooks())
    return re.compile(rf"[ _-]*(?:Copy[ _]of[ _])?(?:{stems})[ _-]*", re.IGNORECASE)
