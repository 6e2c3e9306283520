"""The weights in the package, held to what the docs say of them."""

from io import BytesIO

import pytest
import torch
from PIL import Image

from acm_lite import count, evaluate, load_dataset, load_model
from acm_lite.data.images import to_pil
from acm_lite.data.synthetic import synthetic_scene
from acm_lite.data.textures import texture
from acm_lite.models import shipped_models, weights_path
from acm_lite.results import load_results


def test_they_are_small_and_know_how_they_were_trained():
    assert shipped_models() == ["acm-cnn-light", "acm-lite", "cafn"]
    assert sum(weights_path(name).stat().st_size for name in shipped_models()) < 20e6
    for name in shipped_models():
        info = load_model(name).info
        assert (info["dataset"], info["curve"][-1]["step"]) == ("shanghaitech-a", info["steps"])


@pytest.mark.parametrize("name", ["acm-lite", "cafn"])
def test_they_give_the_stored_counts_on_real_photos(name, real_data):
    rows = load_results("shipped")["rows"]
    [row] = [r for r in rows if (r["model"], r["dataset"]) == (name, "shanghaitech-a")]
    result = evaluate(name, load_dataset("shanghaitech-a", "test", real_data)[::20])
    assert result.predicted.tolist() == pytest.approx(row["predicted"][::20], rel=0.03)


def test_sixteen_bits_hardly_move_a_count(monkeypatch):
    image, counts = synthetic_scene(200, 5).image, []
    for precision in "fp32", "bf16":
        monkeypatch.setenv("ACM_LITE_PRECISION", precision)
        counts.append(count(image).count)
    assert counts[0] == pytest.approx(200, rel=0.15)
    assert 0 < abs(counts[1] / counts[0] - 1) < 0.01


def test_a_real_photo_counts_the_same_however_it_comes(real_data):
    image = load_dataset("shanghaitech-a", "validation", real_data)[1].image
    photo, people = to_pil(image), count(image).count
    photo.save(jpeg := BytesIO(), "JPEG", quality=95)
    assert count(Image.open(jpeg)).count == pytest.approx(people, rel=0.03)
    assert count(photo.convert("L")).count == pytest.approx(people, rel=0.15)
    for factor in 1.5, 2, 4:
        larger = torch.nn.functional.interpolate(image[None], scale_factor=factor, mode="bicubic")
        assert count(larger).count == pytest.approx(people, rel=0.15)


def test_a_detailed_huge_crowd_is_not_lost_by_downscaling():
    image = synthetic_scene(1000, 9).image
    assert count(image.repeat(1, 5, 5)).count == pytest.approx(25 * count(image).count, rel=0.15)


def test_nobody_is_found_in_nine_textures_out_of_ten():
    counts = sorted(count(texture(seed, (384, 512))).count for seed in range(5000, 5020))
    assert counts[10] < 0.1
    assert counts[17] <= 3


@pytest.mark.slow
def test_a_large_mosaic_of_a_dense_crowd_is_read_at_full_size(real_data):
    image = load_dataset("shanghaitech-a", "validation", real_data)[10].image
    assert count(image.repeat(1, 4, 4)).count == pytest.approx(16 * count(image).count, rel=0.08)


def test_its_points_are_on_heads_and_attention_skips_part_of_a_street(real_data):
    streets = load_dataset("shanghaitech-b", "validation", real_data)[::8]
    assert evaluate("acm-lite", streets, progress=False).f1 > 0.7
    masks = [load_model().predict(sample.image).mask.float().mean() for sample in streets]
    assert torch.stack(masks).mean() < 0.6
