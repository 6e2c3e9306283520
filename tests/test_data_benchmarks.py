"""The benchmark readers: on the real files where they are there, and on small stand-ins."""

import json
import pickle
import shutil

import numpy as np
import pytest
import torch
from data_fixtures import get_names, make_cell_array, write_files, write_images, write_worldexpo
from PIL import ExifTags, Image
from scipy.io import loadmat, savemat

from acm_lite.data import load_dataset
from acm_lite.data.benchmarks import ucsd
from acm_lite.data.benchmarks.worldexpo import TEST_SCENES
from acm_lite.data.check import check_dataset
from acm_lite.data.download import download
from acm_lite.data.files import DatasetNotFoundError, find_path


def load_or_skip(root, name, split, **options):
    try:
        return load_dataset(name, split, root, **options)
    except DatasetNotFoundError:
        pytest.skip(f"{name} is not in ACM_LITE_DATA")


@pytest.mark.parametrize(
    ("name", "split", "images", "people"),
    [
        ("shanghaitech-a", "train", 300, 162_413),
        ("shanghaitech-a", "test", 182, 78_862),
        ("shanghaitech-b", "train", 400, 49_151),
        ("ucf-cc-50", "all", 50, 63_974),
        ("mall", "train", 800, 23_635),
    ],
)
def test_real_totals(real_data, name, split, images, people):
    dataset = load_or_skip(real_data, name, split)
    assert (len(dataset), sum(dataset.counts)) == (images, people)
    assert len({entry.name for entry in dataset.entries}) == images
    sample = pickle.loads(pickle.dumps(dataset))[-1]
    assert (sample.image.dtype, len(sample.image)) == (torch.uint8, 3)
    assert (sample.points.dtype, sample.people) == (torch.float32, dataset.counts[-1])
    assert (sample.roi is not None) == dataset.video == (name == "mall")


def test_real_ucf_folds_test_every_image_once(real_data):
    tested = []
    for fold in range(5):
        train, test = (
            [entry.name for entry in load_or_skip(real_data, "ucf-cc-50", split, fold=fold).entries]
            for split in ("train", "test")
        )
        assert (len(train), len(test), len({*train, *test})) == (40, 10, 50)
        tested += test
    assert tested == [str(i) for i in range(1, 51)]


def test_real_ucf_outside_points_are_moved_in_and_reported(real_data):
    dataset = load_or_skip(real_data, "ucf-cc-50", "all")
    entry = min(dataset.entries, key=lambda entry: entry.marked.min())
    assert entry.marked.min() == pytest.approx(-358.7, abs=0.1)
    assert (entry.load().points.min(), entry.load().people) == (0, len(entry.marked))
    report = check_dataset("ucf-cc-50", root=real_data)
    assert report.ok and "5 points lie outside" in str(report)


def test_real_mall_test_annotations(real_data, tmp_path):
    load_or_skip(real_data, "mall", "train")
    for name in ("mall_gt.mat", "perspective_roi.mat"):
        (tmp_path / name).write_bytes(find_path(real_data, name).read_bytes())
    write_images([tmp_path / f"frames/seq_{i:06}.jpg" for i in range(801, 2001)], (640, 480))
    test = load_dataset("mall", "test", tmp_path)
    assert sum(len(entry.marked) for entry in test.entries) == 38_680
    assert sum(test.counts) == 38_679  # one head is outside the region
    with pytest.raises(FileNotFoundError, match=r"seq_000001\.jpg.* and 795 more"):
        load_dataset("mall", "train", tmp_path)


@pytest.mark.parametrize(("split", "people"), [("train", 20_201), ("test", 29_295)])
def test_real_ucsd_has_the_official_count_on_every_frame(real_data, split, people):
    try:
        heads, mask = ucsd.read_labels(real_data, split)
    except DatasetNotFoundError:
        pytest.skip("UCSD is not in ACM_LITE_DATA")
    official = []
    for clip in ucsd.CLIPS[split]:
        count = loadmat(find_path(real_data, f"vidf1_33_{clip:03}_count_roi_mainwalkway.mat"))[
            "count"
        ]
        official += (count[0, 0].astype(int) + count[0, 1]).ravel().tolist()
    assert [len(points) for points in heads.values()] == official
    assert (sum(official), mask.shape) == (people, (158, 238))


@pytest.fixture(params=[("part_A", "ground-truth"), ("part_A_final", "ground_truth")])
def part_a(request, tmp_path):
    directory = tmp_path / "ShanghaiTech" / request.param[0]
    write_images([directory / f"test_data/images/IMG_{i}.jpg" for i in range(1, 183)])
    (truth := directory / "test_data" / request.param[1]).mkdir()
    for i in range(1, 183):
        points = np.array([[0.001, 7.5], [55.0, -9.0]])[: 2 if i == 1 else 1]
        savemat(truth / f"GT_IMG_{i}.mat", {"image_info": make_cell_array([{"location": points}])})
    return directory


def test_shanghaitech_from_any_root(part_a, monkeypatch):
    monkeypatch.setenv("ACM_LITE_DATA", str(part_a.parents[1]))
    for root in (part_a, str(part_a.parent), None):
        dataset = load_dataset("shanghaitech-a", "test", root)
        assert dataset.counts == [2] + [1] * 181
    torch.testing.assert_close(dataset[0].points, torch.tensor([[0.001, 7.5], [40, 0]]))
    assert dataset[0].image.shape == (3, 30, 40)
    assert dataset[9].name == "test_IMG_10"


def test_damage_is_named_and_opening_decodes_nothing(part_a):
    (image := part_a / "test_data/images/IMG_5.jpg").unlink()
    with pytest.raises(FileNotFoundError, match=r"incomplete.*IMG_5\.jpg"):
        load_dataset("shanghaitech-a", "test", part_a)
    image.write_text("not a image")
    assert len(load_dataset("shanghaitech-a", "test", part_a)) == 182
    problems = check_dataset("shanghaitech-a", "all", part_a).problems
    for problem, word in zip(problems, ("train_data", "known totals", "IMG_5.jpg"), strict=True):
        assert word in problem
    mat = next(part_a.rglob("GT_IMG_7.mat"))
    mat.write_bytes(mat.read_bytes()[:150])
    with pytest.raises(ValueError, match=r"GT_IMG_7\.mat is damaged"):
        load_dataset("shanghaitech-a", "test", part_a)


@pytest.mark.parametrize("nested", [False, True])
def test_ucsd_layout(tmp_path, nested):
    (truth := tmp_path / "vidf-cvpr").mkdir()
    mask = np.zeros((30, 40), np.uint8)
    mask[:, :20] = 1
    savemat(truth / "vidf1_33_roi_mainwalkway.mat", {"roi": {"mask": mask}})
    loc = np.array([[1, 1, 1], [20.4, 9, 1], [20.6, 9, 1], [0.4, 9, 1], [5, 31, 1]])
    frames = {"frame": make_cell_array([{"loc": loc}, {"loc": loc[:1]}, {"loc": loc[:0]}])}
    for clip in (f"vidf1_33_{i:03}" for i in (3, 4, 5, 6)):
        savemat(truth / f"{clip}_frame_full.mat", {"fgt": frames} if nested else frames)
    with pytest.raises(FileNotFoundError, match=r"ucsdpeds\.zip"):
        load_dataset("ucsd", "train", tmp_path)
    for clip in (f"vidf1_33_{i:03}" for i in (3, 4, 5, 6)):
        write_images([tmp_path / f"ucsdpeds/vidf/{clip}.y/{clip}_f{t:03}.png" for t in (1, 2, 3)])
    dataset = load_dataset("ucsd", "train", tmp_path)
    assert dataset.video and dataset.counts == [2, 1, 0] * 4
    torch.testing.assert_close(dataset[0].points, torch.tensor([[0.5, 0.5], [19.9, 8.5]]))
    assert dataset[0].roi.equal(torch.from_numpy(mask > 0))


def test_worldexpo_layout(tmp_path):
    counts = write_worldexpo(tmp_path)
    test = load_dataset("worldexpo", "test", tmp_path)
    assert test.counts == [sample.people for sample in test] == counts
    assert [entry.scene for entry in test.entries][::6] == list(TEST_SCENES)
    assert test[4].points.tolist() == [[3, 4], [30, 8]]
    assert test[0].roi.sum() == 20 * 30
    assert load_dataset("worldexpo", "validation", tmp_path).entries[0].scene == "100400"

    (tmp_path / "train_frame/100400_2.jpg").unlink()
    with pytest.raises(FileNotFoundError, match=r"100400_2\.jpg"):
        load_dataset("worldexpo", "train", tmp_path)
    for kind in ("frame", "label"):
        (tmp_path / f"test_{kind}/200702").rename(tmp_path / kind)
    with pytest.raises(FileNotFoundError, match="200702"):
        load_dataset("worldexpo", "test", tmp_path)


@pytest.mark.parametrize(
    ("name", "split", "fold", "message"),
    [
        ("shanghai", "test", 0, "shanghaitech-a"),
        ("mall", "val", 0, "validation"),
        ("ucf-cc-50", "test", 5, "up to 4"),
        ("mall", "test", 1, "fold 0"),
        ("mall", "test", 0, "acm_lite.data.download mall"),
    ],
)
def test_invalid_arguments_name_the_remedy(tmp_path, name, split, fold, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load_dataset(name, split, tmp_path, fold)


HEADS = [[3.0, 4.0], [30.0, 8.0]]


def write_annotated_images(images, labels, content):
    write_images(images)
    write_files(labels[0].parent, {labels[0].name: content})
    for label in labels[1:]:
        label.hardlink_to(labels[0])


def test_ucf_qnrf_layout(tmp_path):
    paths = [tmp_path / f"UCF-QNRF_ECCV18/Test/img_{i:04}.jpg" for i in range(1, 335)]
    labels = [path.with_name(f"{path.stem}_ann.mat") for path in paths]
    write_annotated_images(paths, labels, {"annPoints": np.array(HEADS)})
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for path, size in (paths[1], (40, 30)), (paths[2], (20, 40)):
        path.unlink()
        Image.new("L", size).save(path, exif=exif)

    dataset = load_dataset("ucf-qnrf", "test", tmp_path)
    assert (dataset.counts, dataset[0].name) == ([2] * 334, "test_img_0001")
    assert dataset[1].points.tolist() == [[26, 3], [22, 30]]  # marked on the stored pixels
    assert dataset[0].points.tolist() == dataset[2].points.tolist() == HEADS  # fit only if rotated
    assert check_dataset("ucf-qnrf", "test", tmp_path).ok
    with pytest.raises(FileNotFoundError, match=r"Train.img_0001\.jpg"):
        load_dataset("ucf-qnrf", "train", tmp_path)


def test_jhu_crowd_layout(tmp_path):
    def write_split(name, numbers, content):
        images = [tmp_path / f"jhu_crowd_v2.0/{name}/images/{i:04}.jpg" for i in numbers]
        labels = [path.parents[1] / "gt" / f"{path.stem}.txt" for path in images]
        write_annotated_images(images, labels, content)
        return images, labels

    write_split("train", range(1, 2273), "3 4 5 5 1 0\n30 8 6 7 3 1\n")
    dataset = load_dataset("jhu-crowd", "train", tmp_path)
    assert (len(dataset), dataset[0].points.tolist()) == (2272, HEADS)
    images, labels = write_split("val", range(3000, 3500), "")
    training, validation = pickle.loads(pickle.dumps(dataset)).hold_out()
    assert (training.counts, validation.counts) == ([2] * 2272, [0] * 500)
    assert get_names(validation) == get_names(load_dataset("jhu-crowd", "validation", tmp_path))

    labels[7].unlink()
    with pytest.raises(FileNotFoundError, match=r"3007\.txt"):
        load_dataset("jhu-crowd", "validation", tmp_path)
    images[7].unlink()
    with pytest.raises(FileNotFoundError, match="expected 500 images, got 499"):
        load_dataset("jhu-crowd", "validation", tmp_path)


def test_nwpu_crowd_from_its_archives(tmp_path):
    stems = [f"{i:04}" for i in range(1, 3610)]
    content = json.dumps({"img_id": "", "human_num": 2, "points": HEADS, "boxes": [[1] * 4] * 2})
    write_annotated_images(
        [tmp_path / f"images_part1/{stem}.jpg" for stem in stems],
        [tmp_path / f"jsons/{stem}.json" for stem in stems],
        content,
    )
    rows = [f"{stem} 1 2\n" for stem in stems]
    write_files(tmp_path, {"train.txt": "".join(rows[:3109]), "val.txt": "".join(rows[3109:])})
    archives = [
        shutil.make_archive(tmp_path / name, "zip", tmp_path, name)
        for name in ("images_part1", "jsons")
    ]
    lists = [tmp_path / "train.txt", tmp_path / "val.txt"]
    root = download("nwpu-crowd", tmp_path / "data", [*archives, *lists])

    training, validation = load_dataset("nwpu-crowd", "train", root).hold_out()
    assert (len(training), len(validation), validation[0].name) == (3109, 500, "validation_3110")
    assert validation[0].points.tolist() == HEADS
    with pytest.raises(ValueError, match="not public: use the split validation"):
        load_dataset("nwpu-crowd", "test", root)
