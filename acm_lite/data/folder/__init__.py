"""The dataset "folder": your own images, with annotations from any supported tool."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from acm_lite.data.dataset import Dataset
from acm_lite.data.folder.entries import build_entries
from acm_lite.data.folder.layout import Layout
from acm_lite.data.folder.leaks import find_exact_copies, find_near_copies
from acm_lite.data.folder.splits import SPLIT_ORDER


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Parsing allocates millions of acyclic objects, which the collector would scan repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_pause_garbage_collection()
def load_folder(root: Path, split: str) -> Dataset:
    layout = Layout(root, split)
    # Without a test split, val/ is the test split, so it must not select the weights too.
    has_validation = {"validation", "test"} <= layout.get_present_splits()
    if split == "validation" and not has_validation:
        return load_folder(root, "train").hold_out()[1]
    images = layout.select_images()
    dataset = Dataset("folder", split, tuple(build_entries(layout, images)))
    if split in ("test", "all"):
        return dataset

    later_splits = SPLIT_ORDER[SPLIT_ORDER.index(split) + 1 :]
    held_out = [image for image in layout.images if image.split in later_splits]
    copies = find_exact_copies(images, held_out)
    images = [image for image in images if image.name not in copies]
    if not images:
        raise ValueError(f"{root}: every {split} image is also in a held-out split")
    dataset = dataset.exclude(copies)
    if split == "validation":
        return dataset.exclude(find_near_copies(images, held_out))
    return replace(
        dataset,
        load_validation=partial(load_folder, root, "validation") if has_validation else None,
        find_leaks=partial(find_near_copies, images, held_out) if held_out else None,
    )
