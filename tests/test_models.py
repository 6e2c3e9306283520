import json
import subprocess
import sys
from copy import deepcopy

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from acm_lite import build_model, load_model
from acm_lite.models import MODELS, ModelOutput, save_model, tiling, weights_path
from acm_lite.models.backbones import build_backbone
from acm_lite.models.cpu_optimizations import optimize_for_cpu
from acm_lite.models.layers import Upsample, build_conv
from acm_lite.models.serialization import OPTIONS, compute_digest
from acm_lite.models.smooth import SmoothNetwork


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def build_untrained(name, **options):
    return build_model(name, pretrained=False, **options).eval()


def count_convolution_weights(model):
    layers = (m for m in model.modules() if isinstance(m, nn.Conv2d | nn.ConvTranspose2d))
    return sum(p.numel() for layer in layers for p in layer.parameters())


@pytest.mark.parametrize("name", MODELS)
def test_every_model_maps_any_size_and_learns_in_every_weight(name):
    model = build_untrained(name)
    with torch.no_grad():
        assert model(torch.rand(1, 3, 1, 5)).shape == (1, 1, 1, 5)
    density = model(torch.rand(2, 3, 37, 53))
    assert density.shape == (2, 1, 37, 53)
    assert density.min() >= 0
    output = model.maps(torch.rand(1, 3, 37, 53), everywhere=True)
    sum(m.sum() for m in (output.final, output.coarse, output.fine) if m is not None).backward()
    assert all(p.grad is not None for p in model.parameters())


def test_sizes_match_the_papers():
    assert count_convolution_weights(build_untrained("mcnn")) == 127_953
    assert count_convolution_weights(build_untrained("cafn")) == 125_015
    assert count_convolution_weights(build_untrained("acm-cnn").fine.backbone) == 14_714_688
    assert sum(p.numel() for p in build_untrained("acm-lite").parameters()) <= 5e6
    assert count_convolution_weights(build_untrained("csrnet")) == 16_263_489


def test_vgg_starts_from_imagenet():
    first, second = (build_model("acm-cnn").fine.backbone.state_dict() for _ in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)  # random ones would differ


def test_the_merged_map_is_fine_inside_the_windows_and_coarse_outside():
    model = build_untrained("acm-cnn-light", n=2, size=(0.3, 0.2))
    maps = model.maps(torch.rand(2, 3, 96, 128))
    assert 0 < maps.mask.float().mean() < 0.13
    assert maps.fine[~maps.mask].abs().max() == 0
    torch.testing.assert_close(maps.merged, maps.fine + maps.coarse * ~maps.mask)
    torch.testing.assert_close(maps.final, maps.merged)  # the smooth network starts as the identity


def test_cropped_windows_save_work_and_agree_with_the_whole_image():
    model, image = build_untrained("acm-cnn", n=2, size=(0.1, 0.1)), torch.rand(1, 3, 256, 320)
    seen = []
    model.fine.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0][0, 0].numel()))
    with torch.no_grad():
        cut = model.maps(image)
        assert (
            sum(seen) / (256 * 320) == model.measure_fine_fraction(cut.windows[0], 256, 320) < 0.4
        )
        whole = model.maps(image, everywhere=True)
    torch.testing.assert_close(cut.merged, whole.merged, rtol=0.02, atol=0)


def test_the_literal_way_blanks_the_image_outside_the_windows():
    model, seen = build_untrained("acm-cnn-light", size=(0.5, 0.5), blank=True), []
    model.fine.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0]))
    maps = model.maps(torch.rand(1, 3, 64, 64))
    red = seen[0][:, :1]
    assert red[~maps.mask].unique().tolist() == [pytest.approx(-0.485 / 0.229)]
    assert red[maps.mask].std() > 1


@pytest.mark.parametrize("name", ["mcnn", "acm-lite-f"])
def test_tiles_give_the_map_of_the_whole_image(name, monkeypatch):
    model, image = build_untrained(name), torch.rand(1, 3, 390, 531)
    with torch.no_grad():
        whole = model(image)
        monkeypatch.setattr(tiling, "TILE", 256)
        torch.testing.assert_close(model(image), whole, rtol=1e-2, atol=1e-6)


@pytest.mark.slow
def test_training_survives_every_dilation_in_bf16():
    """In a process of its own, because the failure is a segmentation fault."""
    code = """
import torch
from acm_lite import build_model
from acm_lite.models.layers import build_conv
from acm_lite.models.cpu_optimizations import optimize_for_cpu
for d in range(1, 17):
    layer = torch.nn.Sequential(build_conv(20, 40, 5, d)).to(memory_format=torch.channels_last)
    optimize_for_cpu(layer)
    x = torch.rand(4, 20, 48, 48).to(memory_format=torch.channels_last)
    model = build_model("cafn-4", dilations=(d, d, d))
    with torch.autocast("cpu", torch.bfloat16):
        loss = layer(x).sum() + model(torch.rand(2, 3, 96, 96)).sum()
    loss.backward()
    print(d)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[-1:]) == (0, ["16"]), done.stderr


@pytest.mark.parametrize("factor", [2, 4, 16])
def test_upsampling_starts_bilinear(factor):
    x = torch.rand(1, 1, 3, 5)
    expected = nn.functional.interpolate(x, scale_factor=factor, mode="bilinear")
    torch.testing.assert_close(Upsample(1, factor)(x), expected)


def test_the_smooth_network_has_the_papers_layers():
    assert [tuple(p.shape) for p in SmoothNetwork().parameters()][::2] == [
        (12, 1, 3, 3),
        (1, 12, 3, 3),
    ]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cafn-2", {"dilations": (1, 5, 2)}),
        ("acm-lite", {"n": 3, "size": (0.2, 0.5), "softplus": False}),
    ],
)
def test_weights_describe_themselves(name, options, tmp_path):
    model, image = build_untrained(name, **options), torch.rand(1, 3, 40, 56)
    model.info = {"dataset": "mall"}
    save_model(model, tmp_path / "model.safetensors")
    loaded = load_model(tmp_path)
    assert (loaded.name, loaded.config, loaded.info) == (name, model.config, model.info)
    assert torch.equal(loaded(image), model(image))


def rewrite_header(path, **changes):
    save_model(build_untrained("acm-lite"), path)
    with safetensors.safe_open(path, "pt") as file:
        description = json.loads(file.metadata()["acm_lite"])
    for key, value in changes.items():
        description[key] = description[key] | value if isinstance(value, dict) else value
    tensors = safetensors.torch.load(path.read_bytes())
    description["digest"] = compute_digest(tensors, description)
    safetensors.torch.save_file(tensors, path, {"acm_lite": json.dumps(description)})
    return path


def test_bad_weights_files_are_explained(tmp_path):
    path = tmp_path / "w.safetensors"
    with pytest.raises(FileNotFoundError, match="no trained weights"):
        load_model(path)
    with pytest.raises(ValueError, match="upgrade acm-lite"):
        load_model(rewrite_header(path, format=3))
    with pytest.raises(ValueError, match="timm's networks"):
        load_model(rewrite_header(path, options={"backbone": "local-dir:somewhere"}))
    with pytest.raises(ValueError, match="do not fit"):
        load_model(rewrite_header(path, options={"blocks": [1, 2]}))
    for content in (path.read_bytes()[:5000], safetensors.torch.save({"x": torch.ones(1)}), b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or is not"):
            load_model(path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("sanet", {}, "acm-lite"),
        ("acm-lite", {"backbone": "swin_tiny_patch4_window7_224"}, "convolutional backbone"),
        ("acm-cnn", {"backbone": "vit_tiny_patch16_224"}, "convolutional backbone"),
        ("acm-lite", {"backbone": "resnet18.a1_in1kk"}, "a1_in1kk"),
        ("acm-lite", {"blocks": (1, 9)}, "blocks"),
        ("cafn", {"dilation": 2}, "'dilation'"),
        ("cafn", {"dilations": (0, 1, 2)}, "1 to 16"),
    ],
)
def test_mistakes_in_building_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        build_model(name, **options)


@given(st.integers(1, 8), st.sampled_from([3, 5]), st.integers(1, 20), st.integers(1, 20))
def test_optimized_layers_compute_what_torchs_do(dilation, kernel, height, width):
    layers = nn.Sequential(build_conv(2, 3, kernel, dilation), nn.PReLU(3))
    layers[1].weight.data = torch.tensor([0.1, -0.5, 2])
    x = torch.randn(2, 2, height, width)
    expected = layers(x)
    optimize_for_cpu(layers)
    assert (type(layers[0]) is nn.Conv2d, type(layers[1]) is nn.PReLU) == (dilation < 2, False)
    torch.testing.assert_close(layers(x), expected)


def test_the_optimized_convnext_computes_what_timms_does():
    original = build_backbone("convnext_atto.d2_in1k", (1, 2), pretrained=True).eval()
    optimized = deepcopy(original)
    optimize_for_cpu(optimized)
    assert "FastConvNeXtBlock" in repr(optimized)
    # A checkpoint's optimizers know the weights by their order alone.
    assert list(dict(optimized.named_parameters())) == list(dict(original.named_parameters()))
    x = torch.randn(2, 3, 64, 96)
    torch.testing.assert_close(optimized(x), original(x), rtol=1e-3, atol=1e-3)


@given(st.integers(1, 40), st.integers(1, 40), st.data())
def test_a_cells_people_stay_in_its_pixels_at_any_size(height, width, data):
    model = build_untrained("crowdnet-shallow")
    cells = torch.zeros(1, 1, -(-height // 8), -(-width // 8))
    row, column = (data.draw(st.integers(0, side - 1)) for side in cells.shape[2:])
    cells[0, 0, row, column] = 1
    model.maps = lambda images: ModelOutput(cells)
    density = model(torch.zeros(1, 3, height, width))[0, 0]
    inside = density[8 * row : 8 * row + 8, 8 * column : 8 * column + 8]
    assert (inside.sum(), density.sum()) == pytest.approx((1, 1), abs=1e-5)


@given(position=st.floats(0, 0.999), mask=st.integers(1, 255))
def test_a_changed_byte_of_the_tensors_is_detected(position, mask, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    save_model(build_untrained("crowdnet-shallow"), path)
    content = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    content[start + int(position * (len(content) - start))] ^= mask
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)


def test_the_schema_stores_every_option():
    assert set(OPTIONS) == set(vars(MODELS["cafn"]))


def test_a_run_directory_with_a_shipped_name_is_ambiguous(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cafn").mkdir()
    assert weights_path("cafn").name == "cafn.safetensors"
    save_model(build_untrained("mcnn"), "cafn/model.safetensors")
    with pytest.raises(ValueError, match="ambiguous"):
        load_model("cafn")
    assert load_model("./cafn").name == "mcnn"
