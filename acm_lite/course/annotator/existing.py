"""A directory's annotations as the `folder` dataset reads them, even if some images have none."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from acm_lite.data.annotations import Annotation
from acm_lite.data.annotations.record import Shape
from acm_lite.data.folder.geometry import Converter
from acm_lite.data.folder.labels import classify_labels
from acm_lite.data.folder.layout import Layout
from acm_lite.data.folder.listing import File, list_files
from acm_lite.data.folder.pairing import normalize_stem
from acm_lite.data.folder.regions import find_region_files
from acm_lite.data.headers import read_image_header

Vertices = list[tuple[float, float]]


class Marks(NamedTuple):
    """What the widget edits: x, y in the displayed image's pixels."""

    points: Vertices
    region: Vertices  # a polygon, or empty


def make_marks(points: Iterable[Sequence[float]], region: Iterable[Sequence[float]]) -> Marks:
    """Round to the precision of the saved files, so that equal marks compare equal."""
    return Marks(*([(round(x, 2), round(y, 2)) for x, y in array] for array in (points, region)))


class Existing(NamedTuple):
    marks: Marks
    mask: Tensor | None  # a region that is not the image's own polygon: a mask, or a shared one
    size: tuple[int, int]


class Snapshot:
    """The annotation files of a directory at one moment. Images are named by relative path."""

    def __init__(self, root: Path) -> None:
        self.layout = layout = Layout(root, "all")
        self.images = {image.name: image for image in layout.images}
        annotations = (
            annotation for pairs in layout.annotations.values() for annotation, _ in pairs
        )
        self.roles = classify_labels(annotations, layout.settings)
        self._stem_counts = Counter(map(_get_stem_key, layout.images))
        self.region_paths = {
            image.name: Path(file.path)
            for file, stem in find_region_files(list_files(root)).items()
            if stem and (image := layout.index.find(stem, file, file.split))
        }

    def is_labelled(self, name: str) -> bool:
        return any(map(self._has_people_labelled, self._get_annotations(name)))

    def find_implicit_labels(self) -> list[str]:
        """Return the labels that are counted only because the dataset has no other."""
        shapes = [Shape("point", label, (), "") for label in {"", *self.roles.people}]
        try:
            classify_labels([Annotation("", shapes)], self.layout.settings)
        except ValueError:
            return sorted(self.roles.people)
        return []

    def has_unique_stem(self, name: str) -> bool:
        """Return False for gate.jpg if gate.png is beside it."""
        return self._stem_counts[_get_stem_key(self.images[name])] == 1

    def get_sources(self, name: str) -> set[Path]:
        """Return the annotation files that state an image's points or region."""
        return {Path(a.source) for a in self._get_annotations(name) if a.is_confirmed or a.shapes}

    def get_splits(self) -> dict[str, str | None]:
        return {name: image.split for name, image in self.images.items()}

    def read(self, name: str) -> Existing:
        image = self.images[name]
        header, pairs = read_image_header(image.path), self.layout.annotations.get(image)
        annotations = self._get_annotations(name) or [Annotation(image.path)]
        converters = [Converter(annotation, image, header) for annotation in annotations]
        labelled = (c for c in converters if self._has_people_labelled(c.annotation))
        points: Vertices = next((c.convert_heads(self.roles).tolist() for c in labelled), [])
        source = pairs[0][1] if pairs else image
        region, mask = self.layout.regions.load(converters, source, header, self.roles)
        labels = {shape.label for annotation in annotations for shape in annotation.shapes}
        if isinstance(region, np.ndarray) and (
            name in self.region_paths or labels & self.roles.regions
        ):
            return Existing(make_marks(points, region.tolist()), None, header.size)
        return Existing(make_marks(points, []), mask, header.size)

    def _get_annotations(self, name: str) -> list[Annotation]:
        return [annotation for annotation, _ in self.layout.annotations.get(self.images[name], ())]

    def _has_people_labelled(self, annotation: Annotation) -> bool:
        labels = {shape.label for shape in annotation.shapes}
        return annotation.is_confirmed or not labels <= self.roles.regions


def _get_stem_key(image: File) -> tuple[str, ...]:
    return *image.directories, normalize_stem(image.stem)
