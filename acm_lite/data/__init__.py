"""Datasets by name: synthetic scenes, the benchmarks, and a directory of your own images."""

from collections.abc import Callable
from pathlib import Path

from acm_lite.data.benchmarks import BENCHMARKS
from acm_lite.data.dataset import Dataset, Sample
from acm_lite.data.files import data_root

__all__ = ["DATASETS", "SPLITS", "Dataset", "Sample", "get_fold_count", "load_dataset"]


def _load_synthetic(_root: Path, split: str, _fold: int) -> Dataset:
    from acm_lite.data.synthetic import synthetic_dataset

    if split == "validation":
        return synthetic_dataset("train").hold_out()[1]
    return synthetic_dataset(split)


def _load_folder(root: Path, split: str, _fold: int) -> Dataset:
    from acm_lite.data.folder import load_folder

    return load_folder(root, split)


LOADERS: dict[str, Callable[[Path, str, int], Dataset]] = {
    "synthetic": _load_synthetic,
    **{name: benchmark.load for name, benchmark in BENCHMARKS.items()},
    "folder": _load_folder,
}
DATASETS = tuple(LOADERS)
SPLITS = ("train", "validation", "test", "all")


def get_fold_count(name: str) -> int:
    """Return the number of cross-validation folds of a dataset: 1 if it has fixed splits."""
    return BENCHMARKS[name].fold_count if name in BENCHMARKS else 1


def load_dataset(name: str, split: str, root: str | Path | None = None, fold: int = 0) -> Dataset:
    """Return one split of a dataset as a sequence of samples, each decoded when it is indexed.

    `root` is the dataset's directory, or the one that holds all of them. "validation" is the
    dataset's own validation split, or else the tenth of "train" that training holds out. `fold`
    selects the test images of a cross-validated benchmark.
    """
    if name not in LOADERS:
        raise ValueError(
            f"expected a dataset among {', '.join(LOADERS)}, got {name!r} "
            f'(your own images are the dataset "folder")'
        )
    if split not in SPLITS:
        raise ValueError(f"expected a split among {', '.join(SPLITS)}, got {split!r}")
    if fold not in range(fold_count := get_fold_count(name)):
        expected = "fold 0" + (f" up to {fold_count - 1}" if fold_count > 1 else "")
        raise ValueError(f"expected {expected} for {name}, got {fold!r}")
    return LOADERS[name](data_root(root), split, int(fold))
