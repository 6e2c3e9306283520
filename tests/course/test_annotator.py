"""The annotator's kernel side, driven by the requests that its front end sends."""

import json
import tempfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from acm_lite import count, load_dataset
from acm_lite.course import annotate_images
from acm_lite.data.images import to_pil

pytestmark = pytest.mark.colab

POINTS = [[20.0, 30.0], [80.5, 60.25], [140.0, 100.0]]
LEFT_HALF = [[0.0, 0.0], [80.0, 0.0], [80.0, 120.0], [0.0, 120.0]]


def write_images(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (160, 120), "grey").save(root / name)


def write_cvat(path, *images):
    """Each image is (name, attributes, shapes)."""
    template = '<image name="{}" width="160" height="120" {}>{}</image>'
    path.write_text(f"<annotations>{''.join(template.format(*i) for i in images)}</annotations>")


def send(widget, request_type, index, points=(), region=()):
    request = {
        "type": request_type,
        "view": "a",
        "index": index,
        "points": points,
        "region": region,
    }
    reply, buffers = widget.handle_request(request)
    return json.loads(json.dumps(reply)) | {"buffers": buffers}


def open_marks(root, index):
    return send(annotate_images(root, None), "open", index)["image"]["annotation"]


def load_points(root):
    return {sample.name: sample.points.tolist() for sample in load_dataset("folder", "all", root)}


def read_files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def read_backups(root):
    return sorted(read_files(root / ".annotator/backups").values())


def test_an_image_starts_from_the_models_points_and_writes_nothing(tmp_path):
    to_pil(load_dataset("synthetic", "test")[0].image).save(tmp_path / "a.png")
    reply = send(annotate_images(tmp_path), "open", None)
    expected = count(tmp_path / "a.png").points.numpy()
    assert len(expected) > 0
    assert np.allclose(reply["image"]["annotation"]["points"], expected, atol=0.01)
    assert reply["statuses"] == ["suggested"]
    assert list(tmp_path.iterdir()) == [tmp_path / "a.png"]


def test_a_draft_survives_a_restart_and_counts_only_once_confirmed(tmp_path):
    write_images(tmp_path, "a.jpg")
    send(annotate_images(tmp_path, None), "edit", 0, POINTS, LEFT_HALF)
    with pytest.raises(ValueError, match=r"no annotation for a\.jpg"):
        load_points(tmp_path)
    assert open_marks(tmp_path, 0) == {"points": POINTS, "region": LEFT_HALF}

    reply = send(annotate_images(tmp_path, None), "confirm", 0, POINTS, LEFT_HALF)
    assert reply["statuses"] == ["confirmed"]
    assert (tmp_path / "a.csv").read_text().startswith("x,y\n20.00,30.00\n")
    assert load_points(tmp_path) == {"a.jpg": POINTS}
    assert load_dataset("folder", "all", tmp_path).counts == [1]


@given(st.lists(st.tuples(st.integers(0, 640), st.integers(0, 480))), st.sampled_from([4, 64]))
def test_any_points_read_back(grid_points, divisor):
    points = [[round(x / divisor, 2) + 1.5, round(y / divisor, 2)] for x, y in grid_points]
    points = [[min(x, 160), y] for x, y in points]
    with tempfile.TemporaryDirectory() as directory:
        write_images(Path(directory), "a.png")
        assert "error" not in send(annotate_images(directory, None), "confirm", 0, points)
        assert np.allclose(load_points(directory)["a.png"], points)


def test_equal_stems_and_nested_directories(tmp_path):
    names = ["a.jpg", "a.png", "x/a.jpg", "y/a.jpg"]
    write_images(tmp_path, *names)
    widget = annotate_images(tmp_path, None)
    for index in range(4):
        assert "error" not in send(widget, "confirm", index, POINTS[:index], LEFT_HALF)
    assert load_points(tmp_path) == {name: POINTS[:index] for index, name in enumerate(names)}


def test_a_sidecar_is_shown_and_replaced_only_by_a_confirmed_change(tmp_path):
    write_images(tmp_path, "images/a.jpg")
    shapes = [{"label": "head", "shape_type": "point", "points": [point]} for point in POINTS]
    shapes.append({"label": "roi", "shape_type": "polygon", "points": LEFT_HALF})
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.json").write_text(json.dumps({"imagePath": "a.jpg", "shapes": shapes}))
    original, widget = read_files(tmp_path), annotate_images(tmp_path, None)
    assert open_marks(tmp_path, 0) == {"points": POINTS, "region": LEFT_HALF}

    assert send(widget, "edit", 0, POINTS[:1], LEFT_HALF)["statuses"] == ["draft"]
    assert load_points(tmp_path) == {"images/a.jpg": POINTS}
    assert send(widget, "confirm", 0, POINTS, LEFT_HALF)["statuses"] == ["confirmed"]
    assert read_files(tmp_path) == original

    send(widget, "confirm", 0, POINTS[1:], LEFT_HALF)
    assert open_marks(tmp_path, 0) == {"points": POINTS[1:], "region": LEFT_HALF}
    assert read_backups(tmp_path) == [original[tmp_path / "labels/a.json"]]
    send(widget, "confirm", 0, POINTS[1:])
    assert load_dataset("folder", "all", tmp_path).counts == [2]
    assert len(read_backups(tmp_path)) == 3


def test_a_shared_file_is_split_without_changing_the_other_images(tmp_path):
    write_images(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    head = '<points label="head" points="20,30"/>'
    region = '<polygon label="roi" points="0,0;80,0;80,120;0,120"/>'
    export = tmp_path / "annotations.xml"
    write_cvat(export, ("a.jpg", "", head), ("b.jpg", "", head + region), ("c.jpg", "", ""))
    original, widget = export.read_bytes(), annotate_images(tmp_path, None)

    reply = send(widget, "confirm", 0, POINTS)
    assert reply["statuses"] == ["confirmed", "confirmed", "suggested"]  # nobody reached c.jpg
    assert open_marks(tmp_path, 1) == {"points": POINTS[:1], "region": LEFT_HALF}
    assert not (tmp_path / "c.csv").exists()
    send(widget, "confirm", 2)
    assert load_points(tmp_path) == {"a.jpg": POINTS, "b.jpg": POINTS[:1], "c.jpg": []}
    assert read_backups(tmp_path) == [original]


def test_a_datasets_only_label_still_counts_beside_a_new_csv(tmp_path):
    write_images(tmp_path, "a.jpg", "b.jpg")
    write_cvat(tmp_path / "annotations.xml", ("a.jpg", "", '<points label="fan" points="20,30"/>'))
    assert "error" not in send(annotate_images(tmp_path, None), "confirm", 1, POINTS)
    assert load_points(tmp_path) == {"a.jpg": POINTS[:1], "b.jpg": POINTS}


def test_a_file_that_assigns_splits_is_not_replaced(tmp_path):
    write_images(tmp_path, "a.jpg", "b.jpg")
    head = '<points label="head" points="20,30"/>'
    images = ("a.jpg", 'subset="Train"', head), ("b.jpg", 'subset="Test"', head)
    write_cvat(tmp_path / "annotations.xml", *images)
    original = read_files(tmp_path)
    reply = send(annotate_images(tmp_path, None), "confirm", 0, POINTS)
    assert "assigns images to splits" in reply["error"]
    assert {p: c for p, c in read_files(tmp_path).items() if "drafts" not in p.parts} == original
    assert open_marks(tmp_path, 0)["points"] == POINTS


@pytest.mark.parametrize("mask_name", ["a_roi.png", "roi.png"])
def test_a_mask_is_shown_and_kept_until_a_polygon_replaces_it(tmp_path, mask_name):
    write_images(tmp_path, "a.jpg")
    Image.fromarray(np.tile(np.arange(160) >= 70, (120, 1))).save(tmp_path / mask_name)
    widget = annotate_images(tmp_path, None)
    shade = Image.open(BytesIO(send(widget, "open", 0)["buffers"][1]))
    assert shade.getpixel((0, 0))[1] > shade.getpixel((159, 0))[1] == 0
    send(widget, "confirm", 0, POINTS)
    assert load_dataset("folder", "all", tmp_path).counts == [2]
    send(widget, "confirm", 0, POINTS, LEFT_HALF)
    assert load_dataset("folder", "all", tmp_path).counts == [1]


def test_a_rotated_image_is_shown_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (160, 120)).save(tmp_path / "a.jpg", exif=exif)
    reply = send(annotate_images(tmp_path, None), "open", 0)
    assert (reply["image"]["width"], reply["image"]["height"]) == (120, 160)
    assert Image.open(BytesIO(reply["buffers"][0])).size == (120, 160)


@pytest.mark.parametrize("region", [LEFT_HALF[:2], [[9, 9], [20, 20], [30, 30]]])
def test_a_degenerate_region_is_not_confirmed(tmp_path, region):
    write_images(tmp_path, "a.jpg")
    reply = send(annotate_images(tmp_path, None), "confirm", 0, POINTS, region)
    assert "expected a region" in reply["error"]
    assert reply["statuses"] == ["draft"]
    assert not list(tmp_path.glob("*.csv"))


def test_an_unreadable_image_is_named_and_the_next_still_opens(tmp_path):
    write_images(tmp_path, "b.jpg")
    (tmp_path / "a.jpg").write_text("not an image")
    widget = annotate_images(tmp_path, None)
    assert "a.jpg: expected a JPEG" in send(widget, "open", 0)["error"]
    assert "error" not in send(widget, "confirm", 1, POINTS)
