"""Which image an annotation describes, in time that does not grow with the number of images."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Hashable, Iterator
from functools import lru_cache

from acm_lite.data.annotations import Annotation
from acm_lite.data.annotations.vocabulary import split_words
from acm_lite.data.files import format_list
from acm_lite.data.folder.listing import File
from acm_lite.data.folder.splits import FILLER, parse_path_split, parse_split
from acm_lite.data.images import IMAGE_SUFFIXES

PUNCTUATION = re.compile(r"[^-\w.]")
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio adds it to every upload
UPLOAD_SUFFIX = re.compile(r"_[A-Za-z0-9]{7}$")  # and this one, if the name was taken
SIDECAR_AFFIX = re.compile(
    r"^gt[-_]|[-_. ](ann|annotations?|gt|labels?|points|heads|results)$", re.IGNORECASE
)


def normalize_stem(stem: str) -> str:
    """Return a name as it is after an upload, which drops punctuation and replaces spaces."""
    letters = unicodedata.normalize("NFKD", stem).casefold().strip().replace(" ", "_")
    return letters if letters.isalnum() else PUNCTUATION.sub("", letters)


def parse_reference(name: str) -> tuple[list[str], str, str]:
    """Split an image's name, with either kind of slash, into directories, stem and suffix."""
    *directories, base_name = name.replace("\\", "/").split("/")
    stem, dot, suffix = base_name.rpartition(".")
    if (suffix := dot + suffix.lower()) not in IMAGE_SUFFIXES:
        stem, suffix = base_name, ""
    return directories, stem, suffix


def get_sidecar_stems(file: File) -> Iterator[str]:
    """Yield the normalized stems of the images that `file` may be named after."""
    yield normalize_stem(parse_reference(file.stem)[1])
    yield normalize_stem(parse_reference(SIDECAR_AFFIX.sub("", file.stem))[1])


def get_stated_split(annotation: Annotation, source: File) -> str | None:
    """Return the split that an annotation's subset, file or relative image path puts it in."""
    if split := (annotation.subset and parse_split(annotation.subset, False)) or source.split:
        return split
    directories, _, _ = parse_reference(annotation.image_name or "")
    # An absolute path describes the directories of the machine that it was written on.
    is_relative = directories and directories[0] and not directories[0].endswith(":")
    return parse_path_split(directories) if is_relative else None


class ImageIndex:
    def __init__(self, images: list[File]) -> None:
        self._by_stem: dict[str, list[File]] = defaultdict(list)
        for image in images:
            self._by_stem[normalize_stem(image.stem)].append(image)
        # For a stem that several images share: a feature of their paths -> those that have it.
        self._by_feature: dict[str, dict[Hashable, set[File]]] = {}

    def has_stem(self, name: str) -> bool:
        return normalize_stem(parse_reference(name)[1]) in self._by_stem

    def has_sidecar_name(self, file: File) -> bool:
        """Return whether `file` is named after an image."""
        return not self._by_stem.keys().isdisjoint(get_sidecar_stems(file))

    def find_annotated(
        self, annotation: Annotation, source: File, split: str | None
    ) -> File | None:
        for name in _iterate_names(annotation, source):
            if image := self.find(name, source, split, annotation.subset):
                return image
        return None

    def find(
        self, name: str, source: File, split: str | None, subset: str | None = None
    ) -> File | None:
        """Return the image called `name` in `split`. Of several, the most similar by path."""
        images = self._by_stem.get(key := normalize_stem(parse_reference(name)[1]))
        if not images:
            return None
        if len(images) == 1:
            return images[0] if not split or images[0].split in (split, None) else None
        if key not in self._by_feature:
            self._by_feature[key] = defaultdict(set)
            for image in images:
                for feature in _iterate_features(image):
                    self._by_feature[key][feature].add(image)
        index = self._by_feature[key]
        matches = index.get(("split", split)) or index.get(("split", None)) if split else index[()]
        if not matches:
            return None
        for feature in _iterate_preferences(name, source, subset, index):
            if len(matches) == 1:
                break
            matches = (matches & index[feature] if feature in index else None) or matches
        if len(matches) > 1:
            candidates = format_list(image for image in images if image in matches)
            raise ValueError(f"{source.path}: {name} could be {candidates}: rename one")
        return next(iter(matches))


def _iterate_names(annotation: Annotation, source: File) -> Iterator[str]:
    """Yield the names that the annotated image may have, the most likely first."""
    if annotation.is_sidecar or not annotation.image_name:
        yield source.stem
        yield SIDECAR_AFFIX.sub("", source.stem)
    if annotation.image_name:
        yield annotation.image_name
        directories, stem, suffix = parse_reference(annotation.image_name)
        stem = UPLOAD_PREFIX.sub("", stem)
        yield "/".join([*directories, stem + suffix])
        if annotation.unit == "fraction":
            yield "/".join([*directories, UPLOAD_SUFFIX.sub("", stem) + suffix])


def _iterate_features(image: File) -> Iterator[Hashable]:
    yield ()  # every image has this one
    yield "split", image.split
    yield "parent", image.directories
    yield from _get_path_features(_get_directory_keys(image.directories))
    yield "stem", unicodedata.normalize("NFC", image.stem)
    yield "suffix", image.suffix


def _iterate_preferences(
    name: str, source: File, subset: str | None, known_features: Container[Hashable]
) -> Iterator[Hashable]:
    """Yield the features that the image `name` is expected to have, the most decisive first."""
    directories, stem, suffix = parse_reference(name)
    stated = (*([subset] if subset else ()), *directories)
    yield "parent", (*source.directories, *stated)
    if directories:
        yield "parent", stated
    # A table for each camera, cam1.csv, is named after the directory of its images.
    shared_file = () if source.stem == stem else (source.stem,)
    for path in stated, (*source.directories, *shared_file):
        keys = _get_directory_keys(path)
        if keys := [key for key in keys if ("directory", key) in known_features]:
            yield from _get_path_features(keys)
    yield "stem", unicodedata.normalize("NFC", stem)
    yield "suffix", suffix
    if not _get_directory_keys((*source.directories, *stated)):  # labels/a.csv is not x/a.jpg's
        yield from _get_path_features([])


@lru_cache(maxsize=1024)
def _get_directory_keys(directories: tuple[str, ...]) -> list[Hashable]:
    """Return the innermost first, without words such as "labels": cam1_labels is cam1_images."""
    keys = (tuple(w for w in split_words(d) if not FILLER.fullmatch(w)) for d in directories[::-1])
    return [key for key in keys if key]


def _get_path_features(keys: list[Hashable]) -> list[Hashable]:
    return [("path", *keys), *enumerate(keys), *(("directory", key) for key in keys)]
