import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from acm_lite.data import synthetic
from acm_lite.data.people import Figure, people_at
from acm_lite.data.scenery import ZOOM, paint
from acm_lite.data.synthetic import arrange, synthetic_dataset, synthetic_scene
from acm_lite.data.textures import texture, texture_dataset

SHAPE = (384, 512)
shapes = st.tuples(st.integers(32, 120), st.integers(32, 120))


@settings(max_examples=25)
@given(st.floats(0, 1), st.integers(0, 2**40), shapes)
def test_a_scene_holds_exactly_its_people(fullness, seed, shape):
    people = int(fullness * (shape[0] * shape[1] // 32))
    scene = synthetic_scene(people, seed, shape)
    assert (scene.image.shape, scene.image.dtype) == ((3, *shape), torch.uint8)
    assert (scene.points.shape, scene.points.dtype) == ((people, 2), torch.float32)
    assert len(set(map(tuple, scene.points.tolist()))) == scene.people == people
    assert ((scene.points > 0) & (scene.points < torch.tensor(shape[::-1]))).all()


def test_the_seed_decides_the_scene():
    first, again, other = (synthetic_scene(40, seed, (96, 128)) for seed in (1, 1, 2))
    assert first.image.equal(again.image) and first.points.equal(again.points)
    assert not first.image.equal(other.image) and not first.points.equal(other.points)


@pytest.mark.parametrize(("people", "seed"), [(20, 0), (300, 1), (300, 2), (1500, 3), (6144, 4)])
def test_every_head_is_mostly_visible(people, seed):
    view, props, heads = arrange(np.random.default_rng(seed), people, SHAPE)
    sizes = view.head(heads[:, 1])
    crowd = people_at(np.random.default_rng(seed), heads, sizes)
    # Paint each figure in its own number, then see who owns the pixels of each head.
    numbered = [
        Figure(figure.row, [(outline, i) for outline, _ in figure.polygons])
        for i, figure in enumerate(crowd + props)
    ]
    canvas = Image.new("I", (ZOOM * SHAPE[1], ZOOM * SHAPE[0]), -1)
    paint(canvas, numbered)
    grid = np.mgrid[-0.5:0.5:15j, -0.5:0.5:15j].reshape(2, -1).T
    disc = grid[np.hypot(*grid.T) < 0.5]
    x, y = (ZOOM * (heads[:, None] + sizes[:, None, None] * disc)).astype(int).T
    owners = np.asarray(canvas)[y.clip(0, canvas.height - 1), x.clip(0, canvas.width - 1)]
    assert (owners == np.arange(people)).mean(axis=0).min() > 0.5


def test_the_points_are_the_centres_of_the_heads_in_the_picture(monkeypatch):
    monkeypatch.setattr("acm_lite.data.people.SKIN", "ff00ff")
    monkeypatch.setattr("acm_lite.data.people.HAIR", "ff00ff")
    scene = synthetic_scene(100, seed=5)
    x, y = scene.points.long().T
    red, green, blue = scene.image[:, y, x].int()
    assert (red.minimum(blue) - green > 60).all()


@pytest.mark.parametrize("seed", range(10))
def test_heads_shrink_with_distance_but_stay_three_pixels_wide(seed):
    view, _, heads = arrange(np.random.default_rng(seed), 1500, SHAPE)
    sizes = view.head(np.sort(heads[:, 1]))
    assert sizes[0] >= 3 and sizes[-1] > 1.5 * sizes[0]


def test_lessons_open_on_a_dense_cluster_and_a_sparse_foreground():
    scene = synthetic_dataset("test")[0]
    cells, _, _ = np.histogram2d(*scene.points.numpy().T, bins=4, range=[(0, 512), (0, 384)])
    assert scene.people == 300
    assert cells.max() > 60 and 5 <= cells[:, -1].sum() <= 30


def test_the_splits_are_disjoint_and_counted_without_drawing(monkeypatch):
    monkeypatch.setattr(synthetic, "paint", None)
    train, test, both = (synthetic_dataset(split) for split in ("train", "test", "all"))
    assert (len(train), len(test), both.name) == (200, 40, "synthetic")
    assert both.counts == train.counts + test.counts
    assert len({entry.load.args[1] for entry in both.entries}) == 240  # seeds
    assert np.percentile(train.counts, [0, 50, 100]) == pytest.approx([8, 110, 1500], rel=0.02)


@pytest.mark.parametrize("dataset", [synthetic_dataset("test"), texture_dataset(5)], ids=repr)
def test_a_dataset_can_go_to_a_worker(dataset):
    sample, entry = pickle.loads(pickle.dumps(dataset))[3], dataset.entries[3]
    assert (sample.name, sample.people) == (entry.name, entry.people)
    assert sample.image.equal(dataset[3].image)


@given(st.integers(0, 2**40), shapes)
def test_the_seed_decides_the_texture(seed, shape):
    image = texture(seed, shape)
    assert (image.shape, image.dtype) == ((3, *shape), torch.uint8)
    assert image.equal(texture(seed, shape))


def test_textures_are_empty_of_people_and_varied():
    dataset = texture_dataset(60)
    assert (dataset.name, dataset.counts, dataset[0].points.shape) == ("textures", [0] * 60, (0, 2))
    images = torch.stack([sample.image for sample in dataset]).float()
    busyness = images.diff().abs().mean(dim=(1, 2, 3))
    assert busyness.min() < 3 and busyness.max() > 20
    assert 0 < sum(image[0].equal(image[2]) for image in images) < 30  # some are grey


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (synthetic_scene, [6145], "0 to 6,144"),
        (synthetic_scene, [20_001, 0, (2048, 2048)], "0 to 20,000"),
        (synthetic_scene, [-1], "got -1"),
        (synthetic_scene, [2.5], "whole number"),
        (synthetic_scene, [5, -1], "seed of 0 or more"),
        (synthetic_scene, [5, 0, (384, 5000)], "32 to 2048"),
        (synthetic_dataset, ["val"], "'train', 'test' or 'all'"),
        (texture, [0, (8, 8)], "32 to 2048"),
        (texture_dataset, [-1], "0 or more"),
    ],
)
def test_mistakes_are_named(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
