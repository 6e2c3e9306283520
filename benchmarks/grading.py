"""Time `acm-lite grade` on a class's submissions of one notebook, and verify every mark.

    python benchmarks/grading.py [--count 60] [--notebook 01] [--jobs 2]

Of every 20 submissions, one is corrupt, one has no answers and one exhausts its memory; one
submission in 30 loops until the default timeout. The others are solved. Needs Linux or macOS.
"""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import nbformat
from machine import describe_machine
from nbformat.v4 import new_code_cell

from acm_lite.course.notebooks import make_student_copy, select_notebooks
from acm_lite.course.registry import get_exercises, make_solved_copy

ENDLESS_LOOP = "while True:\n    pass"
MEMORY_LEAK = "blocks = []\nwhile True:\n    blocks.append(b'x' * 10**7)"


def create_submission(path: Path, index: int) -> tuple[str, int]:
    """Return a notebook's text, and the total that it should get."""
    if index % 20 == 3:
        return nbformat.writes(make_solved_copy(path))[:2000], 0
    if index % 20 == 7:
        return nbformat.writes(make_student_copy(path)), 0
    notebook = make_solved_copy(path)
    if index % 20 == 11:
        notebook.cells.append(new_code_cell(MEMORY_LEAK))
    if index % 30 == 14:
        notebook.cells.append(new_code_cell(ENDLESS_LOOP))
    return nbformat.writes(notebook), len(get_exercises(path))


def measure_child_cpu() -> float:
    """Return the CPU seconds of this process's finished descendants."""
    times = os.times()
    return times.children_user + times.children_system


@click.command(help=__doc__)
@click.option("--count", "student_count", type=click.IntRange(1), default=60)
@click.option("--notebook", default="01")
@click.option("--jobs", default="2")
def main(student_count: int, notebook: str, jobs: str) -> None:
    (path,), expected_totals = select_notebooks([notebook]), {}
    with TemporaryDirectory() as directory:
        for index in range(student_count):
            text, expected_totals[f"student{index}"] = create_submission(path, index)
            Path(directory, f"student{index}_{path.name}").write_text(text, encoding="utf-8")
        command = [sys.executable, "-m", "acm_lite", "grade", directory, "--jobs", jobs]
        start_time, start_cpu_seconds = time.perf_counter(), measure_child_cpu()
        output = subprocess.check_output(command, encoding="utf-8")
        seconds = time.perf_counter() - start_time
        cpu_seconds = measure_child_cpu() - start_cpu_seconds

    totals = {row["student"]: int(row["total"]) for row in csv.DictReader(output.splitlines())}
    if totals != expected_totals:
        raise click.ClickException(f"expected the totals {expected_totals}, got\n{output}")
    print(
        f"{student_count} submissions of {path.name}, {jobs} at a time: {seconds:.0f} s, "
        f"{cpu_seconds:.0f} s of CPU ({describe_machine()})"
    )


if __name__ == "__main__":
    main()
