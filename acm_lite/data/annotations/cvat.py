"""CVAT for images 1.1: one XML file for a task or a project."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from acm_lite.data.annotations.record import (
    Annotation,
    Shape,
    compute_center,
    find_head_keypoint,
    make_ellipse,
    make_rectangle,
    parse_image_size,
    rotate_outline,
)

EMPTY_TAG = re.compile(r"\s*(empty|nobody|no[-_ ]?(one|people|persons?|heads?))\s*", re.IGNORECASE)


def matches(root: Element) -> bool:
    return root.tag == "annotations"


def parse(source: str, root: Element) -> Iterator[Annotation]:
    if root.find("track") is not None or root.find("image") is None:
        raise ValueError('expected the export "CVAT for images 1.1", with images and no tracks')
    for image in root.findall("image"):
        name = image.attrib["name"]
        size = parse_image_size(image.get("height"), image.get("width"))
        # The export lists every image of the task, including those that nobody has opened.
        annotation = Annotation(source, [], name, size, image.get("subset"), is_confirmed=False)
        for number, element in enumerate(image, start=1):
            try:
                _add_element(annotation, element, number)
            except ValueError as error:
                raise ValueError(f"shape {number} of {name}: {error}") from error
        yield annotation


def _add_element(annotation: Annotation, element: Element, number: int) -> None:
    kind, label = element.tag, element.get("label", "")
    if element.get("outside") == "1":  # a track that has left the view
        return
    if kind == "tag":
        annotation.is_confirmed |= bool(EMPTY_TAG.fullmatch(label))
        return
    coordinates: list[float] = []
    if kind == "skeleton":
        head = _find_head(element)
        if head.get("outside") == "1":
            annotation.warnings.append(f"skeleton {number} is not counted: its head is outside")
            return
        kind, coordinates = "point", _parse_points(head)
    elif kind in ("points", "polygon"):
        kind, coordinates = kind.removesuffix("s"), _parse_points(element)
    elif kind in ("box", "ellipse"):
        if kind == "box":
            coordinates = make_rectangle(*_get_numbers(element, "xtl", "ytl", "xbr", "ybr"))
        else:
            coordinates = make_ellipse(*_get_numbers(element, "cx", "cy", "rx", "ry"))
        if degrees := float(element.get("rotation", 0)):
            coordinates = rotate_outline(coordinates, degrees, compute_center(coordinates))
        kind = "box"
    annotation.shapes.append(Shape(kind, label, coordinates, f"shape {number}"))


def _find_head(skeleton: Element) -> Element:
    keypoints = skeleton.findall("points")
    names = [keypoint.get("label", "") for keypoint in keypoints]
    if (index := find_head_keypoint(names)) is None:
        raise ValueError(f"expected a skeleton with a keypoint named head, got {names}")
    return keypoints[index]


def _parse_points(element: Element) -> list[float]:
    text = element.attrib["points"].strip("; ")
    values = text.replace(";", ",").split(",")
    if len(values) != 2 * (text.count(";") + 1):
        raise ValueError(f"expected points as x,y;x,y, got {text[:40]!r}")
    return list(map(float, values))


def _get_numbers(element: Element, *names: str) -> list[float]:
    return [float(element.attrib[name]) for name in names]
