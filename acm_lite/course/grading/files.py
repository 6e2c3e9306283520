"""The files of a download: a directory or a zip, which may contain zips. Nothing is extracted."""

from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple
from zipfile import BadZipFile, ZipFile

MAX_FILE_BYTES = 200_000_000
MAX_ZIP_DEPTH = 2  # a student's zip inside the platform's


class File(NamedTuple):
    parts: tuple[str, ...]  # its path; a zip counts as a directory, and a directory ends with ""
    content: bytes | None = None  # of a notebook only
    error: str = ""  # why a notebook or a zip could not be read


def iterate_files(path: Path) -> Iterator[File]:
    """Yield the files and directories below `path`, except hidden ones."""
    if path.is_dir():
        files = (file for child in sorted(path.iterdir()) for file in _iterate_path(child, path))
        yield from (file for file in files if not _is_hidden(file.parts))
        return
    try:
        archive = ZipFile(path)
    except BadZipFile as error:
        raise ValueError(f"expected a directory or an intact zip, got {path}") from error
    yield from (file for file in _iterate_zip(archive, (), 1) if not _is_hidden(file.parts))


def _is_hidden(parts: tuple[str, ...]) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in parts)


def _iterate_path(path: Path, root: Path) -> Iterator[File]:
    parts = path.relative_to(root).parts
    if path.is_file():  # and not a named pipe, which would block
        yield from _read_file(parts, lambda: path.open("rb"), 0)
    elif path.is_dir() and not _is_hidden(parts) and not (path.is_symlink() and len(parts) > 1):
        yield File((*parts, ""))
        for child in sorted(path.glob("*")):
            yield from _iterate_path(child, root)


def _iterate_zip(archive: ZipFile, prefix: tuple[str, ...], depth: int) -> Iterator[File]:
    with archive:
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            parts = (*prefix, *PureWindowsPath(member.filename.lstrip("/")).parts)  # / or \
            if member.is_dir():
                yield File((*parts, ""))
            elif parts:
                yield from _read_file(parts, partial(archive.open, member), depth)


def _read_file(
    parts: tuple[str, ...], open_file: Callable[[], IO[bytes]], depth: int
) -> Iterator[File]:
    name = parts[-1].lower()
    is_zip = name.endswith(".zip") and depth < MAX_ZIP_DEPTH
    if not is_zip and not name.endswith((".ipynb", ".ipynb.txt", ".ipynb.json")):  # as Safari saves
        yield File(parts)
        return
    try:
        with open_file() as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES // 10**6} MB")
        if is_zip:
            yield from _iterate_zip(ZipFile(BytesIO(content)), parts, depth + 1)
        else:
            yield File(parts, content)
    except Exception as error:  # each decompressor raises its own type
        yield File(parts, error=f"cannot be read: {error}")
