"""The images that a run trains on, with no validation or test image among them."""

from collections.abc import Callable, Sequence
from functools import partial
from math import sqrt
from pathlib import Path

from acm_lite.data import Dataset, Sample, load_dataset
from acm_lite.data.backgrounds import load_backgrounds
from acm_lite.data.files import DatasetNotFoundError
from acm_lite.data.sequences import to_dataset
from acm_lite.data.textures import texture_dataset
from acm_lite.models import DensityModel
from acm_lite.training.hard_negatives import select_with_grey_copies
from acm_lite.training.sampling import Source

Root = str | Path | None
TEXTURE_COUNT = 600


def load_training_split(
    dataset: str | Sequence[Sample], root: Root, fold: int | None, start: DensityModel | None
) -> Dataset:
    """Return the images to train on. Starting weights must keep the fold that they left out."""
    if isinstance(dataset, str | Path):
        if fold is None:
            fold = (start and start.left_out(str(dataset))) or 0
        dataset = load_dataset(str(dataset), "train", root, fold)
    dataset = to_dataset(dataset)
    if fold not in (None, dataset.fold):
        raise ValueError(f"expected no fold for samples that are already loaded, got {fold}")
    if dataset.split == "test" or (dataset.split == "all" and dataset.name != "folder"):
        raise ValueError(
            f"expected a training split, got {dataset.split!r}, with test images in it"
        )
    test_fold = start.left_out(dataset.name) if start else None
    if test_fold not in (None, dataset.fold):
        raise ValueError(
            f"expected fold {test_fold}, got {dataset.fold}: the starting weights have been "
            "trained on the test images of every other"
        )
    return dataset


def split_validation(dataset: Dataset, samples: Sequence[Sample] | None) -> tuple[Dataset, Dataset]:
    """Return the images to train on, and those that select the weights."""
    if samples is None:
        return dataset.hold_out()
    validation = to_dataset(samples)
    if validation.split == "test":
        raise ValueError("expected validation samples, got a test split: it must select nothing")
    return dataset.exclude(dataset.find_leaks() if dataset.find_leaks else []), validation


def build_sources(training: Dataset, mix: dict[str, float], root: Root, crop: int) -> list[Source]:
    """Return the sources of patches, except "phantoms", which take minutes to find."""
    if not all(share > 0 for share in mix.values()) or sum(mix.values()) >= 1:
        raise ValueError(f"expected shares above 0 that add up to less than 1, got {mix}")
    if training.name in mix:
        raise ValueError(f"expected to mix in another dataset than {training.name} itself")
    sources = [Source(training, 1 - sum(mix.values()))]
    for name, share in mix.items():
        if name not in ("head-free", "textures", "backgrounds", "pasted", "phantoms"):
            other = _load_beside(partial(load_dataset, name, "train"), root)
            # Otherwise held-out images would enter under another name.
            sources.append(Source(other.exclude_shared(training.name), share))
    crowds = tuple(source.dataset for source in sources if source.dataset.name != "synthetic")
    if share := mix.get("head-free", 0):  # each dataset has backgrounds of its own
        sources += [Source(s.dataset, share / len(sources), negative=True) for s in sources]
    if share := mix.get("textures", 0):
        # As large as a patch, or the network would learn that padding means no people.
        sources.append(Source(texture_dataset(TEXTURE_COUNT, max(256, crop)), share, negative=True))
    if "backgrounds" in mix or "pasted" in mix:
        backgrounds = _load_beside(load_backgrounds, root)
    if share := mix.get("backgrounds", 0):
        sources.append(Source(backgrounds, share, negative=True))
    if share := mix.get("pasted", 0):
        sources.append(Source(backgrounds, share, paste_from=crowds or (training,)))
    return sources


def build_hard_negative_sources(
    datasets: dict[str, Dataset], indices: dict[str, list[int]], share: float
) -> list[Source]:
    """Return a source for each dataset in which hard negatives were found, at these indices."""
    hard = [
        select_with_grey_copies(d, indices[name]) for name, d in datasets.items() if indices[name]
    ]
    total = sum(sqrt(len(d)) for d in hard)  # so that numerous textures do not crowd out photos
    return [Source(d, share * sqrt(len(d)) / total, negative=not any(d.counts)) for d in hard]


def _load_beside(load: Callable[[Root], Dataset], root: Root) -> Dataset:
    """Return another dataset without its validation images, so that they can judge the result."""
    try:
        return load(root).hold_out()[0]
    except DatasetNotFoundError:  # `root` may be the main dataset's own directory
        return load(None).hold_out()[0]
