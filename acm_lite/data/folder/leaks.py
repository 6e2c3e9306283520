"""Images that repeat a held-out image, and so must not be trained on."""

import hashlib
import os
import warnings
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import numpy as np
from PIL import Image

from acm_lite.data.files import format_list
from acm_lite.data.folder.listing import File
from acm_lite.data.image_decoding import apply_orientation, get_orientation, open_image
from acm_lite.data.images import read_image, to_pil

TAIL_BYTES = 64
PREVIEW_SIZE = (256, 256)
THUMBNAIL_SIZE = (16, 16)
NEIGHBOR_COUNT = 3
# In grey levels. Compression and resizing stay below these; one person who has moved does not.
MAX_THUMBNAIL_DIFFERENCE = 6
MAX_DETAIL_DIFFERENCE = 16
MIN_CONTRAST = 2 * MAX_DETAIL_DIFFERENCE  # below this, any two images would pass for copies


def find_exact_copies(images: list[File], held_out: list[File]) -> frozenset[str]:
    """Return the names of the `images` whose encoded pixels are those of a `held_out` image.

    Metadata precedes the pixels, so copies end in the same bytes. Only those are compared.
    """
    by_tail = defaultdict(list)
    for image in held_out:
        by_tail[_read_tail(image.path)].append(image)

    @cache
    def get_digests(tail: bytes) -> dict[bytes, File]:
        return {_compute_digest(image.path): image for image in by_tail[tail]}

    copies = {}
    for image in images if held_out else ():
        tail = _read_tail(image.path)
        if tail in by_tail and (original := get_digests(tail).get(_compute_digest(image.path))):
            copies[image] = original
    return _report(copies)


def find_near_copies(images: list[File], held_out: list[File]) -> frozenset[str]:
    """Return the names of the `images` that are recompressed or resized `held_out` images."""
    from scipy.spatial import KDTree  # slow to import

    def compute_thumbnails(files: list[File]) -> np.ndarray:
        return np.stack([_resize(_read_preview(file), THUMBNAIL_SIZE).ravel() for file in files])

    if not images or not held_out:
        return frozenset()
    _, neighbors = KDTree(compute_thumbnails(held_out)).query(
        compute_thumbnails(images),
        k=NEIGHBOR_COUNT,
        p=np.inf,
        distance_upper_bound=MAX_THUMBNAIL_DIFFERENCE,
    )
    copies = {}
    for image, indices in zip(images, neighbors, strict=True):
        candidates = (held_out[index] for index in indices if index < len(held_out))
        if original := next((other for other in candidates if _is_copy(image, other)), None):
            copies[image] = original
    return _report(copies)


def _report(copies: Mapping[File, File]) -> frozenset[str]:
    if copies:
        pairs = format_list(f"{copy} = {original}" for copy, original in copies.items())
        warnings.warn(f"excluded copies of images in a held-out split: {pairs}", stacklevel=2)
    return frozenset(copy.name for copy in copies)


def _read_tail(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the time)
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
        return file.read(TAIL_BYTES)


def _compute_digest(path: str) -> bytes:
    try:
        pixels = read_image(path).numpy()
    except (OSError, ValueError):  # loading the image will report it
        return os.fsencode(path)
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).digest()


def _read_grey(file: File) -> Image.Image:
    return to_pil(file.path).convert("L")


def _read_preview(file: File) -> Image.Image:
    """Return a grey image, at up to an eighth of the size if it is a JPEG, which is much faster."""
    with open_image(file.path) as image:
        if image.draft("L", PREVIEW_SIZE):
            pixels = apply_orientation(np.asarray(image.convert("RGB")), get_orientation(image))
            return Image.fromarray(pixels).convert("L")
    return _read_grey(file)


def _resize(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR), dtype=np.float32)


def _is_copy(first: File, second: File) -> bool:
    """Compare in detail, since the frames of a fixed camera have nearly equal thumbnails."""
    images = _read_grey(first), _read_grey(second)
    width, height = min(image.size for image in images)
    size = max(1, width // 4), max(1, height // 4)
    a, b = (_resize(image, size) for image in images)
    limit = MAX_DETAIL_DIFFERENCE if np.ptp(a) >= MIN_CONTRAST else 0
    return bool(np.abs(a - b).max() <= limit)
