"""Download and unpack a benchmark. Its directory appears only once it is complete."""

import hashlib
import shutil
import sys
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import Request, urlopen

import click
from tqdm.auto import tqdm

from acm_lite.data.archives import unpack_archive
from acm_lite.data.benchmarks import BENCHMARKS
from acm_lite.data.benchmarks.benchmark import Archive
from acm_lite.data.files import DatasetNotFoundError, data_root

TIMEOUT_SECONDS = 60
MANUAL_DOWNLOAD = "get the archive with a browser, and pass it as archives= or --archive"


def download(
    name: str, root: str | Path | None = None, archives: str | Path | Sequence[str | Path] = ()
) -> Path:
    """Put a benchmark under `root`, unless it is there, and return a root for `load_dataset`.

    `archives` are the paths or URLs of .zip, .tar or .rar files, to use instead of the authors'.
    The path of a .txt file, such as one of NWPU-Crowd's lists, is copied as it is.
    """
    if name not in BENCHMARKS:
        raise ValueError(f"expected a benchmark among {', '.join(BENCHMARKS)}, got {name!r}")
    benchmark, root = BENCHMARKS[name], data_root(root)
    try:
        benchmark.load(root, "all", 0)  # an incomplete copy raises, and is left as it is
        print(f"{name} is already in {root}", file=sys.stderr)
        return root
    except DatasetNotFoundError:
        pass
    official = {archive.url: archive for archive in benchmark.archives}
    sources = [archives] if isinstance(archives, str | Path) else list(archives) or list(official)
    if not sources:
        raise ValueError(
            f"{name} has no direct download. {benchmark.terms}: pass it as archives= or --archive"
        )
    if (target := root / name).exists():
        raise FileExistsError(f"{target} exists but does not hold {name}: move it away")
    print(f"{name}: {benchmark.terms}. Cite the paper if you use it.", file=sys.stderr)

    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".download-", dir=root) as temporary_directory:
        (output_directory := Path(temporary_directory, name)).mkdir()
        for source in map(str, sources):
            path = Path(source).expanduser()
            if source.startswith(("http://", "https://")):
                path = Path(temporary_directory, "archive")
                _download_file(official.get(source, Archive(source)), path)
            _add_source(source, path, output_directory)
        try:
            benchmark.load(output_directory, "train", 0)
        except (OSError, ValueError) as error:
            cause = "" if isinstance(error, DatasetNotFoundError) else f" ({error})"
            raise ValueError(f"{sources[-1]} does not hold a complete {name}{cause}") from error
        output_directory.rename(target)
    return root


def _download_file(archive: Archive, path: Path) -> None:
    digest = hashlib.md5(usedforsecurity=False)
    try:
        request = Request(archive.url, headers={"User-Agent": "acm-lite"})
        with urlopen(request, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
            with tqdm(total=response.length, unit="B", unit_scale=True, desc="download") as bar:
                while chunk := response.read(2**20):
                    digest.update(chunk)
                    bar.update(file.write(chunk))
            if response.length:  # the remainder of Content-Length
                raise OSError(f"it stopped {response.length:,} bytes short")
    except (OSError, HTTPException) as error:
        raise OSError(
            f"could not download {archive.url} ({error}): try again, or {MANUAL_DOWNLOAD}"
        ) from error
    if archive.md5 not in (None, digest.hexdigest()):
        raise OSError(
            f"{archive.url} did not send the known archive: try again, or {MANUAL_DOWNLOAD}"
        )


def _add_source(source: str, path: Path, output_directory: Path) -> None:
    if not path.is_file():
        raise FileNotFoundError(f"expected an archive, but there is no file at {source}")
    if path.suffix == ".txt":
        shutil.copy(path, output_directory)
        return
    try:
        unpack_archive(path, output_directory)
    except ValueError as error:
        raise ValueError(f"could not unpack {source} ({error}): {MANUAL_DOWNLOAD}") from error


@click.command()
@click.argument("name", type=click.Choice(list(BENCHMARKS)))
@click.option("--data", help="Where datasets go. Default: $ACM_LITE_DATA, or ~/acm-lite-data.")
@click.option("--archive", multiple=True, help="A file or URL to use instead; can be repeated.")
def main(name: str, data: str | None, archive: tuple[str, ...]) -> None:
    """Download and unpack a benchmark, and print the directory that it is in."""
    try:
        print(download(name, data, archive))
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":  # here, since an installed package comes without data_scripts/
    main()
