"""ShanghaiTech, Parts A and B (Zhang et al., CVPR 2016)."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from acm_lite.data.annotations import matlab
from acm_lite.data.benchmarks.benchmark import Archive, Benchmark, Totals
from acm_lite.data.benchmarks.ucf_cc_50 import PART_A_DUPLICATES
from acm_lite.data.dataset import Entry
from acm_lite.data.files import find_path, make_entry, require_files

TOTALS = {
    "A": {"train": Totals(300, 162_413), "test": Totals(182, 78_862)},
    "B": {"train": Totals(400, 49_151), "test": Totals(316, 39_121)},
}


def read_entries(part: str, root: Path, split: str, _fold: int) -> Iterator[Entry]:
    part_directory = find_path(root, f"part_{part}", f"part_{part}_final")  # two releases
    directory = part_directory / f"{split}_data"
    labels = next(directory.glob("ground[-_]truth"), directory / "ground-truth")
    numbers = range(1, TOTALS[part][split].images + 1)
    pairs = [(directory / "images" / f"IMG_{i}.jpg", labels / f"GT_IMG_{i}.mat") for i in numbers]
    require_files(part_directory, (path for pair in pairs for path in pair))
    for image, label in pairs:
        points = matlab.extract(label, lambda m: matlab.parse_points(m["image_info"]["location"]))
        yield make_entry(f"{split}_{image.stem}", image, points)


PART_B = Benchmark(
    "shanghaitech-b",
    partial(read_entries, "B"),
    TOTALS["B"],
    terms="By Zhang et al. (CVPR 2016), under the BSD-2-Clause licence: "
    "github.com/desenzhou/ShanghaiTechDataset",
    archives=(
        Archive(
            "https://www.dropbox.com/scl/fi/dkj5kulc9zj0rzesslck8/"
            "ShanghaiTech_Crowd_Counting_Dataset.zip?rlkey=ymbcj50ac04uvqn8p49j9af5f&dl=1"
        ),
    ),
    people_tolerance=0.01,
)
PART_A = replace(
    PART_B,
    name="shanghaitech-a",
    read=partial(read_entries, "A"),
    totals=TOTALS["A"],
    shared_images={"ucf-cc-50": frozenset(f"train_IMG_{i}" for i in PART_A_DUPLICATES.values())},
    notes=(
        "the official split leaks: test image 98 is train 121; test 173, 40, 82, 142, 181 "
        "nearly repeat train 2, 60, 139, 97, 154",
    ),
)
