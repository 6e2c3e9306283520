"""NWPU-Crowd's JSON, and that of CC-Labeler, the tool that it was made with: one file per image.

In NWPU-Crowd, `boxes` outline the same heads as `points`. In CC-Labeler, whose coordinates are
objects instead of lists, each head has either a point or a box.
"""

from typing import Any

from acm_lite.data.annotations.record import Annotation, Frame, Shape, flatten_points, get_label


def matches(document: Any) -> bool:
    return isinstance(document, dict) and "points" in document and (
        not document.keys().isdisjoint(("human_num", "img_id"))
    )  # fmt: skip


def parse(source: str, document: dict[str, Any]) -> list[Annotation]:
    points, boxes = document["points"], document.get("boxes") or []
    frame: Frame = "stored"
    if any(isinstance(item, dict) for item in points[:1] + boxes[:1]):
        # It multiplies positions in the browser's view by the stored size, and whether that view
        # was rotated depends on the browser's version.
        frame = "unknown"
        points = [(point["x"], point["y"]) for point in points]
        points += _compute_centers([(b["sx"], b["sy"], b["ex"], b["ey"]) for b in boxes])
    elif not points:
        points = _compute_centers(boxes)
    if float(stated_count := document.get("human_num", len(points))) != len(points):
        raise ValueError(f"human_num is {stated_count}, but the file has {len(points)} heads")
    shape = Shape("point", "head", flatten_points(points), "points")
    name = get_label(document, "img_id")
    return [Annotation(source, [shape], name, frame=frame, is_sidecar=True)]


def _compute_centers(boxes: list[Any]) -> list[tuple[float, float]]:
    sides = (map(float, box) for box in boxes)
    return [((left + right) / 2, (top + bottom) / 2) for left, top, right, bottom in sides]
