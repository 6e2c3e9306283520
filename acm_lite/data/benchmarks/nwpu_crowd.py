"""NWPU-Crowd (Wang et al., TPAMI 2020)."""

from collections.abc import Iterator
from pathlib import Path

from acm_lite.data.annotations import read_annotations
from acm_lite.data.annotations.text import read_text
from acm_lite.data.benchmarks.benchmark import (
    Benchmark,
    Totals,
    make_oriented_entry,
    require_image_count,
)
from acm_lite.data.dataset import Entry
from acm_lite.data.files import find_path, require_files

TOTALS = {"train": Totals(3109), "validation": Totals(500)}
LISTS = {"train": "train.txt", "validation": "val.txt"}  # rows: image id, luminance, scene level


def read_entries(root: Path, split: str, _fold: int) -> Iterator[Entry]:
    if split not in TOTALS:
        raise ValueError(
            "the labels of nwpu-crowd's test split are not public: use the split validation"
        )
    label = find_path(root, "jsons/????.json", "mats/????.mat", "0001.json")
    directory = label.parents[1] if label.parent.name in ("jsons", "mats") else label.parent
    require_files(directory, [list_path := directory / LISTS[split]])
    stems = [line.split()[0] for line in read_text(str(list_path)).splitlines() if line.strip()]
    require_image_count(list_path, set(stems), TOTALS[split])
    # The images come as five archives, which may have been unpacked to images_part1/ and so on.
    images = {p.stem: p for pattern in ("*.jpg", "images*/*.jpg") for p in directory.glob(pattern)}
    pairs = [
        (images.get(stem) or directory / "images" / f"{stem}.jpg", label.with_stem(stem))
        for stem in stems
    ]
    require_files(directory, (path for pair in pairs for path in pair))
    for image, label in pairs:
        yield make_oriented_entry(f"{split}_{image.stem}", image, read_annotations(str(label)))


BENCHMARK = Benchmark(
    "nwpu-crowd",
    read_entries,
    TOTALS,
    terms="By Wang et al. (TPAMI 2020), for non-commercial research only. "
    "Get it through github.com/gjy3035/NWPU-Crowd-Sample-Code",
    notes=("the 1,500 test images have no public labels, so the split `all` excludes them",),
)
