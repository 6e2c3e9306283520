"""The guarantees of every notebook, driven by its file in cases/. `-k lesson01` selects one.

The default tests share one execution per lesson. Tests that need another are marked slow.
"""

import ast
import random
import re
import shutil
import statistics
import time
from base64 import b64decode
from collections import Counter
from importlib import import_module
from io import BytesIO
from itertools import product

import nbformat
import numpy as np
import pytest
from PIL import Image
from running import run_papermill
from session import LessonSession, join_outputs

from acm_lite.course.expect import HEADING
from acm_lite.course.explorer import Explorer
from acm_lite.course.names import analyze_names
from acm_lite.course.notebooks import (
    ASSIGNMENT_PATTERN,
    get_tags,
    list_notebooks,
    make_student_copy,
)
from acm_lite.course.refresh import MAX_BYTES, METADATA
from acm_lite.course.registry import extract_solutions, get_exercises, get_package_name
from acm_lite.course.saving import WIDGET_VIEW

pytest.register_assert_rewrite("cases")

NUMBER = re.compile(r"([-+]?\d[\d,]*(?:\.\d+)?)")
SEEDS = (0, 1, 2)
REDRAW_SECONDS = 0.05


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(path, id=get_package_name(path), marks=pytest.mark.xdist_group(path.stem))
        for path in list_notebooks()
    ],
)
def path(request):
    return request.param


@pytest.fixture(scope="module")
def notebook(path):
    return nbformat.read(path, 4)


@pytest.fixture(scope="module")
def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.fixture(scope="module")
def case(path):
    return import_module(f"cases.{get_package_name(path)}")


@pytest.fixture(scope="module")
def lesson(path, case, tmp_path_factory):
    session = LessonSession(path, tmp_path_factory.mktemp(path.stem))
    yield session
    session.shell.reset(new_session=False)  # frees its models, which IPython keeps until exit


def is_assignment(path):
    return path.match(ASSIGNMENT_PATTERN)


def list_quick_exercises(path, case):
    """Leave out SLOW_EXERCISES, whose checks train a network."""
    return [e for e in get_exercises(path) if e.name not in getattr(case, "SLOW_EXERCISES", ())]


def filter_cells(cells, tag):
    return [cell for cell in cells if tag in get_tags(cell)]


def get_images(outputs):
    data = [output.get("data", {}) for output in outputs]
    encoded = [item[key] for item in data for key in item if key.startswith("image/")]
    return [Image.open(BytesIO(b64decode(content))) for content in encoded]


def assert_same_outputs(cell, actual, expected):
    """Compare text, allowing numbers 1% or one unit of their last decimal, and figures roughly."""
    if "nbval-ignore-output" in get_tags(cell):
        return
    texts = [" ".join(join_outputs(outputs).split()) for outputs in (actual, expected)]
    message = f"{cell.source}\n\nactual:   {texts[0]}\nexpected: {texts[1]}"
    actual_parts, expected_parts = map(NUMBER.split, texts)
    assert actual_parts[::2] == expected_parts[::2], message
    for pair in zip(actual_parts[1::2], expected_parts[1::2], strict=True):
        first, second = (float(number.replace(",", "")) for number in pair)
        unit = 1.01 * 10 ** -len(pair[1].partition(".")[2]) if "." in pair[1] else 0
        assert first == pytest.approx(second, rel=0.01, abs=unit), message
    for pair in zip(get_images(actual), get_images(expected), strict=True):
        first, second = (np.asarray(image.convert("L").resize((24, 24)), float) for image in pair)
        assert abs(first - second).mean() < 6, f"the figure differs:\n{cell.source}"


def run_claims(case, lesson, subtests, prefixes):
    claims = {name: claim for name, claim in vars(case).items() if name.startswith(prefixes)}
    assert claims
    for name, claim in claims.items():
        with subtests.test(name), lesson.activate():
            claim(lesson)


def grade_source(lesson, exercise, source, seed=0):
    namespace = dict(lesson.namespace)
    with lesson.activate():
        if is_assignment(lesson.notebook_path):  # its solutions may use one another
            exec(
                "".join(extract_solutions(nbformat.read(lesson.notebook_path, 4)).values()),
                namespace,
            )
        exec(source, namespace)
        return exercise.grade(namespace, seed)


def test_structure(path, notebook, code_cells):
    setup, parameters = code_cells[:2]
    assert get_tags(setup) == ["setup"] and get_tags(parameters) == ["parameters"]
    assert setup.source == filter_cells(make_student_copy(path).cells, "setup")[0].source, (
        "run refresh"
    )
    assert parameters.source.startswith(HEADING)
    for statement in ast.parse(parameters.source).body:
        ast.literal_eval(statement.value)  # papermill would not recompute a derived value
    assert notebook.cells[0].source.startswith("# ")
    assert "## What to remember" in notebook.cells[-1].source


def test_is_readable_without_running(path, notebook, code_cells):
    assert path.stat().st_size <= MAX_BYTES
    assert notebook.metadata == METADATA, "run python -m acm_lite.course.refresh"
    outputs = [output for cell in code_cells for output in cell.outputs if "data" in output]
    assert get_images(outputs)
    for output in outputs:
        assert WIDGET_VIEW not in output.data
        for key in output.data.keys() & {"image/png", "image/jpeg"}:
            assert output.metadata.get(key, {}).get("alt"), "display figures with show(figure, alt)"


def test_parameters_are_validated_by_name(code_cells):
    _, parameters, validation = (cell.source for cell in code_cells[:3])

    def inject(assignment):
        injected = f"{HEADING}\n{assignment}"
        namespace = {"In": [parameters, injected, validation]}
        exec(f"{parameters}\n{injected}\n{validation}", namespace)
        return namespace

    for statement in ast.parse(parameters).body:
        name = statement.targets[0].id
        with pytest.raises(ValueError, match=f"got '{name}x'"):
            inject(f"{name}x = 1")
        with pytest.raises(ValueError, match=f"expected {name} to be"):
            inject(f"{name} = b'nonsense'")
        if name in ("archive", "data", "folder", "init", "out", "photo", "weights"):
            assert inject(f"{name} = 2024")[name] == "2024"


def test_no_shared_name_is_assigned_in_two_cells(code_cells):
    """Only names that every cell assigns before it reads them, such as `figure`, may be reused."""
    assigned, required = zip(*(analyze_names(cell.source) for cell in code_cells[1:]), strict=True)
    counts = Counter(name for names in assigned for name in names)
    assert not {name for names in required for name in names if counts[name] > 1}


def test_saved_outputs_are_current(lesson, code_cells):
    for saved, executed in zip(code_cells, lesson.code_cells, strict=True):
        assert saved.execution_count, "run python -m acm_lite.course.refresh"
        assert_same_outputs(saved, executed.outputs, saved.outputs)


def test_claims(case, lesson, subtests):
    run_claims(case, lesson, subtests, ("claim_", "default_claim_"))


def test_run_all_leaves_exercises_unattempted(path, lesson):
    cells, exercises = filter_cells(lesson.code_cells, "exercise"), get_exercises(path)
    for cell, exercise in zip(cells, exercises, strict=True):
        assert cell.source.endswith(f"check.{exercise.name}({exercise.name})")
        assert join_outputs(cell.outputs).endswith("Not attempted yet.")
        with lesson.activate():
            assert exercise.grade(lesson.namespace).status == "unattempted"
    assert "✓" not in lesson.output_text


def test_solutions_are_collapsed_and_not_handed_out(path, notebook):
    for cell in filter_cells(notebook.cells, "solution"):
        assert cell.cell_type == "markdown" and cell.source.startswith("<details><summary>Solution")
    assert "<summary>Solution" not in nbformat.writes(make_student_copy(path))
    solutions = extract_solutions(notebook)
    assert list(solutions) == [exercise.name for exercise in get_exercises(path)]
    assert 2 <= len(solutions) <= (8 if is_assignment(path) else 4)
    assert max(len(re.findall(r"(?m)^ *\S", source)) for source in solutions.values()) >= 15


def assert_correct_answers_pass(exercises, notebook, case, lesson, subtests):
    solutions = extract_solutions(notebook)
    for exercise in exercises:
        sources = [solutions[exercise.name], *case.ALTERNATIVES.get(exercise.name, [])]
        for (index, source), seed in product(enumerate(sources), SEEDS):
            with subtests.test(exercise.name, answer=index, seed=seed):
                result = grade_source(lesson, exercise, source, seed)
                assert result.status == "correct", result


def assert_mutants_fail(exercises, notebook, case, lesson, subtests):
    solutions = extract_solutions(notebook)
    for exercise in exercises:
        solution, mutants = solutions[exercise.name], case.MUTANTS[exercise.name]
        assert len(mutants) >= 3
        for old, new, hint in mutants:
            with subtests.test(exercise.name, mutant=new):
                assert solution.count(old) == 1, f"expected {old!r} once in the solution"
                source = solution.replace(old, new)
                result = grade_source(lesson, exercise, source)
                assert result.status == "incorrect" and hint in result.hint, result
                assert not re.search(r"\b_[A-Za-z]|acm_lite\.course", result.hint)
                assert grade_source(lesson, exercise, source, SEEDS[-1]).status == "incorrect"


def test_checks_accept_correct_answers(path, notebook, case, lesson, subtests):
    assert_correct_answers_pass(list_quick_exercises(path, case), notebook, case, lesson, subtests)


def test_checks_name_the_mistake_in_each_mutant(path, notebook, case, lesson, subtests):
    assert_mutants_fail(list_quick_exercises(path, case), notebook, case, lesson, subtests)


@pytest.mark.slow
def test_slow_checks(path, notebook, case, lesson, subtests):
    exercises = [e for e in get_exercises(path) if e not in list_quick_exercises(path, case)]
    if not exercises:
        pytest.skip("the notebook has no SLOW_EXERCISES")
    assert_correct_answers_pass(exercises, notebook, case, lesson, subtests)
    assert_mutants_fail(exercises, notebook, case, lesson, subtests)


@pytest.mark.colab
def test_sliders(lesson, code_cells):
    explorers = {id(v): v for v in lesson.namespace.values() if isinstance(v, Explorer)}.values()
    assert sum(cell.source.count(".show_still(") for cell in code_cells) >= len(explorers)
    with lesson.activate():
        for explorer in explorers:
            check_every_option(explorer)
            for name in explorer.controls:
                check_control_redraws(explorer, name)


def check_every_option(explorer):
    """Draw all combinations of extremes, and each option with random values of the others."""
    options = [control.options for control in explorer.controls.values()]
    extremes = product(*((values[0], values[-1]) for values in options))
    length, rng = max(map(len, options)), random.Random(0)
    shuffled = zip(*((rng.sample(v, len(v)) * length)[:length] for v in options), strict=True)
    size, durations = explorer.render_frame().image.size, []
    for values in [*extremes, *shuffled]:
        start = time.thread_time()  # unlike wall time, independent of the machine's load
        image, readouts = explorer.render_frame(**dict(zip(explorer.controls, values, strict=True)))
        durations.append(time.thread_time() - start)
        assert image.size == size, "a frame of another size would move the page"
        assert not re.search(r"\b(nan|inf)\b", str(readouts)), values
    assert statistics.median(durations) < REDRAW_SECONDS


def check_control_redraws(explorer, name):
    widget, control = explorer.inputs[name], explorer.controls[name]
    initial_state = bytes(explorer.image.value), explorer.readouts.value
    for widget.value in control.options:
        if (bytes(explorer.image.value), explorer.readouts.value) != initial_state:
            widget.value = control.initial
            return
    pytest.fail(f"the control {name} changes nothing")


@pytest.mark.slow
def test_cells_run_again_in_reverse_order(lesson):
    with lesson.activate():
        for cell in reversed(lesson.code_cells):
            outputs = lesson.run_cell(cell.source)
            if "rerun-differs" not in get_tags(cell):
                assert_same_outputs(cell, outputs, cell.outputs)


@pytest.mark.slow
def test_claims_on_benchmarks(path, case, real_data, tmp_path_factory, subtests):
    if not case.BENCHMARKS:
        pytest.skip("the lesson makes no claim that depends on the dataset")
    for parameters in case.BENCHMARKS:
        lesson = LessonSession(path, tmp_path_factory.mktemp(path.stem), parameters, real_data)
        run_claims(case, lesson, subtests, "claim_")


@pytest.mark.slow
def test_changed_parameters(path, case, tmp_path):
    lesson = LessonSession(path, tmp_path, case.CHANGED_PARAMETERS)
    with lesson.activate():
        case.check_changed_parameters(lesson)


@pytest.mark.slow
def test_runs_under_papermill(path, case, tmp_path):
    if path.name[:2] not in ("01", "09", "10"):
        pytest.skip("test_changed_parameters injects the same parameters, without a new kernel")
    process, _ = run_papermill(shutil.copyfile(path, tmp_path / path.name), case.CHANGED_PARAMETERS)
    assert process.returncode == 0, process.stderr
