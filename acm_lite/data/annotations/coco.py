"""COCO: one JSON file with lists of images, annotations and categories."""

from typing import Any

from acm_lite.data.annotations.record import (
    Annotation,
    Shape,
    compute_center,
    find_head_keypoint,
    get_label,
    make_rectangle,
    parse_image_size,
    rotate_outline,
)
from acm_lite.data.annotations.vocabulary import is_region_label


def matches(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document and "annotations" in document


def parse(source: str, document: dict[str, Any]) -> list[Annotation]:
    categories = {category["id"]: category for category in document.get("categories", [])}
    annotations: dict[Any, Annotation] = {}
    for image in document["images"]:
        if image["id"] in annotations:
            raise ValueError(f"expected unique image ids, got {image['id']!r} twice")
        size = parse_image_size(image.get("height"), image.get("width"))
        # Tools list every image of the project, including those that nobody has opened.
        annotations[image["id"]] = Annotation(
            source, [], get_label(image, "file_name"), size, is_confirmed=False
        )
    for number, item in enumerate(document["annotations"], start=1):
        if item["image_id"] not in annotations:
            raise ValueError(f"annotation {number} has the unknown image_id {item['image_id']!r}")
        category_id = item.get("category_id")
        category = categories.get(category_id) or {"name": f"class {category_id}"}
        label = get_label(category, "name")
        kind, coordinates = _parse_geometry(item, label, category.get("keypoints"))
        shape = Shape(kind, label, coordinates, f"annotation {item.get('id', number)}")
        annotations[item["image_id"]].shapes.append(shape)
    return list(annotations.values())


def _parse_geometry(
    item: dict[str, Any], label: str, keypoint_names: list[str] | None
) -> tuple[str, list[float]]:
    if float(item.get("iscrowd") or 0):
        return "crowd mask (iscrowd)", []
    if is_region_label(label) and (polygons := item.get("segmentation")):
        if not isinstance(polygons, list) or len(polygons) > 1 or len(polygons[0]) % 2:
            return "mask", []
        return "polygon", list(map(float, polygons[0]))
    if keypoints := list(map(float, item.get("keypoints") or [])):  # x, y, visibility, ...
        index = find_head_keypoint(keypoint_names or [""] * (len(keypoints) // 3))
        if len(keypoints) % 3 or len(keypoint_names or []) not in (0, len(keypoints) // 3):
            return "skeleton that does not match its category", []
        if index is not None and keypoints[3 * index + 2]:
            return "point", keypoints[3 * index : 3 * index + 2]
    if not item.get("bbox"):
        return "shape without a bbox or a head keypoint", []
    left, top, width, height = map(float, item["bbox"])
    outline = make_rectangle(left, top, left + width, top + height)
    if degrees := float((item.get("attributes") or {}).get("rotation") or 0):  # CVAT's extension
        outline = rotate_outline(outline, degrees, compute_center(outline))
    return "box", outline
