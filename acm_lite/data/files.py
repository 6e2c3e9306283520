"""What the readers share: finding a dataset on disk, and turning its files into entries."""

import importlib
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import torch

from acm_lite.data.dataset import Entry, Sample, inside
from acm_lite.data.images import is_litter, read_image, region_mask
from acm_lite.density import as_points


class DatasetNotFoundError(FileNotFoundError):
    """No part of the dataset is there, as opposed to some of its files being missing."""


def data_root(root: str | Path | None = None) -> Path:
    """Return `root`, or else $ACM_LITE_DATA, or else ~/acm-lite-data."""
    root = root or os.environ.get("ACM_LITE_DATA") or "~/acm-lite-data"
    return Path(root).expanduser().resolve()


def find_path(root: Path, *patterns: str) -> Path:
    """Return the nearest match of a pattern, however deep an archive's own directories put it."""
    if root.is_dir() and any(root.match(pattern) for pattern in patterns):
        return root
    for depth in range(4):
        for pattern in patterns:
            for path in sorted(root.glob("*/" * depth + pattern)):
                if not any(map(is_litter, path.relative_to(root).parts)):
                    return path
    raise DatasetNotFoundError(f"found no {patterns[0]} in {root}")


def format_list(items: Iterable[object], limit: int = 5) -> str:
    """Join the first `limit` items, so that a message stays on one line."""
    names = [str(item).replace("\n", " ") for item in items]
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def require_files(directory: Path, paths: Iterable[Path], min_bytes: int = 1) -> None:
    """Refuse an incomplete split, whose score would be mistaken for that of the whole split."""
    missing = [
        path.relative_to(directory)
        for path in paths
        if not path.is_file() or path.stat().st_size < min_bytes
    ]
    if missing:
        raise FileNotFoundError(
            f"{directory} is incomplete, so copy or download it again. "
            f"Missing: {format_list(missing)}"
        )


def import_h5py(purpose: str, alternative: str) -> ModuleType:
    """Import h5py, which has no build for Python 3.15, or raise an OSError with the remedies."""
    try:
        return importlib.import_module("h5py")
    except ImportError as error:
        raise OSError(
            f"{purpose} needs h5py: `pip install h5py` on Python 3.14 or older, or {alternative}"
        ) from error


def make_entry(
    name: str,
    path: Path | str,
    points: np.ndarray,
    region: np.ndarray | Path | None = None,
    mask: torch.Tensor | None = None,
    scene: str | None = None,
) -> Entry:
    """`region` is a polygon, a mask or a mask's file, and `mask` is that region rasterized."""
    people = len(points if mask is None else inside(torch.from_numpy(points).float(), mask))
    load = partial(_load_sample, name, path, points, region)
    return Entry(name, people, load, scene, points, partial(_read_bytes, path, points, region))


def _read_bytes(*parts: np.ndarray | Path | str | None) -> bytes:
    return b"".join(
        part.tobytes() if isinstance(part, np.ndarray) else Path(part).read_bytes()
        for part in parts
        if part is not None
    )


def _load_sample(
    name: str, path: Path | str, points: np.ndarray, region: np.ndarray | Path | None
) -> Sample:
    image = read_image(path)
    _, height, width = image.shape
    # A head marked outside the image moves to its edge, so that counts stay the official ones.
    heads = as_points(points.clip(0, (width, height)), (height, width))
    try:
        roi = None if region is None else region_mask(region, (height, width))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return Sample(name, image, heads, roi)
