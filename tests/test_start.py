"""start.py on a real .venv, with a stand-in for `pip install`; and the lists of dependencies."""

import importlib.util
import shutil
import sys
import tomllib
import venv
from functools import partial
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIREMENTS = [
    Requirement(line)
    for line in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["video"]
]


def import_start(root):
    """Import `root`/start.py. Its `commands` lists the Python commands, which are not run."""
    spec = importlib.util.spec_from_file_location("start", root / "start.py")
    start = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(start)
    start.commands, start.pip_status = [], 0

    def run_python(*arguments):
        start.commands.append(arguments[1])
        if arguments[1] != "pip":
            return 0
        directory = get_site_packages(root) / "dependency-1.dist-info"
        directory.mkdir(exist_ok=True)
        (directory / "METADATA").write_text("Name: dependency")
        (directory / "INSTALLER").write_text("pip")
        return start.pip_status

    start.run_python = run_python
    return start


def get_site_packages(root):
    return next(root.glob(".venv/**/site-packages"))


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A checkout after its first start, with a file .venv/marker that a rebuild would delete."""

    def create_without_pip(create, path, **options):  # ensurepip takes seconds
        create(path, **options | {"with_pip": False})
        (get_site_packages(path.parent) / "pip.py").touch()

    monkeypatch.setattr(venv, "create", partial(create_without_pip, venv.create))
    root = tmp_path / "checkout"
    root.mkdir()
    for name in ("start.py", "pyproject.toml"):
        shutil.copy(ROOT / name, root)
    assert run_start(root) == ["pip", "acm_lite"]
    (root / ".venv/marker").touch()
    return root


def run_start(root):
    start = import_start(root)
    assert start.main([]) == 0
    return start.commands


def test_second_start_installs_nothing(root):
    assert run_start(root) == ["acm_lite"]


@pytest.mark.parametrize("change", ["pyproject", "uninstalled package", "damaged state"])
def test_outdated_environment_is_updated_in_place(root, change):
    if change == "pyproject":
        (root / "pyproject.toml").write_text("# another release")
    elif change == "uninstalled package":
        (get_site_packages(root) / "dependency-1.dist-info/METADATA").write_text("Name: other")
    else:
        (root / ".venv/acm-lite.json").write_text("{")
    assert run_start(root) == ["pip", "acm_lite"]
    assert (root / ".venv/marker").exists()


@pytest.mark.parametrize("pattern", ["*/python*", "**/pip.py", "**/INSTALLER"])
def test_incomplete_environment_is_rebuilt(root, pattern):
    for path in (root / ".venv").glob(pattern):
        if not path.is_dir():
            path.unlink()
    assert run_start(root) == ["pip", "acm_lite"]
    assert not (root / ".venv/marker").exists()


def test_environment_of_a_moved_checkout_is_rebuilt(root):
    root = root.rename(root.with_name("moved"))
    assert run_start(root) == ["pip", "acm_lite"]
    assert not (root / ".venv/marker").exists()


def test_environment_of_another_python_is_rebuilt(root, monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, sys.version_info.minor + 1, 0))
    run_start(root)
    assert not (root / ".venv/marker").exists()


def test_failed_installation_is_retried(root):
    (root / "pyproject.toml").write_text("# another release")
    start = import_start(root)
    start.pip_status = 1
    with pytest.raises(SystemExit, match="pip did not finish"):
        start.main([])
    assert run_start(root) == ["pip", "acm_lite"]


def test_directory_that_is_no_environment_is_kept(root):
    shutil.rmtree(root / ".venv")
    (root / ".venv").mkdir()
    (root / ".venv/notes.txt").touch()
    with pytest.raises(SystemExit, match="move it away"):
        run_start(root)
    assert (root / ".venv/notes.txt").exists()


def test_conda_environment_lists_every_dependency():
    expected = [f"{r.name}{r.specifier}" for r in REQUIREMENTS]
    *listed, pip_section = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    listed = [line.replace("matplotlib-base", "matplotlib").replace("_", "-") for line in listed]
    listed += pip_section["pip"]
    assert [line for line in expected if line not in listed] == []
    assert f"python{PROJECT['requires-python']}" in listed


def test_floors_admit_the_versions_of_colab():
    lines = (ROOT / ".ci/colab-requirements.txt").read_text().splitlines()
    pins = dict(line.removesuffix(".*").split("==") for line in lines if "==" in line)
    accepted = {r.name: pins[r.name] in r.specifier for r in REQUIREMENTS if r.name in pins}
    assert "torch" in accepted and all(accepted.values()), accepted
