"""LabelMe: one JSON file for each image."""

import math
from contextlib import suppress
from operator import itemgetter
from typing import Any

from acm_lite.data.annotations.record import (
    Annotation,
    Shape,
    flatten_points,
    get_label,
    group_runs,
    make_ellipse,
    make_rectangle,
    parse_image_size,
)


def matches(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document


def parse(source: str, document: dict[str, Any]) -> list[Annotation]:
    shapes = []
    for (kind, _), run, numbers in group_runs(
        document["shapes"], lambda shape: (shape.get("shape_type"), shape.get("label"))
    ):
        if kind == "point":
            with suppress(TypeError, ValueError):  # `_parse_shape` names the invalid one
                points = flatten_points(point for (point,) in map(itemgetter("points"), run))
                shapes.append(Shape(kind, get_label(run[0]), points, "shape", numbers))
                continue
        shapes += map(_parse_shape, run, numbers)
    size = parse_image_size(document.get("imageHeight"), document.get("imageWidth"))
    return [Annotation(source, shapes, get_label(document, "imagePath"), size, is_sidecar=True)]


def _parse_shape(shape: dict[str, Any], number: int) -> Shape:
    kind = shape.get("shape_type") or "polygon"
    try:
        coordinates = flatten_points(shape["points"])
    except (TypeError, ValueError):
        raise ValueError(
            f"shape {number}: expected x, y numbers, got {str(shape['points'])[:80]}"
        ) from None
    match kind.strip().lower(), coordinates:
        case "point" | "points", _:
            kind = "point"
        case "polygon", _:
            kind = "polygon"
        case "rectangle", [left, top, right, bottom]:
            kind, coordinates = "box", make_rectangle(left, top, right, bottom)
        # X-AnyLabeling stores four vertices, and calls an oriented rectangle "rotation".
        case "rectangle" | "oriented_rectangle" | "rotation", _ if len(coordinates) == 8:
            kind = "box"
        case "circle", [x, y, rim_x, rim_y]:
            radius = math.hypot(rim_x - x, rim_y - y)
            kind, coordinates = "box", make_ellipse(x, y, radius, radius)
        case _:
            kind = f"{kind} of {len(coordinates) // 2} vertices"
    return Shape(kind, get_label(shape), coordinates, f"shape {number}")
