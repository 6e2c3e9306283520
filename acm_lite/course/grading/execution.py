"""Grading one notebook: run its cells in a kernel, then apply the installed checks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten

from acm_lite.course.exercises import CheckResult
from acm_lite.course.grading.cells import (
    describe_check_edits,
    extract_written_answers,
    list_own_cells,
    select_cells,
)
from acm_lite.course.grading.kernel import Kernel, KernelError, Limits, start_kernel
from acm_lite.course.grading.submissions import Cell, Submission, parse_cells
from acm_lite.course.registry import get_exercises

STARTUP_TIMEOUT = 300  # seconds
MAX_KERNEL_COUNT = 10  # per attempt at a notebook
TIMEOUTS_PER_NOTEBOOK = 3  # the time for a whole notebook, as a multiple of `Limits.timeout`
# Not in the student's namespace, which `%reset` clears.
CHECKER = "__import__('sys').modules['acm_lite'].checker"


@dataclass
class NotebookGrade:
    results: dict[str, CheckResult] = field(default_factory=dict)  # by exercise name
    notes: list[str] = field(default_factory=list)
    written_answers: dict[str, str] = field(default_factory=dict)  # by question

    @property
    def total(self) -> int:
        return sum(result.status == "correct" for result in self.results.values())


def grade_notebook(
    submission: Submission, reference_path: Path, seed: int, limits: Limits
) -> NotebookGrade:
    """Grade a submission as a copy of the course's notebook at `reference_path`."""
    if submission.error:
        return NotebookGrade(notes=[f"{submission.file_name} {submission.error}"])
    reference = parse_cells(reference_path.read_bytes())
    names = [exercise.name for exercise in get_exercises(reference_path)]
    grade = NotebookGrade()
    # If the student's experiments use up the time, a second attempt runs only what answers need.
    for own_cells in (list_own_cells(submission.cells, reference), []):
        if len(grade.results) < len(names):
            steps: list[Cell | str] = [*select_cells(submission.cells, names, own_cells), *names]
            _run_steps(steps, reference_path.name, seed, limits, grade)
    unchecked = CheckResult("incorrect", "the notebook was stopped before this check.")
    grade.results = {name: grade.results.get(name, unchecked) for name in names}
    grade.notes += describe_check_edits(submission.cells, reference, grade.results)
    grade.notes = list(dict.fromkeys(grade.notes))  # a restart repeats the errors of cells
    grade.written_answers = extract_written_answers(submission.cells, reference)
    return grade


def _run_steps(
    steps: Sequence[Cell | str], notebook_name: str, seed: int, limits: Limits, grade: NotebookGrade
) -> None:
    """Run cells, and checks by name. After a step ends the kernel, start again without it."""
    failed_steps = set[Cell | str]()
    remaining_seconds = total_seconds = TIMEOUTS_PER_NOTEBOOK * limits.timeout
    for _ in range(MAX_KERNEL_COUNT):
        if all(isinstance(step, Cell) or step in grade.results for step in steps):
            return
        with start_kernel(limits) as kernel:
            _create_checker(kernel, notebook_name)
            deadline = time.monotonic() + remaining_seconds
            for step in [s for s in steps if s not in failed_steps and s not in grade.results]:
                if time.monotonic() > deadline:
                    grade.notes.append(f"the notebook exceeded the {total_seconds:g} s timeout")
                    return
                try:
                    _run_step(kernel, step, seed, grade)
                except KernelError as error:
                    failed_steps.add(step)
                    grade.notes.append(f"{_describe_step(step)} {error}")
                    if isinstance(step, str):
                        grade.results[step] = CheckResult("incorrect", f"your code {error}.")
                    break
            remaining_seconds = deadline - time.monotonic()


def _create_checker(kernel: Kernel, notebook_name: str) -> None:
    """No student's code has run yet, so a failure here is an error and not a mark of 0."""
    code = "from acm_lite.course.grading.checker import Checker\n"
    code += f"{CHECKER} = Checker({notebook_name!r})\ndel Checker"
    try:
        reply = kernel.execute(code, STARTUP_TIMEOUT)
    except KernelError as error:
        raise OSError(f"cannot grade: importing the course {error}") from error
    if reply["status"] != "ok":
        raise OSError(f"cannot grade: importing the course {_describe_exception(reply)}")


def _run_step(kernel: Kernel, step: Cell | str, seed: int, grade: NotebookGrade) -> None:
    if isinstance(step, Cell):
        reply = kernel.execute(step.source, kernel.limits.timeout)
        if reply["status"] != "ok":
            grade.notes.append(f"{_describe_step(step)} {_describe_exception(reply)}")
        return
    reply = kernel.execute("", kernel.limits.timeout, result=f"{CHECKER}.grade({step!r}, {seed})")
    reply = reply.get("user_expressions", {}).get("result", reply)
    match reply.get("data", {}).get("application/json"):
        case {
            "status": "correct" | "incorrect" | "unattempted" as status,
            "hint": str(hint),
            "replaced_names": list(names),
        }:
            grade.results[step] = CheckResult(status, hint)
            grade.notes += [f"the notebook replaced {name}, which was restored" for name in names]
        case _:
            raise KernelError(_describe_exception(reply))


def _describe_step(step: Cell | str) -> str:
    return f"cell {step.number}" if isinstance(step, Cell) else f"the check of {step}"


def _describe_exception(reply: dict) -> str:
    if "ename" not in reply:
        return "returned no result"
    return shorten(f"raised {reply['ename']}: {reply.get('evalue', '')}"[:1000], 160)
