"""The images of the reader's experiment."""

from pathlib import Path

from acm_lite.course.scenes import create_small_scenes
from acm_lite.data import Dataset, load_dataset

TRAINING_SCENES, TEST_SCENES = 200, 40


def load_split(dataset: str | None, split: str, data: str | Path | None) -> Dataset:
    """Return the "train" or "test" split of a dataset, or of the small scenes if it is None."""
    if dataset is not None:
        return load_dataset(dataset, split, data)
    scenes = create_small_scenes(TRAINING_SCENES + TEST_SCENES)
    indices = range(len(scenes))
    return scenes.subset(
        indices[:TRAINING_SCENES] if split == "train" else indices[TRAINING_SCENES:], split
    )
