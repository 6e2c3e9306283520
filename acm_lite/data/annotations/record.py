"""The record that every annotation reader returns, and the geometry that the readers share."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal, NamedTuple

# The orientation in which a tool shows an image: as `read_image` does ("displayed"), by the EXIF
# tag but not by XMP ("exif"), with no rotation ("stored"), or in a way that varies ("unknown").
Frame = Literal["displayed", "exif", "stored", "unknown"]
# "unstated" is read as pixels if that is plausible. ImageJ may write calibrated units.
Unit = Literal["pixel", "fraction", "unstated", "imagej"]

ELLIPSE_VERTEX_COUNT = 64
HEAD_KEYPOINTS = ("head", "headcenter", "headcentre", "face", "nose", "headtop", "tophead")


class UnknownFormatError(ValueError):
    """The file is in none of the supported formats, as opposed to being a damaged one."""


class Shape(NamedTuple):
    # "point" (any number of them), "box" (the outline of a rectangle or an ellipse), "polygon",
    # or a tool's own name for a shape that can be neither counted nor used as a region.
    kind: str
    label: str
    coordinates: Sequence[float]  # x0, y0, x1, y1, ...
    location: str  # in the file, for messages: "shape 3", or "line" if `numbers` completes it
    numbers: Sequence[int] = ()  # of each point, where the file gives each its own line or shape

    def describe(self, point_index: int = 0) -> str:
        return f"{self.location} {self.numbers[point_index]}" if self.numbers else self.location


@dataclass(slots=True)
class Annotation:
    """What one file states about one image, in the file's own coordinates."""

    source: str  # the path of the file
    shapes: list[Shape] = field(default_factory=list)
    image_name: str | None = None
    image_size: tuple[int, int] | None = None  # (height, width), as the tool saw it
    subset: str | None = None  # the split, as the file spells it
    unit: Unit = "pixel"
    frame: Frame = "exif"
    is_sidecar: bool = False  # the file's own name takes precedence over `image_name`
    # False where an export lists an image whether or not anybody has labelled it.
    is_confirmed: bool = True
    warnings: list[str] = field(default_factory=list)


def flatten_points(points: Iterable[Sequence[Any]]) -> list[float]:
    return [value for x, y in points for value in (float(x), float(y))]


def group_runs[T, K](
    items: Iterable[T], key: Callable[[T], K]
) -> Iterator[tuple[K, list[T], range]]:
    """Yield consecutive items with the same key, and their 1-based numbers.

    A reader makes one `Shape` of a run of points, which is several times faster than one of each.
    """
    start = 1
    for value, group in groupby(items, key):
        run = list(group)
        yield value, run, range(start, start + len(run))
        start += len(run)


def parse_image_size(height: Any, width: Any) -> tuple[int, int] | None:
    """Return (height, width), or None where a tool wrote a placeholder: null, 0 or -1."""
    size = float(height or 0), float(width or 0)
    if not math.isfinite(sum(size)):
        raise ValueError(f"expected an image size, got {width} x {height}")
    return (round(size[0]), round(size[1])) if min(size) > 0 else None


def make_rectangle(left: float, top: float, right: float, bottom: float) -> list[float]:
    return [left, top, right, top, right, bottom, left, bottom]


def make_centered_rectangle(x: float, y: float, width: float, height: float) -> list[float]:
    return make_rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def make_ellipse(x: float, y: float, radius_x: float, radius_y: float) -> list[float]:
    angles = (math.tau * i / ELLIPSE_VERTEX_COUNT for i in range(ELLIPSE_VERTEX_COUNT))
    return flatten_points((x + radius_x * math.cos(a), y + radius_y * math.sin(a)) for a in angles)


def compute_center(outline: Sequence[float]) -> tuple[float, float]:
    """Return the centre of a point-symmetric outline: the midpoint of two opposite vertices."""
    opposite = len(outline) // 4 * 2
    return (outline[0] + outline[opposite]) / 2, (outline[1] + outline[opposite + 1]) / 2


def rotate_outline(
    outline: Sequence[float], degrees: float, pivot: tuple[float, float], aspect_ratio: float = 1
) -> list[float]:
    """Rotate clockwise. `aspect_ratio` is the length of an x unit over that of a y unit."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x0, y0 = pivot
    offsets = ((x - x0, y - y0) for x, y in zip(outline[::2], outline[1::2], strict=True))
    return flatten_points(
        (x0 + dx * cos - dy * sin / aspect_ratio, y0 + dx * sin * aspect_ratio + dy * cos)
        for dx, dy in offsets
    )


def find_head_keypoint(names: Sequence[str]) -> int | None:
    """Return the index of the keypoint that stands for a skeleton's head."""
    if len(names) == 1:
        return 0
    keys = ["".join(filter(str.isalpha, name)).lower() for name in names]
    return next((keys.index(name) for name in HEAD_KEYPOINTS if name in keys), None)


def get_label(item: Mapping[str, Any], key: str = "label") -> str:
    label = item.get(key)
    return "" if label is None else str(label)
