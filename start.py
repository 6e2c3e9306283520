"""Install everything in .venv, then open the lessons or, given `test`, run the tests.

python start.py [options of `acm-lite lab`]
python start.py test [options of pytest]
"""

# This file keeps to the syntax of Python 3.8, so that an old interpreter reaches the version check.
import json
import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
STATE_PATH = VENV / "acm-lite.json"
# What `venv` creates before it writes pyvenv.cfg.
VENV_SKELETON = {".gitignore", "bin", "include", "lib", "lib64", "scripts"}
# An installer writes a package's INSTALLER file last, so an interrupted installation lacks it.
LIST_PACKAGES = f"""
import importlib.metadata, pip, sys
assert sys.version_info[:2] == {sys.version_info[:2]}
for package in importlib.metadata.distributions():
    assert package.read_text("METADATA") is None or package.read_text("INSTALLER")
    print(package.metadata["Name"].lower())
"""


def run_python(*arguments: str) -> int:
    """Run the environment's Python and return its exit status. Ctrl-C reaches that process only."""
    signal.signal(signal.SIGINT, lambda *_: None)
    path = os.pathsep.join([str(SCRIPTS), *os.get_exec_path()])
    command = [SCRIPTS / "python", *arguments]
    return subprocess.call(command, cwd=ROOT, env=os.environ | {"PATH": path})


def list_packages() -> set:
    """Return the packages in .venv: none if it is incomplete, broken or of another Python."""
    try:
        command = [SCRIPTS / "python", "-I", "-c", LIST_PACKAGES]
        return set(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).split())
    except (OSError, subprocess.CalledProcessError):
        return set()


def create_environment() -> None:
    """Create an empty .venv, replacing a previous one."""
    if VENV.is_symlink():  # its target may belong to another project
        VENV.unlink()
    names = {path.name.lower() for path in VENV.glob("*")}
    if VENV.is_file() or ("pyvenv.cfg" not in names and not names <= VENV_SKELETON):
        sys.exit(f"expected {VENV} to be a virtual environment: move it away and run this again")
    print(f"Creating {VENV} with Python {sys.version.split()[0]}", file=sys.stderr)
    try:
        venv.create(VENV, clear=True, with_pip=True, symlinks=os.name != "nt")
    except subprocess.CalledProcessError:
        sys.exit("this Python cannot install pip: on Debian or Ubuntu, `apt install python3-venv`")


def install_project(extra: str) -> None:
    """Install the project with `extra`, unless .venv holds it for this pyproject.toml already."""
    try:
        state = json.loads(STATE_PATH.read_bytes())
    except (OSError, ValueError):
        state = {"root": str(ROOT)}
    packages = list_packages()
    if not packages or state["root"] != str(ROOT):  # an environment holds absolute paths
        create_environment()
        state = {"root": str(ROOT)}

    pyproject = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    installed = state.get(extra)
    if installed and installed["pyproject"] == pyproject and packages >= {*installed["packages"]}:
        return
    if run_python("-m", "pip", "install", "--editable", f".[{extra}]"):
        sys.exit("pip did not finish (its message is above): run this again to continue")
    state[extra] = {"pyproject": pyproject, "packages": sorted(list_packages())}
    STATE_PATH.write_text(json.dumps(state))


def main(arguments: list) -> int:
    if sys.version_info < (3, 13):  # noqa: UP036
        sys.exit(f"expected Python 3.13 or newer, got {sys.version.split()[0]}")
    if arguments[:1] != ["test"]:
        install_project("video")
        return run_python("-m", "acm_lite", "lab", *arguments)
    install_project("dev")
    os.environ["OMP_NUM_THREADS"] = "1"  # one core for each of the two workers
    # A later -m replaces this one: `-m ""` selects every test.
    options = ["--numprocesses=2", "--dist=loadgroup", "-m", "not slow"]
    return run_python("-m", "pytest", *options, *arguments[1:])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
