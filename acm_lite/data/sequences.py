"""A user's own sequence of samples, as a `Dataset`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from acm_lite.data.dataset import Dataset, Entry, Sample
from acm_lite.data.images import as_image, region_mask
from acm_lite.density import as_points


def to_dataset(samples: Sequence[Sample]) -> Dataset:
    """Return a `Dataset` as it is, and any other sequence as one that reads from it on demand."""
    if not (hasattr(samples, "__len__") and hasattr(samples, "__getitem__")):
        raise ValueError(
            f"expected a dataset's name or a sequence of Sample, got {type(samples).__name__}"
        )
    if not len(samples):
        raise ValueError("expected a dataset with at least one image, got an empty one")
    if isinstance(samples, Dataset):
        return samples
    entries = []
    for index in range(len(samples)):
        load = partial(_load_sample, samples, index)
        sample = load()
        entries.append(Entry(sample.name, sample.people, load))
    return Dataset("samples", "train", tuple(entries))


def _load_sample(samples: Sequence[Any], index: int) -> Sample:
    """Return one sample with its image, points and region converted to our types."""
    sample = samples[index]
    if not (isinstance(sample, tuple) and len(sample) == 4):
        raise ValueError(
            f"expected Sample(name, image, points, roi) at index {index}, "
            f"got {type(sample).__name__}"
        )
    name, image, points, roi = sample
    try:
        image = as_image(image)
        shape = (image.shape[1], image.shape[2])
        roi = None if roi is None else region_mask(roi, shape)
        return Sample(str(name), image, as_points(points, shape).cpu(), roi)
    except ValueError as error:
        raise ValueError(f"sample {index} ({name}): {error}") from error
