import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from acm_lite import count, evaluate
from acm_lite.cli import main
from acm_lite.data import Dataset
from acm_lite.data.dataset import Entry
from acm_lite.data.synthetic import synthetic_scene
from acm_lite.evaluation import Evaluation
from acm_lite.metrics import bootstrap_interval


def test_the_figures_by_hand():
    result = Evaluation(
        list("abc"), np.array([10, 20, 30]), np.array([13, 16, 30]), np.zeros(3), ["x", "y", "y"]
    )
    assert (result.mae, result.rmse, result.bias) == pytest.approx((7 / 3, (25 / 3) ** 0.5, -1 / 3))
    assert result.summary()["scenes"] == {"x": 3, "y": 2}
    assert result.summary()["scene_mae"] == 2.5


def test_the_interval_is_about_two_standard_errors_each_way():
    values = np.random.default_rng(1).normal(50, 10, 400)
    assert bootstrap_interval(values) == pytest.approx(values.mean() + np.array([-1, 1]), abs=0.15)


def test_only_the_region_is_scored():
    scene = synthetic_scene(200, 3)
    left = torch.zeros(384, 512, dtype=torch.bool)
    left[:, :256] = True
    truth = int((scene.points[:, 0] < 256).sum())
    result = evaluate(
        "acm-lite", Dataset("half", "test", (Entry("s", truth, partial(scene._replace, roi=left)),))
    )
    assert result.truth.tolist() == [truth]
    assert result.predicted[0] == pytest.approx(
        count(scene.image).density[:, :256].sum().item(), rel=1e-4
    )
    assert result.grid_errors[0] >= result.mae


def test_the_commands_train_and_then_evaluate(tmp_path):
    run = partial(CliRunner().invoke, main)
    shared = ["--dataset", "synthetic"]
    trained = run(
        [
            "train",
            "--model",
            "crowdnet-shallow",
            *shared,
            "--out",
            str(tmp_path),
            "--steps",
            "2",
            "--validation-images",
            "1",
        ]
    )
    assert trained.stdout == f"{tmp_path / 'model.safetensors'}\n"
    scored = json.loads(run(["evaluate", "--model", str(tmp_path), *shared, "--json"]).stdout)
    misses = [abs(row["count"] - row["truth"]) for row in scored["per_image"]]
    assert (scored["images"], scored["mae"]) == (40, pytest.approx(np.mean(misses)))


def test_a_missing_dataset_is_one_line_that_says_how_to_get_it(tmp_path):
    done = CliRunner().invoke(main, ["evaluate", "--dataset", "mall", "--data", str(tmp_path)])
    assert (done.exit_code, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert "download" in done.stderr


def test_help_does_not_wait_for_torch():
    command = [sys.executable, "-X", "importtime", "-m", "acm_lite", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "evaluate" in done.stdout
    assert "torch" not in done.stderr
