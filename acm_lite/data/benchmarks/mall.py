"""Mall (Chen et al., BMVC 2012)."""

from collections.abc import Iterator
from pathlib import Path

import torch

from acm_lite.data.annotations import matlab
from acm_lite.data.benchmarks.benchmark import Archive, Benchmark, Totals
from acm_lite.data.dataset import Entry
from acm_lite.data.files import find_path, make_entry, require_files


def read_entries(root: Path, split: str, _fold: int) -> Iterator[Entry]:
    directory = find_path(root, "mall_gt.mat", "perspective_roi.mat").parent
    labels, region = directory / "mall_gt.mat", directory / "perspective_roi.mat"
    indices = range(800) if split == "train" else range(800, 2000)
    frames = [directory / "frames" / f"seq_{i + 1:06}.jpg" for i in indices]
    require_files(directory, [labels, region, *frames])
    frame_points = matlab.extract(
        labels, lambda m: [matlab.parse_points(m["frame"][i]["loc"]) for i in indices]
    )
    mask = matlab.extract(region, lambda m: m["roi"]["mask"] > 0)
    for frame, points in zip(frames, frame_points, strict=True):
        yield make_entry(frame.stem, frame, points, mask, torch.from_numpy(mask))


BENCHMARK = Benchmark(
    "mall",
    read_entries,
    {"train": Totals(800, 23_635), "test": Totals(1200, 38_679)},
    terms="By Chen et al. (BMVC 2012), for research use only",
    archives=(
        Archive(
            "https://personal.ie.cuhk.edu.hk/~ccloy/files/datasets/mall_dataset.zip",
            md5="48a772b5e55e8e9a66a3c8f98598fc3b",
        ),
    ),
    video=True,
    paper_patch="whole",
)
