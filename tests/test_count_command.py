import csv
import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

from acm_lite import build_model, count, load_dataset
from acm_lite.cli import main
from acm_lite.data.images import to_pil
from acm_lite.models import save_model


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("run") / "model.safetensors"
    save_model(build_model("acm-lite", pretrained=False), path)
    return path


@pytest.fixture
def run_count(weights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["count", "--model", str(weights)]
    return lambda *args: CliRunner().invoke(main, [*command, *args], catch_exceptions=False)


def write_image(name, width=64):
    Path(name).parent.mkdir(exist_ok=True)
    pixels = np.random.default_rng(0).integers(0, 256, (48, width, 3), np.uint8)
    Image.fromarray(pixels).save(name)
    return name


def test_the_three_formats_give_the_librarys_count(run_count, weights):
    expected = count(write_image("a.png"), weights).count
    assert json.loads(run_count("a.png", "--json").stdout) == [{"path": "a.png", "count": expected}]
    assert run_count("a.png", "--csv").stdout == f"path,count\na.png,{round(expected, 3)}\n"
    result = run_count("a.png")
    assert result.stdout.split() == ["people", "file", f"{expected:.1f}", "a.png"]
    assert (result.exit_code, result.stderr) == (0, "")


def test_errors_are_named_and_the_rest_are_counted(run_count):
    content = Path(write_image("in/1.jpg")).read_bytes()
    Path("in/2.jpg").write_bytes(content[: len(content) // 2])
    write_image("in/3.png")
    Path("empty").mkdir()
    result = run_count("empty", "missing.jpg", "in", "--json")
    assert [Path(row["path"]).name for row in json.loads(result.stdout)] == ["1.jpg", "3.png"]
    named = [Path(line.split(": ")[1]).name for line in result.stderr.splitlines()]
    assert named == ["empty", "missing.jpg", "2.jpg"]
    assert result.exit_code == 1


def test_nothing_is_overwritten(run_count):
    inputs = [
        write_image("x/a.jpg", 64),
        write_image("y/a.png", 80),
        write_image("x/a.overlay.jpg", 96),
    ]
    before = [Path(name).read_bytes() for name in inputs]
    rows = json.loads(run_count(*inputs, "--overlay", "x", "--density", "x", "--json").stdout)
    assert [Path(name).read_bytes() for name in inputs] == before
    for row, width in zip(rows, (64, 80, 96), strict=True):
        with Image.open(row["overlay"]) as overlay:
            assert overlay.size == (width, 48)
        density = np.load(row["density"])
        assert density.shape == (48, width)
        assert density.sum() == pytest.approx(row["count"], rel=1e-4)
    assert len(json.loads(run_count("x", "--json").stdout)) == 1  # the overlays are not inputs


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
def test_file_names_stay_text(run_count):
    names = [
        write_image(name) for name in ["=1+1.png", 'a,"b"\n\x1b[2J.png', "人群.png", "\udcff.png"]
    ]
    rows = list(csv.DictReader(io.StringIO(run_count(*names, "--csv").stdout)))
    assert [row["path"] for row in rows] == ["./=1+1.png", *names[1:3], r"\udcff.png"]
    assert [row["path"] for row in json.loads(run_count(*names, "--json").stdout)] == names
    table = run_count(*names).stdout
    assert len(table.splitlines()) == 5
    assert "\x1b" not in table


def test_a_region_as_corners_or_a_mask(run_count, weights):
    mask = np.zeros((48, 64), bool)
    mask[:, :32] = True
    Image.fromarray(mask).save("mask.png")
    expected = count(write_image("a.png"), weights, region=mask, scale=2).count
    for region in ("0,0 32,0 32,48.5 -1,48", "mask.png"):
        [row] = json.loads(run_count("a.png", "--json", "--scale", "2", "--region", region).stdout)
        assert row["count"] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--region", "0,0 9,9"], "corners like"),
        (["--region", "missing.png"], "a mask file"),
        (["--device", "abacus"], "expected device"),
        (["--json", "--csv"], "got both"),
        (["--plot", "out"], "expected a video"),
        (["--model", "missing"], "no trained weights"),
    ],
)
def test_a_mistake_is_one_line(run_count, options, message):
    result = run_count(write_image("a.png"), *options)
    [line] = result.stderr.splitlines()
    assert message in line
    assert (result.exit_code, result.stdout) == (1, "")


def test_a_video_gives_rows_and_a_plot(run_count):
    from test_video import write_video  # skips this test without PyAV

    write_video(Path("a.ts"), "libx264", range(60))
    result = run_count("a.ts", "--every", "25", "--csv", "--plot", "out")
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [row["frame"] for row in rows] == ["0", "25", "50"]
    assert [row["seconds"] for row in rows] == ["0.0", "1.0", "2.0"]
    with Image.open("out/a.counts.png") as plot:
        assert plot.format == "PNG"
    assert result.exit_code == 0


def write_crowds(*names):
    """Write a different synthetic crowd to each name, and return the shipped model's points."""
    for name, sample in zip(names, load_dataset("synthetic", "test"), strict=False):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        to_pil(sample.image[:, -192:, :256]).save(name)
    return [count(name).points for name in names]


@pytest.mark.parametrize("output_directory", ["in", "in/labels"])
def test_the_dataset_reads_points_back(run_count, output_directory):
    expected = write_crowds("in/b.jpg", "in/b.png", "in/x/a.jpg", "in/y/a.jpg")
    Image.new("1", (256, 192), 1).save("in/x/a_roi.png")
    options = ["--model", "acm-lite", "--device", "cpu", "--points", output_directory, "--csv"]
    result = run_count("in", *options)
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "path,count,points")
    assert Path(output_directory, "x/a.csv").read_text().startswith("x,y\n")
    assert sum(map(len, expected)) > 0
    for sample, points in zip(load_dataset("folder", "all", "in"), expected, strict=True):
        torch.testing.assert_close(sample.points, points, atol=0.01, rtol=0)
    assert run_count("in", *options).stdout == result.stdout


def test_points_never_replace_an_annotation(run_count):
    write_image("in/a.png")
    Path("in/a.csv").write_text("x,y\n5,6\n")
    result = run_count("in", "--points", "in", "--json")
    assert len(json.loads(result.stdout)) == 1
    assert (result.exit_code, "a.csv holds other points" in result.stderr) == (1, True)
    assert load_dataset("folder", "all", "in")[0].points.tolist() == [[5, 6]]


def test_a_directorys_videos_are_named_as_skipped(run_count, weights):
    write_image("in/a.png")
    Path("in/b.ts").touch()
    with pytest.warns(UserWarning, match="skipped the videos 'b.ts'"):
        assert len(json.loads(run_count("in", "--json").stdout)) == 1
    with pytest.warns(UserWarning, match="skipped the videos 'b.ts'"):
        assert len(count("in", weights)) == 1
    Path("in/a.png").unlink()
    result = run_count("in")
    assert "skipped the videos 'b.ts'" in result.stderr
    assert result.exit_code == 1


def test_video_without_its_decoder_says_what_to_install(run_count, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert "pip install av" in run_count("a.mp4").stderr
