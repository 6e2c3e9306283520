"""The parts that all lessons share: checks, parameters, images, displays and refreshing."""

from functools import partial

import nbformat
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_notebook
from PIL import Image
from torch import nn

from acm_lite.course import examples, expect, figures
from acm_lite.course.exercises import exercise, is_close, require_close, require_tensor
from acm_lite.course.explorer import Dropdown, Explorer, Frame, Slider
from acm_lite.course.kit import check_parameters, load_example, load_sample
from acm_lite.course.names import analyze_names
from acm_lite.course.refresh import get_output_text, refresh_notebook
from acm_lite.course.registry import get_exercises, get_package_name
from acm_lite.data import Sample
from acm_lite.photos import PHOTO_NAMES, load_photo


@exercise(forbidden=[F.relu, torch.relu])
def rectify(answer):
    values = torch.randn(20)
    actual = require_tensor(answer(values), (20,))
    require_close(actual, F.relu(values), "wrong.", {"that is abs.": values.abs()})


@exercise(forbidden=[nn.Linear])
def Layer(answer):
    require_tensor(answer()(torch.ones(2)), (2,))


def raise_error(error):
    raise error


@pytest.mark.parametrize(
    ("answer", "status", "hint"),
    [
        (lambda x: x.clamp(min=0), "correct", ""),
        (lambda x: x.clamp_(min=0), "correct", ""),
        (lambda x: x.zero_(), "incorrect", "wrong."),  # must not zero the expected value too
        (lambda x: x.abs(), "incorrect", "that is abs."),
        (lambda x: x / 0, "incorrect", "NaN or infinity"),
        (lambda x: None, "incorrect", "returned None"),
        (lambda x: x[99], "incorrect", "IndexError at `(lambda x: x[99]"),
        (lambda x: raise_error(SystemExit(1)), "incorrect", "SystemExit"),
        (lambda x: F.relu(x), "incorrect", "uses `relu`"),
        (lambda x: torch.relu(x), "incorrect", "uses `relu`"),
        (lambda x: nn.ReLU()(x), "incorrect", "uses `relu`"),
        (partial(F.relu), "incorrect", "uses `relu`"),
        (torch.relu, "incorrect", "uses `relu`"),
        (..., "unattempted", ""),
        (lambda x: ..., "unattempted", ""),
        (lambda x: raise_error(NotImplementedError()), "unattempted", ""),
        (lambda x: torch.nn.Module()(x), "incorrect", "raised NotImplementedError"),
    ],
)
def test_check_results(answer, status, hint):
    result = rectify(answer)
    assert result.status == status and hint in result.hint, result


def test_a_class_may_not_wrap_or_inherit_a_forbidden_class():
    class Wrapper(nn.Sequential):
        def __init__(self):
            super().__init__(nn.Linear(2, 2))

    class Subclass(nn.Linear):
        pass

    assert "uses `Linear`" in Layer(Wrapper).hint and "uses `Linear`" in Layer(Subclass).hint
    assert Layer(nn.Identity).status == "correct"
    assert Layer(lambda: lambda x: ...).status == "unattempted"


def test_grading_is_seeded_and_leaves_the_generator_alone():
    inputs, state = [], torch.get_rng_state()
    namespace = {"rectify": lambda x: inputs.append(x.tolist()) or x.clamp(min=0)}
    assert {rectify.grade(namespace, seed).status for seed in (5, 5, 6)} == {"correct"}
    assert inputs[0] == inputs[1] != inputs[2]
    assert torch.equal(state, torch.get_rng_state())
    assert rectify.grade({}).hint == "`rectify` is not defined."


def test_tolerance_is_relative_and_does_not_broadcast():
    assert not is_close(2e-6, 1e-6) and is_close(1e6 + 1, 1e6)
    assert not is_close(torch.ones(3), 1) and not is_close(float("nan"), 1)


def test_registry():
    assert get_exercises("a/01_density_maps.ipynb")[1].id == "lesson01.downsample"
    assert get_package_name("assignment_b_network.ipynb") == "assignment_b"
    with pytest.raises(ValueError, match="expected a notebook of the course"):
        get_exercises("Untitled.ipynb")


@pytest.mark.parametrize(
    ("rule", "value", "expected"),
    [
        (expect.optional(expect.text), 2024, "2024"),
        (expect.optional(expect.text), None, None),
        (expect.boolean, "false", False),
        (expect.list_of(expect.number(0, 1), 2), (0.4, 1), [0.4, 1]),
    ],
)
def test_parameters_are_converted(rule, value, expected):
    namespace = {"value": value}
    check_parameters(namespace, value=rule)
    assert namespace == {"value": expected}


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        (expect.text, 2024.1),
        (expect.text, True),
        (expect.boolean, "no"),
        (expect.integer(), 1.5),
        (expect.number(0), float("inf")),
        (expect.one_of(1, 2), True),
        (expect.list_of(expect.integer(), 2), "[1, 2]"),
    ],
)
def test_invalid_parameters_are_rejected(rule, value):
    with pytest.raises(ValueError, match="expected value to be"):
        check_parameters({"value": value}, value=rule)


def test_every_photo_has_a_credit_and_a_lesson_size():
    assert len(PHOTO_NAMES) == 8
    for name in PHOTO_NAMES:
        _, image, credit = load_example(name)
        assert "CC BY 2.0" in credit or "Public domain" in credit
        assert all(side % 32 == 0 and 448 <= side <= 1024 for side in image.shape[1:])
    assert "Steven Miller" in load_photo("football-stand").credit


def test_an_example_from_a_file_or_a_dataset_has_no_credit(tmp_path):
    Image.new("RGB", (70, 20)).save(tmp_path / "mecca.png")
    _, image, credit = load_example(str(tmp_path / "mecca.png"))
    assert (image.shape, credit) == ((3, 20, 64), "")
    assert torch.equal(load_example("mecca", "synthetic").image, load_sample(None).image)
    with pytest.raises(FileNotFoundError, match="one of beach-gathering"):
        load_example("meca")


@given(st.integers(6, 150), st.integers(6, 150), st.integers(0, 99))
def test_a_cropped_sample_keeps_exactly_the_visible_points(height, width, seed):
    generator = torch.Generator().manual_seed(seed)
    cells = torch.randperm(height * width, generator=generator)[:30]
    y, x = cells // width, cells % width
    image = torch.zeros(3, height, width, dtype=torch.uint8)
    image[:, y, x] = 255
    roi = torch.rand(height, width, generator=generator) < 0.7
    sample = Sample("a", image, torch.stack([x, y], dim=1) + 0.5, roi)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "load_dataset", lambda *_: [sample])
        cropped = load_sample("folder", max_shape=(64, 96))
    assert cropped.image.shape[1] <= 64 and cropped.image.shape[2] <= 96
    assert sorted(cropped.points.long().flip(1).tolist()) == cropped.image[0].nonzero().tolist()


def test_a_table_rounds_numbers_and_escapes_text(monkeypatch):
    bundles = []
    monkeypatch.setattr(figures, "display", lambda bundle, raw: bundles.append(bundle))
    figures.show_table(["name", "count"], [("<b>a|$", torch.tensor(1234.56)), ("b", 7000)])
    assert bundles[0]["text/markdown"].splitlines()[2:] == [
        r"| \<b\>a\|\$ | 1,234.6 |",
        "| b | 7,000 |",
    ]


def test_an_explorer_escapes_readouts_and_reports_an_error():
    def draw(divisor, name):
        return Frame(Image.new("RGB", (4, 4)), {name: f"{6 / divisor:g}"})

    explorer = Explorer(draw, divisor=Slider("d", [0, 3], 2), name=Dropdown("n", ["<i>"], "<i>"))
    assert "&lt;i&gt;: <b>3</b>" in explorer.readouts.value
    with pytest.raises(ZeroDivisionError):
        explorer.inputs["divisor"].value = 0
    assert "ZeroDivisionError" in explorer.readouts.value


def test_name_analysis():
    source = "x = x + 1\nfigure = 2\ndef f(a): return a + y\nz = [i for i in figure]"
    assert analyze_names(source) == ({"x", "figure", "f", "z"}, {"x", "y"})
    assigned, required = analyze_names("class A:\n    size = WIDTH\n    area = size**2")
    assert assigned == {"A"} and required & {"size", "WIDTH"} == {"WIDTH"}


def test_refreshing_twice_saves_the_same_file_without_widgets(tmp_path):
    path = tmp_path / "course/notebooks/01_a.ipynb"
    path.parent.mkdir(parents=True)
    cells = [new_code_cell("import ipywidgets\nprint(6 * 7)\nipywidgets.IntSlider()")]
    nbformat.write(new_notebook(cells=cells), path)
    refresh_notebook(path)
    first = path.read_text()
    refresh_notebook(path)
    assert path.read_text() == first
    assert '"42\\n"' in first and "jupyter.widget" not in first and "iopub" not in first


def test_refreshing_keeps_the_order_of_text_and_displays(tmp_path):
    path = tmp_path / "course/notebooks/01_a.ipynb"
    path.parent.mkdir(parents=True)
    source = "print(1, flush=True); print(2); display(3); print(4); display(5)"
    nbformat.write(new_notebook(cells=[new_code_cell(source)]), path)
    refresh_notebook(path)
    outputs = nbformat.read(path, 4).cells[0].outputs
    assert list(map(get_output_text, outputs)) == ["1\n2\n", "3", "4\n", "5"]


def test_refreshing_rejects_a_local_path(tmp_path):
    path = tmp_path / "01_a.ipynb"
    nbformat.write(new_notebook(cells=[new_code_cell("import os\nprint(os.getcwd())")]), path)
    before = path.read_text()
    with pytest.raises(ValueError, match="local path in cell 0"):
        refresh_notebook(path)
    assert path.read_text() == before
