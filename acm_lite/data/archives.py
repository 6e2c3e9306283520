"""Unpacking of .zip, .tar and .rar archives, whose members cannot leave the output directory."""

import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath
from typing import IO

import rarfile
from tqdm.auto import tqdm

ARCHIVE_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, rarfile.Error),
    *(zlib.error, EOFError, RuntimeError),
)


def unpack_archive(archive: Path, output_directory: Path) -> None:
    """Extract the regular files of `archive`. Links are skipped."""
    try:
        if zipfile.is_zipfile(archive) or rarfile.is_rarfile(archive):
            archive_type = rarfile.RarFile if rarfile.is_rarfile(archive) else zipfile.ZipFile
            with archive_type(archive) as reader:
                for member in tqdm(reader.infolist(), desc="unpack", unit="file"):
                    if not member.is_dir():
                        with reader.open(member) as data:
                            _write_member(data, member.filename, member.file_size, output_directory)
        elif tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                for item in tqdm(tar, desc="unpack", unit="file"):
                    if item.isfile() and (data := tar.extractfile(item)):
                        _write_member(data, item.name, item.size, output_directory)
        else:
            raise ValueError("it is a web page, or cut off, or not an archive")
    except rarfile.RarCannotExec as error:
        raise OSError(
            "a .rar archive needs the program unrar, unar, 7z or bsdtar: install one"
        ) from error
    except ARCHIVE_ERRORS as error:
        raise ValueError(str(error)) from error


def _write_member(data: IO[bytes], name: str, byte_count: int, output_directory: Path) -> None:
    member = PureWindowsPath(name)  # which parses both kinds of slash, and drives
    if member.anchor or ".." in member.parts or ":" in name:
        raise ValueError(f"{name!r} would be written outside the output directory")
    path = output_directory.joinpath(*member.parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    if byte_count > shutil.disk_usage(path.parent).free:
        raise OSError(f"no space for {name!r}, of {byte_count:,} bytes: choose a larger disk")
    with path.open("wb") as file:
        shutil.copyfileobj(data, file)
