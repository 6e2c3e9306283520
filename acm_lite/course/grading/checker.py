"""The grader's code inside a student's kernel.

It undoes edits of the course's modules. That is no security boundary: it shares a process with
the student's code.
"""

import sys
from dataclasses import asdict
from importlib import import_module
from typing import Any

from IPython import get_ipython
from IPython.display import JSON

from acm_lite.course.exercises import CheckResult, Exercise
from acm_lite.course.registry import get_exercises

MAX_FILE_BYTES = 10**9
MAX_HINT_LENGTH = 1000


class Checker:
    """Create it before the student's cells run, and call `grade` after them."""

    def __init__(self, notebook_name: str) -> None:
        self.shell: Any = get_ipython()
        self.exercises = {exercise.name: exercise for exercise in get_exercises(notebook_name)}
        import_module("acm_lite.course.kit")
        # `!pip install` would change the environment in which the other notebooks run.
        self.shell.system = lambda command: None
        self.shell.ask_exit = lambda: None
        if sys.platform != "win32":
            import resource

            resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))
        self.is_grading, run_check = False, Exercise.__call__

        def run_if_grading(exercise: Exercise, answer: Any, seed: int = 0) -> CheckResult:
            """The notebook's own calls of its checks would only double the running time."""
            return (
                run_check(exercise, answer, seed) if self.is_grading else CheckResult("unattempted")
            )

        Exercise.__call__ = run_if_grading  # type: ignore[assignment, method-assign]
        self.snapshot = _take_snapshot()

    def grade(self, name: str, seed: int) -> JSON:
        """Return one exercise's status and hint, and the names that had to be restored."""
        replaced_names = self._restore_snapshot()
        self.is_grading = True
        result = self.exercises[name].grade(self.shell.user_ns, seed)
        if replaced_by_answer := self._restore_snapshot():
            result = CheckResult("incorrect", f"your code replaces {replaced_by_answer[0]}.")
        reply = asdict(result) | {"replaced_names": replaced_names + replaced_by_answer}
        return JSON(reply | {"hint": result.hint[:MAX_HINT_LENGTH]})

    def _restore_snapshot(self) -> list[str]:
        replaced_names = []
        for owner, name, value in self.snapshot:
            if vars(owner).get(name) is not value:
                setattr(owner, name, value)
                replaced_names.append(f"{owner.__name__}.{name}")
        return replaced_names


def _take_snapshot() -> list[tuple[Any, str, Any]]:
    """Return (owner, name, value) for what the checks use: our modules, classes and comparisons."""
    owners: list[Any] = [m for name, m in sys.modules.items() if name.startswith("acm_lite.")]
    owners += [
        value
        for module in owners
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__ == module.__name__
    ]
    torch = sys.modules["torch"]
    return [
        *((torch, name, getattr(torch, name)) for name in ("allclose", "isclose", "equal")),
        *(
            (owner, name, value)
            for owner in owners
            for name, value in vars(owner).items()
            if callable(value) or not name.startswith("_")
        ),
    ]
