"""The role of every file in a dataset's directory, and the annotation of every image."""

import re
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path

from acm_lite.data.annotations import (
    ANNOTATION_SUFFIXES,
    Annotation,
    UnknownFormatError,
    read_annotations,
    yolo,
)
from acm_lite.data.annotations.text import read_text
from acm_lite.data.annotations.vocabulary import make_word_set, split_words
from acm_lite.data.files import format_list
from acm_lite.data.folder import splits
from acm_lite.data.folder.listing import File, list_files
from acm_lite.data.folder.pairing import (
    ImageIndex,
    get_sidecar_stems,
    get_stated_split,
    normalize_stem,
    parse_reference,
)
from acm_lite.data.folder.regions import RegionIndex, find_region_files
from acm_lite.data.folder.settings import SETTINGS_NAME, read_settings
from acm_lite.data.folder.split_lists import mentions_splits, read_split_list
from acm_lite.data.images import IMAGE_SUFFIXES

# Documentation, and the metadata of JHU-CROWD++ and of Label Studio's YOLO export.
IRRELEVANT_FILE = re.compile(
    r"(.*/)?((readme|licen[cs]e)[^/]*|image_labels\.txt|notes\.json)",
    re.IGNORECASE,
)
# Formats that may hold annotations, and that we cannot read.
UNSUPPORTED_SUFFIXES = (".xlsx", ".ods", ".numbers", ".roi", ".geojson", ".jsonl", ".ndjson")
ANNOTATION_WORDS = make_word_set("annotation ann label point head box gt truth result export roi")
EXCLUSION_ADVICE = f"convert it, remove it, or list it under ignore_files in {SETTINGS_NAME}"


class Layout:
    def __init__(self, root: Path, split: str) -> None:
        self.root, self.split, self.settings = root, split, read_settings(root)
        files = list_files(root)
        for pattern in self.settings.ignore_files:
            files = [file for file in files if not fnmatch(file.name, pattern)]
        region_files = find_region_files(files)
        self.images = [f for f in files if f.suffix in IMAGE_SUFFIXES and f not in region_files]
        if not self.images:
            raise FileNotFoundError(f"found no images in {root}: name yours with root= or --data")
        self.index = ImageIndex(self.images)
        split_problems = splits.assign_directory_splits(root, self.images, files)
        self.regions = RegionIndex(region_files, self.index)

        # The annotations of each image, each with its file.
        self.annotations: dict[File, list[tuple[Annotation, File]]] = defaultdict(list)
        self._orphans: list[tuple[str, str | None]] = []  # annotations without image, by split
        self._unreadable: dict[File, str] = {}
        self._warnings: list[str] = []
        self._yolo_metadata: dict[tuple[str, ...], yolo.Metadata] = {}
        self._stated_splits: list[tuple[File, str | None]] = []
        others = [f for f in files if f.suffix not in IMAGE_SUFFIXES and f not in region_files]
        self._others = [file for file in others if not self._read_metadata(file)]
        if split_problems and split != "all":
            raise ValueError(f"{root}: {format_list(split_problems, 2)}")
        # With splits as directories, the files of another split need not be readable.
        self._read_splits = set(splits.SPLIT_ORDER)
        if not self._stated_splits and any(image.split for image in self.images):
            self._read_splits = self._resolve_split()
        self._pair_annotations()

    def select_images(self) -> list[File]:
        """Return the images of the split, having checked that they match the annotations."""
        selected_splits = self._resolve_split()
        images = [image for image in self.images if image.split in selected_splits]
        self._check_pairs(images, selected_splits)
        if not images:
            raise FileNotFoundError(
                f"found no {self.split} images in {self.root}: put them in {self.split}/"
            )
        return images

    def find_unused_region_files(self) -> list[File]:
        pairs = ((image, self.annotations.get(image)) for image in self.images)
        unused = self.regions.find_unused_files((i, p[0][1] if p else i) for i, p in pairs)
        return [file for file in unused if file.split in {None, *self._read_splits}]

    def get_present_splits(self) -> set[str | None]:
        present = {image.split for image in self.images}
        if present != {None}:  # a split is present even while its images are held back
            present |= {file.split for file in self._others if file.suffix in ANNOTATION_SUFFIXES}
            present |= {split for _, split in self._orphans}
        return present

    def get_warnings(self) -> list[str]:
        return self._warnings + [f"not used: {reason}" for reason in self._unreadable.values()]

    def _resolve_split(self) -> set[str | None]:
        return splits.resolve_split(self.root, self.split, self.images, self.get_present_splits())

    def _read_metadata(self, file: File) -> bool:
        """Read `file` if it holds class names or lists a split. Return False for any other file."""
        base_name = (file.stem + file.suffix).lower()
        if IRRELEVANT_FILE.fullmatch(file.name):
            return not self.index.has_stem(file.stem)
        if file.suffix == ".json" and file.directories[-1:] == ("marks",):  # CC-Labeler's progress
            return bool(re.fullmatch(r"[\[\]\d\s,]+", read_text(file.path)))
        if base_name in yolo.METADATA_FILES and not self.index.has_stem(file.stem):
            if metadata := yolo.read_metadata(file.path):
                self._yolo_metadata.setdefault(file.directories, metadata)
            return metadata is not None
        if file.suffix not in (".txt", ".csv") or self.index.has_sidecar_name(file):
            return False
        pairs = read_split_list(file) if mentions_splits(file) else None
        for name, split in pairs or ():
            path_split = splits.parse_path_split(parse_reference(name)[0])
            image = self.index.find(name, file, path_split or split)
            if image := image or self.index.find(name, file, path_split):
                self._state_split(image, split)
            else:
                self._orphans.append((f"{name} in {file}", split))
        return pairs is not None

    def _pair_annotations(self) -> None:
        shared_files: dict[File, list[Annotation]] = {}
        for file in self._others:
            if file.split is not None and file.split not in self._read_splits:
                continue
            annotations = self._read_file(file)
            is_shared = any(a.image_name and not a.is_sidecar for a in annotations)
            if is_shared and not self.index.has_sidecar_name(file):
                shared_files[file] = annotations
            else:
                for annotation in annotations:
                    self._pair_annotation(annotation, file, None)
        file_splits = {file: splits.parse_split(file.stem, exact=False) for file in shared_files}
        # A sole export may be called test.json for any reason, and train_station.json is no split.
        if len(file_splits) == 1 or set(file_splits.values()) <= {None, "train"}:
            file_splits = {}
        for file, annotations in shared_files.items():
            for annotation in annotations:
                self._pair_annotation(annotation, file, file_splits.get(file))
        for image, split in self._stated_splits:
            if image.split not in (None, split):
                self._warnings.append(f"{image} is in two splits, and is not trained on")
            image.split = splits.select_later_split(image.split, split)
        if not any(image.split for image in self.images):
            splits.assign_prefix_splits(self.images)
        if any(metadata.has_splits for metadata in self._yolo_metadata.values()) and not any(
            image.split for image in self.images
        ):
            raise ValueError(f"{self.root}: name the splits of its YAML file train, val and test")

    def _read_file(self, file: File) -> list[Annotation]:
        if file.suffix in UNSUPPORTED_SUFFIXES:
            self._unreadable[file] = f"{file.path}: expected a CSV, JSON, XML or MATLAB file"
        elif file.suffix in ANNOTATION_SUFFIXES:
            try:
                return read_annotations(file.path, self._find_yolo_metadata(file))
            except UnknownFormatError as error:
                self._unreadable[file] = str(error)
        elif "roi" in split_words(file.stem):  # such as ImageJ's RoiSet.zip
            self._unreadable[file] = f"{file.path}: expected a mask image or a CSV of vertices"
        return []

    def _find_yolo_metadata(self, file: File) -> yolo.Metadata | None:
        if not self._yolo_metadata:
            return None
        ancestors = (file.directories[:depth] for depth in range(len(file.directories), -1, -1))
        return next(filter(None, map(self._yolo_metadata.get, ancestors)), None)

    def _pair_annotation(self, annotation: Annotation, file: File, file_split: str | None) -> None:
        split = get_stated_split(annotation, file) or file_split
        if image := self.index.find_annotated(annotation, file, split):
            self.annotations[image].append((annotation, file))
            self._state_split(image, split)
        elif annotation.image_name:
            subset = f" (stated to be in {split})" if split else ""
            self._orphans.append((f"{annotation.image_name} in {file}{subset}", split))
        else:
            self._orphans.append((file.name, split))

    def _state_split(self, image: File, split: str | None) -> None:
        """Record a split for `image`. It is set after pairing, which relies on the directories."""
        if split and split != image.split:
            self._stated_splits.append((image, split))

    def _check_pairs(self, images: list[File], selected_splits: set[str | None]) -> None:
        problems = []
        if orphans := [name for name, split in self._orphans if split in {None, *selected_splits}]:
            problems.append(f"no image for {format_list(orphans)}: add it, or correct the name")
        unpaired = [image for image in images if image not in self.annotations]
        unreadable = {
            file: reason
            for file, reason in self._unreadable.items()
            if unpaired or self._may_be_annotation(file)
        }
        unpaired_index = ImageIndex(unpaired)
        for file in self._others if unpaired else ():
            if file.suffix not in ANNOTATION_SUFFIXES and unpaired_index.has_sidecar_name(file):
                unreadable.setdefault(file, f"{file.path}: {file.suffix} is not a supported format")
        if unreadable:
            problems.append(f"{format_list(unreadable.values(), 2)}: {EXCLUSION_ADVICE}")
        unreadable_stems = {stem for file in unreadable for stem in get_sidecar_stems(file)}
        if missing := [i for i in unpaired if normalize_stem(i.stem) not in unreadable_stems]:
            problems.append(
                f"no annotation for {format_list(missing)}: add one (if empty, it means no people)"
            )
        if problems:
            raise ValueError(f"{self.root}: {'; '.join(problems)}")

    def _may_be_annotation(self, file: File) -> bool:
        words = {word.removesuffix("s") for word in split_words(file.name)}
        is_named = self.index.has_sidecar_name(file) or mentions_splits(file)
        return is_named or not ANNOTATION_WORDS.isdisjoint(words)
