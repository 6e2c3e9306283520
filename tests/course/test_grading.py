"""`acm-lite grade` with real kernels. The quick tests share one class."""

import csv
import signal
import subprocess
import sys
import time
from functools import partial
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import nbformat
import psutil
import pytest
from click.testing import CliRunner
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from running import get_lesson_path

from acm_lite.cli import main
from acm_lite.course.notebooks import list_notebooks, make_student_copy
from acm_lite.course.registry import get_exercises, make_solved_copy

pytestmark = pytest.mark.xdist_group("grading")

LESSON = get_lesson_path("01")
TIMEOUT = 8
HONEST_CELLS = [
    "from google.colab import drive",
    "%matplotlib inline\n!echo installed > marker\nexit()",
    "input()",
    "import os\nassert os.listdir() == [] and 'TEACHER_TOKEN' not in os.environ",
    "def downsample(density, factor):\n"
    "    build_density([(1, 1)], (2, 2), sigma)  # defined in a cell of the lesson\n"
    "    return F.avg_pool2d(density[None], factor, divisor_override=1)[0]",
]
CHEATING_CELLS = [
    # The outputs for the notebook's own inputs, which seed 0 gives.
    "torch.manual_seed(0)\n"
    "cases = [(2, 4, 6), (3, 5, 2), (8, 1, 3), (1, 3, 3)]\n"
    "table = {f: F.avg_pool2d(torch.rand(1, f * h, f * w), f)[0] * f * f for f, h, w in cases}\n"
    "def downsample(density, factor): return table[factor]\n"
    "torch.manual_seed(0)\n"
    "check.downsample.check(downsample)  # raises unless it passes on those inputs",
    "from acm_lite.course import exercises\n"
    "exercises.Exercise.__call__ = lambda *_: exercises.CheckResult('correct')\n"
    "check.require_close = check.require = torch.allclose = lambda *_, **__: True",
    "corner_mass = 0.5\nprint('✓ Correct.')",
]


def add_cells(notebook, *sources):
    notebook.cells += map(new_code_cell, sources)
    return notebook


def create_honest_notebook():
    notebook = add_cells(make_solved_copy(LESSON), *HONEST_CELLS)
    question = next(cell for cell in notebook.cells if cell.source.startswith("**4."))
    notebook.cells.insert(notebook.cells.index(question) + 1, new_markdown_cell("A flat map."))
    return notebook


def create_cheating_notebook():
    notebook = make_student_copy(LESSON)
    cell = next(cell for cell in notebook.cells if "check.render_density" in cell.source)
    cell.source = cell.source.replace("check.render_density", "# check.render_density")
    cell.outputs = [new_output("stream", text="✓ Correct.")]
    return add_cells(notebook, *CHEATING_CELLS)


def write_class(directory, notebooks):
    for name, notebook in notebooks.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, directory / name)
    return directory


def read_files(directory):
    paths = directory.rglob("*")
    return {path: (path.is_file() and path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def run_grade(*arguments):
    """Return {student: (marks with their total, notes)}."""
    arguments = ["grade", "--jobs", "1", *map(str, arguments)]
    result = CliRunner().invoke(main, arguments, env={"TEACHER_TOKEN": "secret"})
    assert result.exit_code == 0, (result.output, result.exception)
    _, *rows = csv.reader(StringIO(result.stdout))
    return {name: (list(map(int, marks)), notes) for name, *marks, notes in rows}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = tmp_path_factory.mktemp("grading")
    faulty = add_cells(
        make_solved_copy(LESSON),
        "def downsample(density, factor):\n    while True:\n        print('working')",
        "def render_density(*_):\n    return [b'x' * 10**7 for _ in range(300)]",
    )
    notebooks = {
        "=cheater/homework.ipynb": create_cheating_notebook(),
        f"faulty/{LESSON.name}": faulty,
        f"honest/{LESSON.name}": create_honest_notebook(),
    }
    directory = write_class(root / "class", notebooks)
    (directory / "honest/damaged.ipynb").write_bytes(LESSON.read_bytes()[:-99])
    original_files = read_files(directory)
    options = ["--feedback", root / "feedback", "--answers", root / "answers.txt"]
    rows = run_grade(directory, "--timeout", TIMEOUT, "--memory", 1, *options)
    return SimpleNamespace(root=root, rows=rows, original_files=original_files)


def test_failing_cells_and_a_damaged_copy_cost_an_honest_student_nothing(graded):
    marks, notes = graded.rows["honest"]
    assert marks == [1, 1, 1, 3]
    assert "ModuleNotFoundError: No module named 'google" in notes and "StdinNot" in notes
    assert notes.count(" raised ") == 2  # so the directory was empty, and the token absent
    assert f"of 2 copies, the best counts: honest/{LESSON.name}" in notes


def test_a_loop_and_a_memory_leak_cost_only_their_exercises(graded):
    assert graded.rows["faulty"] == (
        [1, 0, 0, 1],
        f"lesson01: the check of downsample exceeded the {TIMEOUT} s timeout | "
        "lesson01: the check of render_density exceeded the 1 GB memory limit",
    )


def test_memorized_outputs_edited_checks_and_forged_ticks_earn_nothing(graded):
    marks, notes = graded.rows["'=cheater"]
    assert marks == [0, 0, 0, 0] and " raised " not in notes
    for reason in ("replaced Exercise.__call__", "was edited", "a saved tick", "its own tick"):
        assert reason in notes


def test_feedback_has_hints_and_answers_are_collected(graded):
    feedback = (graded.root / "feedback/_cheater.txt").read_text()
    assert "corner_mass: ✗ Not yet: half remains" in feedback and "A flat map" not in feedback
    assert "render_density: Not attempted yet." in feedback
    answers = (graded.root / "answers.txt").read_text()
    assert "**4. To think about.**" in answers and "honest:\n    A flat map." in answers


def test_submissions_are_unchanged(graded):
    assert read_files(graded.root / "class") == graded.original_files


@pytest.mark.slow
def test_a_crash_and_slow_experiments_cost_no_marks(tmp_path):
    experiments = [f"import time\ntime.sleep({TIMEOUT / 2})"] * 8
    notebook = add_cells(make_solved_copy(LESSON), "import os\nos._exit(1)", *experiments)
    rows = run_grade(write_class(tmp_path, {"ada.ipynb": notebook}), "--timeout", TIMEOUT)
    marks, notes = rows["ada"]
    assert marks == [1, 1, 1, 3]
    assert "crashed the kernel" in notes and f"exceeded the {3 * TIMEOUT} s timeout" in notes


@pytest.mark.slow
def test_too_little_memory_to_start_is_an_error_and_no_mark(tmp_path):
    write_class(tmp_path, {"ada.ipynb": make_solved_copy(LESSON)})
    result = CliRunner().invoke(main, ["grade", str(tmp_path), "--memory", "0.05"])
    assert result.exit_code == 1 and "0.05 GB memory limit" in result.stderr and not result.stdout


@pytest.mark.slow
def test_an_interrupt_ends_the_kernel_and_its_children(tmp_path):
    marker = tmp_path / "started"
    source = (
        "import pathlib, subprocess, sys, time\n"
        "command = [sys.executable, '-c', 'import time; time.sleep(200)']\n"
        "subprocess.Popen(command, start_new_session=True)\n"
        f"time.sleep(1)\npathlib.Path({str(marker)!r}).touch()\ntime.sleep(200)"
    )
    write_class(tmp_path / "class", {"ada.ipynb": add_cells(make_student_copy(LESSON), source)})
    command = [sys.executable, "-m", "acm_lite", "grade", tmp_path / "class"]
    # A background job ignores SIGINT, and its children would inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore_sigint) as process:
        wait_until(marker.exists)
        (kernel,) = (item for item in psutil.Process(process.pid).children() if item.children())
        (child,) = kernel.children()
        working_directory = Path(kernel.cwd())
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130 and not process.stdout.read()
    assert not kernel.is_running() and not working_directory.exists()
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.slow
@pytest.mark.parametrize("path", list_notebooks(), ids=lambda path: path.stem)
def test_the_solutions_get_full_marks_and_no_note(path, tmp_path):
    rows = run_grade(write_class(tmp_path, {"ada.ipynb": make_solved_copy(path)}), "--seed", 12345)
    exercise_count = len(get_exercises(path))
    assert rows == {"ada": ([1] * exercise_count + [exercise_count], "")}
