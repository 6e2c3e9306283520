"""Example directories, and crowds unlike those that the shipped networks were trained on."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import ImageDraw, ImageFilter, ImageOps
from torch import Tensor

from acm_lite import photos
from acm_lite.data import Sample
from acm_lite.data.images import as_image, to_pil
from acm_lite.data.synthetic import synthetic_scene
from acm_lite.density import adaptive_sigmas

COUNTS = {"train": (60, 150, 90, 240, 40, 120, 200, 75, 170, 110), "test": (50, 100, 160, 220)}
FIRST_SEEDS = {"train": 4_000_000, "test": 5_000_000}  # disjoint from the synthetic dataset's
PRACTICE_PHOTO = "beach-gathering"


def create_example_dataset(root: str | Path = "example-camera") -> Path:
    """Write annotated images from a simulated thermal camera, unless `root` exists."""

    def write_files(directory: Path) -> None:
        for split, counts in COUNTS.items():
            (directory / split).mkdir()
            for index, count in enumerate(counts):
                _, image, points, _ = synthetic_scene(count, FIRST_SEEDS[split] + index, (256, 320))
                path = directory / split / f"{split}-{index:02}.png"
                to_pil(simulate_thermal(image)).save(path)
                np.savetxt(path.with_suffix(".csv"), points, "%.1f", ",", header="x,y", comments="")

    return _create_directory(Path(root), write_files)


def create_practice_directory(root: str | Path = "annotation-practice") -> Path:
    """Write one real photo with no annotation, and its credit, unless `root` exists."""

    def write_files(directory: Path) -> None:
        shutil.copy(photos.DIRECTORY / f"{PRACTICE_PHOTO}.jpg", directory)
        (directory / "CREDITS.md").write_text(photos.get_credit(PRACTICE_PHOTO), encoding="utf-8")

    return _create_directory(Path(root), write_files)


def simulate_thermal(image: Tensor) -> Tensor:
    """Return a blurred negative in false colours, in which heads are brightest."""
    grey = to_pil(image).convert("L").filter(ImageFilter.GaussianBlur(0.8))
    return as_image(ImageOps.colorize(grey, black="yellow", mid="crimson", white="navy"))


def simulate_night(image: Tensor) -> Tensor:
    """Return an underexposed image with sensor noise."""
    noise = torch.randn(image.shape, generator=torch.Generator().manual_seed(0))
    return (0.2 * image + 8 * noise).clamp(0, 255).byte()


def draw_umbrellas(sample: Sample) -> Tensor:
    """Cover every head with an umbrella whose width follows the spacing of the crowd."""
    image, rng = to_pil(sample.image), np.random.default_rng(0)
    canvas = ImageDraw.Draw(image)
    radii = adaptive_sigmas(sample.points, beta=0.6).clamp(4, image.width / 30)
    for index in sample.points[:, 1].argsort(stable=True):  # from the back to the front
        (x, y), radius = sample.points[index].tolist(), float(radii[index])
        box = (x - radius, y - 0.6 * radius, x + radius, y + 1.4 * radius)
        canvas.chord(box, 180, 360, fill=tuple(rng.integers(20, 200, 3).tolist()))
    return as_image(image)


def _create_directory(root: Path, write_files: Callable[[Path], None]) -> Path:
    """Create `root` atomically, so that an interruption cannot leave it incomplete."""
    if not root.exists():
        with TemporaryDirectory(dir=root.parent) as parent:
            (directory := Path(parent) / root.name).mkdir()
            write_files(directory)
            directory.rename(root)
    return root
