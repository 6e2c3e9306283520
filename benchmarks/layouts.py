"""Annotated directories of any size, in the layouts whose opening time `speed.py` measures."""

import json
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

WIDTH, HEIGHT, POINTS_PER_IMAGE = 128, 96, 50
Points = list[tuple[float, float]]
# Image names -> (the path of an annotation file, its text).
Writer = Callable[[dict[str, Points]], Iterator[tuple[str, str]]]


def format_sidecar_tables(images: dict[str, Points]) -> Iterator[tuple[str, str]]:
    for name, points in images.items():
        path = name.replace("images/", "labels/").replace(".jpg", ".csv")
        yield path, "x,y\n" + "".join(f"{x},{y}\n" for x, y in points)


def format_shared_table(images: dict[str, Points]) -> Iterator[tuple[str, str]]:
    rows = (f"{name},{x},{y}\n" for name, points in images.items() for x, y in points)
    yield "points.csv", "image,x,y\n" + "".join(rows)


def format_labelme(images: dict[str, Points]) -> Iterator[tuple[str, str]]:
    for name, points in images.items():
        shapes = [{"label": "head", "shape_type": "point", "points": [xy]} for xy in points]
        document = {"imagePath": name, "imageWidth": WIDTH, "imageHeight": HEIGHT, "shapes": shapes}
        yield name.replace(".jpg", ".json"), json.dumps(document)


def format_cvat(images: dict[str, Points]) -> Iterator[tuple[str, str]]:
    elements = (
        f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}"><points label="head" '
        f'points="{";".join(f"{x},{y}" for x, y in points)}"/></image>'
        for name, points in images.items()
    )
    yield "annotations.xml", f"<annotations>{''.join(elements)}</annotations>"


def format_label_studio(images: dict[str, Points]) -> Iterator[tuple[str, str]]:
    common = {"type": "keypointlabels", "original_width": WIDTH, "original_height": HEIGHT}
    tasks = []
    for name, points in images.items():
        values = ({"x": x * 100 / WIDTH, "y": y * 100 / HEIGHT} for x, y in points)
        results = [{**common, "value": {**value, "keypointlabels": ["head"]}} for value in values]
        tasks.append({"data": {"image": f"/upload/{name}"}, "annotations": [{"result": results}]})
    yield "project.json", json.dumps(tasks)


def get_camera_name(prefix: str, index: int) -> str:
    """Ten frames for each camera, so that many images share each stem."""
    return f"{prefix}camera{index // 10}/{index % 10}.jpg"


LAYOUTS: dict[str, tuple[Callable[[int], str], Writer]] = {
    "sidecar tables": ("{}.jpg".format, format_sidecar_tables),
    "train and test": (lambda i: f"{'train' if i % 5 else 'test'}/{i}.jpg", format_sidecar_tables),
    "label directories by camera": (partial(get_camera_name, "images/"), format_sidecar_tables),
    "one table": ("{}.jpg".format, format_shared_table),
    "LabelMe": ("{}.jpg".format, format_labelme),
    "CVAT": ("{}.jpg".format, format_cvat),
    "CVAT by camera": (lambda i: get_camera_name("", i), format_cvat),
    "Label Studio": ("{}.jpg".format, format_label_studio),
}


def write_layout(directory: Path, layout: str, image_count: int, jpeg: bytes) -> None:
    """Write copies of `jpeg`, an image of WIDTH x HEIGHT, with random points."""
    get_name, format_files = LAYOUTS[layout]
    generator = random.Random(0)
    images = {
        get_name(index): [
            (generator.randrange(4 * WIDTH) / 4, generator.randrange(4 * HEIGHT) / 4)
            for _ in range(POINTS_PER_IMAGE)
        ]
        for index in range(image_count)
    }
    # Distinct bytes after the end marker, or the test images would be copies of the training ones.
    files = {name: jpeg + name.encode() for name in images}
    files |= {name: text.encode() for name, text in format_files(images)}
    for name, content in files.items():
        (path := directory / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
