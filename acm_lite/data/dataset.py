"""What every reader returns: a lazy sequence of images with their head points."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, overload

import numpy as np
from torch import Tensor


def inside(points: Tensor, roi: Tensor | None) -> Tensor:
    """Return the points that lie in the region of interest."""
    if roi is None:
        return points
    columns = points[:, 0].long().clamp(0, roi.shape[1] - 1)
    rows = points[:, 1].long().clamp(0, roi.shape[0] - 1)
    return points[roi[rows, columns]]


class Sample(NamedTuple):
    name: str
    image: Tensor  # uint8 (3, H, W)
    points: Tensor  # float32 (n, 2): x, y in pixels
    roi: Tensor | None  # bool (H, W): where people are counted

    @property
    def people(self) -> int:
        """The true count: the heads inside the region of interest."""
        return len(inside(self.points, self.roi))


@dataclass(frozen=True)
class Entry:
    """A sample whose image has not been decoded yet."""

    name: str
    people: int
    load: Callable[[], Sample]  # a functools.partial, so that it can go to a spawned worker
    scene: str | None = None  # the camera, where a benchmark is scored scene by scene
    # The points as the file gives them, before any is moved into the image.
    marked: np.ndarray | None = field(default=None, compare=False, repr=False)
    # Returns bytes that change whenever the sample does, without decoding the image.
    fingerprint: Callable[[], bytes] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, repr=False)
class Dataset(Sequence[Sample]):
    name: str
    split: str
    entries: tuple[Entry, ...]
    video: bool = False  # neighbouring entries are near copies of each other
    fold: int = 0  # of a benchmark that is cross-validated
    # The patches that the `paper` recipe cuts: a quarter of the image, all of it, or a square side.
    paper_patch: Literal["quarter", "whole"] | int = "quarter"
    # Another dataset's name -> the names of the entries here whose images it contains too.
    shared_images: Mapping[str, frozenset[str]] = field(default_factory=dict, compare=False)
    # Set on a training split that comes with a validation split, which `entries` does not include.
    load_validation: Callable[[], "Dataset"] | None = field(default=None, compare=False)
    # Returns the names of entries that are copies of held-out images. It decodes every image, so
    # it runs in `hold_out` and not when the dataset is opened.
    find_leaks: Callable[[], frozenset[str]] | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "Sample | Dataset":
        if isinstance(index, slice):
            return replace(self, entries=self.entries[index])
        return self.entries[index].load()

    def __repr__(self) -> str:
        return f"<{self.name} {self.split}: {len(self)} images, {sum(self.counts):,} people>"

    @property
    def counts(self) -> list[int]:
        """Every image's true count, without decoding an image."""
        return [entry.people for entry in self.entries]

    def subset(self, indices: Iterable[int], split: str) -> "Dataset":
        return replace(self, split=split, entries=tuple(self.entries[i] for i in indices))

    def exclude(self, names: Container[str]) -> "Dataset":
        return replace(self, entries=tuple(e for e in self.entries if e.name not in names))

    def exclude_shared(self, other_name: str) -> "Dataset":
        """Return this dataset without the images that the dataset `other_name` contains too."""
        return self.exclude(self.shared_images.get(other_name, frozenset()))

    def evenly_by_size(self, n: int) -> list[int]:
        """Return the indices of n images, at evenly spaced quantiles of the count."""
        by_size = np.argsort(self.counts, kind="stable").tolist()
        return [by_size[int((i + 0.5) * len(self) / n)] for i in range(n)]

    def hold_out(self) -> tuple["Dataset", "Dataset"]:
        """Return the training and validation images, which are the same whatever a run's seed.

        Validation is the dataset's own validation split or, if it has none, a tenth of `self`.
        """
        if self.find_leaks:
            return replace(self.exclude(self.find_leaks()), find_leaks=None).hold_out()
        if self.load_validation and self.entries:
            return self, self.load_validation()
        if len(self) < 2:
            raise ValueError(
                f"expected at least 2 images, one to train on and one to validate on, "
                f"got {len(self)} in {self.name}"
            )
        n = max(1, round(len(self) / 10))
        # A video's last block, since consecutive frames are near duplicates. Otherwise a sample
        # stratified by count, so that a small validation split is still representative.
        held_out = set(range(len(self) - n, len(self)) if self.video else self.evenly_by_size(n))
        kept = (i for i in range(len(self)) if i not in held_out)
        return self.subset(kept, "train"), self.subset(sorted(held_out), "validation")
