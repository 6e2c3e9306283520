"""The parts of `acm-lite grade` that need no kernel: downloads, cells and reports."""

import csv
import json
import os
import re
from io import BytesIO, StringIO
from zipfile import ZipFile

import nbformat
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell
from running import get_lesson_path

from acm_lite.cli import main
from acm_lite.course.exercises import CheckResult
from acm_lite.course.grading import files, reports
from acm_lite.course.grading.cells import (
    describe_check_edits,
    extract_written_answers,
    list_own_cells,
    select_cells,
)
from acm_lite.course.grading.execution import NotebookGrade
from acm_lite.course.grading.gradebook import StudentGrade
from acm_lite.course.grading.submissions import Cell, load_submissions, parse_cells
from acm_lite.course.notebooks import make_student_copy, select_notebooks
from acm_lite.course.registry import make_solved_copy

LESSON = get_lesson_path("01")
NAME = LESSON.name
CONTENT = nbformat.writes(make_student_copy(LESSON)).encode()
REFERENCE = parse_cells(LESSON.read_bytes())


def create_zip(contents):
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def write_download(directory, contents, is_zip=False):
    if is_zip:
        (directory / "download.zip").write_bytes(create_zip(contents))
        return directory / "download.zip"
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def count_notebooks(path):
    return {student: len(items) for student, items in load_submissions(path).items()}


def parse_notebook(notebook):
    return parse_cells(nbformat.writes(notebook).encode())


def create_cells(*sources):
    return [Cell(number, True, source, False) for number, source in enumerate(sources, 1)]


@pytest.mark.parametrize("is_zip", [False, True])
@pytest.mark.parametrize("prefix", ["", "export/week 1/"])
@pytest.mark.parametrize(
    "students",
    [
        {f"ada/{NAME}": "ada", "Zoë B/work/renamed.IPYNB": "Zoë B"},
        {f"ada_{NAME}": "ada", f"Bo Li - Copy of {NAME}": "Bo Li", "cy.ipynb.txt": "cy"},
        {f"{LESSON.stem}_007.ipynb": "007", f"{LESSON.stem} (1).ipynb": f"{LESSON.stem} (1)"},
        {f"libo_101_5001_{NAME}": "libo 101", "libo_LATE_102_5002_hw-1.ipynb": "libo 102"},
        {
            f"Bo Li_11_assignsubmission_file_/{NAME}": "Bo Li 11",
            f"Bo Li_12_assignsubmission_file_{NAME}": "Bo Li 12",
        },
        {
            f"Week 1_bli_attempt_2027-01-04-10-00-00_{NAME}": "bli",
            f"11-900 - Bo Li - Jan 4, 2027 1000 AM - {NAME}": "11 Bo Li",
        },
    ],
)
def test_each_layout_gives_each_student_their_notebook(students, prefix, is_zip, tmp_path):
    clutter = ["index.html", f"__MACOSX/._{NAME}", f".ipynb_checkpoints/{NAME}", ".DS_Store"]
    contents = {prefix + name: CONTENT for name in [*students, *clutter]}
    submissions = load_submissions(write_download(tmp_path, contents, is_zip))
    assert sorted(submissions) == sorted(students.values())
    for (submission,) in submissions.values():
        assert (submission.reference_path, submission.error) == (LESSON, "")


def test_a_single_student_is_not_mistaken_for_a_wrapper(tmp_path):
    assert count_notebooks(write_download(tmp_path, {f"ada/{NAME}": CONTENT})) == {"ada": 1}
    (tmp_path / "bo").mkdir()
    write_download(tmp_path, {"ada/first.ipynb": CONTENT, "ada/second.ipynb": CONTENT})
    assert count_notebooks(tmp_path) == {"ada": 3, "bo": 0}


def test_unreadable_files_affect_only_their_student(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2 * len(CONTENT))
    contents = {
        "ada.zip": create_zip({f"../../{NAME}": CONTENT, f"work\\{NAME}": b"{}"})[:-30],
        "bo.zip": create_zip({f"work\\{NAME}": CONTENT}),
        f"cy/{NAME}": b" " * 3 * len(CONTENT),
        f"di/{NAME}": CONTENT.replace(b"density", b"DENSITY", 1),
        "ed_101_5001_report.pdf": b"%PDF",
    }
    path = write_download(tmp_path, contents, is_zip=True)
    path.write_bytes(path.read_bytes().replace(b"DENSITY", b"density"))  # a wrong checksum
    errors = {
        name: [item.error for item in items] for name, items in load_submissions(path).items()
    }
    assert errors["bo"] == [""] and errors["ed 101"] == []
    assert "not a zip" in errors["ada"][0] and "larger" in errors["cy"][0]
    assert "CRC" in errors["di"][0]


def test_pipes_and_directory_links_are_not_followed(tmp_path):
    write_download(tmp_path, {f"ada/{NAME}": CONTENT, "bo/notes.txt": b""})
    os.mkfifo(tmp_path / "bo" / NAME)
    (tmp_path / "bo/link").symlink_to(tmp_path)
    assert count_notebooks(tmp_path) == {"ada": 1, "bo": 0}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_saved_by_a_windows_editor_is_read(encoding):
    text = CONTENT.decode().replace('\\n",', '\\r\\n",')
    assert parse_cells(text.encode(encoding)) == parse_cells(CONTENT)


JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["code", "x"]),
    lambda values: (
        st.lists(values, max_size=3)
        | st.dictionaries(st.sampled_from(["cells", "source", "cell_type", "metadata"]), values)
    ),
)


@given(
    st.binary()
    | JSON_VALUES.map(lambda value: json.dumps({"cells": [value]}).encode())
    | st.integers(0, len(CONTENT) - 1).map(lambda length: CONTENT[:length])
)
def test_any_content_gives_cells_or_a_reason(tmp_path_factory, content):
    directory = write_download(tmp_path_factory.mktemp("class"), {f"ada/{NAME}": content})
    (submission,) = load_submissions(directory)["ada"]
    assert submission.reference_path == LESSON
    assert submission.cells or submission.error.startswith("is corrupt")


def test_only_own_cells_and_their_dependencies_run():
    preamble = ["import a", "rate = 1", "import b"]
    course = ["base = 1", "def helper(): return base", "model = train()", "size = 2", "other = 3"]
    own = ["def answer(model): return helper()", "class A:\n    side = size", "%time other"]
    cells, reference = create_cells(*preamble, *course, *own), create_cells(*preamble, *course)

    selected = select_cells(cells, ["answer"], list_own_cells(cells, reference))
    assert [cell.source for cell in cells if cell not in selected] == ["model = train()"]
    assert [cell.source for cell in select_cells(cells, ["answer"])[3:]] == [*course[:2], own[0]]


def test_an_honest_notebook_has_no_note_and_no_written_answer():
    results = {"downsample": CheckResult("correct"), "corner_mass": CheckResult("unattempted")}
    cells = [
        cell._replace(has_saved_tick="check.downsample" in cell.source)
        for cell in parse_notebook(make_solved_copy(LESSON))
    ]
    assert describe_check_edits(cells, REFERENCE, results) == []
    # A copy with solutions, graded by an installation without them.
    assert extract_written_answers(REFERENCE, parse_cells(CONTENT)) == {}


def test_written_answers_are_filed_under_their_questions():
    (path,) = select_notebooks(["a"])
    notebook = make_student_copy(path)
    first, second, _ = (c for c in notebook.cells if c.source == "*Your answer:*")
    first.source += "\nAbout 2.5.\n\n**1** is right only on average."
    notebook.cells.insert(notebook.cells.index(second) + 1, new_markdown_cell("Flips."))
    notebook.cells.append(new_code_cell("# not an answer"))

    answers = extract_written_answers(parse_notebook(notebook), parse_cells(path.read_bytes()))
    assert {question[:15]: text for question, text in answers.items()} == {
        "**Question 1.**": "About 2.5.\n\n**1** is right only on average.",
        "**Question 2.**": "Flips.",
    }


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "-1", "@SUM(A1)", "007", "1e5", "TRUE", "jan01", " =1", "\t=1", '"=1']
)
def test_a_name_that_a_spreadsheet_would_convert_is_escaped(name):
    assert reports.escape_cell(name) == "'" + name.replace("\t", " ")


@pytest.mark.parametrize("name", ["Zoë O'Neil", "Li, Bo", "李波", "May", "Jan de Wit 12"])
def test_an_ordinary_name_is_unchanged(name):
    assert reports.escape_cell(name) == name


@given(st.lists(st.text('aA=;,"/\\.\n\r\x00é') | st.text(), min_size=1, unique=True))
def test_any_names_give_one_row_and_one_file_each_and_no_formula(names):
    students = [StudentGrade(name, {LESSON: NotebookGrade(notes=[name])}) for name in names]
    text = reports.format_marks(students).decode()
    assert [len(row) for row in csv.reader(StringIO(text))] == [6] * (1 + len(names))
    for delimiter in ",;":
        for row in csv.reader(StringIO(text), delimiter=delimiter):
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
    file_names = {name.casefold() for name in reports.format_feedback(students)}
    assert len(file_names) == len(names)
    assert not any(re.search(r"[/\\:\x00-\x1f]", name) for name in file_names)


def test_corrupt_missing_and_foreign_notebooks_get_reasons_and_edited_feedback_is_kept(tmp_path):
    contents = {"ada/x.ipynb": CONTENT[:-99], "ada/y.ipynb": b'{"cells": []}', "bo/x.pdf": b""}
    directory = write_download(tmp_path / "class", contents)
    arguments = ["grade", str(directory), "--feedback", str(tmp_path / "feedback")]
    ada, bo = csv.DictReader(StringIO(CliRunner().invoke(main, arguments).stdout))
    assert "ada/x.ipynb is corrupt" in ada["notes"] and "y.ipynb is no notebook" in ada["notes"]
    assert (bo["total"], bo["notes"]) == ("0", "lesson01: no notebook was submitted")

    (tmp_path / "feedback/ada.txt").write_text("the teacher's comments")
    assert "Kept your ada.txt" in CliRunner().invoke(main, arguments).stderr
    assert (tmp_path / "feedback/ada.txt").read_text() == "the teacher's comments"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("class --feedback class/feedback", "outside the submissions"),
        ("class --answers class/ada/x.ipynb", "outside the submissions"),
        ("class --only 99", "expected notebooks among"),
        ("class", "name one with --only"),
        ("class/bo", "found none"),
        ("class/bo/x.pdf", "a directory or an intact zip"),
    ],
)
def test_bad_arguments_get_one_line_and_change_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(write_download(tmp_path, {"class/ada/x.ipynb": b"{}", "class/bo/x.pdf": b""}))
    expected = sorted(tmp_path.rglob("*"))
    result = CliRunner().invoke(main, ["grade", *arguments.split()])
    assert result.exit_code == 1 and message in result.stderr.splitlines()[-1]
    assert sorted(tmp_path.rglob("*")) == expected
