"""Images in any form -> upright uint8 tensors (3, H, W). Regions -> masks."""

import os
import re
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from acm_lite.data.image_decoding import decode_image, get_orientation, get_upright_size, open_image
from acm_lite.data.pixels import MAX_PIXELS as MAX_PIXELS
from acm_lite.data.pixels import convert_to_rgb, move_channels_last

Picture = str | PathLike[str] | Image.Image | np.ndarray | Tensor
Region = Picture | ArrayLike

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff"),
    *(".heic", ".heif", ".avif", ".bmp", ".gif"),
)
FAMILIAR = 1024 * 768  # the pixel count of a typical training image
LARGE = 1.7 * FAMILIAR  # up to this pixel count, an image is used without downscaling


def read_image(path: str | PathLike[str]) -> Tensor:
    """Return an image file as a uint8 tensor (3, H, W), oriented as a viewer displays it."""
    with open_image(path) as image:
        return as_image(image)


def image_size(path: str | PathLike[str]) -> tuple[int, int]:
    """Return the (height, width) of `read_image(path)`, reading only the header."""
    with open_image(path) as image:
        return get_upright_size(image)


def read_orientation(path: str | PathLike[str], exif_only: bool = False) -> int:
    """Return the orientation, 1 to 8, that `read_image` applies to the stored pixels.

    It is the EXIF tag or, without one, the XMP property. `exif_only` ignores XMP, as LabelMe does.
    """
    with open_image(path) as image:
        return get_orientation(image, exif_only)


def as_image(image: Picture) -> Tensor:
    """Return a path, PIL image, array or tensor as a uint8 tensor (3, H, W) on the CPU."""
    if isinstance(image, str | PathLike):
        return read_image(image)
    if isinstance(image, Image.Image):
        pixels = decode_image(image)
    elif isinstance(image, Tensor):
        image = image.float() if image.is_floating_point() else image  # NumPy has no bfloat16
        pixels = convert_to_rgb(move_channels_last(image.numpy(force=True), channels_first=True))
    elif isinstance(image, np.ndarray):
        pixels = convert_to_rgb(move_channels_last(image, channels_first=False))
    else:
        raise ValueError(f"expected a path, PIL image, array or tensor, got {type(image).__name__}")
    return torch.from_numpy(pixels).permute(2, 0, 1)


def to_pil(image: Picture) -> Image.Image:
    return Image.fromarray(as_image(image).permute(1, 2, 0).numpy())


def is_litter(name: str) -> bool:
    """Return whether `name` is hidden, or is macOS metadata that has an image's suffix."""
    return name.startswith((".", "__MACOSX"))


def find_files(directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the files with `suffixes` under `directory`, with 2.jpg before 10.jpg."""
    paths, visited = [], {directory.resolve()}
    for parent, subdirectories, names in os.walk(directory, followlinks=True):
        for name in sorted(subdirectories):
            target = Path(parent, name).resolve()
            if is_litter(name) or target in visited:  # symbolic links can form a cycle
                subdirectories.remove(name)
            else:
                visited.add(target)
        paths += [
            Path(parent, n) for n in names if n.lower().endswith(suffixes) and not is_litter(n)
        ]
    return sorted(paths, key=lambda path: ([_split_digits(part) for part in path.parts], path))


def find_images(directory: str | PathLike[str]) -> list[Path]:
    if not Path(directory).is_dir():
        raise FileNotFoundError(f"expected a directory of images, but there is none at {directory}")
    return find_files(Path(directory), IMAGE_SUFFIXES)


def region_mask(region: Region, shape: tuple[int, int]) -> Tensor:
    """Return a bool (H, W) mask from a polygon of x, y corners, a mask, or an image of one."""
    shape = (shape[0], shape[1])
    if isinstance(region, str | PathLike | Image.Image):
        region = as_image(region).amax(dim=0)
    values = region.numpy(force=True) if isinstance(region, Tensor) else np.asarray(region)
    if values.shape == shape:
        if not values.any():
            raise ValueError("expected a mask that is white where people count, got a black one")
        # Threshold at half the maximum: a mask that was saved as a JPEG is no longer binary.
        return torch.from_numpy(values > values.max() / 2)
    if values.ndim != 2 or values.shape[1] != 2 or len(values) < 3:
        raise ValueError(
            f"expected a region as 3 or more x, y corners, or as a mask of the image's shape "
            f"{shape}, got shape {values.shape}"
        )
    if not np.isfinite(values).all() or values.max() <= 1:
        raise ValueError(f"expected a region's corners in pixels, got {values.tolist()}")
    mask = _fill_polygon(values.astype(float), *shape)
    if not mask.any():
        raise ValueError(
            f"expected a region that covers part of an image {shape[1]} wide and {shape[0]} "
            f"high: is the order of its corners x, y?"
        )
    return torch.from_numpy(mask)


def _split_digits(name: str) -> list[str | int]:
    """Return a natural sort key: text and numbers alternate."""
    tokens = re.split(r"(\d+)", name.casefold())
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)]


def _fill_polygon(corners: np.ndarray, height: int, width: int) -> np.ndarray:
    """A pixel is inside if an odd number of edges pass to the left of its centre."""
    crossings = np.zeros((height, width + 1), dtype=bool)
    y = np.arange(height) + 0.5
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        rows = np.flatnonzero((y0 <= y) != (y1 <= y))
        x = x0 + (y[rows] - y0) * (x1 - x0) / (y1 - y0)
        crossings[rows, np.ceil(x - 0.5).clip(0, width).astype(int)] ^= True
    return np.logical_xor.accumulate(crossings[:, :-1], axis=1)
