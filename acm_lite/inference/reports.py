"""Input files -> rows of counts, their output files, and the rows as text."""

import csv
import itertools
import json
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from acm_lite.data.images import Region
from acm_lite.inference.discovery import OVERLAY_SUFFIX, PLOT_SUFFIX, is_video, list_input_images
from acm_lite.inference.images import count
from acm_lite.inference.point_files import PointWriter
from acm_lite.inference.prediction import Prediction
from acm_lite.inference.video import count_video
from acm_lite.models import DensityModel

Row = dict[str, Any]  # path and count; a video's frame and seconds; the output files
OUTPUT_SUFFIXES = {"overlay": OVERLAY_SUFFIX, "density": ".density.npy", "plot": PLOT_SUFFIX}


@dataclass
class CountJob:
    """Counts many files. An error in one is recorded, and the rest are still counted."""

    model: DensityModel
    region: Region | None = None
    scale: float | None = None
    every: int = 1
    output_directories: dict[str, Path] = field(default_factory=dict)  # by OUTPUT_SUFFIXES' keys
    point_writer: PointWriter | None = None
    errors: list[str] = field(default_factory=list)

    def expand_paths(self, paths: Iterable[Path]) -> list[Path]:
        """Return `paths`, with each directory replaced by its images."""
        files = []
        for path in paths:
            try:
                files += list_input_images(path) if path.is_dir() else [path]
            except OSError as error:
                self._record_error(path, error)
        return files

    def iterate_rows(self, files: Iterable[Path]) -> Iterator[Row]:
        for path in files:
            try:
                if is_video(path):
                    yield from self._count_video(path)
                else:
                    yield self._count_image(path)
            except (OSError, ValueError) as error:
                self._record_error(path, error)

    def _count_image(self, path: Path) -> Row:
        prediction = count(path, self.model, region=self.region, scale=self.scale)
        outputs = self._save_outputs(prediction, path)
        return {"path": str(path), "count": prediction.count, **outputs}

    def _count_video(self, path: Path) -> Iterator[Row]:
        times, counts = [], []
        for number, seconds, prediction in count_video(
            path, self.model, every=self.every, region=self.region, scale=self.scale
        ):
            outputs = self._save_outputs(prediction, path, f"-{number:06}")
            row = {"path": str(path), "count": prediction.count, "frame": number}
            yield row | {"seconds": round(seconds, 3)} | outputs
            times.append(seconds)
            counts.append(prediction.count)
        if "plot" in self.output_directories:
            from acm_lite.plots import plot_counts  # matplotlib is slow to import

            figure = plot_counts(times, counts, escape_controls(path.name))
            assert figure is not None
            with self._find_unused_paths(path.stem, ["plot"])["plot"].open("xb") as file:
                figure.savefig(file, format="png")

    def _save_outputs(
        self, prediction: Prediction, source: Path, frame_suffix: str = ""
    ) -> dict[str, str]:
        stem = source.stem + frame_suffix
        paths = self._find_unused_paths(stem, [k for k in self.output_directories if k != "plot"])
        for kind, path in paths.items():
            with path.open("xb") as file:  # "x" refuses to overwrite, even in a race
                if kind == "overlay":
                    prediction.overlay().save(file, "JPEG", quality=90)
                else:
                    np.save(file, prediction.density.numpy())
        try:
            if self.point_writer and (
                points_path := self.point_writer.write(source, prediction, frame_suffix)
            ):
                paths["points"] = points_path
        except FileExistsError as error:  # the count is still valid
            self._record_error(source, error)
        return {kind: str(path) for kind, path in paths.items()}

    def _find_unused_paths(self, stem: str, kinds: list[str]) -> dict[str, Path]:
        """Return a path for each kind of output, all with the first unused name of a, a-2, a-3."""
        names = (stem if i == 1 else f"{stem}-{i}" for i in itertools.count(1))
        candidates = (
            {kind: self.output_directories[kind] / (name + OUTPUT_SUFFIXES[kind]) for kind in kinds}
            for name in names
        )
        return next(paths for paths in candidates if not any(p.exists() for p in paths.values()))

    def _record_error(self, path: Path, error: Exception) -> None:
        reason = str(error).removeprefix(f"{path}: ")
        if isinstance(error, OSError) and error.filename in (str(path), str(path.resolve())):
            reason = error.strerror or reason
        self.errors.append(escape_controls(f"{path}: {reason}"))


def escape_controls(text: str) -> str:
    """Escape the line breaks, terminal codes and undecodable bytes that a file name can contain."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)


def print_table(rows: Iterable[Row]) -> None:
    for index, row in enumerate(rows):
        if index == 0:
            print(f"{'people':>9}  file")
        position = f"  frame {row['frame']}, {row['seconds']:.2f} s" if "frame" in row else ""
        print(f"{row['count']:z9.1f}  {escape_controls(row['path'])}{position}", flush=True)


def print_json(rows: Iterable[Row]) -> None:
    """Print one list, a row at a time, so that a long video is never held in memory."""
    print("[", end="")
    for index, row in enumerate(rows):
        print("," if index else "", json.dumps(row), sep="\n  ", end="", flush=True)
    print("\n]")


def print_csv(rows: Iterable[Row], columns: list[str]) -> None:
    writer = csv.DictWriter(sys.stdout, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({key: _format_cell(value) for key, value in row.items()})


def _format_cell(value: str | float) -> str | float:
    if not isinstance(value, str):
        return round(value, 3)
    # A spreadsheet would run =1+1.jpg as a formula; ./=1+1.jpg is text, and still the same file.
    return "./" + value if value.lstrip().startswith(tuple("=+-@")) else value
