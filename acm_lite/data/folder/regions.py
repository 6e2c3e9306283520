"""Regions of interest: the files that hold them, and the one that applies to each image."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from torch import Tensor

from acm_lite.data.annotations import ANNOTATION_SUFFIXES, Annotation, read_annotations
from acm_lite.data.annotations.vocabulary import is_region_label
from acm_lite.data.folder.geometry import Converter
from acm_lite.data.folder.labels import LabelRoles
from acm_lite.data.folder.listing import File
from acm_lite.data.folder.pairing import ImageIndex
from acm_lite.data.headers import ImageHeader
from acm_lite.data.images import IMAGE_SUFFIXES, region_mask

REGION_STEM = re.compile(r"(?:(.+?)[-_. ]+)?roi|roi[-_. ]+(.+)", re.IGNORECASE)
REGION_DIRECTORIES = frozenset(("roi", "rois"))

Region = np.ndarray | Path  # a polygon, or the file of a mask


def find_region_files(files: list[File]) -> dict[File, str]:
    """Return each region file with the stem of its image, or "" if it applies to a directory."""
    candidates = {}
    for file in files:
        if "roi" not in file.name.lower():
            continue
        if match := REGION_STEM.fullmatch(file.stem):
            candidates[file] = match[1] or match[2] or ""
        elif not REGION_DIRECTORIES.isdisjoint(map(str.lower, file.directories)):
            candidates[file] = file.stem
    if not any(candidates.values()):
        return candidates
    # le_roi.jpg is an ordinary image, unless there is an image called le.
    images = ImageIndex([f for f in files if f.suffix in IMAGE_SUFFIXES and f not in candidates])
    return {f: stem for f, stem in candidates.items() if not stem or images.has_stem(stem)}


class RegionIndex:
    def __init__(self, region_files: dict[File, str], images: ImageIndex) -> None:
        self._files = list(region_files)
        self._by_target: dict[File | tuple[str, ...], File] = {}  # an image, or a directory
        self._annotations: dict[File, Annotation] = {}
        self._last_key: object = None  # one region often applies to consecutive images
        self._last_mask: Tensor | None = None
        for file, stem in region_files.items():
            target = images.find(stem, file, file.split) if stem else file.directories
            if target is not None and self._by_target.setdefault(target, file) is not file:
                raise ValueError(f"expected one region, got {self._by_target[target]} and {file}")

    def find_unused_files(self, pairs: Iterable[tuple[File, File]]) -> list[File]:
        """Return the region files that apply to none of these (image, annotation file) pairs."""
        unused = dict.fromkeys(self._files)
        for image, source in pairs:
            if not unused:
                break
            for file in self._find_files(image, source):
                unused.pop(file, None)
        return list(unused)

    def _find_files(self, image: File, source: File) -> list[File]:
        """Return the image's own region file, then those above it or `source`, nearest first."""
        if not self._by_target:
            return []
        parents = [
            f.directories[:d] for f in (image, source) for d in range(len(f.directories) + 1)
        ]
        targets = (image, *sorted(parents, key=len, reverse=True))
        return [self._by_target[target] for target in targets if target in self._by_target]

    def load(
        self, converters: list[Converter], source_file: File, header: ImageHeader, roles: LabelRoles
    ) -> tuple[Region | None, Tensor | None]:
        """Return the region of the image that `converters` belong to, and its mask."""
        image = converters[0].image
        regions: list[tuple[str, Region]] = []
        for converter in converters if roles.regions else ():
            if shapes := [s for s in converter.annotation.shapes if s.label in roles.regions]:
                regions.append((converter.annotation.source, converter.convert_region(shapes)))
        if not regions or image in self._by_target:
            for file in self._find_files(image, source_file)[:1]:
                regions.append((file.path, self._read_file(file, image, header)))
        if not regions:
            return None, None
        if len(regions) > 1:
            raise ValueError(f"{image} has two regions: in {regions[0][0]} and in {regions[1][0]}")
        source, region = regions[0]
        key = region.tobytes() if isinstance(region, np.ndarray) else region, header.size
        if key != self._last_key:
            try:
                self._last_key, self._last_mask = key, region_mask(region, header.size)
            except ValueError as error:
                raise ValueError(f"{source}, the region of {image}: {error}") from error
        return region, self._last_mask

    def _read_file(self, file: File, image: File, header: ImageHeader) -> Region:
        if file.suffix in IMAGE_SUFFIXES:
            return Path(file.path)
        if file.suffix not in ANNOTATION_SUFFIXES:
            raise ValueError(f"{file.path}: expected a region as a mask image or a CSV of vertices")
        if file not in self._annotations:
            annotations = read_annotations(file.path)
            if len(annotations) != 1 or not annotations[0].shapes:
                raise ValueError(f"{file.path}: expected one polygon, got none or several")
            self._annotations[file] = annotations[0]
        annotation = self._annotations[file]
        shapes = [s for s in annotation.shapes if is_region_label(s.label)] or annotation.shapes
        if all(shape.kind == "point" for shape in shapes):  # the vertices of a polygon
            vertices = [value for shape in shapes for value in shape.coordinates]
            shapes = [shapes[0]._replace(kind="polygon", coordinates=vertices)]
        return Converter(annotation, image, header).convert_region(shapes)
