"""What lessons 9, 10 and 15 do with runs that are interrupted, edited or stored."""

import csv
import json
from pathlib import Path

import pytest
import torch
from IPython.display import DisplayHandle
from PIL import Image
from running import get_lesson_path, run_python
from session import LessonSession, join_outputs
from torch import nn

from acm_lite import load_dataset, load_model, train
from acm_lite.course.experiments import (
    compare_steps,
    compare_with_first,
    compare_with_paper,
    describe_difference,
)
from acm_lite.course.lesson09 import run
from acm_lite.course.lesson10.report import compare_with_published, list_caveats
from acm_lite.course.runs import is_unfinished
from acm_lite.course.scenes import create_small_scenes
from acm_lite.data.sequences import to_dataset
from acm_lite.models import save_model, shipped_models
from acm_lite.training.loop import TrainingLoop

SWEEP = Path(__file__).parents[2] / "examples/sweep.py"


def interrupt(curve):
    raise KeyboardInterrupt


def create_row(label, mae, published=None, split="test"):
    interval = [mae - 5, mae + 5]
    return {
        "label": label,
        "mae": mae,
        "mae_interval": interval,
        "published": published,
        "split": split,
    }


def test_the_default_directory_follows_the_points_and_the_starting_weights(tmp_path):
    scenes, start = list(create_small_scenes(2)), load_model("cafn")
    settings = {"init": str(tmp_path / "start.safetensors"), "steps": 5}

    def choose_directory():
        save_model(start, settings["init"])
        return run.choose_directory(None, False, to_dataset(scenes), settings)

    original = choose_directory()
    assert choose_directory() == original
    scenes[0] = scenes[0]._replace(points=scenes[0].points.clone())
    scenes[0].points[0, 0] += 0.5
    moved = choose_directory()
    next(start.parameters()).data += 1
    assert len({original, moved, choose_directory()}) == 3


def test_a_drive_outside_colab_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match="set `out` to a directory"):
        run.mount_drive()


def test_an_interrupted_run_keeps_its_curves_and_is_scored_with_a_caution(tmp_path, monkeypatch):
    scenes, figures = create_small_scenes(3), []
    options = {"steps": 101, "crop": 32, "batch": 1, "progress": False, "device": "cpu"}
    with pytest.raises(KeyboardInterrupt):
        train("crowdnet-shallow", scenes, tmp_path, on_validation=interrupt, **options)
    monkeypatch.setattr(DisplayHandle, "update", lambda _, bundle, **kw: figures.append(bundle))
    run.LiveCurves(tmp_path, baseline_mae=10)
    assert "image/png" in figures[0]

    unseen = load_dataset("synthetic", "test")
    assert "UNFINISHED" in next(list_caveats(load_model(tmp_path), unseen, {}))
    finished = train("crowdnet-shallow", scenes, tmp_path, **options)
    assert not list(list_caveats(finished, unseen, {}))
    assert "these very images" in next(list_caveats(finished, scenes, {}))
    assert "no effect" in next(list_caveats(finished, unseen, {"n": 2}))


def test_a_run_with_a_budget_in_minutes_is_finished(tmp_path):
    torch.manual_seed(0)
    options = {"minutes": 0.001, "crop": 32, "batch": 1, "progress": False}
    model = train(nn.Conv2d(3, 1, 4, 4), create_small_scenes(2), tmp_path, **options)
    assert not is_unfinished(model.info)
    assert is_unfinished(model.info | {"minutes": 10})


@pytest.mark.parametrize("name", shipped_models())
def test_shipped_weights_are_finished(name):
    assert not is_unfinished(load_model(name).info)


@pytest.mark.parametrize(
    ("interval", "seed_maes", "expected"),
    [
        ((-3, 1), [1, 2], "no detectable difference"),
        ((-3, -1), None, "better, for these trained weights"),
        ((-3, -1), [1], "better, for these trained weights"),
        ((-3, -1), [1, 2], "better, with every seed"),
        ((-3, -1), [1, 5], "better on average, but the seeds overlap"),
        ((1, 3), [7, 8], "worse, with every seed"),
        ((1, 3), [5, 8], "worse on average, but the seeds overlap"),
    ],
)
def test_a_difference_needs_both_the_interval_and_the_seeds(interval, seed_maes, expected):
    assert describe_difference(interval, seed_maes, [4, 6]) == expected


def test_unpaired_rows_are_compared_by_their_own_intervals():
    rows = [create_row("a", 50), create_row("b", 41), create_row("c", 39), create_row("d", 61)]
    assert list(compare_with_first(rows)) == [
        "b against a: a lower MAE; the intervals overlap.",
        "c against a: a lower MAE; the intervals are disjoint.",
        "d against a: a higher MAE; the intervals are disjoint.",
    ]


def test_each_step_of_an_ablation_is_compared_with_the_previous_one():
    intervals = {"C": (0, 0), "F": (-9, -5), "C+F": (1, 2), "C+F+S": (-1, 1)}
    rows = [{"label": label, "step_interval": interval} for label, interval in intervals.items()]
    assert list(compare_steps(rows)) == [
        "C+F against F: worse, for these trained weights.",
        "C+F+S against C+F: no detectable difference.",
    ]


def test_the_published_order_is_compared_pair_by_pair():
    rows = [create_row("a", 50, 1), create_row("b", 80, 2), create_row("c", 65, 3)]
    assert list(compare_with_paper(rows)) == ["Published, but not seen in our MAEs: b < c."]
    assert list(compare_with_paper(rows[:2])) == ["Our MAEs are in the published order."]


def test_only_a_test_score_is_placed_among_the_published_ones():
    papers = {"old": 90, "near": 63, "new": 50}
    lines = compare_with_published(create_row("ours", 60), papers).split("\n  ")
    assert lines[1:] == ["below: new 50", "within: near 63", "above: old 90"]
    assert "cannot be" in compare_with_published(create_row("ours", 60, split="validation"), papers)


@pytest.mark.slow
def test_lesson_09_stops_resumes_and_is_scored_by_lesson_10(real_data, tmp_path, monkeypatch):
    data = {"dataset": "shanghaitech-a", "data": str(real_data), "out": "run"}
    original_step = TrainingLoop.take_step

    def take_step(loop):
        if loop.trainer.model.name == "cafn":
            raise KeyboardInterrupt
        original_step(loop)

    with monkeypatch.context() as patch:
        patch.setattr(TrainingLoop, "take_step", take_step)
        parameters = data | {"steps": 2, "validation_images": 1}
        lesson = LessonSession(get_lesson_path("09"), tmp_path, parameters)
    assert "Stopped." in lesson.output_text and not (tmp_path / "run/results.json").exists()
    with lesson.activate():
        cells = [cell for cell in lesson.code_cells if "run_directory" in cell.source]
        outputs = [output for cell in cells for output in lesson.run_cell(cell.source)]
    assert "cafn, 2 steps" in join_outputs(outputs)
    trained = json.loads((tmp_path / "run/results.json").read_text())
    assert (trained["dataset"], trained["steps"]) == ("shanghaitech-a", 2)

    LessonSession(get_lesson_path("10"), tmp_path, data | {"model": "run", "images": 2})
    scored = json.loads((tmp_path / "run/evaluation.json").read_text())
    assert (scored["architecture"], scored["split"], scored["images"]) == ("cafn", "test", 2)
    counts = {e.name: e.people for e in load_dataset("shanghaitech-a", "test", real_data).entries}
    errors = [abs(row["count"] - counts[row["name"]]) for row in scored["per_image"]]
    assert scored["mae"] == pytest.approx(sum(errors) / 2)


@pytest.mark.slow
def test_the_sweep_collects_one_table_and_one_plot(tmp_path):
    smallest = ["--n", 2, "--size", 0.5, "--dilation", 1, "--steps", 1, "--images", 1]
    process = run_python(SWEEP, *smallest, "--out", "sweep", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    out = tmp_path / "sweep"
    assert process.stdout == (out / "sweep.csv").read_text()
    windows, dilated = csv.DictReader(process.stdout.splitlines())
    assert (windows["model"], windows["n"], windows["size"]) == ("acm-lite", "2", "0.5")
    assert (dilated["model"], dilated["dilation"], dilated["steps"]) == ("cafn", "1", "1")

    scored = json.loads((out / "n2-size0.5/evaluation.json").read_text())
    assert (scored["n"], scored["size"], scored["split"]) == (2, [0.5, 0.5], "validation")
    assert float(windows["mae"]) == round(scored["mae"], 2)
    assert load_model(out / "dilation1-steps1").config.dilations == (1, 1, 1)
    with Image.open(out / "sweep.png") as image:
        assert image.format == "PNG"
