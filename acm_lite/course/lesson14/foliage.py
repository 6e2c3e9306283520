"""Parts of the course's photos that show no people, and parts that show crowds."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.photos import get_credit, load_photo

PATCH_SIDE = 96
Crop = tuple[str, tuple[int, int, int, int]]  # a photo's name, and left, top, right, bottom

TREES: Crop = ("press-on-a-lawn", (0, 40, 192, 264))  # for the test: no other crop overlaps it
BACKGROUNDS: Sequence[Crop] = (
    ("press-on-a-lawn", (448, 72, 640, 264)),  # another tree, and sky
    ("march-on-a-road", (608, 0, 800, 192)),  # bushes
    ("march-on-a-road", (0, 0, 160, 128)),  # sand and sky
    ("beach-gathering", (0, 0, 512, 128)),  # sky and sea
)
CROWDS: Sequence[Crop] = (
    ("football-stand", (0, 0, 800, 192)),
    ("mecca", (0, 408, 320, 600)),
    ("orchestra", (0, 0, 800, 192)),
    ("march-on-a-road", (224, 96, 512, 384)),
    ("football-stand", (0, 192, 192, 480)),
)


def load_crop(crop: Crop) -> Tensor:
    name, (left, top, right, bottom) = crop
    return load_photo(name).image[:, top:bottom, left:right]


def extract_patches(crops: Sequence[Crop], scales: Sequence[float] = (1,)) -> Tensor:
    """Return uint8 (N, 3, PATCH_SIDE, PATCH_SIDE): the tiles of each crop at each scale."""
    patches = []
    for image in map(load_crop, crops):
        for scale in scales:
            resized = F.interpolate(image[None], scale_factor=scale, mode="bicubic")[0]
            tiles = resized.unfold(1, PATCH_SIDE, PATCH_SIDE).unfold(2, PATCH_SIDE, PATCH_SIDE)
            patches.append(tiles.flatten(1, 2).transpose(0, 1))
    return torch.cat(patches)


def join_credits(crops: Sequence[Crop]) -> str:
    names = dict.fromkeys(name for name, _ in crops)
    return " ".join(map(get_credit, names)) + " Modified."
