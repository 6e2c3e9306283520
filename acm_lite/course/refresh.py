"""For authors: `python -m acm_lite.course.refresh [01 a ...]` saves notebooks' outputs."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from acm_lite.course.notebooks import get_tags, select_notebooks, stamp_setup_cell
from acm_lite.course.saving import remove_widget_views
from acm_lite.files import write_atomic

# Saved outputs must hold on any machine: fp32, no GPU, no progress bars, no benchmark images.
ENVIRONMENT = {
    "ACM_LITE_PRECISION": "fp32",
    "ACM_LITE_DATA": "",
    "CUDA_VISIBLE_DEVICES": "",
    "HF_HUB_OFFLINE": "1",
    "TQDM_DISABLE": "1",
}
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
MAX_BYTES = 650_000


def refresh_notebook(path: Path) -> int:
    """Run a notebook in an empty directory, save it with its outputs, and return its size."""
    notebook = nbformat.read(path, 4)
    stamp_setup_cell(notebook)
    with TemporaryDirectory() as directory:
        client = NotebookClient(notebook, kernel_name="python3")
        client.execute(cwd=directory, env=os.environ | ENVIRONMENT)
    notebook.metadata = nbformat.from_dict(METADATA)
    remove_widget_views(notebook)
    local_paths = [directory, sys.prefix, str(path.resolve().parent.parent)]
    for index, cell in enumerate(notebook.cells):
        cell.metadata = nbformat.from_dict({"tags": get_tags(cell)} if get_tags(cell) else {})
        if "nbval-ignore-output" in get_tags(cell):
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        if "outputs" in cell:
            cell.outputs = merge_adjacent_streams(cell.outputs)
        for output in cell.get("outputs", []):
            text = get_output_text(output)
            if output.get("name") == "stderr" or any(local in text for local in local_paths):
                raise ValueError(f"expected no stderr or local path in cell {index}, got {text!r}")
    content = (nbformat.writes(notebook) + "\n").encode()
    write_atomic(path, content)
    return len(content)


def merge_adjacent_streams(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Undo the kernel's chunking. nbclient's coalesce_streams also moves text across displays."""
    merged: list[NotebookNode] = []
    for output in outputs:
        if merged and output.output_type == "stream" and merged[-1].get("name") == output.name:
            merged[-1].text += output.text
        else:
            merged.append(output)
    return merged


def get_output_text(output: NotebookNode) -> str:
    """Return a stream's text, a display's Markdown, or its plain text (a figure's alt text)."""
    data = output.get("data", {})
    return output.get("text") or data.get("text/markdown") or data.get("text/plain", "")


@click.command()
@click.argument("names", nargs=-1)
def main(names: tuple[str, ...]) -> None:
    """Run the lessons (01) and assignments (a) in NAMES, or all, and save their outputs."""
    try:
        paths = select_notebooks(names)
    except ValueError as error:
        raise click.ClickException(str(error)) from error
    for path in paths:
        try:
            size = refresh_notebook(path)
        except (CellExecutionError, ValueError) as error:
            raise click.ClickException(f"{path.name} is unchanged: {error}") from error
        click.echo(f"{path.name}: {size // 1000} kB" + ", too large" * (size > MAX_BYTES))


if __name__ == "__main__":
    main()
