"""Real photos that contain no people: negatives for training."""

from pathlib import Path

import numpy as np

from acm_lite.data.dataset import Dataset
from acm_lite.data.files import DatasetNotFoundError, data_root, make_entry
from acm_lite.data.images import find_images


def load_backgrounds(root: str | Path | None = None) -> Dataset:
    """Return the images of the directory `backgrounds` in the data directory, with no points."""
    directory = data_root(root) / "backgrounds"
    if not (directory.is_dir() and (paths := find_images(directory))):
        raise DatasetNotFoundError(f"expected photos that contain no people in {directory}")
    points = np.zeros((0, 2), np.float32)
    return Dataset("backgrounds", "train", tuple(make_entry(p.stem, p, points) for p in paths))
