"""YOLO: one text file per image, with rows of a class index and fractions of the image's size."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from acm_lite.data.annotations.record import (
    Annotation,
    Shape,
    make_centered_rectangle,
)
from acm_lite.data.annotations.text import NumericRow, read_text

METADATA_FILES = ("classes.txt", "labels.txt", "obj.names", "data.yaml", "dataset.yaml", "data.yml")
# CVAT's YOLO export has an empty file for every image that nobody has opened.
CVAT_LABEL_PATH = re.compile(r"obj_\w+_data[/\\].*\.txt$")
COCO_KEYPOINT_COUNT = 17  # the first of which is the nose


@dataclass(frozen=True)
class Metadata:
    """What a dataset's `data.yaml` or list of class names states."""

    class_names: dict[int, str] = field(default_factory=dict)
    keypoint_shape: tuple[int, ...] = ()  # keypoints per object, values per keypoint
    has_splits: bool = False


def read_metadata(path: str) -> Metadata | None:
    """Read one of `METADATA_FILES`. Return None if it holds something other than class names."""
    import yaml

    text = read_text(path)
    if Path(path).suffix.lower() not in (".yaml", ".yml"):
        names = [line.strip() for line in text.strip().splitlines()]
        is_table = any(set(name) & set(",;\t") or name[:1].isdigit() for name in names)
        return None if is_table or not names else Metadata(dict(enumerate(names)))
    try:
        document = yaml.safe_load(text)
        names = document.get("names", [])
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        split_paths = {str(document[key]) for key in ("train", "val", "test") if document.get(key)}
        return Metadata(
            {int(index): str(name) for index, name in pairs},
            tuple(map(int, document.get("kpt_shape", ()))),
            len(split_paths) > 1,
        )
    except (yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise ValueError(f"{path}: expected YOLO's dataset description ({reason})") from error


def matches(rows: list[NumericRow]) -> bool:
    return _is_object(rows[0].values)


def parse(source: str, rows: list[NumericRow], metadata: Metadata) -> list[Annotation]:
    shapes = []
    for line_number, values in rows:
        if not _is_object(values):
            raise ValueError(f"line {line_number}: expected a class and fractions, got {values}")
        label = metadata.class_names.get(int(values[0]), f"class {values[0]:.0f}")
        kind, coordinates = _parse_geometry(values[1:], metadata.keypoint_shape)
        shapes.append(Shape(kind, label, coordinates, f"line {line_number}"))
    return [Annotation(source, shapes, unit="fraction")]


def _is_object(values: list[float]) -> bool:
    fractions = values[1:5]
    return values[0].is_integer() and len(fractions) == 4 and all(-1 < f < 1.5 for f in fractions)


def _parse_geometry(
    values: list[float], keypoint_shape: tuple[int, ...]
) -> tuple[str, list[float]]:
    box, rest = make_centered_rectangle(*values[:4]), values[4:]
    if not rest:
        return "box", box
    if len(rest) == 3 and not keypoint_shape:  # an odd number of values cannot be a polygon
        keypoint_shape = (1, 3)
    if len(keypoint_shape) == 2 and len(rest) == math.prod(keypoint_shape):
        keypoint_count, value_count = keypoint_shape
        has_head = keypoint_count in (1, COCO_KEYPOINT_COUNT)
        is_labelled = rest[2] > 0 if value_count == 3 else any(rest[:2])
        return ("point", rest[:2]) if has_head and is_labelled else ("box", box)
    if len(values) % 2:
        return f"row of {len(values) + 1} values (a prediction, or a pose without kpt_shape)", []
    # An oriented box is a parallelogram: its diagonals have the same midpoint.
    is_box = len(values) == 8 and all(
        abs(values[i] + values[i + 4] - values[i + 2] - values[i + 6]) < 1e-3 for i in (0, 1)
    )
    return "box" if is_box else "polygon", values
