"""UCF-QNRF (Idrees et al., ECCV 2018)."""

from collections.abc import Iterator
from pathlib import Path

from acm_lite.data.annotations import read_annotations
from acm_lite.data.benchmarks.benchmark import Archive, Benchmark, Totals, make_oriented_entry
from acm_lite.data.dataset import Entry
from acm_lite.data.files import find_path, require_files

TOTALS = {"train": Totals(1201), "test": Totals(334)}


def read_entries(root: Path, split: str, _fold: int) -> Iterator[Entry]:
    directory = find_path(root, "[Tt]rain/img_*_ann.mat", "[Tt]est/img_*_ann.mat").parents[1]
    files = next(directory.glob(split, case_sensitive=False), directory / split.title())
    stems = [f"img_{number:04}" for number in range(1, TOTALS[split].images + 1)]
    pairs = [(files / f"{stem}.jpg", files / f"{stem}_ann.mat") for stem in stems]
    require_files(directory, (path for pair in pairs for path in pair))
    for image, label in pairs:
        yield make_oriented_entry(f"{split}_{image.stem}", image, read_annotations(str(label)))


BENCHMARK = Benchmark(
    "ucf-qnrf",
    read_entries,
    TOTALS,
    terms="By Idrees et al. (ECCV 2018). Read its terms at www.crcv.ucf.edu/data/ucf-qnrf",
    archives=(Archive("https://www.crcv.ucf.edu/data/ucf-qnrf/UCF-QNRF_ECCV18.zip"),),
)
