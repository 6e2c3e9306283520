"""Weights files and run directories of format 1, written by release 0.3.0, load and resume.

fixtures/format1/generate.py writes the archives and expected.json with the tables and the helper
functions of this module. The archives are frozen: a failure here calls for a migration.
"""

import json
import tarfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from PIL import Image
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torchvision.transforms.v2.functional import pil_to_tensor

from acm_lite import count, load_model, train
from acm_lite.density import resize_density

pytestmark = pytest.mark.colab

FIXTURES = Path(__file__).parent / "fixtures" / "format1"

# Fixture name: (architecture, options of build_model).
WEIGHTS = {
    "acm-lite": ("acm-lite", {}),
    "acm-lite-f": ("acm-lite-f", {}),
    "acm-cnn": ("acm-cnn", {}),
    "acm-cnn-c": ("acm-cnn-c", {}),
    "acm-cnn-light": ("acm-cnn-light", {"n": 3, "size": (0.4, 0.3)}),
    "acm-cnn-light-paper": ("acm-cnn-light-cf", {"softplus": False, "blank": True}),
    "cafn": ("cafn", {}),
    "cafn-4": ("cafn-4", {"dilations": (1, 2, 2)}),
    "mcnn": ("mcnn", {}),
    "crowdnet-shallow": ("crowdnet-shallow", {}),
    "crowdnet-deep": ("crowdnet-deep", {}),
    "crowdnet": ("crowdnet", {}),
    "crowdnet-attention": ("crowdnet-attention", {"n": 2, "size": (0.5, 0.5)}),
}
# Fixture name: arguments of train. The first validation is at step 100.
RUNS = {
    "run-tuned": {"model": "crowdnet-shallow", "steps": 103, "crop": 64, "batch": 2},
    "run-paper": {"model": "crowdnet-shallow", "steps": 103, "recipe": "paper", "seed": 7},
    "run-fine-tuning": {"init": "acm-lite", "steps": 103, "crop": 64, "batch": 1, "shake": 0.1},
    "run-unvalidated": {"model": "cafn", "dataset": "synthetic", "steps": 5, "crop": 32},
    "run-finished": {"model": "crowdnet-shallow", "steps": 4, "crop": 64, "batch": 2},
}
INTERRUPTED_RUNS = [name for name in RUNS if name != "run-finished"]


def extract_fixture(name, directory):
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall(directory, filter="data")
        return directory / archive.getnames()[0]


def train_run(name, directory, **overrides):
    """Call train with the arguments of the run `name`, whose output is `directory / name`."""
    arguments = {"dataset": "folder", "validation_images": 1} | RUNS[name] | overrides
    if arguments["dataset"] == "folder":
        arguments["root"] = extract_fixture("images", directory)
    if "init" in arguments:
        arguments["init"] = extract_fixture(arguments["init"], directory)
    return train(out=directory / name, progress=False, **arguments)


def read_batch(path):
    with Image.open(path) as image:
        return pil_to_tensor(image)[None]


def compute_counts(model, directory):
    """Return the count of one image, and the sums of the model's output over a 3 x 3 grid."""
    path = extract_fixture("images", directory) / "00.png"
    images = read_batch(path)
    with torch.no_grad():  # stretched as 0.3.0 did, where a side is not a multiple of the stride
        density = resize_density(model.maps(images).final, images.shape[2:])[0, 0]
    cells = [cell.sum().item() for row in density.chunk(3) for cell in row.chunk(3, dim=1)]
    return {"count": count(path, model, scale=1).count, "grid": cells}


@contextmanager
def record_optimizers():
    """Record each optimizer's step count and, before its first step, its parameters and state."""
    step_counts, checksums = {}, []

    def record_step(optimizer, *_):
        if optimizer not in step_counts:
            for group in optimizer.param_groups:
                for parameter in group["params"]:
                    state = sorted(optimizer.state.get(parameter, {}).values(), key=compute_crc)
                    checksums.append(f"{compute_crc(parameter, *state):08x}")
        step_counts[optimizer] = step_counts.get(optimizer, 0) + 1

    with register_optimizer_step_pre_hook(record_step):
        yield step_counts, checksums


def compute_crc(*tensors):
    return zlib.crc32(b"".join(tensor.detach().numpy().tobytes() for tensor in tensors))


def assert_counts_equal(actual, expected):
    tolerance = 1e-4 * sum(map(abs, expected["grid"]))
    assert actual["count"] == pytest.approx(expected["count"], abs=tolerance)
    assert actual["grid"] == pytest.approx(expected["grid"], abs=tolerance)


@pytest.fixture(autouse=True)
def use_cpu_in_fp32(monkeypatch):
    monkeypatch.setenv("ACM_LITE_DEVICE", "cpu")
    monkeypatch.setenv("ACM_LITE_PRECISION", "fp32")


@pytest.fixture(scope="module")
def expected():
    return json.loads((FIXTURES / "expected.json").read_bytes())


@pytest.mark.parametrize("name", [*WEIGHTS, *RUNS])
def test_stored_weights_give_the_stored_counts(name, expected, tmp_path):
    model = load_model(extract_fixture(name, tmp_path))
    assert_counts_equal(compute_counts(model, tmp_path), expected[name])


def test_provenance_is_kept(tmp_path):
    directory = extract_fixture("run-fine-tuning", tmp_path)
    info = load_model(directory).info
    assert info["curve"] == json.loads((directory / "curve.json").read_bytes())
    assert info["validation"] == info["curve"][0]
    assert (info["model"], info["dataset"], info["steps"]) == ("acm-lite", "folder", 103)


@pytest.mark.parametrize("name", INTERRUPTED_RUNS)
def test_interrupted_run_resumes(name, expected, tmp_path):
    directory = extract_fixture(name, tmp_path)
    stored_curve = json.loads((directory / "curve.json").read_bytes())

    with record_optimizers() as (step_counts, checksums):
        model = train_run(name, tmp_path)

    assert sorted(checksums) == expected[name]["optimizer_checksums"].split()
    assert set(step_counts.values()) == {RUNS[name]["steps"] - expected[name]["step"]}
    curve = json.loads((directory / "curve.json").read_bytes())
    assert curve[:-1] == stored_curve
    assert curve[-1]["step"] == RUNS[name]["steps"]
    assert model.info["curve"] == curve
    assert not (directory / "checkpoint.pt").exists()
    saved = load_model(directory)
    assert_counts_equal(compute_counts(saved, tmp_path), compute_counts(model, tmp_path))


def test_finished_run_returns_its_weights_without_training(expected, tmp_path):
    directory = extract_fixture("run-finished", tmp_path)
    stored_weights = (directory / "model.safetensors").read_bytes()

    with record_optimizers() as (step_counts, _):
        model = train_run("run-finished", tmp_path)

    assert not step_counts
    assert (directory / "model.safetensors").read_bytes() == stored_weights
    assert_counts_equal(compute_counts(model, tmp_path), expected["run-finished"])


@pytest.mark.parametrize("name", ["run-tuned", "run-finished"])
@pytest.mark.parametrize("setting", [{"seed": 1}, {"crop": 32}, {"steps": 200}], ids=str)
def test_run_with_other_settings_is_refused(name, setting, tmp_path):
    directory = extract_fixture(name, tmp_path)
    stored_weights = (directory / "model.safetensors").read_bytes()
    with pytest.raises(FileExistsError, match=next(iter(setting))):
        train_run(name, tmp_path, **setting)
    assert (directory / "model.safetensors").read_bytes() == stored_weights
