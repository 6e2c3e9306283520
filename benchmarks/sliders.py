"""Time every slider of a lesson, from the widget's new value to the encoded image."""

import io
import statistics
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
import nbformat

from acm_lite.course.explorer import Explorer


def time_sliders(lesson: Path) -> dict[str, float]:
    """Return the median seconds of a redraw, for each control of each of the lesson's explorers."""
    matplotlib.use("Agg")
    namespace, medians = {"__name__": "lesson"}, {}
    cells = nbformat.read(lesson, as_version=4).cells
    with (
        TemporaryDirectory() as directory,
        chdir(directory),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),  # training's progress bar would interrupt the table
    ):
        for cell in cells:
            if cell.cell_type == "code":
                exec(cell.source, namespace)
        explorers = {k: v for k, v in namespace.items() if isinstance(v, Explorer)}
        for variable, explorer in explorers.items():
            for name, widget in explorer.inputs.items():
                control, times = explorer.controls[name], []
                widget.value = control.options[-1]
                for value in islice(cycle(control.options), max(9, len(control.options))):
                    start = time.perf_counter()
                    widget.value = value
                    times.append(time.perf_counter() - start)
                widget.value = control.initial
                medians[f"{variable}.{name}"] = statistics.median(times)
    return medians
