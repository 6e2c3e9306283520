import errno
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from small_data import QUICK, have_equal_weights, make_scenes

from acm_lite import build_model, evaluate, load_dataset, load_model, train
from acm_lite.cli import main
from acm_lite.training import RECIPES, TrainingFailed, loop
from acm_lite.training.cache import ImageCache
from acm_lite.training.optimizers import add_weight_noise, orthogonalize
from acm_lite.training.recipes import configure_recipe
from acm_lite.training.run_directory import Budget, RunDirectory
from acm_lite.training.sampling import Source
from acm_lite.training.sources import build_sources
from acm_lite.training.trainer import Trainer


def zero_some_bytes(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 64] = bytes(64)
    path.write_bytes(content)


def test_it_learns_and_returns_what_it_saved(tmp_path):
    data, seen = make_scenes(), []
    model = train(
        "mcnn",
        data,
        tmp_path,
        steps=250,
        on_validation=lambda c: seen.append(len(c)),
        **QUICK | {"batch": 4},
    )
    unseen = make_scenes(50)[30:]
    always_the_mean = np.abs(np.mean(data.counts) - np.array(unseen.counts)).mean()
    assert evaluate(model, unseen).mae < 0.6 * always_the_mean
    assert have_equal_weights(model, load_model(tmp_path))
    assert {path.name for path in tmp_path.glob("[!.]*.*")} == {
        "steps.csv",
        "config.json",
        "curve.json",
        "model.safetensors",
    }
    curve = json.loads((tmp_path / "curve.json").read_text())
    assert ([point["step"] for point in curve], seen) == ([100, 200, 250], [1, 2, 3])
    best = min(curve, key=lambda point: point["grid_error"])
    assert evaluate(model, data.hold_out()[1]).mae == pytest.approx(best["mae"], abs=1e-3)
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["seed"], config["versions"]["torch"][:4]) == (0, torch.__version__[:4])
    assert (model.config.n, model.config.size) == (5, (0.4, 0.3))  # a mean count under 40


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_both_recipes_move_all_three_networks(recipe, tmp_path):
    start = build_model("acm-cnn-light", pretrained=False)
    before = {name: weight.clone() for name, weight in start.named_parameters()}
    model = train(start, make_scenes(4), tmp_path, steps=3, recipe=recipe, progress=False)
    moved = {
        name.split(".")[0]
        for name, w in model.named_parameters()
        if not torch.equal(w.cpu(), before[name])
    }
    assert moved == {"coarse", "fine", "smooth"}
    assert all(torch.equal(weight, before[name]) for name, weight in start.named_parameters())


def test_orthogonalization_evens_out_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(
        orthogonalize(torch.randn(1, 40, 12) * torch.linspace(0.1, 2, 12))
    )
    assert 0.6 < values.min() <= values.max() < 1.3


@pytest.mark.parametrize("shake", [0, 0.1])
def test_ctrl_c_keeps_the_work_and_the_run_ends_as_an_unbroken_one(shake, tmp_path, monkeypatch):
    run = partial(train, "cafn", make_scenes(4), steps=8, shake=shake, **QUICK)
    unbroken, step = run(out=tmp_path / "whole"), Trainer.train_step
    steps = []

    def interrupted(self, *batch):
        steps.append(self.step)
        if self.step == 2:
            signal.raise_signal(signal.SIGINT)
        return step(self, *batch)

    monkeypatch.setattr(Trainer, "train_step", interrupted)
    with pytest.raises(KeyboardInterrupt, match="resumes"):
        run(out=tmp_path / "broken")
    assert load_model(tmp_path / "broken").name == "cafn"
    assert have_equal_weights(run(out=tmp_path / "broken"), unbroken)
    assert have_equal_weights(
        run(out=tmp_path / "broken"), unbroken
    )  # finished: nothing more to do
    assert steps == list(range(8))


SCRIPT = """
import sys
from acm_lite import train
from acm_lite.training import loop
loop.CHECKPOINT_SECONDS = 0
model = train("mcnn", "synthetic", sys.argv[1], steps=int(sys.argv[2]), crop=32, batch=1,
              validation_images=1, device="cpu")
print(f"weights {sum(p.double().sum().item() for p in model.parameters())!r}\\n", end="")
"""


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    def command(directory):
        return [sys.executable, "-c", SCRIPT, tmp_path / directory, "25"]

    with subprocess.Popen(command("killed")) as process:
        while process.poll() is None and not (tmp_path / "killed/model.safetensors").exists():
            time.sleep(0.01)
        process.kill()
    assert (tmp_path / "killed/checkpoint.pt").exists()
    subprocess.run(command("killed"), check=True)
    unbroken = train(
        "mcnn",
        "synthetic",
        tmp_path / "whole",
        steps=25,
        validation_images=1,
        **QUICK | {"batch": 1},
    )
    assert have_equal_weights(load_model(tmp_path / "killed"), unbroken)


def run_under_torchrun(*arguments):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    done = subprocess.run(
        [*torchrun, *loopback, *arguments],
        env=environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.slow
def test_the_command_takes_n_under_torchrun(tmp_path):
    separator = ["--"] if sys.version_info < (3, 14) else []
    command = "acm_lite train --model mcnn --dataset synthetic --steps 1 --validation-images 1"
    options = ["--n", "3", "--device", "cpu", "--out", tmp_path]
    lines = run_under_torchrun("-m", *separator, *command.split(), *options)
    assert lines[-1:] == [str(tmp_path / "model.safetensors")]
    assert load_model(tmp_path).config.n == 3


USER_SCRIPT = """
import sys
sys.path.insert(0, sys.argv[2])
from small_data import QUICK, SmallNetwork, make_scenes
from acm_lite import train
import torch
torch.seed()
module = SmallNetwork()
module.unused = torch.nn.Conv2d(2, 2, 1)
model = train(module, list(make_scenes(4)), sys.argv[1], steps=3, **QUICK)
print(f"weights {sum(p.double().sum().item() for p in model.parameters())!r}\\n", end="")
"""


@pytest.mark.slow
def test_a_users_module_trains_under_torchrun(tmp_path):
    (tmp_path / "script.py").write_text(USER_SCRIPT)
    lines = run_under_torchrun(tmp_path / "script.py", tmp_path / "run", Path(__file__).parent)
    first, second = (line for line in lines if line.startswith("weights"))
    assert first == second


def test_two_processes_under_torchrun_agree(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    lines = run_under_torchrun(tmp_path / "script.py", tmp_path / "run", "4")
    first, second = (line for line in lines if line.startswith("weights"))
    assert first == second
    together = load_model(tmp_path / "run")
    alone = train(
        "mcnn",
        "synthetic",
        tmp_path / "alone",
        steps=4,
        validation_images=1,
        **QUICK | {"batch": 1},
    )
    assert together.info["processes"] == 2
    assert not have_equal_weights(together, alone)  # the second process brought patches of its own


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    run, syncs = partial(train, "mcnn", make_scenes(4), steps=6, **QUICK), iter(range(9))

    def fsync(_):
        if next(syncs, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space"):
            run(out=tmp_path / "full")
    assert not list((tmp_path / "full").glob(".*.part"))
    assert torch.load(tmp_path / "full/checkpoint.pt")["step"] == 3
    assert have_equal_weights(run(out=tmp_path / "full"), run(out=tmp_path / "unbroken"))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"steps": 2}, "steps"),
        ({"learning_rate": 0.1}, "learning_rate"),
        ({"dataset": make_scenes(5)}, "data"),
    ],
)
def test_another_configuration_never_overwrites_a_run(change, named, tmp_path):
    arguments = {"model": "mcnn", "dataset": make_scenes(4), "out": tmp_path, "steps": 1} | QUICK
    train(**arguments)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    with pytest.raises(FileExistsError, match=named):
        train(**arguments | change)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


@pytest.mark.parametrize("setting", [{"shake": 0.1}, {"by_crowd": 0}])
def test_a_setting_reaches_the_loop_and_the_run_directory(setting, tmp_path):
    run = partial(train, "cafn", make_scenes(8), steps=6, **QUICK)
    changed = run(out=tmp_path / "changed", **setting)
    assert setting.items() <= changed.info["recipe"].items()
    assert not have_equal_weights(changed, run(out=tmp_path / "plain"))


def test_part_a_is_mixed_into_ucf_without_the_photos_they_share(real_data):
    ucf, part_b = (load_dataset(n, "train", real_data) for n in ("ucf-cc-50", "shanghaitech-b"))
    beside_ucf, beside_b = (
        {
            e.name
            for e in build_sources(d, {"shanghaitech-a": 0.3}, real_data, 64)[1].dataset.entries
        }
        for d in (ucf, part_b)
    )
    shared = {f"train_IMG_{n}" for n in (21, 118, 134, 283, 287, 294, 297)}
    assert beside_ucf == beside_b - shared != beside_b


def test_a_longer_average_stays_nearer_the_start(tmp_path):
    start, moved = build_model("mcnn"), []
    for average in 0, 1:
        model = train(
            start, make_scenes(4), tmp_path / str(average), steps=9, average=average, **QUICK
        )
        moved.append(torch.dist(model.network.fuse.weight, start.network.fuse.weight))
    assert 0 < moved[1] < 0.7 * moved[0]


def test_a_budget_in_minutes_ends_the_run(tmp_path):
    curve = train("mcnn", make_scenes(4), tmp_path, minutes=0.01, **QUICK).info["curve"]
    assert curve[-1]["seconds"] >= 0.6
    assert all(point["seconds"] < 0.6 for point in curve[:-1])


def test_a_nan_loss_is_diagnosed(tmp_path):
    with pytest.raises(TrainingFailed, match="lower learning rate"):
        train("mcnn", make_scenes(4), tmp_path, steps=50, learning_rate=1e30, **QUICK)


def test_a_dead_network_is_diagnosed(tmp_path):
    dead = build_model("mcnn")
    for column in dead.network.columns:
        column[0].bias.data.fill_(-1e4)
    with pytest.raises(TrainingFailed, match="constant output"):
        train(dead, make_scenes(4), tmp_path, steps=100, **QUICK)


def test_fine_tuning_starts_from_shipped_weights(tmp_path):
    tuned = train(init="cafn", dataset=make_scenes(4), out=tmp_path, steps=1, **QUICK)
    pairs = zip(tuned.parameters(), load_model("cafn").parameters(), strict=True)
    assert 0 < max((a - b).abs().max() for a, b in pairs) < 1e-3


def test_a_model_is_scored_on_the_fold_that_it_left_out(real_data, tmp_path):
    data = load_dataset("ucf-cc-50", "train", real_data, fold=3)
    model = train("crowdnet-shallow", data, tmp_path, steps=1, validation_images=1, **QUICK)
    model = train(
        model, "ucf-cc-50", tmp_path / "more", root=real_data, steps=1, validation_images=1, **QUICK
    )
    model = train(model, make_scenes(4), tmp_path / "elsewhere", steps=1, **QUICK)
    with pytest.raises(ValueError, match="expected fold 3, got 0"):
        train(model, "ucf-cc-50", tmp_path / "leak", root=real_data, fold=0, steps=1)
    with pytest.raises(ValueError, match="expected fold 3 of ucf-cc-50, got 0"):
        evaluate(model, "ucf-cc-50", root=real_data, fold=0)
    with pytest.raises(ValueError, match="expected fold 3 of ucf-cc-50, got 1"):
        evaluate(model, load_dataset("ucf-cc-50", "test", real_data, fold=1))
    scored = evaluate(model, "ucf-cc-50", root=real_data, scale=0.25, details=False).names
    assert len(scored) == 10
    assert not set(scored) & {entry.name for entry in data.entries}


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
@pytest.mark.parametrize("name", ["shanghaitech-a", "shanghaitech-b", "mall"])
def test_it_trains_on_the_real_benchmarks(name, recipe, real_data, tmp_path):
    model = train(
        "crowdnet-shallow",
        name,
        tmp_path,
        root=real_data,
        steps=2,
        recipe=recipe,
        validation_images=1,
        progress=False,
    )
    assert model.config.n == (5 if name == "mall" else 1)
    assert model.info["curve"][-1]["loss"] > 0


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"minutes": 1}, "not both"),
        ({"steps": 0}, "steps"),
        ({"recipe": "best"}, "'tuned' or 'paper'"),
        ({"model": "cafm"}, "one of acm-lite"),
        ({"init": "cafn"}, "holds cafn, not mcnn"),
        ({"recipe": "paper", "batch": 4}, "no setting batch"),
        ({"recipe": "paper", "crop": 64}, "no setting crop"),
        ({"recipe": "paper", "zoom": (1, 2)}, "no setting zoom"),
        ({"patch_count": 9}, "no setting patch_count"),
        ({"loss": "l7"}, "bayesian"),
        ({"optimizer": "sgd"}, "optimizer to be a function"),
        ({"optimizer": torch.optim.SGD, "learning_rate": 0.1}, "got both"),
        ({"mix": {"textures": {0.1}}}, "numbers"),
        ({"device": "cuda:77"}, "cuda:77"),
        ({"zoom": 1.5}, "zoom"),
        ({"on_heads": 50}, "on_heads to be a share"),
        ({"shake": 15}, "shake to be a share"),
        ({"by_crowd": "no"}, "by_crowd to be a share"),
        ({"average": -0.1}, "average to be a share"),
        ({"device": "cpu:x"}, "device"),
        ({"epochs": 3}, "'epochs'"),
        ({"mix": {"textures": 1}}, "less than 1"),
        ({"mix": {"phantoms": 0.1}}, "trained weights"),
        ({"device": "tpu"}, "device"),
        ({"dataset": make_scenes(1)}, "at least 2 images"),
        ({"dataset": replace(make_scenes(4), split="test")}, "training split"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(mistake, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train(
            **{"model": "mcnn", "dataset": make_scenes(4), "out": tmp_path / "run", "steps": 1}
            | mistake
        )
    assert not (tmp_path / "run").exists()


def test_the_papers_slow_start_is_not_taken_for_a_dead_network(tmp_path):
    model = train("cafn", make_scenes(), tmp_path, steps=100, recipe="paper", progress=False)
    assert model.info["validation"]["step"] == 100


def test_a_run_resumes_in_fp16(tmp_path, monkeypatch):
    def stop(curve):
        raise KeyboardInterrupt

    run = partial(train, "crowdnet-shallow", make_scenes(4), tmp_path, steps=102, **QUICK)
    with pytest.raises(KeyboardInterrupt):
        run(on_validation=stop)
    monkeypatch.setenv("ACM_LITE_PRECISION", "fp16")
    assert [point["step"] for point in run().info["curve"]] == [100, 102]


def test_a_moved_point_makes_another_run(tmp_path):
    for name in "ab":
        Image.new("RGB", (40, 40)).save(tmp_path / f"{name}.png")
        (tmp_path / f"{name}.csv").write_text("x,y\n10,20\n")
    run = partial(train, "mcnn", "folder", tmp_path / "run", root=tmp_path, steps=1, **QUICK)
    run()
    assert run().info["validation"]["step"] == 1
    (tmp_path / "a.csv").write_text("x,y\n20,10\n")
    with pytest.raises(FileExistsError, match="data"):
        run()


@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_bytes(b"PK"), zero_some_bytes]
)
def test_a_run_without_an_intact_checkpoint_is_neither_finished_nor_overwritten(
    damage, tmp_path, monkeypatch
):
    run = partial(
        train, "mcnn", make_scenes(4), tmp_path, steps=np.int64(9), seed=np.int64(1), **QUICK
    )
    with monkeypatch.context() as patch:
        patch.setattr(loop, "seed_generators", lambda *_: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            run()
    damage(tmp_path / "checkpoint.pt")
    with pytest.raises(ValueError, match="damaged or missing"):
        run()


@given(amount=st.floats(0.01, 1), deviation=st.floats(0.01, 10))
def test_weight_noise_is_proportional_and_is_removed(amount, deviation):
    torch.manual_seed(0)
    before = torch.linspace(-deviation, deviation, 10_000).reshape(100, 100)
    weight = torch.nn.Parameter(before.clone())
    with add_weight_noise([weight], amount):
        assert (weight.data - before).std() / before.std() == pytest.approx(amount, rel=0.05)
    assert torch.equal(weight, before)


@pytest.mark.parametrize(("image_count", "step"), [(49, 2), (50, 1)])
def test_the_mae_helps_select_weights_on_many_validation_images(image_count, step, tmp_path):
    trainer = Trainer(build_model("mcnn"), RECIPES["tuned"])
    run = loop.TrainingLoop(
        trainer, None, make_scenes(image_count), Budget(2, None), RunDirectory(tmp_path), 0
    )
    run.curve = [
        {"step": 1, "mae": 1.3, "grid_error": 6.7},
        {"step": 2, "mae": 2.0, "grid_error": 6.6},
    ]
    assert run.select_point()["step"] == step


def test_a_slow_first_step_and_validation_do_not_use_the_budget(tmp_path, monkeypatch):
    clock, train_step, validate = [0.0], Trainer.train_step, loop.TrainingLoop.validate

    def run_timed_step(self, batch):
        clock[0] += 0.125 if self.step else 7
        return train_step(self, batch)

    def validate_slowly(self):
        clock[0] += 22
        validate(self)

    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(Trainer, "train_step", run_timed_step)
    monkeypatch.setattr(loop.TrainingLoop, "validate", validate_slowly)
    model = train("crowdnet-shallow", make_scenes(4), tmp_path, minutes=0.25, **QUICK)
    assert [point["step"] for point in model.info["curve"]] == [100, 121]


def test_the_callers_random_state_is_kept(tmp_path):
    state = torch.manual_seed(5).get_state()
    train("mcnn", make_scenes(4), tmp_path, steps=2, degrade=1.0, **QUICK)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_second_run_cannot_enter_a_directory_that_is_in_use(tmp_path):
    run = partial(train, "mcnn", make_scenes(4), tmp_path, steps=2, **QUICK)

    def start_second_run(curve):
        with pytest.raises(FileExistsError, match="another run is training"):
            run()

    assert have_equal_weights(run(on_validation=start_second_run), run())


def test_every_step_is_logged_once_across_a_kill(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = partial(train, "crowdnet-shallow", make_scenes(4), tmp_path, steps=103, **QUICK)
    with pytest.raises(ZeroDivisionError):
        run(on_validation=lambda curve: 1 / 0)
    with (tmp_path / "steps.csv").open("a") as file:
        file.write("101,9,9\n102,9")  # written after the checkpoint
    run()
    steps, losses, rates = np.loadtxt(tmp_path / "steps.csv", delimiter=",", skiprows=1).T
    assert steps.tolist() == list(range(1, 104))
    assert (rates[0], rates[19]) == pytest.approx((3e-3 / 20, 3e-3))
    scalars = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss")
    assert [scalar.value for scalar in scalars] == pytest.approx(losses, rel=1e-4)


def test_seeds_give_a_run_each_and_their_spread(tmp_path):
    command = "train --model crowdnet-shallow --dataset synthetic --seeds 0 1 2 --steps 1 --batch 1"
    options = ["--validation-images", "1", "--loss", "bayesian", "--out", str(tmp_path)]
    result = CliRunner().invoke(main, [*command.split(), *options])
    infos = [load_model(tmp_path / f"seed-{seed}").info for seed in range(3)]
    assert [(info["seed"], info["recipe"]["loss"]) for info in infos] == [
        (seed, "bayesian") for seed in range(3)
    ]
    maes = [info["validation"]["mae"] for info in infos]
    expected = f"mean {np.mean(maes):.2f}, standard deviation {np.std(maes, ddof=1):.2f}"
    assert result.stdout.splitlines()[-1].endswith(expected)


def test_the_paper_recipe_removes_the_softplus_of_an_untrained_model_only(tmp_path):
    run = partial(train, dataset=make_scenes(4), steps=1, recipe="paper", progress=False)
    assert not run(build_model("cafn"), out=tmp_path / "untrained").config.softplus
    assert run(load_model("cafn"), out=tmp_path / "trained").config.softplus


@pytest.mark.parametrize("pretrained", [False, True])
def test_depthwise_filters_are_frozen_only_if_they_are_learned(pretrained, tmp_path):
    start = build_model("acm-lite", pretrained)
    model = train(start, make_scenes(4), tmp_path, steps=2, **QUICK)
    before, after = (m.network.backbone.stages_0.blocks[0].conv_dw.weight for m in (start, model))
    assert torch.equal(before, after) == pretrained
    assert all(weight.requires_grad for weight in model.parameters())


def test_local_rank_alone_does_not_start_a_process_group(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    assert train("mcnn", make_scenes(4), tmp_path, steps=1, **QUICK).info["processes"] == 1


@pytest.mark.parametrize(
    ("name", "recipe", "loss"),
    [
        ("acm-lite", "tuned", None),
        ("acm-cnn-light", "tuned", None),
        ("acm-cnn-light", "paper", None),
        ("cafn", "tuned", "bayesian"),
        ("cafn", "tuned", "dm-count"),
    ],
)
def test_a_step_never_reads_a_value_from_the_device(name, recipe, loss, monkeypatch):
    """A meta tensor has no values, so .item(), .tolist(), .nonzero() and bool() raise on it."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch.amp, "GradScaler", partial(scale_on_cpu, torch.amp.GradScaler))
    model = build_model(name, pretrained=False, blank=recipe == "paper").to("meta")
    settings = {"crop": 64, "batch": 2, "degrade": 1.0, "shake": 0.1} if recipe == "tuned" else {}
    recipe = configure_recipe(RECIPES[recipe], model, settings, loss)
    sources = [Source(make_scenes(4), 1)]
    sampler = recipe.sampler(sources, recipe, model.stride, ImageCache(model.device))
    loss = Trainer(model, recipe).train_step(sampler.sample_batch(np.random.default_rng(0)))
    assert loss.is_meta


def scale_on_cpu(scaler_class, device, **options):
    return scaler_class("cpu", **options)
