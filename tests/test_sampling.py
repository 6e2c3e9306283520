"""Patches, their targets, and the mix of sources that they are cropped from."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from small_data import make_scenes
from torch.utils.data import DataLoader

from acm_lite import PatchDataset, Sample, density_map, load_dataset
from acm_lite.data import Dataset
from acm_lite.data.dataset import Entry
from acm_lite.data.sequences import to_dataset
from acm_lite.data.synthetic import synthetic_scene
from acm_lite.training import RECIPES
from acm_lite.training.cache import ImageCache, TrainingImage
from acm_lite.training.sampling import Source
from acm_lite.training.sources import build_sources
from acm_lite.training.targets import collate_patches
from acm_lite.training.transforms import Patch, degrade_images, flip_patch, resize_patch

CPU = torch.device("cpu")


def make_sampler(dataset, name="tuned", stride=8, negative=False, **settings):
    recipe = replace(RECIPES[name], **settings)
    return recipe.sampler([Source(dataset, 1, negative)], recipe, stride, ImageCache(CPU))


@given(st.integers(0, 10**6), st.integers(20, 120), st.integers(20, 120), st.sampled_from([1, 8]))
def test_points_stay_on_their_heads(seed, height, width, stride):
    rng = np.random.default_rng(seed)
    x, y = int(rng.integers(3, width - 3)), int(rng.integers(3, height - 3))
    image = rng.integers(40, size=(height, width, 3), dtype=np.uint8)
    image[y - 2 : y + 2, x - 2 : x + 2] = 255
    dataset = to_dataset([Sample("dot", image, [[x, y]], None)])
    batch = make_sampler(dataset, stride=stride, crop=64, batch=3).sample_batch(rng)
    assert batch.target.shape == (3, 1, 64 // stride, 64 // stride)
    assert batch.target.sum(dim=(1, 2, 3)) == pytest.approx([*map(len, batch.points)], abs=1e-4)
    assert batch.target[batch.roi == 0].sum() == 0
    for pixels, roi, points in zip(batch.images, batch.roi, batch.points, strict=True):
        for column, row in (points * stride).long().clamp(max=63).tolist():
            assert (
                pixels[:, row, column].mean() > 0.5 or not roi[0, row // stride, column // stride]
            )


def test_the_target_is_the_librarys_density_map():
    image = TrainingImage.from_sample(synthetic_scene(30, 0, (64, 96)))
    batch = collate_patches([Patch(image.pixels.float(), image.heads)], (64, 96), 1, None)
    torch.testing.assert_close(batch.target[0, 0], density_map(image.heads[:, :2], (64, 96)))


@pytest.mark.parametrize(("sigma", "expected"), [(None, 6), (4.0, 4), ((1, 5), 5)])
def test_an_adaptive_sigma_follows_the_zoom(sigma, expected):
    patch = resize_patch(Patch(torch.zeros(3, 32, 32), np.float32([[16, 16, 3]])), 64, 64)
    target = collate_patches([patch], (64, 64), 1, sigma).target[0, 0]
    torch.testing.assert_close(target, density_map([[32, 32]], (64, 64), expected))


def test_a_flip_mirrors_the_target_exactly():
    patch = Patch(torch.rand(3, 16, 24), np.float32([[3.2, 5, 2]]))
    original, flipped = collate_patches([patch, flip_patch(patch)], (16, 24), 1, None).target
    torch.testing.assert_close(flipped, original.flip(2))


def test_people_outside_the_region_are_in_no_target():
    roi = np.zeros((64, 64), bool)
    roi[:, :32] = True
    sample = Sample("", np.full((64, 64), 255, np.uint8), [[31, 9], [50, 9]], roi)
    image, target = PatchDataset([sample], 128, 8)[0]
    assert target.sum() == pytest.approx(1)
    assert 0 < (image[0] != 0).float().mean() < 0.4  # and they are not visible


def test_the_papers_patches():
    dataset, rng = make_scenes(1), np.random.default_rng(0)
    sampler = make_sampler(dataset, "paper", patch_count=9)
    patches = torch.cat([sampler.sample_batch(rng).images for _ in range(100)])
    assert patches.unique(dim=0).shape == (9, 3, 32, 48)
    batch = make_sampler(
        replace(dataset, paper_patch="whole"), "paper", negative=True
    ).sample_batch(rng)
    assert (batch.images.shape, batch.weights) == ((1, 3, 64, 96), None)


def test_a_large_image_is_downscaled_unless_its_heads_are_tiny():
    image = torch.zeros(3, 1536, 2048, dtype=torch.uint8)
    grid = torch.cartesian_prod(torch.arange(1.0, 9), torch.arange(1.0, 9))
    sparse, dense = (
        TrainingImage.from_sample(Sample("", image, grid * gap, None)) for gap in (100, 5)
    )
    assert (sparse.pixels.shape, sparse.heads[:, :2].max()) == ((3, 768, 1024), 400)
    assert dense.pixels.shape == image.shape


def test_the_cache_stays_within_its_limit():
    dataset, cache = make_scenes(4), ImageCache(CPU, host_bytes=2 * 3 * 64 * 96)
    for index in [0, 1, 2, 3] * 2:
        assert torch.equal(cache.get_image(dataset, index).pixels, dataset[index].image)
    assert len(cache.images) == 2


def test_a_degraded_image_is_the_same_scene():
    images = synthetic_scene(30, 0, (64, 96)).image.expand(8, -1, -1, -1) / 255
    for degraded in degrade_images(images, np.random.default_rng(0)):
        before, after = images[0].mean(dim=0).flatten(), degraded.mean(dim=0).flatten()
        assert 0.9 < np.corrcoef(before, after)[0, 1] < 0.9999


@given(st.integers(0, 10**6), st.integers(20, 400), st.integers(20, 400))
def test_a_patch_placed_over_a_head_shows_it(seed, height, width):
    rng = np.random.default_rng(seed)
    heads = np.float32([[*rng.uniform(0, 0.999, 2) * (width, height), 1]])
    image = TrainingImage(torch.zeros(3, height, width, dtype=torch.uint8), heads)
    assert len(make_sampler(None, crop=32, on_heads=1).sample_patch(image, rng).heads) == 1


@pytest.mark.parametrize(("by_crowd", "share"), [(0, 1 / 2), (0.5, 3 / 4), (1, 9 / 10)])
def test_crowded_images_are_sampled_as_often_as_asked(by_crowd, share):
    source = Source(Dataset("two", "train", (Entry("a", 90, None), Entry("b", 890, None))), 1)
    rng = np.random.default_rng(0)
    indices = [source.choose_index(by_crowd, rng) for _ in range(2000)]
    assert np.mean(indices) == pytest.approx(share, abs=0.03)


def test_a_mix_has_its_shares_and_no_validation_image(tmp_path):
    (tmp_path / "backgrounds").mkdir()
    for index in range(10):
        Image.new("RGB", (8, 8)).save(tmp_path / "backgrounds" / f"{index}.png")
    mix = {"head-free": 0.2, "synthetic": 0.3, "textures": 0.1, "backgrounds": 0.05}
    sources = build_sources(make_scenes(4), mix, tmp_path, crop=320)
    assert [(s.dataset.name, len(s.dataset), s.negative, round(s.share, 6)) for s in sources] == [
        ("small", 4, False, 0.35),
        ("synthetic", 180, False, 0.3),
        ("small", 4, True, 0.1),
        ("synthetic", 180, True, 0.1),
        ("textures", 600, True, 0.1),
        ("backgrounds", 9, True, 0.05),
    ]
    assert sources[-2].dataset[0].image.shape == (3, 320, 320)  # no patch of it needs padding
    held_out = {entry.name for entry in load_dataset("synthetic", "validation").entries}
    assert not held_out & {entry.name for s in sources for entry in s.dataset.entries}


@pytest.mark.parametrize(("negative", "weight"), [(False, 1), (True, 8)])
def test_only_the_empty_patches_of_negative_sources_weigh_more(negative, weight):
    sampler = make_sampler(make_scenes(9), negative=negative, batch=100, crop=32)
    batch = sampler.sample_batch(np.random.default_rng(0))
    is_empty = batch.target.sum(dim=(1, 2, 3)) == 0
    assert (batch.weights[is_empty].max(), batch.weights[~is_empty].max()) == (weight, 1)


def test_patch_dataset_works_with_a_default_data_loader():
    loader = DataLoader(PatchDataset(list(make_scenes(6)), size=64, stride=4), batch_size=3)
    torch.manual_seed(0)
    (images, targets), _ = loader
    assert (images.shape, targets.shape) == ((3, 3, 64, 64), (3, 1, 16, 16))
    assert images.min() < 0  # normalised
    assert not torch.equal(next(iter(loader))[0], images)
    torch.manual_seed(0)
    assert torch.equal(next(iter(loader))[0], images)


@pytest.mark.parametrize("seed", range(5))
def test_pasted_heads_are_where_their_pixels_are(seed):
    image = torch.zeros(3, 120, 160, dtype=torch.uint8)
    points = torch.cartesian_prod(torch.arange(20.0, 160, 40), torch.arange(20.0, 120, 40))
    for x, y in points.long().tolist():
        image[:, y - 8 : y + 8, x - 8 : x + 8] = 255
    crowd = to_dataset([Sample("crowd", image, points, None)])
    sampler = make_sampler(crowd, crop=128)
    background = Patch(torch.zeros(3, 100, 128), np.zeros((0, 3), np.float32))
    rng = np.random.default_rng(seed)
    patches = [sampler.paste_people(background, (crowd,), rng) for _ in range(10)]
    values = [p.pixels[0, int(y), int(x)] for p in patches for x, y, _ in p.heads]
    assert len(values) > 5 and min(values) > 200  # a head that a later piece hides is removed
    assert not background.pixels.any()


def test_the_paper_recipe_refuses_pasted_patches():
    recipe, scenes = RECIPES["paper"], make_scenes(2)
    with pytest.raises(ValueError, match="'pasted'"):
        recipe.sampler([Source(scenes, 1, paste_from=(scenes,))], recipe, 8, ImageCache(CPU))
