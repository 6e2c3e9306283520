"""How a count holds under changes to the image, on other cameras, and where there is nobody.

    python benchmarks/robustness.py [changes] [cameras] [empty] [--model M] [--every N]

`changes` uses ShanghaiTech's validation images. `cameras` uses Mall's training frames and
other-cameras/NAME/, each with the true counts in NAME.csv. `empty` uses the held-out tenth of
backgrounds/. Those directories are in $ACM_LITE_DATA.
"""

import argparse
import csv
from collections.abc import Iterator
from io import BytesIO

import numpy as np
from PIL import Image

from acm_lite import count, evaluate, load_dataset
from acm_lite.data.backgrounds import load_backgrounds
from acm_lite.data.files import data_root
from acm_lite.data.images import to_pil
from acm_lite.data.textures import texture
from acm_lite.models import Model


def recompress(image: Image.Image) -> Image.Image:
    image.save(file := BytesIO(), "JPEG", quality=95)
    return Image.open(file)


def enlarge(image: Image.Image, factor: float) -> Image.Image:
    return image.resize([round(side * factor) for side in image.size], Image.Resampling.BICUBIC)


def build_mosaic(pieces: list[Image.Image], side: int) -> Image.Image:
    mosaic = Image.new("RGB", (side * 512, side * 384))
    for index in range(side**2):
        mosaic.paste(pieces[index % len(pieces)], (index % side * 512, index // side * 384))
    return mosaic


CHANGES = {  # name -> the change, and how far the count may move
    "as a JPEG of quality 95": (recompress, 0.03),
    "in grey": (lambda image: image.convert("L"), 0.15),
    "with red and blue swapped": (lambda image: Image.merge("RGB", image.split()[::-1]), 0.15),
    "enlarged 1.3 times": (lambda image: enlarge(image, 1.3), 0.15),
    "enlarged 2 times": (lambda image: enlarge(image, 2), 0.15),
    "enlarged 4 times, as a JPEG": (lambda image: recompress(enlarge(image, 4)), 0.15),
}


def count_images(images: object, model: Model) -> np.ndarray:
    return np.array([count(image, model).count for image in images])


def measure_changes(model: Model, every: int) -> Iterator[str]:
    parts = {p: load_dataset(f"shanghaitech-{p}", "validation")[::every] for p in "ab"}
    images = [to_pil(sample.image) for part in parts.values() for sample in part]
    before = count_images(images, model)
    for name, (change, tolerance) in CHANGES.items():
        moves = np.abs(count_images(map(change, images), model) / before - 1)
        within = f"{(moves <= tolerance).sum()} of {len(images)} within {tolerance:.0%}"
        yield f"{name}: median {np.median(moves):.1%}, worst {moves.max():.1%}, {within}"
    for name, part in parts.items():
        pieces = [to_pil(sample.image[:, :384, :512]) for sample in part]
        alone = np.resize(count_images(pieces, model), 64).sum()
        joined = count(build_mosaic(pieces, 8), model).count
        yield f"64 pieces of Part {name.upper()}: {alone:.0f} alone, {joined:.0f} as one"


def measure_cameras(model: Model, every: int) -> Iterator[str]:
    """Each error is the total absolute error over the total count; for `web`, the median one."""
    results = {}
    for table in sorted((data_root() / "other-cameras").glob("*.csv")):
        rows = list(csv.DictReader(table.read_text().splitlines()))
        rows = rows[::every] if len(rows) > 10 else rows
        truth = np.array([float(row["count"]) for row in rows])
        paths = [table.with_suffix("") / row["image"] for row in rows]
        results[table.stem] = count_images(paths, model) - truth, truth
    frames = load_dataset("mall", "train")[:: 10 * every]
    mall = evaluate(model, frames, details=False, progress=False)
    results["mall"], scores = (mall.errors, mall.truth), []
    for name, (errors, truth) in results.items():
        median = np.median(np.abs(errors) / truth.clip(1))
        scores.append(median if name == "web" else np.abs(errors).sum() / truth.sum())
        yield f"{name}: error {scores[-1]:.1%}, bias {errors.sum() / truth.sum():+.1%}"
    yield f"mean of the cameras: {np.mean(scores):.1%}"


def measure_empty(model: Model, every: int) -> Iterator[str]:
    photos = [to_pil(sample.image) for sample in load_backgrounds().hold_out()[1]]
    groups = {
        "held-out backgrounds": photos,
        "the same in grey": [photo.convert("L") for photo in photos],
        "unseen textures": (
            texture(seed, (768, 1024)) for seed in range(10**4, 10**4 + 100, every)
        ),
    }
    for name, images in groups.items():
        counts = count_images(images, model)
        yield f"{name}: {(counts <= 1).sum()} of {len(counts)} at most 1, worst {counts.max():.1f}"
    hedge = load_dataset("shanghaitech-b", "train")[75]
    colour, grey = count_images([hedge.image, to_pil(hedge.image).convert("L")], model)
    yield f"{hedge.name}, with a hedge and {hedge.people} people: {colour:.0f}, in grey {grey:.0f}"


SECTIONS = {"changes": measure_changes, "cameras": measure_cameras, "empty": measure_empty}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sections", nargs="*", choices=SECTIONS)
    parser.add_argument("--model", default="acm-lite")
    parser.add_argument("--every", type=int, default=1, help="use every N-th image")
    options = parser.parse_args()
    for section in options.sections or SECTIONS:
        for line in SECTIONS[section](options.model, options.every):
            print(line, flush=True)
