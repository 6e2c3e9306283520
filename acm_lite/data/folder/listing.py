"""The files under a dataset's root. Paths are strings, since pathlib would dominate the time."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from acm_lite.data.images import is_litter

DIGITS = re.compile(r"(\d+)")
SortKey = list[str | int]


@dataclass(slots=True, eq=False)
class File:
    path: str
    name: str  # relative to the root, with forward slashes
    directories: tuple[str, ...]  # between the root and the file
    stem: str
    suffix: str  # in lowercase
    split: str | None = None

    def __str__(self) -> str:
        return self.name


def list_files(root: Path) -> list[File]:
    """Return every file that is not hidden, following links, with 2.jpg before 10.jpg."""
    if not root.is_dir():
        raise FileNotFoundError(f"expected a directory of images, but there is none at {root}")
    keyed_files = list(_scan(str(root), (), [], {str(root.resolve())}))
    keyed_files.sort(key=lambda item: item[0])
    return [file for _, file in keyed_files]


def _scan(
    path: str, directories: tuple[str, ...], keys: list[SortKey], visited: set[str]
) -> Iterator[tuple[list[SortKey], File]]:
    prefix = "".join(f"{name}/" for name in directories)
    with os.scandir(path) as iterator:
        entries = sorted(iterator, key=lambda entry: entry.name)
    for entry in entries:
        name = entry.name
        if is_litter(name) or name.startswith("~$"):  # the latter is an Office lock file
            continue
        key: SortKey = list(DIGITS.split(name.casefold()))
        key[1::2] = map(int, key[1::2])
        if not entry.is_dir():
            stem, dot, suffix = name.rpartition(".") if "." in name else (name, "", "")
            file = File(entry.path, prefix + name, directories, stem, dot + suffix.lower())
            yield [*keys, key], file
        elif (target := os.path.realpath(entry.path)) not in visited:  # links can form a cycle
            visited.add(target)
            yield from _scan(entry.path, (*directories, name), [*keys, key], visited)
