"""The declared dependencies, and their installation beside a notebook host's own packages.

The set-up cell imports this module before the dependencies exist, so it may import only the
standard library and `packaging`, which every Jupyter kernel has.
"""

import importlib
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

# Programs that run notebooks. A lesson imports none of them, and Colab has its own.
NOTEBOOK_TOOLS = {"jupyterlab", "nbval", "papermill"}


def list_requirements() -> list[Requirement]:
    """Return the base dependencies that apply to this Python, without the extras."""
    requirements = map(Requirement, metadata.requires("acm-lite") or [])
    return [r for r in requirements if not r.marker or r.marker.evaluate({"extra": ""})]


def get_installed_versions() -> dict[str, str]:
    """Return each package's version by canonical name. The first on sys.path takes precedence."""
    packages = [package.metadata for package in metadata.distributions()]
    return {canonicalize_name(p["Name"]): p["Version"] for p in reversed(packages) if "Name" in p}


def install_missing_dependencies() -> None:
    """Install what the lessons need and this environment lacks, with all else held at its version.

    On failure acm-lite is uninstalled, so that running the set-up cell again retries.
    """
    try:
        _install_with_constraints(get_installed_versions())
    except BaseException:
        _run_pip("uninstall", "--yes", "acm-lite")
        for name in [name for name in sys.modules if name.partition(".")[0] == "acm_lite"]:
            del sys.modules[name]
        raise
    finally:
        importlib.invalidate_caches()


def _install_with_constraints(versions: dict[str, str]) -> None:
    missing, outdated = [], []
    for requirement in list_requirements():
        if requirement.name in NOTEBOOK_TOOLS:
            continue
        if requirement.name not in versions:
            missing.append(str(requirement))
        elif not requirement.specifier.contains(versions[requirement.name], prereleases=True):
            outdated.append(f'"{requirement.name}{requirement.specifier}"')
    if outdated:
        raise OSError(
            f"the course needs newer packages: run `%pip install {' '.join(outdated)}`, "
            "restart the kernel, and run this cell again"
        )
    if not missing:
        return
    constraints = []
    for name, version in versions.items():
        with suppress(InvalidRequirement):  # some Debian packages have versions that pip rejects
            constraints.append(str(Requirement(f"{name}=={version}")))
    with TemporaryDirectory() as directory:
        path = Path(directory, "constraints.txt")
        path.write_text("\n".join(constraints))
        _run_pip("install", "--constraint", str(path), *missing)


def _run_pip(*arguments: str) -> None:
    command = [sys.executable, "-m", "pip", *arguments]
    if (process := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise OSError(f"`pip {' '.join(arguments)}` failed:\n{process.stderr}")
