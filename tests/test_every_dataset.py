"""`acm-lite train` and `evaluate` on stand-ins for the datasets whose pictures we do not have."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from data_fixtures import TABLE, make_cell_array, write_files, write_images, write_worldexpo
from scipy.io import savemat

from acm_lite import load_model
from acm_lite.cli import main
from acm_lite.data.benchmarks.worldexpo import TEST_SCENES

HEADS = np.array([[3.0, 4.0], [30.0, 8.0], [9.0, 20.0]])  # the second is outside the region
MARKED, IN_REGION = (3, 1, 0), [2, 1, 0]  # in each of three frames


def write_folder(root):
    """Like the other writers, return the true count of each test picture."""
    tables = {"a": TABLE, "b": "x,y\n20,20\n", "c": "x,y\n"}
    for split in ("train", "test"):
        for name, table in tables.items():
            write_files(root / split, {f"{name}.jpg": None, f"{name}.csv": table})
    write_files(root, {"test/a_roi.csv": "x,y\n0,0\n100,0\n100,100\n0,100\n"})
    return [1, 1, 0]


def write_ucsd(root):
    (truth := root / "vidf-cvpr").mkdir(parents=True)
    mask = np.zeros((30, 40), np.uint8)
    mask[:, :20] = 1
    savemat(truth / "vidf1_33_roi_mainwalkway.mat", {"roi": {"mask": mask}})
    frames = {"frame": make_cell_array([{"loc": HEADS[:n]} for n in MARKED])}
    for clip in (f"vidf1_33_{i:03}" for i in range(10)):
        savemat(truth / f"{clip}_frame_full.mat", frames)
        write_images([root / f"ucsdpeds/vidf/{clip}.y/{clip}_f{t:03}.png" for t in (1, 2, 3)])
    return IN_REGION * 6


WRITERS = {"folder": write_folder, "ucsd": write_ucsd, "worldexpo": write_worldexpo}


def acm_lite(*arguments):
    """Run a command, and return the last line of its standard output."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()[-1]


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
@pytest.mark.parametrize("name", WRITERS)
def test_train_then_evaluate(name, recipe, tmp_path):
    truth = WRITERS[name](tmp_path / "data")
    data, run = ("--dataset", name, "--data", tmp_path / "data"), tmp_path / "run"

    settings = ("--model", "crowdnet-shallow", "--steps", 2, "--recipe", recipe, "--device", "cpu")
    weights = acm_lite("train", *settings, *data, "--out", run)
    assert weights == str(run / "model.safetensors")
    model = load_model(weights)
    assert (model.info["dataset"], model.info["recipe"]["name"]) == (name, recipe)
    assert (model.config.n, model.config.size) == (5, (0.4, 0.3))  # a mean count below T
    assert [point["step"] for point in model.info["curve"]] == [2]

    scores = json.loads(acm_lite("evaluate", "--model", run, *data, "--json"))
    assert [image["truth"] for image in scores["per_image"]] == truth
    errors = np.array([image["count"] for image in scores["per_image"]]) - truth
    assert scores["images"] == len(truth)
    assert scores["mae"] == pytest.approx(np.abs(errors).mean())
    assert scores["rmse"] == pytest.approx(np.sqrt(np.square(errors).mean()))

    if name == "worldexpo":
        by_scene = np.abs(errors).reshape(5, 6).mean(axis=1)
        expected = dict(zip(TEST_SCENES, by_scene, strict=True))
        assert scores["scenes"] == pytest.approx(expected)
        last = acm_lite("evaluate", "--model", run, *data)
        assert last == f"mean of the scenes: MAE {by_scene.mean():.2f}"
    else:
        assert "scenes" not in scores
