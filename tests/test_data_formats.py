"""Each tool's format: round trips, shapes, orientation, and damaged files."""

import json
import random
import sys
import warnings

import numpy as np
import pytest
from data_fixtures import (
    HEIGHT,
    POINTS,
    WIDTH,
    load_files,
    load_points,
    make_cell_array,
    make_coco,
    make_cvat,
    make_image,
    make_keypoints,
    make_labelme,
    make_result,
    make_task,
    write_files,
    write_matlab_73,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from acm_lite.data import load_dataset
from acm_lite.data.headers import read_image_header
from acm_lite.data.images import image_size, read_orientation

SKELETON = {"id": 1, "name": "person", "keypoints": ["feet", "head"]}


def format_rows(template, points, scale=(1, 1)):
    return "".join(template.format(x=x / scale[0], y=y / scale[1]) + "\n" for x, y in points)


def format_voc(points):
    objects = "".join(
        f"<object><name>head</name><bndbox><xmin>{x - 1}</xmin><ymin>{y - 2}</ymin>"
        f"<xmax>{x + 1}</xmax><ymax>{y + 2}</ymax></bndbox></object>"
        for x, y in points
    )
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation><filename>a.jpg</filename>{size}{objects}</annotation>"


def make_nwpu(points, boxes):
    count = len(points) + sum(isinstance(box, dict) for box in boxes)
    return {"img_id": "a.jpg", "human_num": count, "points": points, "boxes": boxes}


# A format -> a function from the points of a.jpg to its annotation files.
WRITERS = {
    "table": lambda ps: {"a.csv": "x (px),y (px)\n" + format_rows("{x},{y}", ps)},
    "shared table": lambda ps: {"all.csv": "file,x_px,y_px\n" + format_rows("a.jpg,{x},{y}", ps)},
    "makesense": lambda ps: {"labels.csv": format_rows("Person,{x},{y},a.jpg,200,100", ps)},
    "jhu": lambda ps: {"gt/a.txt": format_rows("{x} {y} 8 9 1 0", ps)},
    "yolo": lambda ps: {"labels/a.txt": format_rows("0 {x} {y} 0.1 0.1", ps, (WIDTH, HEIGHT))},
    "yolo pose": lambda ps: {
        "labels/a.txt": format_rows("0 0.5 0.5 1 1 {x} {y} 2", ps, (WIDTH, HEIGHT)),
        "data.yaml": "names: [person]\nkpt_shape: [1, 3]\n",
    },
    "labelme": lambda ps: {"a.json": make_labelme(*(("point", "head", [p]) for p in ps))},
    "labelme circles": lambda ps: {
        "a.json": make_labelme(*(("circle", "head", [(x, y), (x + 3, y)]) for x, y in ps))
    },
    "cvat": lambda ps: {"t.xml": make_cvat(format_rows('<points points="{x},{y}"/>', ps))},
    "cvat skeletons": lambda ps: {
        "t.xml": make_cvat(
            format_rows(
                '<skeleton label="person"><points label="feet" points="1,1"/>'
                '<points label="Head" outside="0" points="{x},{y}"/></skeleton>',
                ps,
            )
        )
    },
    "pascal voc": lambda ps: {"a.xml": format_voc(ps)},
    "label studio": lambda ps: {"p.json": [make_task("a.jpg", make_keypoints(ps))]},
    "label studio, rotated view": lambda ps: {
        "p.json": [make_task("a.jpg", make_keypoints(ps, image_rotation=90))]
    },
    "coco": lambda ps: {"c.json": make_coco(*({"bbox": [x - 2, y - 3, 4, 6]} for x, y in ps))},
    "coco keypoints": lambda ps: {
        "c.json": make_coco(
            *({"bbox": [0, 0, 9, 9], "keypoints": [1, 1, 2, x, y, 2]} for x, y in ps),
            categories=[SKELETON],
        )
    },
    "nwpu": lambda ps: {"a.json": make_nwpu(ps, [[x, y, x + 5, y + 5] for x, y in ps])},
    "cc-labeler": lambda ps: {
        "jsons/a.json": make_nwpu(
            [{"x": x, "y": y} for x, y in ps[:1]],
            [{"sx": x - 1, "sy": y - 1, "ex": x + 1, "ey": y + 1} for x, y in ps[1:]],
        ),
        "marks/a.json": [1] * 4,
    },
    "annPoints": lambda ps: {"a_ann.mat": {"annPoints": np.array(ps)}},
    "loc": lambda ps: {"ground_truth/a.mat": {"loc": np.array(ps)}},
    "image_info": lambda ps: {
        "GT_a.mat": {"image_info": make_cell_array([{"location": np.array(ps), "number": len(ps)}])}
    },
}
point_lists = st.lists(
    st.tuples(st.integers(8, 4 * WIDTH - 1), st.integers(8, 4 * HEIGHT - 1)), min_size=1, max_size=6
).map(lambda points: [[x / 4, y / 4] for x, y in points])


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=12)
@given(points=point_lists)
def test_points_round_trip(tmp_path_factory, name, points):
    files = {"a.jpg": None, **WRITERS[name](points)}
    actual = load_points(tmp_path_factory.mktemp("format"), files)["a.jpg"]
    np.testing.assert_allclose(actual, points, atol=1e-3)


def mutate_json(value, generator):
    """Replace or delete one node of a JSON document."""
    if isinstance(value, dict | list) and value and generator.random() < 0.85:
        key = generator.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if generator.random() < 0.15:
            del value[key]
        else:
            value[key] = mutate_json(value[key], generator)
        return value
    return generator.choice(
        [None, [], {}, "", "x", -1, 0, 1e308, 10**400, float("nan"), [[]], True]
    )


def mutate_bytes(data, generator):
    start = generator.randrange(len(data))
    end = generator.choice([start, start + 1, start + 4, len(data)])
    insertions = [b"", b'"', b",", b";", b"\n", b"\r", b" ", b"\0", b"\xff", b"-", b"e999", b"nan"]
    return data[:start] + generator.choice(insertions) + data[end:]


@pytest.mark.parametrize(
    "name", [n for n in WRITERS if n not in ("annPoints", "loc", "image_info")]
)
def test_fuzzed_file_loads_or_gives_a_one_line_error(tmp_path, name):
    files = WRITERS[name](POINTS)
    path = write_files(tmp_path, {"a.jpg": None, **files}) / next(iter(files))
    original, generator, error_count = path.read_bytes(), random.Random(0), 0
    for iteration in range(150):
        if path.suffix == ".json" and iteration % 3:
            path.write_text(json.dumps(mutate_json(json.loads(original), generator)))
        else:
            path.write_bytes(mutate_bytes(original, generator))
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                (sample,) = load_dataset("folder", "all", tmp_path)
        except ValueError as error:
            assert str(tmp_path) in str(error) and "\n" not in str(error), path.read_bytes()
            error_count += 1
        else:
            assert sample.points.isfinite().all()
    assert error_count > 10


DIAMOND = [[100, 10], [140, 50], [100, 90], [60, 50]]
HEADS = [[100, 20], [100, 50], [70, 20], [20, 50]]
CVAT_HEADS = '<points label="head" points="100,20;100,50;70,20;20,50"/>'
LABELME_HEADS = [("point", "head", [point]) for point in HEADS]
COCO_HEADS = [{"bbox": [x - 1, y - 1, 2, 2]} for x, y in HEADS]
COCO_CATEGORIES = [{"id": 1, "name": "head"}, {"id": 2, "name": "roi"}]
HEAD_TABLE = "x,y\n" + format_rows("{x},{y}", HEADS)


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": make_labelme(*LABELME_HEADS, ("polygon", "ROI", DIAMOND))},
        {"a.json": make_labelme(*LABELME_HEADS, ("oriented_rectangle", "roi", DIAMOND))},
        {"a.json": make_labelme(*LABELME_HEADS, ("circle", "roi", [[100, 50], [100, 85]]))},
        *(
            {"t.xml": make_cvat(CVAT_HEADS + element)}
            for element in (
                '<box label="roi" xtl="55" ytl="40" xbr="145" ybr="60" rotation="90"/>',
                '<ellipse label="roi" cx="100" cy="50" rx="90" ry="10" rotation="270"/>',
                '<polygon label="roi" points="100,10;140,50;100,90;60,50"/>',
            )
        ),
        *(
            {"p.json": [make_task("a.jpg", [*make_keypoints(HEADS), result])]}
            for result in (
                make_result("rectangle", "roi", x=55, y=10, width=40, height=20, rotation=90),
                make_result("ellipse", "roi", x=50, y=50, radiusX=20, radiusY=10, rotation=90),
                make_result("polygon", "roi", points=[[x / 2, y] for x, y in DIAMOND]),
            )
        ),
        *(
            {
                "c.json": make_coco(
                    *COCO_HEADS, {"category_id": 2, **item}, categories=COCO_CATEGORIES
                )
            }
            for item in (
                {"bbox": [60, 10, 80, 80], "segmentation": [np.ravel(DIAMOND).tolist()]},
                {"bbox": [55, 40, 90, 20], "attributes": {"rotation": 90}},
            )
        ),
        {
            "classes.txt": "head\nroi\n",
            "a.txt": format_rows("0 {x} {y} 0.01 0.01", HEADS, (WIDTH, HEIGHT))
            + "1 0.5 0.1 0.7 0.5 0.5 0.9 0.3 0.5\n",
        },
        {
            "a.csv": "what,x,y\n"
            + format_rows("head,{x},{y}", HEADS)
            + format_rows("roi,{x},{y}", DIAMOND)
        },
        *(
            {"labels/a.csv": HEAD_TABLE, name: format_rows("{x},{y}", DIAMOND)}
            for name in ("labels/a_roi.csv", "a-ROI.txt", "roi/a.csv", "labels/roi.csv")
        ),
        {"a.csv": HEAD_TABLE, "roi.json": make_labelme(("polygon", "walkway", DIAMOND))},
    ],
)
def test_region_from_every_tool(tmp_path, files):
    dataset = load_files(tmp_path, {"a.jpg": None, **files})
    sample = dataset[0]
    assert [bool(sample.roi[y, x]) for x, y in HEADS] == [True, True, False, False]
    assert (dataset.counts, sample.points.tolist()) == ([2], HEADS)


def test_rotated_box_becomes_its_center(tmp_path):
    result = make_result("rectangle", "head", x=50, y=10, width=10, height=10, rotation=90)
    files = {"a.jpg": None, "p.json": [make_task("a.jpg", [result])]}
    assert load_points(tmp_path, files) == {"a.jpg": [[95, 20]]}


def test_label_studio_selects_one_submission_and_finds_renamed_uploads(tmp_path):
    tasks = [
        make_task(
            "/data/upload/3/0a1b2c3d-caf%C3%A9_1.jpg",
            {"result": make_keypoints(POINTS), "updated_at": "2024-05-02"},
            {"result": make_keypoints([(5, 5)]), "updated_at": "2024-05-01"},
            {"result": [], "updated_at": "2024-05-03", "was_cancelled": True},
        ),
        make_task("/data/local-files/?d=photos/half.png", make_keypoints(POINTS)),
        make_task("https://example.com/empty.jpg?token=1", []),
    ]
    files = {"café (1).jpg": None, "half.png": Image.new("L", (100, 50)), "empty.jpg": None}
    with pytest.warns(UserWarning, match="2 annotations; using the latest"):
        actual = load_points(tmp_path, {**files, "project-3.json": tasks})
    halved = (np.array(POINTS) / 2).tolist()
    assert actual == {"café (1).jpg": POINTS, "half.png": halved, "empty.jpg": []}


def test_label_studio_label_in_a_separate_result(tmp_path):
    value = {"points": [[x / 2, y] for x, y in DIAMOND]}
    polygon = {**make_result("polygon", ""), "id": "r", "type": "polygon", "value": value}
    label = {"id": "r", "type": "labels", "value": {**value, "labels": ["roi"]}}
    task = make_task("a.jpg", [*make_keypoints(HEADS), polygon, label])
    assert load_files(tmp_path, {"a.jpg": None, "p.json": [task]}).counts == [2]


@pytest.mark.parametrize(
    "files",
    [
        {"t.xml": make_cvat('<tag label="day"/>')},
        {"t.xml": make_cvat('<box label="roi" xtl="0" ytl="0" xbr="50" ybr="50"/>')},
        {"c.json": make_coco()},
        {"p.json": [make_task("a.jpg")]},
        {"a.xml": format_voc([])},
        {"obj_train_data/a.txt": ""},
    ],
)
def test_unlabelled_image_needs_confirmation(tmp_path, files):
    with pytest.raises(ValueError, match=r"may be unlabelled: a\.jpg.* empty file a\.csv"):
        load_files(tmp_path, {"a.jpg": None, **files})
    assert load_files(tmp_path, {"a.csv": ""}).counts == [0]


def test_cvat_tag_confirms_an_empty_image(tmp_path):
    files = {"a.jpg": None, "t.xml": make_cvat('<tag label="Empty"/>')}
    assert load_files(tmp_path, files).counts == [0]


def test_labels_decide_what_is_counted(tmp_path):
    shapes = [
        ("point", label, [[50, 50]]) for label in ("Head", "seated child_2", "car", "staff", "sign")
    ]
    with pytest.raises(ValueError, match=r"a\.json: .* 'staff', 'sign': .*dataset\.toml"):
        load_files(tmp_path, {"a.jpg": None, "a.json": make_labelme(*shapes)})
    choices = 'count_labels = ["staff"]\nignore_labels = ["sign"]'
    with pytest.warns(UserWarning, match="'car' is not counted"):
        assert load_files(tmp_path, {"dataset.toml": choices}).counts == [3]


def test_only_label_is_counted_whatever_its_name(tmp_path):
    files = {"a.jpg": None, "a.json": make_labelme(("point", "Besucher", [[50, 50]]))}
    assert load_files(tmp_path, files).counts == [1]


BOX = [[40, 40], [60, 90]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": '{"shapes": ['}, "a.json is damaged"),
        ({"a.json": make_labelme(width=400)}, "made on an image of 400 x 100"),
        ({"a.json": make_labelme(("point", "", [[1, None]]))}, "shape 1: expected x, y numbers"),
        ({"a.json": make_labelme(("polygon", "people", DIAMOND))}, "got a polygon"),
        ({"a.json": make_labelme(("linestrip", "roi", DIAMOND))}, "roi as a polygon"),
        ({"a.json": make_labelme(("point", "not a person", [[9, 9]]))}, "label 'not a person'"),
        ({"a.json": make_labelme(("rectangle", "area", BOX))}, "label 'area'"),
        (
            {"a.json": make_labelme(("rectangle", "person", BOX), ("point", "head", [[50, 45]]))},
            "may count twice",
        ),
        ({"t.xml": make_cvat('<points points="1,2,3"/>')}, "shape 1 of a.jpg"),
        ({"t.xml": make_cvat(CVAT_HEADS + '<mask label="roi" rle="1"/>')}, "got a mask"),
        ({"t.xml": make_cvat("<skeleton><points/><points/></skeleton>")}, "keypoint named head"),
        ({"t.xml": "<annotations><track/></annotations>"}, "CVAT for images"),
        ({"p.json": [{"img": "a.jpg", "kp-1": []}]}, "not JSON-MIN"),
        ({"c.json": make_coco({"bbox": [1, 1, 90, 90], "iscrowd": 1})}, "iscrowd"),
        ({"a.json": {**make_nwpu(POINTS, []), "human_num": 3}}, "human_num is 3"),
        ({"a.txt": "0 0.5 0.5 0.1 0.1\n2 0.2 0.2 0.1 0.1\n"}, "'class 0', 'class 2'"),
        ({"a.txt": "0 0.5 0.5 0.1 0.1 0.93\n"}, "a prediction"),
        ({"a.txt": "21 17 10 10 1 0\n21 17\n"}, "line 2: expected x y w h"),
        ({"a.mat": b"not a MATLAB file"}, "a.mat: cannot read this MATLAB file"),
        ({"a.mat": {"density": np.ones((3, 3))}}, r"a.mat: expected one of .* got \['density'\]"),
        ({"a.mat": {"loc": np.ones((2, 5))}}, r"shape \(2, 5\)"),
    ],
)
def test_invalid_annotation_names_the_cause(tmp_path, files, message):
    with pytest.raises(ValueError, match=message) as caught:
        load_files(tmp_path, {"a.jpg": None, **files})
    assert "no annotation for" not in str(caught.value) or "p.json" in files


def test_matlab_73(tmp_path, monkeypatch):
    write_matlab_73(tmp_path / "a.mat", np.array(POINTS), in_image_info=True)
    assert load_points(tmp_path, {"a.jpg": None}) == {"a.jpg": POINTS}
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(OSError, match=r"a\.mat, a MATLAB 7\.3 file, needs h5py"):
        load_files(tmp_path, {})


def write_oriented_image(path, orientation, in_xmp=False):
    """Write a black image with a white patch around the stored pixel position (30, 20)."""
    image = Image.new("L", (WIDTH, HEIGHT))
    image.paste(255, (26, 16, 34, 24))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    xmp = f'<rdf:Description tiff:Orientation="{orientation}"/>'.encode()
    image.save(path, **({"xmp": xmp} if in_xmp else {"exif": exif}))


def is_on_patch(sample):
    ((x, y),) = sample.points.int().tolist()
    return sample.image[0, y, x] > 200


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": " ,Area,X,Y\n1,0,30,20\n"},
        {"a.mat": {"loc": np.array([[30, 20]])}},
        {"a.txt": "30 20 8 8 1 0\n"},
    ],
)
def test_tools_that_ignore_orientation(tmp_path, files, orientation):
    write_oriented_image(tmp_path / "a.jpg", orientation)
    assert is_on_patch(load_files(tmp_path, files)[0])


@pytest.mark.parametrize(
    ("orientation", "in_xmp", "files"),
    [
        (6, False, {"a.csv": "x,y\n80,30\n"}),
        (6, True, {"a.csv": "x,y\n80,30\n"}),
        (6, False, {"a.csv": ",X,Y\n0,80,30\n"}),  # a pandas index, not ImageJ's row numbers
        (3, False, {"a.json": make_labelme(("point", "", [[170, 80]]))}),
        (3, True, {"a.json": make_labelme(("point", "", [[30, 20]]))}),
        (6, False, {"c.json": make_coco({"bbox": [29, 19, 2, 2]})}),
        (6, False, {"c.json": make_coco({"bbox": [79, 29, 2, 2]}, size=(HEIGHT, WIDTH))}),
    ],
)
def test_orientation_follows_the_tool_and_its_stated_size(tmp_path, orientation, in_xmp, files):
    write_oriented_image(tmp_path / "a.jpg", orientation, in_xmp)
    assert is_on_patch(load_files(tmp_path, files)[0])


@pytest.mark.parametrize("files", [WRITERS["cc-labeler"](POINTS), {"a.csv": "X,Y\n30,20\n"}])
def test_unknown_orientation_is_refused(tmp_path, files):
    write_oriented_image(tmp_path / "a.jpg", 3)
    with pytest.raises(ValueError, match="may or may not have applied"):
        load_files(tmp_path, files)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.jpg", {}), ("a.jpg", {"progressive": True}), ("a.png", {}), ("a.png", {"dpi": (9, 9)})],
)
def test_header_agrees_with_pillow(tmp_path, name, options):
    make_image(name, (301, 77)).save(path := tmp_path / name, **options)
    assert read_image_header(str(path)) == (image_size(path), read_orientation(path))
    write_oriented_image(path, 6)
    assert read_image_header(str(path)) == ((WIDTH, HEIGHT), 6)
