"""Runs a student's copy of a lesson in this process: a kernel would import torch again."""

import socket
import sys
from contextlib import chdir, contextmanager

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display
from IPython.utils.capture import capture_output
from nbformat.v4 import new_output
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook
from traitlets.config import Config

from acm_lite.course.notebooks import make_student_copy
from acm_lite.course.refresh import ENVIRONMENT, get_output_text
from acm_lite.course.registry import extract_solutions


class LessonSession:
    """An executed lesson. Its variables are attributes: `lesson.target`.

    `run_directory` is its working directory, `code_cells` have the outputs of this run, and
    `output_text` is all that it printed.
    """

    def __init__(self, path, run_directory, parameters=None, data_root=""):
        self.notebook_path, self.run_directory, self.data_root = path, run_directory, data_root
        self.namespace, self.shell = {}, None
        nbformat.write(make_student_copy(path), run_directory / path.name)
        notebook = load_notebook_node(str(run_directory / path.name))
        if parameters:
            notebook = parameterize_notebook(notebook, parameters)
        self.code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
        with self.activate():
            for cell in self.code_cells:
                cell.outputs = self.run_cell(cell.source)
        self.output_text = join_outputs(o for cell in self.code_cells for o in cell.outputs)

    def __getattr__(self, name):
        if name not in self.namespace:
            raise AttributeError(f"the lesson defines no variable {name!r}")
        return self.namespace[name]

    @contextmanager
    def activate(self):
        """Enter the lesson's directory and environment, with no network."""
        attempts = []

        def refuse_connection(*args, **kwargs):
            attempts.append(args)
            raise OSError("lessons must run offline")

        with chdir(self.run_directory), pytest.MonkeyPatch.context() as patch:
            for name in ENVIRONMENT.keys() - {"CUDA_VISIBLE_DEVICES"}:  # torch reads that only once
                patch.setenv(name, ENVIRONMENT[name])
            patch.setenv("ACM_LITE_DEVICE", "cpu")
            patch.setenv("ACM_LITE_DATA", str(self.data_root))
            patch.setenv("IPYTHONDIR", str(self.run_directory / ".ipython"))
            patch.setattr(socket.socket, "connect", refuse_connection)
            patch.setattr(socket, "getaddrinfo", refuse_connection)
            patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
            if self.shell is None:
                self.shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
                self.namespace = self.shell.user_ns
                self.shell.display_trap.hook = lambda value: value is None or display(value)
            sys.modules["__main__"] = self.shell.user_module
            patch.setattr(InteractiveShell, "_instance", self.shell)
            yield
        assert not attempts, "the lesson tried to use the network"

    def run_solved_cell(self, text):
        """Return the variables and outputs after the solutions, then the cell with `text`, run."""
        (cell,) = (cell for cell in self.code_cells if text in cell.source)
        namespace = dict(self.namespace)
        exec("".join(extract_solutions(nbformat.read(self.notebook_path, 4)).values()), namespace)
        with capture_output() as captured:
            exec(cell.source, namespace)
        return namespace, captured.outputs

    def run_cell(self, source):
        """Return a cell's outputs: its standard output first, then what it displayed."""
        with capture_output() as captured:
            self.shell.run_cell(source, store_history=True).raise_error()
        displayed = [new_output("display_data", o.data) for o in captured.outputs]
        return [new_output("stream", text=captured.stdout), *displayed]


def join_outputs(outputs):
    """Return the text of streams, then of displays; a session does not record their order."""
    ordered = sorted(outputs, key=lambda output: output.output_type != "stream")
    return "\n".join(map(get_output_text, ordered))
