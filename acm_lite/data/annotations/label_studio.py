"""Label Studio's JSON export: a list of tasks, with coordinates in percent of the image's size.

`image_rotation` records only how the view was rotated. The editor converts every shape back to
the unrotated image before it saves, so the field needs no handling here.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from acm_lite.data.annotations.record import (
    Annotation,
    Shape,
    flatten_points,
    group_runs,
    make_ellipse,
    make_rectangle,
    parse_image_size,
    rotate_outline,
)

# Results that describe the image or another result, and have no geometry of their own.
NON_SHAPE_TYPES = frozenset(
    ("labels", "choices", "textarea", "rating", "number", "taxonomy", "datetime", "relation")
)


def matches(document: Any) -> bool:
    tasks = document if isinstance(document, list) else [document]
    return bool(tasks) and all(
        isinstance(task, dict) and isinstance(task.get("data"), dict) for task in tasks
    )


def parse(source: str, document: Any) -> Iterator[Annotation]:
    for task in document if isinstance(document, list) else [document]:
        name = _get_image_name(task)
        annotation = Annotation(source, [], name, unit="fraction")
        submissions = task.get("annotations") or task.get("completions") or []  # never predictions
        submissions = [item for item in submissions if not item.get("was_cancelled")]
        annotation.is_confirmed = bool(submissions)
        if submissions:
            selected = max(reversed(submissions), key=_get_precedence)
            if len(submissions) > 1:
                choice = "ground truth" if selected.get("ground_truth") else "latest"
                annotation.warnings.append(f"{len(submissions)} annotations; using the {choice}")
            try:
                _add_results(annotation, selected["result"])
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from error
        yield annotation


def _get_precedence(submission: dict[str, Any]) -> tuple[bool, str]:
    time = submission.get("updated_at") or submission.get("created_at") or ""
    return bool(submission.get("ground_truth")), time


def _get_image_name(task: dict[str, Any]) -> str:
    # The project's author chooses the name of the field that holds the image's URL.
    texts = (value for value in task["data"].values() if isinstance(value, str))
    urls = (text for text in texts if re.search(r"\.\w{3,4}(\?|$)", text))
    url = task["data"].get("image") or next(urls, None) or task["file_upload"]
    return unquote(url.split("?d=")[-1].split("?")[0])  # ?d= precedes a local file's path


def _add_results(annotation: Annotation, results: list[dict[str, Any]]) -> None:
    # With a <Labels> tag beside a <KeyPoint> tag, the label is a second result with the same id.
    labels = {r.get("id"): r["value"]["labels"] for r in results if r["type"] == "labels"}
    results = [result for result in results if result["type"] not in NON_SHAPE_TYPES]

    def get_key(result: dict[str, Any]) -> tuple[Any, ...]:
        get, kind = result.get, result["type"]
        names = result["value"].get(kind) or labels.get(get("id"), ())
        size = get("original_height"), get("original_width")
        return kind, names, size, get("to_name"), get("item_index")

    targets = set()
    for (kind, names, size, tag, item_index), run, numbers in group_runs(results, get_key):
        targets.add((size, tag))
        if len(targets) > 1 or item_index:
            raise ValueError("expected results on one image, got several images or image sizes")
        annotation.image_size = parse_image_size(*size)
        label, values = " ".join(names), [result["value"] for result in run]
        if kind.startswith("keypoint"):
            points = [float(value[axis]) / 100 for value in values for axis in ("x", "y")]
            annotation.shapes.append(Shape("point", label, points, "result", numbers))
            continue
        for value, number in zip(values, numbers, strict=True):
            shape_kind, outline = _parse_outline(kind.removesuffix("labels"), value, annotation)
            outline = [percent / 100 for percent in outline]
            annotation.shapes.append(Shape(shape_kind, label, outline, f"result {number}"))


def _parse_outline(
    kind: str, value: dict[str, Any], annotation: Annotation
) -> tuple[str, list[float]]:
    if kind == "polygon":
        return kind, flatten_points(value["points"])
    if kind not in ("rectangle", "ellipse"):
        return kind, []
    # The pivot of `rotation`: a rectangle's top left vertex, or an ellipse's centre.
    x, y = float(value["x"]), float(value["y"])
    if kind == "rectangle":
        outline = make_rectangle(x, y, x + float(value["width"]), y + float(value["height"]))
    else:
        outline = make_ellipse(x, y, float(value["radiusX"]), float(value["radiusY"]))
    if degrees := float(value.get("rotation") or 0):
        if annotation.image_size is None:
            raise ValueError(f"expected original_width and original_height on a rotated {kind}")
        height, width = annotation.image_size
        outline = rotate_outline(outline, degrees, (x, y), width / height)
    return "box", outline
