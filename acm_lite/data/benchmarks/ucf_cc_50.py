"""UCF_CC_50 (Idrees et al., CVPR 2013)."""

from collections.abc import Iterator
from pathlib import Path

from acm_lite.data.annotations import matlab
from acm_lite.data.benchmarks.benchmark import Archive, Benchmark, Totals
from acm_lite.data.dataset import Entry
from acm_lite.data.files import find_path, format_list, make_entry, require_files

# An image's number here -> its number in ShanghaiTech A's training split.
PART_A_DUPLICATES = {16: 21, 25: 287, 28: 294, 32: 297, 41: 118, 46: 283, 49: 134}


def read_entries(root: Path, split: str, fold: int) -> Iterator[Entry]:
    """There are no official folds. Ours test on images 1-10, 11-20, and so on."""
    directory = find_path(root, "[0-9]*_ann.mat").parent
    test_numbers = range(10 * fold + 1, 10 * fold + 11)
    numbers = [
        i for i in range(1, 51) if split in ("all", "test" if i in test_numbers else "train")
    ]
    pairs = [(directory / f"{i}.jpg", directory / f"{i}_ann.mat") for i in numbers]
    require_files(directory, (path for pair in pairs for path in pair))
    for image, label in pairs:
        points = matlab.extract(label, lambda m: matlab.parse_points(m["annPoints"]))
        yield make_entry(image.stem, image, points)


BENCHMARK = Benchmark(
    "ucf-cc-50",
    read_entries,
    {"all": Totals(50, 63_974)},
    terms="By Idrees et al. (CVPR 2013). Read its terms at www.crcv.ucf.edu/data/ucf-cc-50",
    archives=(
        Archive("https://www.crcv.ucf.edu/data/ucf-cc-50/UCFCrowdCountingDataset_CVPR13.rar"),
    ),
    fold_count=5,
    shared_images={"shanghaitech-a": frozenset(map(str, PART_A_DUPLICATES))},
    notes=(
        f"images {format_list(PART_A_DUPLICATES, 7)} are also in ShanghaiTech A's training split, "
        "on which the shipped weights were trained",
    ),
)
