"""UCSD (Chan et al., CVPR 2008)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from acm_lite.data.annotations import matlab
from acm_lite.data.benchmarks.benchmark import Archive, Benchmark, Totals
from acm_lite.data.dataset import Entry, inside
from acm_lite.data.files import DatasetNotFoundError, find_path, make_entry, require_files

CLIPS = {"train": (3, 4, 5, 6), "test": (0, 1, 2, 7, 8, 9)}


def read_entries(root: Path, split: str, _fold: int) -> Iterator[Entry]:
    frame_points, mask = read_labels(root, split)
    try:
        directory = find_path(root, "vidf1_33_00[0-9].y").parent
    except DatasetNotFoundError:
        raise FileNotFoundError(
            f"{root} has UCSD's annotations but not its frames: unpack ucsdpeds.zip there too"
        ) from None
    frames = [directory / f"{name[:-5]}.y" / f"{name}.png" for name in frame_points]
    require_files(directory, frames)
    for frame in frames:
        yield make_entry(frame.stem, frame, frame_points[frame.stem], mask, torch.from_numpy(mask))


def read_labels(root: Path, split: str) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return each frame's points inside the region, and the region's mask. Needs no frames."""
    directory = find_path(root, "vidf1_33_*.mat").parent
    region = directory / "vidf1_33_roi_mainwalkway.mat"
    clips = [directory / f"vidf1_33_{clip:03}_frame_full.mat" for clip in CLIPS[split]]
    require_files(directory, [region, *clips])
    mask = matlab.extract(region, lambda m: m["roi"]["mask"] > 0)
    frame_points = {}
    for clip in clips:
        frames = matlab.extract(
            clip, lambda m: [matlab.parse_points(f["loc"], 3) for f in m.get("fgt", m)["frame"]]
        )
        for number, points in enumerate(frames, start=1):
            points -= 0.5  # MATLAB's first pixel is centred on 1, and ours on 0.5
            # People are tracked beyond the image, and the official count excludes those.
            is_visible = ((points >= 0) & (points < mask.shape[::-1])).all(axis=1)
            counted = inside(torch.from_numpy(points[is_visible]), torch.from_numpy(mask))
            frame_points[clip.stem.replace("frame_full", f"f{number:03}")] = counted.numpy()
    return frame_points, mask


BENCHMARK = Benchmark(
    "ucsd",
    read_entries,
    {"train": Totals(800, 20_201), "test": Totals(1200, 29_295)},
    terms="By Chan et al. (CVPR 2008). Read its terms at www.svcl.ucsd.edu/projects/peoplecnt",
    archives=(
        Archive("http://www.svcl.ucsd.edu/projects/peoplecnt/db/vidf-cvpr.zip"),
        Archive("http://www.svcl.ucsd.edu/projects/peoplecnt/db/ucsdpeds.zip"),
    ),
    video=True,
    paper_patch="whole",
)
