"""Handouts: student copies of the notebooks, and the wheel that their set-up cell installs."""

from base64 import urlsafe_b64encode
from hashlib import sha256
from importlib.metadata import distribution
from io import BytesIO
from pathlib import Path, PureWindowsPath
from urllib.parse import urlsplit
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import nbformat

from acm_lite.course.delivery import write_files
from acm_lite.course.notebooks import (
    PACKAGE,
    flatten_links,
    has_tag,
    list_notebooks,
    make_student_copy,
    read_reference_pages,
)

ARCHIVE_SUFFIXES = (".whl", ".zip", ".tar.gz")
# The installer writes the other files of a .dist-info directory.
WHEEL_METADATA = ("METADATA", "WHEEL", "entry_points.txt", "licenses")


def write_handout(directory: Path, source: str | None = None) -> dict[str, str | None]:
    """Write student copies, and a wheel if `source` is None. Return the edited files it kept."""
    requirement = "" if source is None else parse_source(source)
    for path in list_notebooks(directory):
        if has_tag(path, "solution"):
            raise ValueError(f"expected a directory for students, but {path} holds solutions")
    files = read_reference_pages()
    for path in list_notebooks():
        text = nbformat.writes(make_student_copy(path, requirement)) + "\n"
        files[path.name] = flatten_links(text.encode())
    if source is None:
        name, content = build_wheel(files)
        files[name] = content
    return write_files(files, directory, "handout")


def parse_source(source: str) -> str:
    """Return pip's argument for an absolute path, or the URL of a repository, wheel or archive."""
    url = urlsplit(source)
    # Over HTTP, a user name alone is usually an access token.
    if url.password or (url.username and url.scheme.endswith(("http", "https"))):
        raise ValueError("expected a source URL without credentials: every student would get them")
    is_path = source.startswith("/") or PureWindowsPath(source).is_absolute()
    if is_path or url.scheme.startswith("git+"):
        return source
    if url.scheme not in ("https", "http", "ssh", "file"):  # pip would look a bare name up on PyPI
        raise ValueError(
            "expected source to be the URL of a git repository or a wheel, starting with "
            f"https://, or an absolute path, got '{source}'"
        )
    return source if url.path.endswith(ARCHIVE_SUFFIXES) else f"git+{source}"


def build_wheel(notebooks: dict[str, bytes]) -> tuple[str, bytes]:
    """Return the name and bytes of a wheel of the installed package, with `notebooks` as lessons.

    A wheel is a zip with a list of its contents, so this needs no checkout, builder or network.
    """
    installed = distribution("acm-lite")
    stem = f"acm_lite-{installed.version}"
    files = {f"acm_lite/notebooks/{name}": content for name, content in notebooks.items()}
    for path in PACKAGE.rglob("*"):
        parts = path.relative_to(PACKAGE).parts
        is_generated = any(part.startswith(".") or part == "__pycache__" for part in parts)
        if path.is_file() and not is_generated and parts[0] != "notebooks":
            files["/".join(("acm_lite", *parts))] = path.read_bytes()
    for file in installed.files or []:
        if file.parts[0] == f"{stem}.dist-info" and file.parts[1] in WHEEL_METADATA:
            files[file.as_posix()] = file.read_binary()

    record = f"{stem}.dist-info/RECORD"
    rows = [
        f"{name},sha256={urlsafe_b64encode(sha256(data).digest()).decode().rstrip('=')},{len(data)}"
        for name, data in sorted(files.items())
    ]
    files[record] = "\n".join([*rows, f"{record},,\n"]).encode()
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name in sorted(files, key=lambda name: (".dist-info/" in name, name)):
            archive.writestr(ZipInfo(name), files[name], ZIP_DEFLATED)  # undated, so reproducible
    return f"{stem}-py3-none-any.whl", buffer.getvalue()
