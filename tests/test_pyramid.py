"""Count attention over an image pyramid."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from acm_lite import build_model, count
from acm_lite.attention import cover_mask, window_mask
from acm_lite.models import MODELS, ModelOutput, PyramidModel
from acm_lite.models.config import Preprocessing
from acm_lite.models.layers import Network
from acm_lite.models.pyramid import halve_images, upsample_level


class SpotNetwork(Network):
    """Counts white spots. A spot that downscaling has dimmed is missed, but predicts a gain."""

    stride = 2

    def __init__(self):
        super().__init__()
        self.pixel_count = 0

    def forward(self, x):
        self.pixel_count += x[0, 0].numel()
        is_white = F.pad(x[:, :1] > 0.99, (1, 0, 1, 0))
        corners = is_white[..., 1:, 1:] & ~is_white[..., :-1, 1:] & ~is_white[..., 1:, :-1]
        is_dim = (x[:, :1] > 0) & (x[:, :1] < 0.99)
        return F.avg_pool2d(torch.cat([corners, is_dim], dim=1).float(), 2, divisor_override=1)


def build_spot_model(**options):
    config = MODELS["acm-lite"].replace_options({"softplus": False} | options)
    return PyramidModel("spots", config, Preprocessing(False, [0] * 3, [1] * 3), SpotNetwork())


def draw_spots(height, width, side, spacing):
    rows, columns = (np.arange(n) % spacing < side for n in (height, width))
    return 255 * (rows[:, None] & columns).astype(np.uint8)


def test_only_the_region_of_small_heads_is_read_again():
    image, model = draw_spots(768, 1024, 8, 64), build_spot_model()
    image[:128, :256] = draw_spots(128, 256, 1, 16)
    prediction = count(image, model)
    assert prediction.count == pytest.approx(12 * 16 - 8 + 8 * 16, abs=2)
    assert prediction.windows.tolist() == [[0, 0, 160, 288]]
    assert model.network.pixel_count < 0.4 * image.size


def test_a_large_image_of_large_heads_is_never_read_at_full_size():
    image, model = draw_spots(2400, 3200, 32, 160), build_spot_model()
    prediction = count(image, model)
    assert (prediction.count, prediction.scale) == (pytest.approx(15 * 20), 0.25)
    assert model.network.pixel_count < 0.02 * image.size
    assert prediction.points.max(dim=0).values.tolist() == pytest.approx([3040, 2240], abs=12)


def test_a_large_image_of_tiny_heads_is_read_down_to_full_size():
    image = draw_spots(2400, 3200, 1, 40)
    image[:, 800:] = 0
    prediction = count(image, build_spot_model())
    assert (prediction.count, prediction.scale) == (pytest.approx(60 * 20), 1)
    assert prediction.windows[:, 3].max() < 1000


def test_a_model_without_a_learned_gain_reads_dense_regions_again():
    class WhitePixelCounter(torch.nn.Module):
        def forward(self, images):
            return (images[:, :1] > -2).float()

    image = np.zeros((1200, 1600), np.uint8)
    image[:256, :256] = draw_spots(256, 256, 2, 8)  # one pixel each at half size
    assert count(image, WhitePixelCounter()).count == pytest.approx(4 * 32 * 32)
    image[:256, :256] = draw_spots(256, 256, 2, 128)
    assert count(image, WhitePixelCounter()).scale == 0.5


@pytest.mark.parametrize(
    ("options", "n"), [({"n": 3, "size": (0.25, 0.5)}, 3), ({"size": (0.25, 0.5)}, 1)]
)
def test_n_and_size_give_the_papers_windows(options, n):
    windows = count(draw_spots(128, 192, 8, 32), build_spot_model(**options)).windows
    assert (windows[:, 2:] - windows[:, :2]).tolist() == [[32, 96]] * n


def test_cropped_windows_agree_with_reading_everything(monkeypatch):
    monkeypatch.setenv("ACM_LITE_PRECISION", "fp32")
    torch.manual_seed(0)
    model = build_model("acm-lite", pretrained=False, n=1, size=(0.3, 0.3)).eval()
    image = torch.rand(3, 301, 413)
    cropped, whole = model.predict(image), model.predict(image, everywhere=True)
    assert 0.05 < cropped.mask.float().mean() < 0.1
    torch.testing.assert_close(cropped.final, whole.final, rtol=0.02, atol=0)


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_windows_cover_the_mask_without_overlap(seed, share):
    mask = torch.from_numpy(np.random.default_rng(seed).random((24, 32)) < share**4)
    windows = cover_mask(mask, margin=1)
    covered = window_mask(windows, mask.shape)
    assert not (mask & ~covered).any()
    assert covered.sum() == (windows[:, 2:] - windows[:, :2]).prod(dim=1).sum()


@given(st.integers(1, 20), st.integers(1, 20))
def test_levels_keep_counts_and_brightness(height, width):
    maps = torch.rand(1, 1, height, width)
    assert upsample_level(maps, (2 * height, 2 * width)).sum() == pytest.approx(
        maps.sum().item(), rel=1e-5
    )
    halved = halve_images(torch.full((1, 3, height, width), 51, dtype=torch.uint8))
    torch.testing.assert_close(halved, torch.full((1, 3, -(-height // 2), -(-width // 2)), 0.2))


def test_the_attention_loss_is_zero_at_the_true_gain():
    target = torch.full((1, 1, 16, 16), 3 / 256)  # one block, with three people
    coarse, fine, roi = target / 3, target * 7 / 6, torch.ones_like(target)  # errors of 2 and 0.5
    losses = [
        build_spot_model().compute_attention_loss(
            ModelOutput(fine, coarse, fine=fine, coarse_gain=roi * gain / 256), target, roi
        )
        for gain in (1.5, 0.5)
    ]
    assert losses == pytest.approx([0, 1 / 1.25], abs=1e-5)
