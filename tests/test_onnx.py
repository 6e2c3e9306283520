import logging
import shutil
import sys
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from torch import nn

import acm_lite
from acm_lite import build_model, load_model
from acm_lite.cli import main
from acm_lite.inference.onnx import export_onnx
from acm_lite.models.acm import ACM
from acm_lite.models.config import ModelConfig, Preprocessing
from acm_lite.models.layers import Network
from acm_lite.models.loading import shipped_models, weights_path
from acm_lite.models.pyramid import PyramidModel
from acm_lite.photos import load_photo

# Batch, height, width. In float32, 0.3 * 95 rounds to another window size than in Python.
SHAPES = [(1, 1, 1), (1, 2, 3), (3, 7, 33), (1, 64, 64), (1, 97, 2), (2, 95, 190), (1, 190, 95)]


class LocalNetwork(Network):
    """Its receptive field is within a window's margin, so cropping changes no cell."""

    stride = 2

    def __init__(self, channel_count=1):
        super().__init__()
        self.conv = nn.Conv2d(3, channel_count, 4, stride=2, padding=1)

    def forward(self, x):
        return self.conv(x)


def build_local_model(**options):
    torch.manual_seed(0)
    if options.get("pyramid"):
        config = ModelConfig(("local",), **options)
        return PyramidModel("local", config, Preprocessing(), LocalNetwork(2)).eval()
    config = ModelConfig(("local", "local"), smooth=True, **options)
    return ACM("local", config, Preprocessing(), LocalNetwork(), LocalNetwork()).eval()


def generate_images(shapes=SHAPES):
    generator = torch.Generator().manual_seed(0)
    return [torch.rand(batch, 3, *sides, generator=generator) for batch, *sides in shapes]


def assert_equal_maps(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-3 * expected.abs().max().item())


def approximate_count(model, images):
    """The model's windows have a limited margin of context, and the graph's do not."""
    return pytest.approx(model(images).sum().item(), rel=0.01, abs=0.01)


def run_export(*arguments):
    return CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def load_graph():
    onnxruntime = pytest.importorskip("onnxruntime")

    def load(path):
        session = onnxruntime.InferenceSession(path)
        return lambda x: torch.from_numpy(session.run(["density"], {"images": x.numpy()})[0])

    logging.disable(logging.DEBUG)  # pytest would capture thousands of records of tracing
    with torch.no_grad():
        yield load
    logging.disable(logging.NOTSET)


@pytest.mark.parametrize(
    "options",
    [
        {"pyramid": True, "n": None, "threshold": 0.34},
        pytest.param({"n": 2, "size": (0.3, 0.3)}, marks=pytest.mark.slow),
        pytest.param(
            {"n": 3, "size": (0.5, 0.5), "rule": "highest", "blank": True}, marks=pytest.mark.slow
        ),
        pytest.param({"pyramid": True, "n": 0}, marks=pytest.mark.slow),
        pytest.param(
            {"pyramid": True, "n": None, "threshold": 0.34, "blank": True}, marks=pytest.mark.slow
        ),
    ],
    ids=str,
)
def test_graph_equals_a_model_with_attention_at_any_size(options, load_graph, tmp_path):
    model = build_local_model(**options).train()
    export_onnx(model, tmp_path / "model.onnx")
    assert model.training
    model.eval()
    graph = load_graph(tmp_path / "model.onnx")
    selected_fractions = []
    for images in generate_images([*SHAPES, (1, 1100, 2000)]):  # the model tiles the last
        assert_equal_maps(graph(images), model(images))
        selected_fractions.append(model.maps(images).mask.float().mean())
    assert options["n"] == 0 or any(0.1 < fraction < 0.9 for fraction in selected_fractions)


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if n == "cafn" else pytest.mark.slow) for n in shipped_models()],
)
def test_command_exports_a_shipped_model(name, load_graph, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"an earlier export")
    assert run_export("--model", name, "--overwrite", path).exit_code == 0
    assert list(tmp_path.iterdir()) == [path]
    assert str(Path(acm_lite.__file__).parent).encode() not in path.read_bytes()

    model, graph = load_model(name), load_graph(path)
    photo = load_photo("march-on-a-road", max_side=501).image[None] / 255
    for batch, height, width in SHAPES:
        images = photo[..., -height:, -width:].repeat(batch, 1, 1, 1)
        assert graph(images).shape == (batch, 1, height, width)
        assert_equal_maps(model.maps(images, True).final.sum(), graph(images).sum())
    assert graph(photo).sum().item() == approximate_count(model, photo)
    assert_equal_maps(model.maps(photo, True).final.sum(), graph(photo).sum())


@pytest.mark.slow
def test_graph_equals_an_untrained_pyramid(load_graph, tmp_path):
    torch.manual_seed(0)
    model = build_model("acm-lite", pretrained=False, threshold=-1.0).eval()
    export_onnx(model, tmp_path / "model.onnx")
    graph = load_graph(tmp_path / "model.onnx")
    for images in generate_images():
        assert_equal_maps(graph(images), model(images))


def test_a_graph_that_is_wrong_at_another_size_is_not_written(load_graph, tmp_path):
    class SizeDependent(nn.Conv2d):
        def forward(self, x):
            return super().forward(x) + (0 if x.shape[2] > 100 else 1)

    with pytest.raises(ValueError, match=r"wrong for images of shape \(1, 3, 1, 1\)"):
        export_onnx(SizeDependent(3, 1, 1), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--overwrite", "model.safetensors"], "ends in .onnx"),
        (["--overwrite", "--model", "weights.onnx", "./weights.onnx"], "own weights file"),
        (["weights.onnx"], "--overwrite"),
        (["missing/model.onnx"], "existing directory"),
        (["--model", "missing", "model.onnx"], "no trained weights"),
    ],
)
def test_bad_arguments_change_no_file(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["model.safetensors", "weights.onnx"]
    for name in names:
        shutil.copy(weights_path("cafn"), name)
    result = run_export(*arguments)
    assert result.exit_code == 1 and message in result.output
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert files == dict.fromkeys(names, weights_path("cafn").read_bytes())


def test_a_missing_exporter_names_the_package_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    result = run_export(tmp_path / "model.onnx")
    assert result.exit_code == 1 and "pip install onnxscript" in result.output
