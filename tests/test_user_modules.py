"""A user's own module, loss, optimizer and samples."""

import re
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from small_data import QUICK, SmallNetwork, have_equal_weights, make_scenes
from torch import nn

from acm_lite import Sample, build_model, count, evaluate, load_model, train
from acm_lite.training import LOSSES
from acm_lite.training.trainer import Trainer

SAMPLES = list(make_scenes(4))


def build_network(**options):
    torch.manual_seed(0)
    return SmallNetwork(**options)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_module_learns_with_every_loss(loss, tmp_path):
    module, samples = build_network(), list(make_scenes(45))
    settings = QUICK | {"batch": 4, "crop": 64, "learning_rate": 0.01}
    model = train(module, samples[:30], tmp_path, steps=90, loss=loss, **settings)
    counts = np.array([sample.people for sample in samples])
    constant_mae = np.abs(counts[30:] - counts[:30].mean()).mean()
    assert evaluate(model, samples[30:], details=False).mae < 0.7 * constant_mae
    assert type(model) is SmallNetwork
    assert have_equal_weights(module, build_network())
    assert have_equal_weights(load_model(tmp_path, into=module), model)
    assert module.info["recipe"]["loss"] == loss


def test_its_weights_need_its_class(tmp_path):
    train(build_network(), SAMPLES, tmp_path, steps=1, **QUICK)
    with pytest.raises(ValueError, match=r"SmallNetwork.*into=module"):
        load_model(tmp_path)
    with pytest.raises(
        ValueError, match=r"do not fit the model: body.0.bias is \[12\] in the file"
    ):
        load_model(tmp_path, into=SmallNetwork(width=5))


def test_it_gets_normalised_images_and_its_output_is_the_count(monkeypatch):
    monkeypatch.setenv("ACM_LITE_PRECISION", "fp32")
    module, image = build_network().eval(), SAMPLES[0].image[:, :60, :92]
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = module(((image / 255 - mean) / std)[None]).sum().item()
    assert count(image, module).count == pytest.approx(expected, rel=1e-5)


class EncoderDecoder(nn.Conv2d):
    def forward(self, images):
        deep = nn.functional.interpolate(nn.functional.avg_pool2d(images, 16), scale_factor=16)
        return super().forward(images + deep)


class ViewUser(nn.Conv2d):
    def forward(self, images):
        return super().forward(images) + images.view(len(images), -1).mean()


@pytest.mark.parametrize(
    "module", [ViewUser(3, 1, 1), EncoderDecoder(3, 1, 1), nn.Conv2d(3, 1, 7, stride=2)], ids=repr
)
def test_modules_with_demands_on_the_size_work_at_any_size(module, tmp_path):
    model = train(module, SAMPLES, tmp_path, steps=1, **QUICK)
    prediction = count(SAMPLES[0].image[:, :37, :53], model)
    assert prediction.density.shape == (37, 53)
    assert prediction.density.sum() == pytest.approx(prediction.count, abs=1e-2)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Conv2d(1, 1, 1), "to take images"),
        (nn.Conv2d(3, 2, 1), r"got \(2, 2, 128, 128\)"),
        (nn.Conv2d(3, 1, 1).requires_grad_(False), "requires_grad=True"),
    ],
)
def test_an_unsuitable_module_is_named(module, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train(module, SAMPLES, tmp_path, steps=1)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "at least one image"),
        (iter(SAMPLES), "sequence of Sample"),
        ([SAMPLES[0][1:3]], "at index 0"),
        ([SAMPLES[0], Sample("far", SAMPLES[0].image, [[900, 5]], None)], r"sample 1 \(far\)"),
    ],
)
def test_unsuitable_samples_are_named(samples, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train("mcnn", samples, tmp_path, steps=1)


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_frozen_layers_keep_their_weights_and_statistics(recipe, tmp_path):
    module = build_network()
    module.stem.requires_grad_(False)
    model = train(module, SAMPLES, tmp_path, steps=3, recipe=recipe, shake=0.1, progress=False)
    assert have_equal_weights(model.stem, module.stem)
    assert not have_equal_weights(model.head, module.head)


def test_an_edited_model_keeps_its_edits(tmp_path):
    edited = build_model("mcnn")
    edited.network.columns[0][2] = nn.GELU()
    edited.network.fuse.requires_grad_(False)
    model = train(edited, SAMPLES, tmp_path, steps=2, **QUICK)
    assert isinstance(model.network.columns[0][2], nn.GELU)
    assert have_equal_weights(model.network.fuse, edited.network.fuse)
    with pytest.raises(ValueError, match="into=module"):  # rebuilt by name, it would have a ReLU
        load_model(tmp_path)
    assert have_equal_weights(load_model(tmp_path, into=edited), model)
    with pytest.raises(ValueError, match="dilations to be given to build_model"):
        train(edited, SAMPLES, tmp_path, steps=2, options={"dilations": (1, 1, 1)})


def test_the_users_loss_optimizer_and_scheduler_are_used(tmp_path):
    calls = []

    def count_loss(predicted, target, points):
        calls.append((target.sum(dim=(1, 2, 3)), points))
        return predicted.sum()

    def set_rate(optimizer, progress):
        optimizer.param_groups[0]["lr"] = 0.5 * (progress == 0.5)

    module = build_network()
    sgd = partial(torch.optim.SGD, lr=9)
    parts = {"loss": count_loss, "optimizer": sgd, "scheduler": set_rate}
    model = train(module, SAMPLES, tmp_path, steps=2, average=0, on_heads=1, **parts, **QUICK)
    before, after = (nn.utils.parameters_to_vector(m.parameters()) for m in (module, model))
    assert torch.dist(before, after).item() == pytest.approx(0.5, rel=1e-3)  # one clipped step
    counts, points = calls[-1]
    assert counts.tolist() == pytest.approx([len(heads) for heads in points], abs=1e-4)
    assert torch.cat(points).max() <= 32 / 4


@pytest.mark.parametrize(
    ("loss", "message"),
    [(lambda p, t: p - t, "scalar"), (lambda p, t: (p - t).sum().detach(), "gradient")],
)
def test_an_unsuitable_loss_is_named(loss, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train(build_network(), SAMPLES, tmp_path, steps=1, loss=loss, **QUICK)


def test_it_resumes_exactly_even_if_it_is_built_again(tmp_path, monkeypatch):
    parts = {"loss": nn.L1Loss(), "optimizer": torch.optim.AdamW, "degrade": 0.5}
    run = partial(train, dataset=SAMPLES, steps=6, **parts, **QUICK)
    unbroken, train_step = run(build_network(), out=tmp_path / "unbroken"), Trainer.train_step

    def interrupt_third_step(self, batch):
        if self.step == 2:
            signal.raise_signal(signal.SIGINT)
        return train_step(self, batch)

    monkeypatch.setattr(Trainer, "train_step", interrupt_third_step)
    with pytest.raises(KeyboardInterrupt):
        run(build_network(), out=tmp_path / "resumed")
    with pytest.warns(UserWarning, match="own weights"):
        assert have_equal_weights(run(SmallNetwork(), out=tmp_path / "resumed"), unbroken)


@pytest.mark.parametrize(
    ("change", "key"),
    [
        (lambda: {"model": build_network(width=8)}, "layers"),
        (lambda: {"model": build_network(gain=0.1)}, "layers"),
        (lambda: {"model": SmallNetwork()}, "starting_weights"),
        (lambda: {"dataset": [s._replace(image=255 - s.image) for s in SAMPLES]}, "data"),
        (lambda: {"dataset": [s._replace(points=s.points * 0.9) for s in SAMPLES]}, "data"),
        (lambda: {"loss": lambda p, t: ((p - t) ** 4).sum()}, "loss"),
        (lambda: {"optimizer": partial(torch.optim.SGD, lr=0.2)}, "optimizer"),
        (lambda: {"scheduler": lambda optimizer, progress: None}, "optimizer"),
    ],
)
def test_a_run_directory_is_not_reused_after_a_change(change, key, tmp_path):
    parts = {
        "loss": lambda p, t: ((p - t) ** 2).sum(),
        "optimizer": partial(torch.optim.SGD, lr=0.1),
    }
    run = partial(
        train, model=build_network(), dataset=SAMPLES, out=tmp_path, steps=1, **parts, **QUICK
    )
    assert have_equal_weights(run(), run())
    with pytest.raises(FileExistsError, match=f"{key} is"):
        run(**change())


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parent.parent / "docs" / "training.md").read_text()
    code = re.search(r"## Your own network.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    assert "steps=1000" in code
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(code.replace("steps=1000", "steps=3"), namespace)
    assert have_equal_weights(namespace["model"], namespace["loaded"])
