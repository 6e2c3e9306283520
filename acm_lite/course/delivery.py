"""Copying files into a user's directory without overwriting their edits.

A manifest in that directory records the SHA-256 of each file as it was written. A file with any
other digest counts as edited.
"""

import json
from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import count
from pathlib import Path

from acm_lite.course.notebooks import flatten_links, has_tag, list_notebooks, read_reference_pages
from acm_lite.files import write_atomic, write_json


def copy_lessons(directory: Path) -> dict[str, str | None]:
    """Copy the notebooks and reference pages, and return the edited files as `write_files` does."""
    files = {path.name: flatten_links(path.read_bytes()) for path in list_notebooks()}
    return write_files(files | read_reference_pages(), directory, "lab", write_updates=True)


def is_handout(directory: Path) -> bool:
    """Return whether `directory` holds student copies that `acm-lite lab` did not write."""
    if get_manifest_path(directory, "handout").exists():
        return True
    notebooks = [path for path in list_notebooks(directory) if has_tag(path, "setup")]
    return (
        bool(notebooks)
        and not get_manifest_path(directory, "lab").exists()
        and not any(has_tag(path, "solution") for path in notebooks)
    )


def get_manifest_path(directory: Path, command: str) -> Path:
    return directory / f".acm-lite-{command}.json"


def write_files(
    files: Mapping[str, bytes], directory: Path, command: str, write_updates: bool = False
) -> dict[str, str | None]:
    """Write `files` by name, replacing only those that are as `command` last wrote them.

    With `write_updates`, a newer version of an edited file is written beside it. Return the name
    of each edited file, with the name under which its newer version lies, or None.
    """
    directory.mkdir(parents=True, exist_ok=True)
    manifest_path = get_manifest_path(directory, command)
    try:
        manifest = dict(json.loads(manifest_path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        manifest = {}

    edited: dict[str, str | None] = {}
    for name, content in files.items():
        digest = sha256(content).hexdigest()
        for path in _iterate_alternatives(directory / name):
            existing_digest = sha256(path.read_bytes()).hexdigest() if path.exists() else None
            if path.name != name:
                edited[name] = path.name
            if existing_digest in (None, digest, manifest.get(path.name)):
                if existing_digest != digest:
                    write_atomic(path, content)
                manifest[path.name] = digest
                break
            edited.setdefault(name, None)
            if not write_updates or manifest.get(path.name) == digest:  # an edit of this version
                break
    write_json(manifest_path, manifest)
    return edited


def _iterate_alternatives(path: Path) -> Iterator[Path]:
    """Yield a.ipynb, a-new.ipynb, a-new-2.ipynb, and so on."""
    yield path
    yield path.with_stem(f"{path.stem}-new")
    for index in count(2):
        yield path.with_stem(f"{path.stem}-new-{index}")
