"""The course away from its checkout: from a wheel, from git, and as Colab installs it."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

import nbformat
import pytest
from running import get_lesson_path, require_tool, run_papermill, run_python

from acm_lite.course.handout import write_handout
from acm_lite.course.notebooks import PACKAGE, flatten_links, list_notebooks, make_student_copy

ROOT = Path(__file__).parents[2]
# pip reads a false value here as "do not isolate", so it builds with the hatchling that we have.
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_COMPILE": "0", "PYTHONPATH": ""}
SETUP_CELL = (PACKAGE / "course/setup_cell.py").read_text().rstrip()

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project, with the files that working in notebooks/ leaves there."""
    require_tool(find_spec("hatchling"), "hatchling, to build a wheel offline")
    root = tmp_path / "checkout"
    for name in ("acm_lite", "docs", "notebooks"):
        shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, root)
    for name in (".ipynb_checkpoints/01_a-checkpoint.ipynb", "runs/a.json", "Untitled.ipynb"):
        (root / "notebooks" / name).parent.mkdir(exist_ok=True)
        (root / "notebooks" / name).write_text("{}")
    return root


def create_environment(directory, *excluded_packages):
    """Return the options to run a Python that, like Colab's, has the dependencies only."""
    venv.create(directory, symlinks=True)
    site_packages = next(directory.glob("lib/python*/site-packages"))
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(name in path.name for name in ("acm_lite", "__pycache__", *excluded_packages)):
            (site_packages / path.name).symlink_to(path)
    return {"executable": directory / "bin/python", **OFFLINE}


def check_output(*arguments, **options):
    process = run_python(*arguments, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


def read_lessons(directory):
    return {path.name: path.read_bytes() for path in directory.glob("*.ipynb")}


def assert_lab_copies(expected_directory, working_directory, environment):
    check_output("-m", "acm_lite", "lab", "--copy-only", cwd=working_directory, **environment)
    expected = {
        name: flatten_links(text) for name, text in read_lessons(expected_directory).items()
    }
    assert read_lessons(working_directory / "lessons") == expected
    assert (working_directory / "lessons/glossary.md").is_file()


def write_empty_wheel(directory, name, version, requirement=None):
    directory.mkdir(parents=True, exist_ok=True)
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        "METADATA": metadata + (f"Requires-Dist: {requirement}\n" if requirement else ""),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with ZipFile(directory / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for file_name, text in files.items():
            wheel.writestr(f"{name}-{version}.dist-info/{file_name}", text)


def test_student_copy_has_the_setup_cell():
    code_cells = [
        cell for cell in make_student_copy(get_lesson_path("01")).cells if cell.cell_type == "code"
    ]
    assert code_cells[0].source == SETUP_CELL


@pytest.mark.slow
def test_from_a_wheel_to_a_teacher_to_a_student(checkout, tmp_path):
    check_output("-m", "hatchling", "build", "-t", "wheel", cwd=checkout)
    wheel = next(checkout.glob("dist/*.whl"))
    with ZipFile(wheel) as archive:
        names = sorted(name for name in archive.namelist() if "notebooks/" in name)
    assert names == [f"acm_lite/notebooks/{path.name}" for path in list_notebooks()]

    teacher = create_environment(tmp_path / "teacher")
    check_output("-m", "pip", "install", "--no-deps", wheel, cwd=tmp_path, **teacher)
    assert_lab_copies(list_notebooks()[0].parent, tmp_path, teacher)
    check_output("-m", "acm_lite", "handout", "class", cwd=tmp_path, **teacher)
    check_output("-m", "acm_lite", "site", "site", cwd=tmp_path, **teacher)
    assert (tmp_path / "site/docs/glossary.html").is_file()

    # The student has only the handout: its set-up cell installs the wheel, with the weights.
    student = create_environment(tmp_path / "student")
    assert run_python("-c", "import acm_lite", cwd=tmp_path, **student).returncode == 1
    process, _ = run_papermill(tmp_path / "class" / get_lesson_path("01").name, {}, **student)
    assert process.returncode == 0, process.stderr
    check_output("-c", "import acm_lite; acm_lite.load_model('cafn')", cwd=tmp_path, **student)


def test_setup_cell_installs_from_a_git_url(checkout, tmp_path):
    git = [
        require_tool(shutil.which("git"), "git"),
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.org",
    ]
    for command in ("init", "-c core.compression=0 add .", "commit --no-gpg-sign -m course"):
        subprocess.run([*git, *command.split()], cwd=checkout, check=True, capture_output=True)
    write_handout(tmp_path / "class", checkout.as_uri())
    cells = nbformat.read(tmp_path / "class" / get_lesson_path("01").name, 4).cells
    setup_cell = next(cell.source for cell in cells if cell.cell_type == "code")

    student = create_environment(tmp_path / "student")
    check_output("-c", setup_cell, cwd=tmp_path, **student)
    assert_lab_copies(list_notebooks()[0].parent, tmp_path, student)


def test_setup_cell_adds_missing_packages_and_changes_no_version(tmp_path):
    colab = create_environment(tmp_path / "colab", "rarfile", "papermill")
    colab["PIP_FIND_LINKS"] = str(tmp_path / "index")
    assert (
        "Put the acm_lite .whl file" in run_python("-c", SETUP_CELL, cwd=tmp_path, **colab).stderr
    )

    # As with pillow-heif, the latest release of a missing package needs a newer Pillow.
    handout = tmp_path / "drive/MyDrive/course"
    write_handout(handout)
    write_empty_wheel(tmp_path / "index", "pillow", "99")
    write_empty_wheel(tmp_path / "index", "rarfile", "99", "pillow>=99")
    assert "rarfile" in run_python("-c", SETUP_CELL, cwd=tmp_path, **colab).stderr

    write_empty_wheel(tmp_path / "index", "rarfile", "98", "pillow")
    check_output("-c", SETUP_CELL, cwd=tmp_path, **colab)  # the failed attempt is repeated
    paths = tmp_path.glob("colab/lib/*/site-packages/*.dist-info")
    added = {path.stem for path in paths if not path.is_symlink()}
    assert {name for name in added if not name.startswith("acm_lite")} == {"rarfile-98"}
    assert_lab_copies(handout, tmp_path, colab)


def test_setup_cell_names_a_package_that_is_too_old(tmp_path):
    environment = create_environment(tmp_path / "old", "scipy")
    write_empty_wheel(tmp_path, "scipy", "1.0")
    check_output("-m", "pip", "install", *tmp_path.glob("scipy*"), cwd=tmp_path, **environment)
    write_handout(tmp_path)
    process = run_python("-c", SETUP_CELL, cwd=tmp_path, **environment)
    assert process.returncode == 1 and '%pip install "scipy>=' in process.stderr
