"""Running notebooks the way that users and maintainers do."""

import json
import os
import subprocess
import sys

import nbformat
import pytest

from acm_lite.course.notebooks import list_lessons
from acm_lite.course.refresh import ENVIRONMENT


def run_python(*arguments, cwd, executable=sys.executable, **variables):
    """Run Python on one thread, as two test workers share the machine."""
    env = os.environ | ENVIRONMENT | {"OMP_NUM_THREADS": "1"} | variables
    command = [executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)


def run_papermill(path, parameters, **variables):
    """Return the finished process and the executed notebook."""
    output_path = path.with_name("executed.ipynb")
    options = ["-y", json.dumps(parameters), "--no-progress-bar"]
    process = run_python(
        "-m", "papermill", path, output_path, *options, cwd=path.parent, **variables
    )
    return process, nbformat.read(output_path, 4)


def get_lesson_path(number):
    return next(path for path in list_lessons() if path.name.startswith(number))


def require_tool(tool, description):
    """Skip a test that lacks a tool, except in CI, where nothing may go untested."""
    if not tool:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {description}")
    return tool
