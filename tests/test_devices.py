import numpy as np
import pytest
import torch
from click.testing import CliRunner
from small_data import SmallNetwork, make_scenes

from acm_lite import build_model, count, evaluate, train
from acm_lite.cli import main
from acm_lite.devices import select_device, select_dtype
from acm_lite.training import RECIPES
from acm_lite.training.cache import ImageCache
from acm_lite.training.recipes import configure_recipe
from acm_lite.training.sampling import Source
from acm_lite.training.trainer import Trainer

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")


@pytest.fixture
def two_cards(monkeypatch):
    """An A100 and a T4."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda d: [(8, 0), (7, 5)][d.index])
    monkeypatch.delenv("ACM_LITE_PRECISION", raising=False)
    monkeypatch.delenv("ACM_LITE_DEVICE", raising=False)


def test_the_argument_overrides_the_variable(two_cards, monkeypatch):
    assert select_device() == torch.device("cuda")
    monkeypatch.setenv("ACM_LITE_DEVICE", "cuda:1")
    assert select_device() == select_device("auto") == torch.device("cuda:1")
    assert select_device("CPU") == torch.device("cpu")
    with pytest.raises(ValueError, match=r"\(cuda, cuda:0, cuda:1, .*cpu\), got 'cuda:2'"):
        select_device("cuda:2")


def test_the_selected_card_decides_the_precision(two_cards):
    dtypes = [select_dtype(select_device(name)) for name in ("cuda:0", "cuda:1")]
    assert dtypes == [torch.bfloat16, torch.float16]


@pytest.mark.parametrize(
    "command", ["count a.jpg", "evaluate --dataset synthetic", "train --dataset synthetic --out x"]
)
def test_an_absent_device_is_a_one_line_error(command):
    run = CliRunner().invoke
    for result in (
        run(main, [*command.split(), "--device", "cuda:77"]),
        run(main, command.split(), env={"ACM_LITE_DEVICE": "cuda:77"}),
    ):
        [line] = result.stderr.splitlines()
        assert (result.exit_code, line.endswith("got 'cuda:77'")) == (1, True)


@needs_cuda
@pytest.mark.parametrize("precision", ["", "fp16"])
@pytest.mark.parametrize("name", ["cafn", "acm-lite", "acm-cnn", "own"])
def test_cuda_trains_weights_that_count_the_same_on_a_cpu(name, precision, tmp_path, monkeypatch):
    monkeypatch.setenv("ACM_LITE_PRECISION", precision)
    start, state = SmallNetwork() if name == "own" else name, torch.cuda.get_rng_state()
    model = train(start, make_scenes(), tmp_path, steps=200, crop=64, shake=0.05, progress=False)
    assert next(model.parameters()).is_cuda
    assert torch.equal(torch.cuda.get_rng_state(), state)
    assert model.info["curve"][-1]["loss"] < model.info["curve"][0]["loss"]
    on_cuda = evaluate(model, make_scenes(5)).predicted
    monkeypatch.setenv("ACM_LITE_PRECISION", "fp32")
    on_cpu = evaluate(model, make_scenes(5), device="cpu").predicted
    np.testing.assert_allclose(on_cuda, on_cpu, rtol=0.03, atol=0.5)


@needs_cuda
@pytest.mark.parametrize("spills", [False, True])
@pytest.mark.parametrize("name", ["cafn", "acm-lite", "acm-cnn-light"])
def test_cuda_steps_do_not_synchronize(name, spills, monkeypatch):
    monkeypatch.setenv("ACM_LITE_PRECISION", "bf16")
    model = build_model(name, pretrained=False).cuda()
    recipe = configure_recipe(RECIPES["tuned"], model, {"degrade": 0.5})
    cache, trainer = ImageCache(model.device), Trainer(model, recipe)
    cache.device_bytes *= not spills
    sampler = recipe.sampler([Source(make_scenes(9), 1)], recipe, model.stride, cache)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [
            trainer.train_step(sampler.sample_batch(np.random.default_rng(i))) for i in range(3)
        ]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(losses).isfinite().all()
    assert {image.pixels.is_cpu for image in cache.images.values()} == {spills}


@needs_cuda
def test_cuda_counts_a_large_image_as_a_cpu_does():
    image = make_scenes(9)[8].image.repeat(1, 20, 20)
    assert count(image, device="cuda").count == pytest.approx(
        count(image, device="cpu").count, rel=0.03
    )
