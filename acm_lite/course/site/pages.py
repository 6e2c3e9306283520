"""The site's sources: the manual as it is, and each notebook as Markdown with its outputs."""

import re
from base64 import b64decode
from hashlib import sha256
from importlib.metadata import metadata
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from acm_lite.course.notebooks import PACKAGE, get_tags, list_lessons, list_notebooks

CREDITS = "acm_lite/photos/CREDITS.md"
REFERENCE_PAGES = ["docs/glossary.md", "docs/reading.md", CREDITS]
IMAGE_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg"}


def collect_sources(solutions: bool) -> dict[str, bytes]:
    """Return the sources by their paths in the repository, so that relative links still hold."""
    root = list_lessons()[0].parent.parent  # the checkout, or the installed package
    if not (root / REFERENCE_PAGES[0]).is_file():
        raise FileNotFoundError(f"expected the manual in {root / 'docs'}: install from a clone")
    sources = {CREDITS: (PACKAGE.parent / CREDITS).read_bytes()}
    for path in sorted((root / "docs").rglob("*")):
        if path.suffix in (".md", *IMAGE_SUFFIXES.values()):
            sources[path.relative_to(root).as_posix()] = path.read_bytes()
    for path in list_notebooks():
        sources |= convert_notebook(path, solutions)
    if root == PACKAGE:  # a wheel has the README in its metadata
        readme = metadata("acm-lite")["Description"]
    else:
        readme = (root / "README.md").read_text(encoding="utf-8")
    return sources | {"README.md": (readme + format_navigation(list(sources), readme)).encode()}


def format_navigation(names: list[str], readme: str) -> str:
    """Return the sidebar as MyST directives. The manual is in the order of the README's table."""
    notebooks = [name for name in names if name.endswith(".ipynb")]
    manual = [name for name in names if name.endswith(".md") and name not in REFERENCE_PAGES]
    sections = {
        "Lessons": [name for name in notebooks if "/assignment_" not in name],
        "Assignments": [name for name in notebooks if "/assignment_" in name],
        "Reference": REFERENCE_PAGES,
        "Manual": sorted(manual, key=lambda name: (name not in readme, readme.rfind(name))),
    }
    return "".join(
        "\n\n" + fence_text("\n".join([":hidden:", f":caption: {caption}", *pages]), "{toctree}")
        for caption, pages in sections.items()
    )


def convert_notebook(path: Path, solutions: bool) -> dict[str, bytes]:
    """Return a notebook's Markdown, under the notebook's own name, and its figures' files."""
    omitted_tags = {"setup"} if solutions else {"setup", "solution"}
    blocks: list[str] = []
    figures: dict[str, bytes] = {}
    for cell in nbformat.read(path, 4).cells:
        if omitted_tags.intersection(get_tags(cell)):
            continue
        blocks.append(fence_text(cell.source, "python") if "outputs" in cell else cell.source)
        blocks += [convert_output(output, figures) for output in cell.get("outputs", [])]
    files = {path.name: "\n\n".join(blocks).encode(), **figures}
    return {f"notebooks/{name}": content for name, content in files.items()}


def convert_output(output: NotebookNode, figures: dict[str, bytes]) -> str:
    """Return an output as Markdown, adding its image to `figures`. A widget gives its text."""
    data = output.get("data", {})
    for mime_type, suffix in IMAGE_SUFFIXES.items():
        if mime_type in data:
            content = b64decode(data[mime_type])
            name = sha256(content).hexdigest()[:16] + suffix
            figures[name] = content
            alt = " ".join(data.get("text/plain", "").split())
            return fence_text(f":alt: {alt}", f"{{image}} {name}")
    if "text/markdown" in data:
        return data["text/markdown"]
    text = output.get("text") or data.get("text/plain") or output.get("evalue", "")
    return fence_text(text.rstrip(), "text") if text.strip() else ""


def fence_text(text: str, language: str) -> str:
    """Return a fenced block, whose fence is longer than any run of backticks in `text`."""
    fence = max(re.findall("`{2,}", text), key=len, default="``") + "`"
    return f"{fence}{language}\n{text}\n{fence}"
