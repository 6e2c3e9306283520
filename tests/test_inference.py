import io
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

from acm_lite import build_model, count
from acm_lite.data.images import as_image
from acm_lite.drawing import POINT_COLOUR
from acm_lite.models import DensityModel, ModelOutput, save_model


class SpotCounter(DensityModel):
    """Takes each bright spot for a person. Like a network, it misses those shrunk too far."""

    stride = 8

    def __init__(self):
        super().__init__("spots", None, None)

    def predict(self, image, everywhere=False):
        bright = F.pad(image[:1] > 190, (1, 0, 1, 0))
        corners = bright[:, 1:, 1:] & ~bright[:, :-1, 1:] & ~bright[:, 1:, :-1]
        cells = F.avg_pool2d(corners[None].float(), 8, ceil_mode=True, divisor_override=1)
        return ModelOutput(cells, windows=torch.tensor([[[1, 2, *cells.shape[2:]]]]))


def draw_spots(height, width, spot=2, spacing=40):
    """Dark grain with a bright square in the middle of every `spacing` pixels."""
    pixels = np.random.default_rng(0).integers(0, 40, (height, width), np.uint8)
    rows, columns = ((np.arange(n) - spacing // 2) % spacing < spot for n in (height, width))
    pixels[rows[:, None] & columns] = 255
    return pixels


def draw_noise(height=150, width=200):
    """Noise whose spectrum falls off as a photograph's does."""
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width))
    noise = np.fft.fft2(np.random.default_rng(0).normal(size=(height, width)))
    pixels = np.fft.ifft2(noise / (frequency + 0.02) ** 1.5).real
    return Image.fromarray((128 + 40 * pixels / pixels.std()).clip(0, 255).astype(np.uint8))


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    return build_model("acm-lite", pretrained=False).eval()


@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from([None, 0.3, 1, 1.7]))
def test_the_map_has_the_images_size_and_sums_to_the_count(height, width, scale):
    prediction = count(draw_spots(height, width, 4, 9), SpotCounter(), scale=scale)
    assert prediction.density.shape == (height, width)
    assert prediction.density.dtype == torch.float32
    assert float(prediction.density.sum()) == pytest.approx(prediction.count, rel=1e-5)
    assert prediction.density.min() >= 0


def test_the_count_is_the_networks(model):
    image = as_image(draw_noise(61, 83))
    expected = float(model.predict(image).final.sum())
    assert count(image, model).count == count(image, model, scale=1).count == expected


@pytest.mark.parametrize("scale", [1, 2])
def test_people_and_windows_are_placed_in_the_images_pixels(scale):
    pixels = np.zeros((97, 129), np.uint8)  # the last cells hang over by 7 pixels
    pixels[81:87, 113:119] = 255
    prediction = count(pixels, SpotCounter(), scale=scale)
    y, x = divmod(int(prediction.density.argmax()), 129)
    assert 81 <= y < 87
    assert 113 <= x < 119
    assert prediction.windows.tolist() == [[8 // scale, 16 // scale, 97, 129]]


def test_a_region_and_the_rest_add_up():
    pixels, mask = draw_spots(120, 160), np.zeros((120, 160), bool)
    mask[:, :40] = True
    left = count(pixels, SpotCounter(), region=[(0, 0), (40, 0), (40, 120), (0, 120)])
    assert left.count == pytest.approx(3)
    assert left.density[:, 40:].sum() == 0
    assert count(pixels, SpotCounter(), region=~mask).count == pytest.approx(9)


@pytest.mark.parametrize("scale", [0, -1, float("nan"), float("inf"), 1000])
def test_a_senseless_scale_is_refused(scale):
    with pytest.raises(ValueError, match="expected a scale"):
        count(draw_spots(64, 64), SpotCounter(), scale=scale)


def test_directories_and_lists_give_lists(tmp_path):
    for name, width in [("10.png", 120), ("9.png", 80)]:
        Image.fromarray(draw_spots(40, width)).save(tmp_path / name)
    prediction = count(tmp_path, SpotCounter())
    assert [(p.path.name, p.count) for p in prediction] == [("9.png", 2), ("10.png", 3)]
    assert prediction[1].overlay().size == (120, 40)
    assert [p.count for p in count([draw_spots(40, 40), tmp_path / "9.png"], SpotCounter())] == [
        1,
        2,
    ]


def test_an_empty_directory_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="expected JPEG"):
        count(tmp_path, SpotCounter())


def test_a_model_in_training_is_left_as_it_was(model):
    expected = count(draw_noise(), model).count
    model.train().network.head.eval()
    modes = [module.training for module in model.modules()]
    try:
        assert count(draw_noise(), model).count == expected
        assert [module.training for module in model.modules()] == modes
    finally:
        model.eval()


def test_a_changed_weights_file_is_loaded_again(tmp_path, model):
    for saved in (model, build_model("acm-lite", pretrained=False).eval()):
        save_model(saved, tmp_path / "model.safetensors")
        expected = count(draw_noise(), saved).count
        assert count(draw_noise(), tmp_path).count == pytest.approx(expected, rel=1e-6)


def test_a_prediction_shows_itself_as_its_overlay():
    from IPython.core.formatters import DisplayFormatter

    prediction = count(draw_spots(120, 160), SpotCounter())
    shown, _ = DisplayFormatter().format(prediction)
    assert shown["text/plain"] == "<Prediction: 12.0 people>"
    difference = np.subtract(
        Image.open(io.BytesIO(prediction._repr_jpeg_())), prediction.overlay(), dtype=int
    )
    assert np.abs(difference).mean() < 8
    assert "image/jpeg" in shown


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_fifty_megapixels_need_under_two_gibibytes_and_no_plotting_library(tmp_path, model):
    save_model(model, tmp_path / "model.safetensors")
    Image.fromarray(np.tile(draw_noise(), (41, 41))).convert("RGB").save(tmp_path / "a.jpg")
    script = """if True:
        import sys, acm_lite
        prediction = acm_lite.count("a.jpg", ".", scale=0.2, region=[(0, 0), (8000, 0), (0, 6000)])
        assert prediction.overlay().size == (8200, 6150)
        assert not {"matplotlib", "scipy"} & set(sys.modules)
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    peak = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert int(peak) < 2 * 2**20  # in KiB


@given(st.integers(9, 90), st.integers(9, 90), st.sampled_from([None, 0.7, 2]), st.integers(0, 99))
def test_the_points_are_as_many_as_the_count_and_inside_the_region(height, width, scale, seed):
    region = np.random.default_rng(seed).random((height, width)) < 0.4 if seed % 2 else None
    prediction = count(draw_spots(height, width, 4, 9), SpotCounter(), scale=scale, region=region)
    points = prediction.points
    assert (points.shape, points.dtype) == ((round(prediction.count), 2), torch.float32)
    assert ((points >= 0) & (points < torch.tensor([width, height]))).all()
    assert region is None or region[points[:, 1].int().numpy(), points[:, 0].int().numpy()].all()


def test_a_point_lies_on_its_person_and_is_drawn():
    pixels = np.zeros((97, 129), np.uint8)
    pixels[81:87, 113:119] = 255
    prediction = count(pixels, SpotCounter())
    [[x, y]] = prediction.points.tolist()
    assert (x, y) == pytest.approx((116, 84), abs=1)
    assert prediction.overlay().getpixel((x, y)) == ImageColor.getrgb(POINT_COLOUR)
