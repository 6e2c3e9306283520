"""WorldExpo'10 (Zhang et al., CVPR 2015)."""

from collections.abc import Iterator
from pathlib import Path

from acm_lite.data.annotations import matlab
from acm_lite.data.benchmarks.benchmark import Benchmark, Totals
from acm_lite.data.dataset import Entry
from acm_lite.data.files import find_path, make_entry, require_files
from acm_lite.data.images import find_images, image_size, region_mask

TEST_SCENES = ("104207", "200608", "200702", "202201", "500717")


def read_entries(root: Path, split: str, _fold: int) -> Iterator[Entry]:
    directory = find_path(root, "train_frame", "test_frame", "train_label", "test_label").parent
    frames, labels = directory / f"{split}_frame", directory / f"{split}_label"
    scenes: dict[str, set[str]] = {scene: set() for scene in TEST_SCENES if split == "test"}
    # Frames have no fixed names, so the expected ones are those with an image or a label.
    for path in [*find_images(frames), *labels.glob("[0-9]*/[!.]*.mat")]:
        if path.name != "roi.mat":
            scene = path.name[:6] if path.parent == frames else path.parent.name
            scenes.setdefault(scene, set()).add(path.stem)
    if not scenes:
        raise FileNotFoundError(f"{frames} is empty: copy it again")
    for scene, stems in sorted(scenes.items()):  # by scene, so that validation is other cameras
        images, region = frames / scene if split == "test" else frames, labels / scene / "roi.mat"
        pairs = [(images / f"{s}.jpg", labels / scene / f"{s}.mat") for s in sorted(stems) or ["*"]]
        require_files(directory, [*(path for pair in pairs for path in pair), region])
        polygon = matlab.extract(region, matlab.get_polygon)
        mask = region_mask(polygon, image_size(pairs[0][0]))
        for image, label in pairs:
            points = matlab.extract(label, lambda m: matlab.parse_points(m["point_position"]))
            yield make_entry(f"{split}_{image.stem}", image, points, polygon, mask, scene)


BENCHMARK = Benchmark(
    "worldexpo",
    read_entries,
    {"train": Totals(3380), "test": Totals(600)},
    terms="By Zhang et al. (CVPR 2015), who provide it on request only",
    video=True,
    paper_patch=256,
)
