"""acm-lite count"""

import re
import sys
from collections.abc import Iterable
from io import TextIOWrapper
from pathlib import Path

import click

from acm_lite.cli.experiment import device_option

DIRECTORY = click.Path(file_okay=False, path_type=Path)
CORNER = r"\s*(-?\d+(?:\.\d+)?)\s*,\s*(-?\d+(?:\.\d+)?)(?:\s+|$)"


def parse_region(text: str) -> Path | list[tuple[float, float]]:
    if Path(text).suffix[1:].isalpha():  # not is_file(): corners can exceed the file name limit
        if Path(text).is_file():
            return Path(text)
    elif re.fullmatch(f"(?:{CORNER}){{3,}}", text):
        return [(float(x), float(y)) for x, y in re.findall(CORNER, text)]
    raise ValueError(f'expected a mask file or corners like "0,0 90,0 90,50", got {text!r}')


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option(
    "--model", default="acm-lite", help="A shipped name, a weights file or a run directory."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV instead of a table.")
@click.option(
    "--region",
    metavar="REGION",
    help='Count only inside corners, "x,y x,y x,y ...", or the white part of a mask image.',
)
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    metavar="FACTOR",
    help="Resize by this before counting; 1 keeps the pixels as they are.  [default: automatic]",
)
@click.option("--every", type=click.IntRange(1), default=1, metavar="N", help="Every N-th frame.")
@click.option("--overlay", type=DIRECTORY, help="Save each image with its map and windows here.")
@click.option("--density", type=DIRECTORY, help="Save each density map here, as a NumPy array.")
@click.option("--points", type=DIRECTORY, help="Save each person's x, y here, as annotation CSVs.")
@click.option("--plot", type=DIRECTORY, help="Save each video's count over time here.")
@device_option
def count(
    paths: tuple[Path, ...],
    model: str,
    as_json: bool,
    as_csv: bool,
    region: str | None,
    scale: float | None,
    every: int,
    points: Path | None,
    device: str | None,
    **outputs: Path | None,
) -> None:
    """Count the people in images, directories of images, and videos."""
    if as_json and as_csv:
        raise ValueError("expected --json or --csv, got both")
    parsed_region = None if region is None else parse_region(region)

    from tqdm import tqdm

    from acm_lite.inference import reports
    from acm_lite.inference.point_files import PointWriter
    from acm_lite.models import resolve_model

    directories = {kind: directory for kind, directory in outputs.items() if directory}
    point_writer = PointWriter(points, paths) if points else None
    job = reports.CountJob(
        resolve_model(model, device), parsed_region, scale, every, directories, point_writer
    )
    files = job.expand_paths(paths)
    has_video = any(reports.is_video(path) for path in files)
    if "plot" in directories and not has_video:
        raise ValueError("expected a video for --plot; for an image, use --overlay")
    for directory in directories.values():
        directory.mkdir(parents=True, exist_ok=True)

    total = None if has_video else len(files)
    quiet = sys.stdout.isatty() or total == 1  # on a terminal, the rows are the progress
    rows: Iterable[reports.Row] = job.iterate_rows(files)
    rows = tqdm(rows, total=total, unit=" images", delay=2, leave=False, disable=quiet)
    if isinstance(sys.stdout, TextIOWrapper):  # any file name, even on Windows or through a pipe
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if as_json:
        reports.print_json(rows)
    elif as_csv:
        video_columns = ["frame", "seconds"] if has_video else []
        output_columns: list[str] = [kind for kind in ("overlay", "density") if kind in directories]
        output_columns += ["points"] if points else []
        reports.print_csv(rows, ["path", *video_columns, "count", *output_columns])
    else:
        reports.print_table(rows)

    for error in job.errors:  # last, so that they are not lost among the rows
        click.echo(f"Error: {error}", err=True)
    if job.errors:
        sys.exit(1)
