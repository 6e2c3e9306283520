"""The layout of a user's directory: pairing, regions, splits and leaks."""

import cProfile
import pstats
import unicodedata

import pytest
from data_fixtures import (
    POINTS,
    TABLE,
    get_names,
    load_files,
    load_points,
    make_cvat,
    make_image,
    make_labelme,
    write_files,
    write_images,
)
from PIL import ExifTags, Image

from acm_lite.data import load_dataset

SQUARE = "x,y\n0,0\n100,0\n100,100\n0,100\n"


def annotate(*stems):
    """Return the files of an annotated image for each stem."""
    return {f"{s}.jpg": None for s in stems} | {f"{s}.csv": TABLE for s in stems}


def load_names(root, split):
    return get_names(load_dataset("folder", split, root))


@pytest.mark.filterwarnings("error")
def test_names_hidden_files_and_empty_annotations(tmp_path, capfd):
    decomposed = unicodedata.normalize("NFD", "images/Café v1.2.JPG")
    files = {
        decomposed: None,
        "labels/café v1.2.CSV": TABLE,
        "images/2.png": None,
        "labels/2.png.csv": "",
        "images/10.png": None,
        "all.tsv": "image\tx\ty\n10.png\t\t\n",
        "images/._2.png": "resource fork",
        "__MACOSX/labels/9.csv": TABLE,
        ".drafts/2.csv": TABLE,
        ".drafts/2_roi.csv": SQUARE,
        "README.txt": "Marked with x and y in pixels.",
    }
    actual = load_points(tmp_path, files)
    assert list(actual.items()) == [
        ("images/2.png", []),
        ("images/10.png", []),
        (decomposed, POINTS),
    ]
    assert capfd.readouterr().err == ""


def test_labelme_pairs_by_its_own_name_then_by_image_path(tmp_path):
    heads = [("point", "head", [point]) for point in POINTS]
    files = {
        "renamed.jpg": None,
        "renamed.json": make_labelme(*heads, path="b.jpg"),
        "b.jpg": None,
        "second.json": make_labelme(path="..\\photos\\b.jpg"),
    }
    assert load_points(tmp_path, files) == {"renamed.jpg": POINTS, "b.jpg": []}


@pytest.mark.parametrize(
    ("image", "table"),
    [
        ("{a}/{b}/1.jpg", "{a}/{b}/1.csv"),
        ("images/{a}/{b}/1.jpg", "labels/{a}/{b}/1.csv"),
        ("{a}/{b}/img/1.jpg", "{a}/{b}/points/1.csv"),
        ("{a}_{b}_images/1.jpg", "{a}_{b}_labels/1.csv"),
    ],
)
def test_repeated_stems_pair_by_directory(tmp_path, image, table):
    files, expected = {}, {}
    for a, b in (1, 1), (1, 2), (2, 1), (2, 2):
        files |= {image.format(a=a, b=b): None, table.format(a=a, b=b): f"x,y\n{10 * a},{10 * b}"}
        expected[image.format(a=a, b=b)] = [[10 * a, 10 * b]]
    assert load_points(tmp_path, files) == expected


def test_pairing_work_is_linear(tmp_path):
    def count_calls(image_count):
        root = tmp_path / str(image_count)
        for index in range(image_count):
            write_images([root / f"images/camera{index}/1.jpg"])
            write_files(root, {f"labels/camera{index}/1.csv": "x,y\n9,9\n"})
        load_dataset("folder", "all", root)  # so that imports are not counted
        with cProfile.Profile() as profile:
            load_dataset("folder", "all", root)
        return pstats.Stats(profile).total_calls

    assert count_calls(200) < 12 * count_calls(20)


def test_symbolic_links_are_followed_once(tmp_path):
    write_files(tmp_path, annotate("root/a", "other/a"))
    (tmp_path / "root/linked").symlink_to(tmp_path / "other")
    (tmp_path / "other/loop").symlink_to(tmp_path / "root")
    assert load_names(tmp_path / "root", "all") == ["a.jpg", "linked/a.jpg"]


def test_warnings_name_moved_points_and_unused_files(tmp_path):
    files = {"a.jpg": None, "a.csv": "x,y\n-3,50\n", "config.json": {"seed": 1}}
    with pytest.warns(UserWarning, match=r"not used: .*config\.json.*line 2: .* moved to its edge"):
        assert load_points(tmp_path, files) == {"a.jpg": [[0, 50]]}


def test_same_points_in_two_formats_are_accepted(tmp_path):
    files = {**annotate("a"), "a.json": make_labelme(("points", "head", POINTS))}
    assert load_points(tmp_path, files) == {"a.jpg": POINTS}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no annotation for a.jpg"),
        ({"a.csv": TABLE, "b.csv": TABLE}, "no image for b.csv"),
        ({"t.csv": "file,x,y\na.jpg,5,5\nb.jpg,5,5"}, "no image for b.jpg in t.csv"),
        ({"a.csv": TABLE, "a.json": make_labelme()}, "annotated twice"),
        ({"a.csv": TABLE, "a.png": None}, "could be a.jpg, a.png"),
        ({"a.xlsx": b"PK\x03\x04\x00\x81"}, "a.xlsx: expected a CSV"),
        ({"a.npy": b"\x93NUMPY"}, r"\.npy is not a supported format"),
        ({"a.csv": TABLE, "a.json": {"people": POINTS}}, "a.json: expected JSON of"),
        ({"a.csv": TABLE, "more_points.csv": "u,v\n1,2\n"}, "more_points.csv: expected a CSV"),
        ({"a.csv": TABLE, "roi.png": Image.new("L", (9, 9), 255)}, "roi.png, the region of a.jpg"),
        ({"a.csv": TABLE, "roi.png": Image.new("L", (200, 100))}, "black"),
        ({"a.csv": TABLE, "b_roi.csv": SQUARE}, "no image for b_roi.csv"),
        ({"a.csv": TABLE, "other/roi.csv": SQUARE}, "other/roi.csv applies to no image"),
        ({"a.csv": TABLE, "a_roi.npy": b"\x93NUMPY"}, "a_roi.npy: expected a region"),
        ({"a.csv": TABLE, "RoiSet.zip": b"PK"}, "RoiSet.zip: expected a mask"),
        ({"a.csv": TABLE, "a_roi.csv": SQUARE, "x/a_roi.txt": SQUARE}, "expected one region"),
        (
            {"a.json": make_labelme(("rectangle", "roi", POINTS)), "a_roi.csv": SQUARE},
            "two regions",
        ),
        ({"a.csv": TABLE, "dataset.toml": "ignore = []"}, "expected a key among"),
    ],
)
def test_invalid_layout_gives_a_one_line_error(tmp_path, files, message):
    with pytest.raises(ValueError, match=message) as caught:
        load_files(tmp_path, {"a.jpg": None, **files})
    assert "\n" not in str(caught.value)


def test_ignore_files(tmp_path):
    files = {"previews/a.png": None, "a.json": {}, **annotate("a")}
    files["dataset.toml"] = 'ignore_files = ["previews/*", "*.json"]'
    assert load_points(tmp_path, files) == {"a.jpg": POINTS}


def test_nearest_region_applies(tmp_path):
    right_side = Image.new("L", (200, 100))
    right_side.paste(255, (140, 0, 200, 100))
    files = annotate("a", "b") | {"c.jpg": None, "le_roi.jpg": None, "le_roi.csv": ""}
    files |= {"c.json": make_labelme(("rectangle", "ROI", [[0, 0], [10, 10]]))}
    dataset = load_files(tmp_path, files | {"b_roi.png": right_side, "roi.csv": SQUARE})
    assert [int(sample.roi.sum()) for sample in dataset] == [10_000, 6000, 100, 10_000]
    assert dataset.counts == [sample.people for sample in dataset] == [1, 1, 0, 0]


@pytest.mark.parametrize("directory", ["", "train_station/", "protest/", "festival/"])
def test_directory_without_splits_trains_but_has_no_test_split(tmp_path, directory):
    write_files(tmp_path, annotate(f"{directory}a", "square/b"))
    assert len(load_names(tmp_path, "train")) == 2
    with pytest.raises(ValueError, match="no test split"):
        load_names(tmp_path, "test")


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train/a", "test/a"),
        ("Train/a", "val/a"),
        ("train_images/a", "test_images/a"),
        ("images-train/a", "images-test/a"),
        ("TrainingSet/a", "Testing Data/a"),
        ("trainimages/a", "testimgs/a"),
        ("train2017/a", "val2017/a"),
        ("01_train/a", "02_holdout/a"),
        ("trainval/a", "test-dev/a"),
        ("mall_train/a", "mall_test/a"),
        ("train/train_station/a", "test/train_station/a"),
        ("train_test_split/train/a", "train_test_split/test/a"),
        ("train_001", "test_001"),
    ],
)
def test_split_spellings(tmp_path, train, test):
    write_files(tmp_path, annotate(train, test))
    assert load_names(tmp_path, "train") == [f"{train}.jpg"]
    assert load_names(tmp_path, "test") == [f"{test}.jpg"]


ROW = "image,x,y\n{}.jpg,9,9\n"


@pytest.mark.parametrize(
    "files",
    [
        {"train.csv": ROW.format("a"), "test.csv": ROW.format("b")},
        {"labels/train/a.csv": TABLE, "labels/test/b.csv": TABLE},
        {"all.csv": "image,x,y,split\na.jpg,9,9,train\nb.jpg,9,9,Test\n"},
        {"a.csv": TABLE, "b.csv": TABLE, "train.txt": "./a.jpg\n", "test.txt": "b\n"},
        {"a.csv": TABLE, "b.csv": TABLE, "splits.csv": "image,split\na.jpg,train\nb.jpg,test\n"},
        {
            "1.xml": make_cvat('<points points="9,9"/>', 'a.jpg" subset="Train'),
            "2.xml": make_cvat('<points points="9,9"/>', 'b.jpg" subset="Test'),
        },
    ],
)
def test_splits_stated_by_annotations_or_lists(tmp_path, files):
    write_files(tmp_path, {"a.jpg": None, "b.jpg": None, **files})
    assert (load_names(tmp_path, "train"), load_names(tmp_path, "test")) == (["a.jpg"], ["b.jpg"])


def test_image_in_two_lists_is_not_trained_on(tmp_path):
    write_files(tmp_path, {**annotate("a", "b"), "train.txt": "a.jpg\nb.jpg", "test.txt": "b.jpg"})
    with pytest.warns(UserWarning, match=r"b\.jpg is in two splits"):
        assert load_names(tmp_path, "train") == ["a.jpg"]


@pytest.mark.parametrize("attribute", ["{}/1.jpg", '1.jpg" subset="{}'])
def test_cvat_with_the_same_name_in_both_splits(tmp_path, attribute):
    images = "".join(
        f'<image name="{attribute.format(split)}"><points points="{points}"/></image>'
        for split, points in (("Train", "12.5,30.25;150,75"), ("Test", "9,9"))
    )
    files = {"annotations.xml": f"<annotations>{images}</annotations>", "images/Train/1.jpg": None}
    assert load_points(tmp_path, files, "train") == {"images/Train/1.jpg": POINTS}
    assert load_files(tmp_path, {"images/Test/1.jpg": None}, "test").counts == [1]


@pytest.mark.parametrize(
    ("stems", "message"),
    [
        (("train/a", "b"), r"in train/, val/ or test/, got b\.jpg"),
        (("trian/a", "test/b"), r"got trian/a\.jpg"),
        (("photos/a", "final_test/b"), "final_test may or may not be a split"),
        (("train/a", "train/test/b"), "inside one split and named after another"),
    ],
)
def test_ambiguous_splits_are_refused(tmp_path, stems, message):
    write_files(tmp_path, annotate(*stems))
    with pytest.raises(ValueError, match=message):
        load_names(tmp_path, "train")
    assert len(load_names(tmp_path, "all")) == 2


def test_own_validation_split(tmp_path):
    write_files(tmp_path, annotate("train/1", "train/2", "val/1"))
    training, validation = load_dataset("folder", "train", tmp_path).hold_out()
    assert sorted(get_names(training) + get_names(validation)) == ["train/1.jpg", "train/2.jpg"]
    assert load_names(tmp_path, "test") == ["val/1.jpg"]

    write_files(tmp_path, {"test/1.csv": ""})  # only the test split needs its image
    training, validation = load_files(tmp_path, {}, "train").hold_out()
    assert get_names(training) == ["train/1.jpg", "train/2.jpg"]
    assert get_names(validation) == load_names(tmp_path, "validation") == ["val/1.jpg"]
    with pytest.raises(ValueError, match="no image for test"):
        load_names(tmp_path, "test")


def test_root_that_is_a_split(tmp_path):
    write_files(tmp_path, annotate("test/1"))
    assert load_names(tmp_path / "test", "test") == ["1.jpg"]
    with pytest.raises(FileNotFoundError, match="no train images"):
        load_names(tmp_path / "test", "train")


@pytest.mark.parametrize("held_out", ["val", "test"])
def test_exact_copies_are_excluded_from_training(tmp_path, held_out):
    write_files(tmp_path, annotate("train/a", "train/copy", "train/tagged", "val/b", "test/b"))
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "metadata only"
    for name, options in (
        (f"{held_out}/b", {}),
        ("train/copy", {}),
        ("train/tagged", {"exif": exif}),
    ):
        make_image("shared").save(tmp_path / f"{name}.jpg", **options)
    with pytest.warns(UserWarning, match=rf"train/copy\.jpg = {held_out}/b\.jpg"):
        assert load_names(tmp_path, "train") == ["train/a.jpg"]


def test_near_copies_are_excluded_but_frames_of_one_camera_are_not(tmp_path):
    original = make_image("scene", (800, 400))
    next_frame = original.copy()
    next_frame.paste((255, 255, 255), (400, 200, 406, 212))
    next_frame.paste((0, 0, 0), (406, 200, 412, 212))
    files = annotate("train/frame", "train/small", "val/a") | {"train/lossless.csv": TABLE}
    files |= {"train/frame.jpg": next_frame, "train/small.jpg": original.resize((400, 200))}
    files |= {"train/lossless.png": original, "test/a.jpg": original, "test/a.csv": TABLE}
    with pytest.warns(UserWarning, match=r"train/small\.jpg = test/a\.jpg"):
        training, _ = load_files(tmp_path, files, "train").hold_out()
    assert get_names(training) == ["train/frame.jpg"]


def test_labels_directory_mirrors_subdirectories_whose_images_share_a_name(tmp_path):
    files = {"a.jpg": None, "x/a.jpg": None, "labels/a.csv": TABLE, "labels/x/a.csv": "x,y\n1,2"}
    assert load_points(tmp_path, files) == {"a.jpg": POINTS, "x/a.jpg": [[1, 2]]}
