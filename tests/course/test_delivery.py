"""`acm-lite lab --copy-only` and `acm-lite handout`."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import nbformat
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from running import get_lesson_path, run_python

from acm_lite.cli import main
from acm_lite.course.delivery import write_files
from acm_lite.course.handout import parse_source
from acm_lite.course.notebooks import (
    PACKAGE,
    flatten_links,
    list_notebooks,
    make_student_copy,
    read_reference_pages,
)

URL = "https://example.org/course.git"
FIRST, LAST = list_notebooks()[0].name, list_notebooks()[-1].name


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


def get_expected_files():
    notebooks = {path.name: flatten_links(path.read_bytes()) for path in list_notebooks()}
    return notebooks | read_reference_pages()


def get_source(notebook):
    cell = next(cell for cell in notebook.cells if cell.cell_type == "code")
    exec(cell.source, namespace := {})  # the package is installed, so the cell does nothing
    return namespace["SOURCE"]


def test_lab_keeps_edits_and_restores_deleted_lessons(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected, directory = get_expected_files(), tmp_path / "lessons"
    assert run_command("lab", "--copy-only").exit_code == 0
    assert read_files(directory) == expected

    (directory / FIRST).write_bytes(b"my notes")
    (directory / LAST).unlink()
    for _ in range(2):
        assert f"Kept your {FIRST}" in run_command("lab", directory, "--copy-only").output
        assert read_files(directory) == expected | {FIRST: b"my notes"}


def test_lab_writes_a_new_lesson_beside_an_edited_old_one(tmp_path):
    write_files({FIRST: b"old", LAST: b"old"}, tmp_path, "lab")
    (tmp_path / FIRST).write_bytes(b"my notes")
    update_name = FIRST.replace(".ipynb", "-new.ipynb")
    expected = get_expected_files()
    for _ in range(2):
        output = run_command("lab", tmp_path, "--copy-only").output
        assert f"Kept your {FIRST}; its new version is {update_name}" in output
        assert read_files(tmp_path) == expected | {FIRST: b"my notes", update_name: expected[FIRST]}


@given(st.lists(st.none() | st.integers(0, 9), max_size=12))
def test_no_sequence_of_releases_loses_an_edit_or_withholds_a_release(events):
    """An event is a release (None), or an edit of the file with that index."""
    with TemporaryDirectory() as name:
        directory, edits = Path(name), {}
        for index, event in enumerate([None, *events]):
            if event is None:
                release = f"release {index}".encode()
            else:
                names = sorted(read_files(directory))
                path = directory / names[event % len(names)]
                edits[path.name] = path.read_bytes() + b" edited"
                path.write_bytes(edits[path.name])
            write_files({"a.ipynb": release}, directory, "lab", write_updates=True)
            files = read_files(directory)
            assert edits.items() <= files.items()
            assert [text.split()[1] for text in files.values()].count(release.split()[1]) == 1


def test_damaged_manifest_makes_every_different_file_count_as_edited(tmp_path):
    write_files({"a": b"1"}, tmp_path, "lab")
    (tmp_path / ".acm-lite-lab.json").write_text("{ damaged")
    assert write_files({"a": b"2"}, tmp_path, "lab") == {"a": None}
    assert read_files(tmp_path) == {"a": b"1"}


@pytest.mark.parametrize("options", [["lab", "--copy-only"], ["handout", "--source", URL]])
def test_every_relative_link_resolves_among_the_copies(options, tmp_path):
    assert run_command(options[0], tmp_path, *options[1:]).exit_code == 0
    texts = [path.read_text(encoding="utf-8") for path in tmp_path.glob("*.md")]
    for path in list_notebooks(tmp_path):
        texts += [cell.source for cell in nbformat.read(path, 4).cells]
    targets = set(re.findall(r"\]\(([\w./-]+\.(?:md|ipynb))[#)]", "\n".join(texts)))
    assert {"glossary.md", "reading.md", FIRST} <= targets <= read_files(tmp_path).keys()


def test_lab_refuses_a_stray_argument(tmp_path):
    result = run_command("lab", tmp_path, "extra", "--copy-only")
    assert result.exit_code == 2 and "extra" in result.output and not read_files(tmp_path)


@pytest.mark.parametrize("has_manifest", [True, False])
def test_lab_leaves_a_handout_as_it_is(has_manifest, tmp_path):
    run_command("handout", tmp_path, "--source", URL)
    if not has_manifest:  # a download often lacks hidden files
        (tmp_path / ".acm-lite-handout.json").unlink()
    expected = read_files(tmp_path)
    result = run_command("lab", tmp_path, "--copy-only")
    assert result.exit_code == 0 and "Kept" not in result.output
    assert read_files(tmp_path) == expected


def test_second_handout_updates_the_source_and_keeps_edits(tmp_path):
    assert run_command("handout", tmp_path, "--source", URL).exit_code == 0
    (tmp_path / LAST).write_bytes(b"the teacher's")

    output = run_command("handout", tmp_path, "--source", f"{URL}@spring").output
    assert f"Kept your {LAST}" in output
    assert get_source(nbformat.read(tmp_path / FIRST, 4)) == f"git+{URL}@spring"
    assert read_files(tmp_path)[LAST] == b"the teacher's"
    assert read_files(tmp_path).keys() == get_expected_files().keys()  # and no wheel


def test_handout_refuses_a_directory_with_solutions(tmp_path):
    run_command("lab", tmp_path, "--copy-only")
    expected = read_files(tmp_path)
    result = run_command("handout", tmp_path)
    assert result.exit_code == 1 and "holds solutions" in result.output
    assert read_files(tmp_path) == expected


def test_handout_wheel_has_every_module_and_no_solution_and_needs_no_torch(tmp_path):
    script = (
        "import sys; from acm_lite.cli import main\n"
        "for job in 'lab a --copy-only', 'handout b': main(job.split(), standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    process = run_python("-c", script, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    with ZipFile(next(tmp_path.glob("b/*.whl"))) as wheel:
        modules = {path.relative_to(PACKAGE.parent).as_posix() for path in PACKAGE.rglob("*.py")}
        assert modules <= set(wheel.namelist())
        for path in list_notebooks():
            content = wheel.read(f"acm_lite/notebooks/{path.name}")
            assert content == (tmp_path / "b" / path.name).read_bytes()
            assert b'"solution"' not in content


@pytest.mark.parametrize(
    "source",
    [
        f"git+{URL}@v1",
        "git+ssh://git@example.org/course.git",
        "https://example.org/a.whl?download=1",
        "/content/drive/MyDrive/a.whl",
        '/drive/Zoë\'s "course"\\\n{x}.whl',
        r"C:\Users\new\acm_lite-0.4.0-py3-none-any.whl",
        "C:/course",
        r"\\server\share\a.whl",
    ],
)
def test_source_reaches_the_setup_cell_unchanged(source):
    assert get_source(make_student_copy(get_lesson_path("01"), parse_source(source))) == source


@pytest.mark.parametrize(
    "source",
    [
        "acm-lite",
        "",
        "--upgrade",
        r"course\a.whl",
        "https://me:secret@example.org/a",
        "git+https://token@example.org/a",
    ],
)
def test_name_relative_path_or_credential_is_no_source(source):
    with pytest.raises(ValueError, match="expected"):
        parse_source(source)
