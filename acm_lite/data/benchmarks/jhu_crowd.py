"""JHU-CROWD++ (Sindagi et al., TPAMI 2020)."""

from collections.abc import Iterator
from pathlib import Path

from acm_lite.data.annotations import read_annotations
from acm_lite.data.benchmarks.benchmark import (
    Benchmark,
    Totals,
    make_oriented_entry,
    require_image_count,
)
from acm_lite.data.dataset import Entry
from acm_lite.data.files import find_path, require_files

TOTALS = {"train": Totals(2272), "validation": Totals(500), "test": Totals(1600)}
DIRECTORIES = {"train": "train", "validation": "val", "test": "test"}
STEM_PATTERN = "[0-9]" * 4


def read_entries(root: Path, split: str, _fold: int) -> Iterator[Entry]:
    patterns = (f"{name}/gt/{STEM_PATTERN}.txt" for name in DIRECTORIES.values())
    directory = find_path(root, *patterns).parents[2] / DIRECTORIES[split]
    images, labels = directory / "images", directory / "gt"
    # The splits share one sequence of numbers, so a split's names are not a range.
    paths = [*images.glob(f"{STEM_PATTERN}.jpg"), *labels.glob(f"{STEM_PATTERN}.txt")]
    stems = sorted({path.stem for path in paths})
    require_files(directory, (images / f"{stem}.jpg" for stem in stems))
    require_files(directory, (labels / f"{stem}.txt" for stem in stems), min_bytes=0)  # no people
    require_image_count(directory, stems, TOTALS[split])
    for stem in stems:
        annotations = read_annotations(str(labels / f"{stem}.txt"))
        yield make_oriented_entry(f"{split}_{stem}", images / f"{stem}.jpg", annotations)


BENCHMARK = Benchmark(
    "jhu-crowd",
    read_entries,
    TOTALS,
    terms="By Sindagi et al. (TPAMI 2020), for non-commercial use only, derived works included. "
    "Get it from www.crowd-counting.com",
)
