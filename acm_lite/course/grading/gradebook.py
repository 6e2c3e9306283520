"""Grading a class: every student's notebooks, several at a time."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from tqdm import tqdm

from acm_lite.course.grading.execution import NotebookGrade, grade_notebook
from acm_lite.course.grading.kernel import Limits
from acm_lite.course.grading.submissions import Submission
from acm_lite.course.registry import get_exercises


@dataclass
class StudentGrade:
    name: str
    notebooks: dict[Path, NotebookGrade] = field(default_factory=dict)  # by the course's notebook
    notes: list[str] = field(default_factory=list)  # on files that were not graded


def grade_class(
    students: dict[str, list[Submission]],
    selected_paths: Sequence[Path],
    seed: int,
    limits: Limits,
    job_count: int | None = None,
) -> list[StudentGrade]:
    """Grade `selected_paths`, or if there are none, each course notebook that anyone submitted."""
    submitted = {item.reference_path for items in students.values() for item in items}
    paths = list(selected_paths) or sorted(filter(None, submitted))
    if not paths:
        raise ValueError("expected notebooks of this course, found none: name one with --only")
    for path in paths:
        get_exercises(path)  # imports torch before the threads start

    def grade_student(name: str) -> StudentGrade:
        return _grade_student(name, students[name], paths, seed, limits)

    with ThreadPoolExecutor(job_count or _choose_job_count(limits)) as executor:
        try:
            grades = executor.map(grade_student, students)
            return list(tqdm(grades, total=len(students), unit="student", disable=None))
        except BaseException:
            limits.cancellation.set()
            executor.shutdown(cancel_futures=True)
            raise


def _choose_job_count(limits: Limits) -> int:
    """Return a count at which every kernel can reach its memory limit and harm no other."""
    fitting_count = int(psutil.virtual_memory().available / limits.memory_bytes)
    return max(1, min(os.process_cpu_count() or 1, fitting_count))


def _grade_student(
    name: str, submissions: list[Submission], paths: list[Path], seed: int, limits: Limits
) -> StudentGrade:
    student = StudentGrade(name)
    unidentified = [item for item in submissions if item.reference_path is None]
    for path in paths:
        copies = [item for item in submissions if item.reference_path == path]
        if len(paths) == 1 and not copies:  # they can only be meant as this notebook
            copies, unidentified = unidentified, []
        grades = [(grade_notebook(item, path, seed, limits), item.file_name) for item in copies]
        best, file_name = max(
            grades,
            key=lambda pair: (pair[0].total, len(pair[0].written_answers), len(pair[0].results)),
            default=(NotebookGrade(notes=["no notebook was submitted"]), ""),
        )
        if len(copies) > 1:
            best.notes.append(f"of {len(copies)} copies, the best counts: {file_name}")
        student.notebooks[path] = best
    for item in unidentified:
        student.notes.append(f"{item.file_name} {item.error or 'is no notebook of this course'}")
    return student
