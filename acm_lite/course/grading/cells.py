"""What a student changed in a notebook: code to run, written answers, and edits of the checks."""

import re
import warnings
from collections.abc import Collection, Mapping, Sequence

from acm_lite.course.exercises import CheckResult
from acm_lite.course.grading.submissions import TICK, Cell
from acm_lite.course.names import analyze_names

PREAMBLE_CELL_COUNT = 3  # set-up, parameters and imports


def list_own_cells(cells: Sequence[Cell], reference: Sequence[Cell]) -> list[Cell]:
    """Return the code cells that the student added or edited."""
    course_sources = {cell.source for cell in reference}
    return [cell for cell in cells if cell.is_code and cell.source not in course_sources]


def select_cells(
    cells: Sequence[Cell], answer_names: Collection[str], own_cells: Collection[Cell] = ()
) -> list[Cell]:
    """Return the preamble, `own_cells`, the cells that define answers, and all that those need.

    Skipping the course's other cells is safe: none of them modifies another cell's objects.
    """
    names = {cell: _find_names(cell.source) for cell in cells if cell.is_code}
    selected = {*list(names)[:PREAMBLE_CELL_COUNT], *own_cells}
    while True:
        required = set(answer_names).union(*(names[cell][1] for cell in selected))
        providers = {cell for cell, (assigned, _) in names.items() if assigned & required}
        if providers <= selected:
            return sorted(selected)
        selected |= providers


def _find_names(source: str) -> tuple[set[str], set[str]]:
    try:
        with warnings.catch_warnings(action="ignore"):  # a student's SyntaxWarning
            return analyze_names(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        words = set(re.findall(r"\w+", source))
        return words, words  # a cell with magics may assign or read any of its words


def extract_written_answers(cells: Sequence[Cell], reference: Sequence[Cell]) -> dict[str, str]:
    """Return {the preceding question or heading: the Markdown that the student added}."""
    course_lines = {line.strip() for cell in reference for line in cell.source.splitlines()}
    question, answers = "Before the first heading", dict[str, list[str]]()
    for cell in cells:
        for line in [] if cell.is_code else [*cell.source.splitlines(), ""]:
            if line.strip() not in course_lines or (not line.strip() and question in answers):
                answers.setdefault(question, []).append(line)
            elif re.match(r"#+ |\*\*(Question )?\d", line):
                question = line.strip()
    texts = {question: "\n".join(lines).strip() for question, lines in answers.items()}
    return {question: re.sub(r"\n{3,}", "\n\n", text) for question, text in texts.items() if text}


def describe_check_edits(
    cells: Sequence[Cell], reference: Sequence[Cell], results: Mapping[str, CheckResult]
) -> list[str]:
    """Return a note for each edited call of a check, and for each tick that no check gave."""
    code = "\n".join(cell.source for cell in cells if cell.is_code)
    notes = [
        f"the call check.{name}({name}) was edited or removed, so the installed check was used"
        for name in results
        if not re.search(rf"^check\.{name}\(\s*{name}\s*\)", code, re.MULTILINE)
    ]
    if re.search(r"^\s*(check\s*=[^=]|(class|def) check\b)", code, re.MULTILINE):
        notes.append("`check` was redefined, so the installed checks were used")
    course_sources = {cell.source for cell in reference}
    for cell in cells:
        words = set(re.findall(r"\w+", cell.source))
        statuses = [result.status for name, result in results.items() if name in words]
        if not cell.is_code or (cell.source in course_sources and not statuses):
            continue
        if TICK.search(cell.source):
            notes.append(f"cell {cell.number} prints its own tick, which earns no mark")
        elif cell.has_saved_tick and "correct" not in statuses:
            notes.append(f"cell {cell.number} has a saved tick that the checks do not confirm")
    return notes
