"""What defines a benchmark: its reader, totals, protocol and download."""

from collections.abc import Callable, Iterable, Mapping, Sized
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from acm_lite.data.annotations import Annotation
from acm_lite.data.dataset import Dataset, Entry
from acm_lite.data.files import DatasetNotFoundError, make_entry
from acm_lite.data.headers import read_image_header
from acm_lite.data.orientation import orient_points, orient_size


class Totals(NamedTuple):
    images: int
    people: int | None = None  # inside the region of interest; None where we could not count them


class Archive(NamedTuple):
    url: str
    md5: str | None = None


@dataclass(frozen=True)
class Benchmark:
    name: str
    read: Callable[[Path, str, int], Iterable[Entry]]  # (root, split, fold)
    totals: Mapping[str, Totals]  # of each labelled split; "all" is their union
    terms: str
    archives: tuple[Archive, ...] = ()
    fold_count: int = 1
    video: bool = False
    paper_patch: Literal["quarter", "whole"] | int = "quarter"
    shared_images: Mapping[str, frozenset[str]] = field(default_factory=dict)
    people_tolerance: float = 0.0  # the relative difference between releases
    notes: tuple[str, ...] = ()  # for the report of `check_dataset`

    def load(self, root: Path, split: str, fold: int) -> Dataset:
        has_validation = "validation" in self.totals
        if split == "validation" and not has_validation:
            return self.load(root, "train", fold).hold_out()[1]
        parts = self.totals if split == "all" else [split]
        try:
            entries = tuple(entry for part in parts for entry in self.read(root, part, fold))
        except DatasetNotFoundError as error:
            raise DatasetNotFoundError(
                f"{self.name} is missing ({error}). Name its directory with root=, --data or "
                f"ACM_LITE_DATA, or download it: python -m acm_lite.data.download {self.name}"
            ) from None
        load_validation = partial(self.load, root, "validation", fold)
        return Dataset(
            self.name,
            split,
            entries,
            video=self.video,
            fold=fold,
            paper_patch=self.paper_patch,
            shared_images=self.shared_images,
            load_validation=load_validation if has_validation and split == "train" else None,
        )


def require_image_count(location: Path, names: Sized, totals: Totals) -> None:
    if len(names) != totals.images:
        raise FileNotFoundError(
            f"{location} is incomplete or altered, so copy or download it again: expected "
            f"{totals.images:,} images, got {len(names):,}"
        )


def make_oriented_entry(name: str, image_path: Path, annotations: list[Annotation]) -> Entry:
    """Return the entry of a web photo, which may have an EXIF orientation.

    Public loaders of these benchmarks ignore it, so points refer to the stored pixels. The
    exception is an image whose points fit it better once it has been rotated.
    """
    shapes = [shape for annotation in annotations for shape in annotation.shapes]
    if len(annotations) != 1 or any(shape.kind != "point" for shape in shapes):
        raise ValueError(f"the annotation of {image_path} is not the benchmark's own file")
    points = np.array([v for shape in shapes for v in shape.coordinates], np.float32).reshape(-1, 2)
    if not np.isfinite(points).all():
        raise ValueError(f"{annotations[0].source}: expected finite coordinates")
    size, orientation = read_image_header(str(image_path))
    outside_stored, outside_displayed = (
        (points > frame[::-1]).any(axis=1).sum() for frame in (orient_size(size, orientation), size)
    )
    if outside_stored <= outside_displayed:
        points = orient_points(points, orientation, size)
    return make_entry(name, image_path, points)
