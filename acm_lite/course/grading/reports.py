"""The grader's output: a CSV of marks, feedback per student, and the written answers."""

import csv
import re
from collections.abc import Sequence
from io import StringIO
from itertools import count
from pathlib import Path
from textwrap import indent
from unicodedata import normalize

from acm_lite.course.grading.gradebook import StudentGrade
from acm_lite.course.grading.submissions import parse_cells
from acm_lite.course.registry import get_exercises, get_package_name

MAX_CSV_NOTES = 10  # per notebook; the feedback has them all
# What a spreadsheet converts although it starts with a letter: TRUE, and dates such as jan01.
CONVERTED_NAME = re.compile(
    r"true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ ./-]*\d[\d ,./-]*",
    re.IGNORECASE,
)


def format_marks(students: Sequence[StudentGrade]) -> bytes:
    """Return a CSV with a row per student: a mark of 0 or 1 per exercise, a total, and notes."""
    columns = [(path, item) for path in students[0].notebooks for item in get_exercises(path)]
    buffer = StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(["student", *(exercise.id for _, exercise in columns), "total", "notes"])
    for student in students:
        results = [student.notebooks[path].results.get(item.name) for path, item in columns]
        marks = [int(result is not None and result.status == "correct") for result in results]
        notes = [
            f"{get_package_name(path)}: {note}"
            for path, grade in student.notebooks.items()
            for note in grade.notes[:MAX_CSV_NOTES]
        ]
        text = " | ".join(notes + student.notes[:MAX_CSV_NOTES])
        writer.writerow([escape_cell(student.name), *marks, sum(marks), escape_cell(text)])
    return _encode(buffer.getvalue())


def escape_cell(text: str) -> str:
    """Prefix an apostrophe where a spreadsheet would see a formula, a number or a date."""
    text = "".join(character if character.isprintable() else " " for character in text)
    text = re.sub(r';(?=[ "]*[=+@-])', ";'", text)  # many locales split a CSV at semicolons
    is_text = not text or (text[0].isalpha() and not CONVERTED_NAME.fullmatch(text.strip()))
    return text if is_text else f"'{text}"


def format_feedback(students: Sequence[StudentGrade]) -> dict[str, bytes]:
    """Return {file name: one student's results, hints, notes and written answers}."""
    files: dict[str, bytes] = {}
    for student in students:
        lines = [f"Feedback for {student.name}", *(f"Note: {note}" for note in student.notes)]
        for path, grade in student.notebooks.items():
            lines += ["", f"{path.name}: {grade.total} of {len(get_exercises(path))}"]
            lines += [f"  {name}: {result}" for name, result in grade.results.items()]
            lines += [f"  Note: {note}" for note in grade.notes]
            for question, answer in grade.written_answers.items():
                lines += ["", question, indent(answer, "    ")]
        files[_choose_file_name(student.name, list(files))] = _encode("\n".join(lines) + "\n")
    return files


def format_written_answers(students: Sequence[StudentGrade]) -> bytes:
    """Return every written answer, grouped by question in the order of the notebooks."""
    lines = []
    for path in students[0].notebooks:
        answers = {student.name: student.notebooks[path].written_answers for student in students}
        lines += [f"{'=' * 80}\n{path.name}\n"]
        for question in _sort_questions({q for item in answers.values() for q in item}, path):
            lines += [f"{'-' * 80}\n{question}\n"]
            for name, item in answers.items():
                lines += (
                    [f"{name}:\n{indent(item[question], '    ')}\n"] if question in item else []
                )
    return _encode("\n".join(lines))


def _sort_questions(questions: set[str], path: Path) -> list[str]:
    text = "\n".join(cell.source for cell in parse_cells(path.read_bytes()))
    return sorted(questions, key=text.find)


def _choose_file_name(student_name: str, existing_names: list[str]) -> str:
    """Return a name that is valid, and unique even on a file system that ignores case."""
    stem = re.sub(r"[^\w -]", "_", normalize("NFC", student_name))[:55]
    if re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", stem, re.IGNORECASE):  # Windows' devices
        stem += "_"
    existing = {name.casefold() for name in existing_names}
    names = (f"{stem}.txt" if index == 1 else f"{stem} ({index}).txt" for index in count(1))
    return next(name for name in names if name.casefold() not in existing)


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")
