"""Writers of annotation files and of small stand-ins for the benchmarks."""

import json
import pickle
import zlib

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from acm_lite.data import load_dataset
from acm_lite.data.benchmarks.worldexpo import TEST_SCENES

WIDTH, HEIGHT = 200, 100
POINTS = [[12.5, 30.25], [150.0, 75.0]]
TABLE = "x,y\n12.5,30.25\n150,75\n"


def make_image(seed, size=(WIDTH, HEIGHT)):
    """Return a smooth random image, which differs for each `seed`, a string."""
    generator = np.random.default_rng(zlib.crc32(seed.encode()))
    pixels = generator.integers(0, 256, (4, 8, 3), np.uint8)
    return Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)


def write_files(root, files):
    """Write each name's content. None stands for an image of WIDTH x HEIGHT."""
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None or isinstance(content, Image.Image):
            (content or make_image(f"{root.name}/{name}")).save(path)
        elif path.suffix == ".mat" and isinstance(content, dict):
            savemat(path, content)
        elif isinstance(content, dict | list):
            path.write_text(json.dumps(content))
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def load_files(root, files, split="all"):
    """Return the dataset of `files`, as a spawned worker would receive it."""
    return pickle.loads(pickle.dumps(load_dataset("folder", split, write_files(root, files))))


def load_points(root, files, split="all"):
    return {sample.name: sample.points.tolist() for sample in load_files(root, files, split)}


def get_names(dataset):
    return [entry.name for entry in dataset.entries]


def make_labelme(*shapes, path="a.jpg", width=WIDTH, height=HEIGHT):
    shapes = [{"shape_type": kind, "label": label, "points": xy} for kind, label, xy in shapes]
    return {"shapes": shapes, "imagePath": path, "imageWidth": width, "imageHeight": height}


def make_cvat(elements, name="a.jpg"):
    image = f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">{elements}</image>'
    return f"<annotations><version>1.1</version>{image}</annotations>"


def make_coco(*items, categories=({"id": 1, "name": "person"},), size=(WIDTH, HEIGHT)):
    return {
        "images": [{"id": 7, "file_name": "a.jpg", "width": size[0], "height": size[1]}],
        "categories": categories,
        "annotations": [{"image_id": 7, "category_id": 1, **item} for item in items],
    }


def make_result(kind, label, image_rotation=0, **value):
    """Return one result of Label Studio. `value` is in percent."""
    size = {"original_width": WIDTH, "original_height": HEIGHT, "image_rotation": image_rotation}
    return {"type": f"{kind}labels", "value": {**value, f"{kind}labels": [label]}, **size}


def make_keypoints(points, image_rotation=0):
    return [make_result("keypoint", "head", image_rotation, x=x / 2, y=y) for x, y in points]


def make_task(url, *submissions):
    """A submission is a list of results, or a dict with one under "result"."""
    return {
        "data": {"img": url},
        "annotations": [s if isinstance(s, dict) else {"result": s} for s in submissions],
        "predictions": [{"result": make_keypoints([(1, 2)])}],
    }


def make_cell_array(items):
    array = np.empty((1, len(items)), dtype=object)
    array[0] = items
    return array


def write_images(paths, size=(40, 30)):
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size, 90).save(paths[0])
    for path in paths[1:]:
        path.hardlink_to(paths[0])


def write_matlab_73(path, points, in_image_info=False):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w", userblock_size=512) as file:
        name = "#refs#/a/location" if in_image_info else "point_position"
        file[name] = points.T if len(points) else np.zeros(2, np.uint64)
        if not len(points):
            file[name].attrs["MATLAB_empty"] = 1
        if in_image_info:
            file.create_dataset("image_info", data=[[file["#refs#/a"].ref]], dtype=h5py.ref_dtype)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_worldexpo(root):
    """Return the true count of each test image."""
    points = np.array([[3, 4], [30, 8], [9, 20]], dtype=np.uint16)  # the second is outside
    region = {
        "maskVerticesXCoordinates": np.array([[0], [20], [20], [0]]),
        "maskVerticesYCoordinates": np.array([[0], [0], [30], [30]]),
    }
    for split, scenes in (("train", ("100156", "100400")), ("test", TEST_SCENES)):
        for scene in scenes:
            frames = root / f"{split}_frame" / (scene if split == "test" else "")
            write_images([frames / f"{scene}_{i}.jpg" for i in range(6)])
            (labels := root / f"{split}_label" / scene).mkdir(parents=True)
            savemat(labels / "roi.mat", region)
            for i, n in enumerate((3, 1, 0)):
                savemat(labels / f"{scene}_{i}.mat", {"point_position": points[:n]})
            for i, n in enumerate((3, 2, 0), start=3):
                write_matlab_73(labels / f"{scene}_{i}.mat", points[:n])
    return [2, 1, 0, 2, 1, 0] * 5
