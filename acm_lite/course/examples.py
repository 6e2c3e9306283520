"""The images that a lesson works on: a real photo, a synthetic scene or a benchmark image."""

from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from acm_lite.data import Dataset, Sample, load_dataset
from acm_lite.data.dataset import inside
from acm_lite.photos import load_photo

SIDE_MULTIPLE = 32  # every network's stride divides this, so that a lesson need not pad
MAX_SHAPE = (576, 768)


class Example(NamedTuple):
    """An image to run a network on. It may be a photo, so it carries no ground truth."""

    name: str
    image: Tensor  # uint8 (3, H, W)
    credit: str  # pass it to `show`


def load_example(
    photo: str | Path, dataset: str | None = None, data: str | Path | None = None, index: int = 0
) -> Example:
    """Return `photo` if `dataset` is None, and otherwise the image of `load_sample`."""
    if dataset is not None:
        sample = load_sample(dataset, data, index)
        return Example(sample.name, sample.image, "")
    name, image, credit = load_photo(photo)
    rows, columns = _compute_center_crop(image, (image.shape[1], image.shape[2]))
    return Example(name, image[:, rows, columns].contiguous(), credit and f"{credit} Modified.")


def load_sample(
    dataset: str | None,
    data: str | Path | None = None,
    index: int = 0,
    max_shape: tuple[int, int] = MAX_SHAPE,
) -> Sample:
    """Return a held-out image with its ground truth: a synthetic scene if `dataset` is None.

    It is cropped to `max_shape`, not resized, to keep heads at the scale that the networks were
    trained on. Pixels and points outside a region of interest are removed.
    """
    samples = load_held_out(dataset, data)
    if not 0 <= index < len(samples):
        raise ValueError(
            f"expected index from 0 to {len(samples) - 1} in {samples.name}, got {index}"
        )
    return _crop_sample(samples[index], max_shape)


def load_samples(
    dataset: str | None,
    data: str | Path | None,
    sample_count: int,
    max_shape: tuple[int, int] = MAX_SHAPE,
) -> list[Sample]:
    """Return up to `sample_count` samples as `load_sample` does, from sparse to dense."""
    samples = select_evenly(load_held_out(dataset, data), sample_count)
    return [_crop_sample(sample, max_shape) for sample in samples]


def load_held_out(dataset: str | None, data: str | Path | None = None) -> Dataset:
    """Return uncropped images that no shipped model was trained on; never a real test split."""
    name = dataset or "synthetic"
    # A user's own dataset may be too small for a validation split, and is new to every model.
    return load_dataset(
        name, {"synthetic": "test", "folder": "train"}.get(name, "validation"), data
    )


def select_evenly(samples: Dataset, max_count: int | None) -> Dataset:
    """Return at most `max_count` images at evenly spaced quantiles of the count. None keeps all."""
    if max_count is None:
        return samples
    return samples.subset(samples.evenly_by_size(min(max_count, len(samples))), samples.split)


def _compute_center_crop(image: Tensor, max_shape: tuple[int, int]) -> tuple[slice, slice]:
    def compute_slice(side: int, max_side: int) -> slice:
        length = min(side, max_side) // SIDE_MULTIPLE * SIDE_MULTIPLE or side
        return slice((side - length) // 2, (side + length) // 2)

    return compute_slice(image.shape[1], max_shape[0]), compute_slice(image.shape[2], max_shape[1])


def _crop_sample(sample: Sample, max_shape: tuple[int, int]) -> Sample:
    rows, columns = _compute_center_crop(sample.image, max_shape)
    image, roi = sample.image[:, rows, columns], sample.roi
    points = inside(sample.points, roi) - sample.points.new_tensor([columns.start, rows.start])
    size = points.new_tensor([image.shape[2], image.shape[1]])
    points = points[((points >= 0) & (points < size)).all(dim=1)]
    if roi is not None:
        roi = roi[rows, columns]
        image = image * roi
    return Sample(sample.name, image.contiguous(), points, roi)
