import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from torch import nn

from acm_lite import density_map, plots
from acm_lite.density import resize_density

IMAGE = torch.full((3, 48, 64), 100, dtype=torch.uint8)
POINTS = [(12.0, 12.0), (52.0, 36.0)]
DENSITY = density_map(POINTS, (48, 64), sigma=2)
SMALL = resize_density(DENSITY, (6, 8))[None, None]
CURVE = [
    {"step": 0, "seconds": 0, "loss": None, "mae": 9, "rmse": 11, "bias": -9},
    {"step": 5, "seconds": 90, "loss": 0.5, "mae": 4, "rmse": 5, "bias": 1},
]
INVALID_MATHTEXT = r"_$\nonsense^$.jpg"


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plots.plot_image(IMAGE, POINTS, INVALID_MATHTEXT),
        lambda: plots.plot_image(IMAGE, [], INVALID_MATHTEXT),
        lambda: plots.plot_density(torch.zeros(4, 4), INVALID_MATHTEXT),
        lambda: plots.plot_overlay(IMAGE, SMALL, title=INVALID_MATHTEXT),
        lambda: plots.compare_maps({INVALID_MATHTEXT: DENSITY}),
        lambda: plots.plot_curves({INVALID_MATHTEXT: CURVE, "not begun": []}),
        lambda: plots.plot_errors([1], [2], INVALID_MATHTEXT),
        lambda: plots.plot_counts([0, 1], [2, 3], INVALID_MATHTEXT),
    ],
)
def test_a_figure_keeps_text_as_text_and_is_shown_once(draw):
    figure = draw()
    figure.savefig(io.BytesIO(), dpi=30)
    assert any(INVALID_MATHTEXT in text.get_text() for text in figure.findobj(plt.Text))
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in figure.axes)
    assert not plt.fignum_exists(figure.number)


def test_drawing_on_given_axes_returns_nothing_to_show_again():
    _, (left, right) = plots.create_figure(1, 2)
    assert plots.plot_image(IMAGE, POINTS, "dots", ax=left) is None
    assert plots.plot_density(DENSITY.clone().requires_grad_(), vmax=0.5, ax=right) is None
    assert (left.get_title(), right.get_title()) == ("dots: 2 people", "2.0 people")
    assert (left.get_xlim(), left.get_ylim()) == ((0, 64), (48, 0))
    assert right.images[0].get_clim() == (0, 0.5)


def test_compared_maps_share_a_grid_and_a_scale():
    figure = plots.compare_maps({"a": DENSITY, "b": SMALL / 2, "c": 0 * DENSITY}, IMAGE)
    titles = [ax.get_title() for ax in figure.axes]
    assert titles == ["image", "a: 2.0 people", "b: 1.0 people", "c: 0.0 people"]
    shown = [ax.images[0] for ax in figure.axes[1:]]
    assert {image.get_array().shape for image in shown} == {(48, 64)}
    [(low, high)] = {image.get_clim() for image in shown}
    assert (low, high) == (0, pytest.approx(float(DENSITY.max()), rel=0.1))


def test_windows_go_from_cells_to_pixels():
    windows = torch.tensor([[[1, 2, 4, 7]]])
    [box] = plots.plot_overlay(IMAGE, SMALL, windows).axes[0].patches
    assert box.get_bbox().bounds == (16, 8, 40, 24)
    drawn = np.asarray(plots.overlay(IMAGE, SMALL, windows))
    y, x = np.nonzero((drawn == (0, 229, 255)).all(axis=2))
    assert (y.min(), x.min(), y.max(), x.max()) == (8, 16, 31, 55)


def test_an_overlay_highlights_people_and_not_noise():
    red = np.asarray(plots.overlay(IMAGE, DENSITY))[..., 0]
    assert min(red[12, 12], red[36, 52]) > 200
    assert red[36, 12] < 100
    assert np.asarray(plots.overlay(IMAGE, DENSITY / 100))[..., 0].max() < 100
    assert plots.overlay(IMAGE, DENSITY, longest=32).size == (32, 24)
    assert (IMAGE == 100).all()


def test_the_palette_matches_matplotlib():
    actual = np.asarray(plots.colorize(torch.arange(256.0)[None], vmax=255))[0].astype(int)
    expected = plt.get_cmap(plots.COLORMAP)(np.arange(256), bytes=True)[:, :3]
    assert abs(actual - expected).mean() < 1


def test_curves_are_plotted_against_minutes():
    loss, mae, _ = plots.plot_curves({"run": CURVE}).axes
    assert loss.lines[0].get_xydata().tolist() == [[1.5, 0.5]]
    assert mae.lines[0].get_xydata().tolist() == [[0, 9], [1.5, 4]]


def test_errors_are_summarized_in_the_title():
    assert plots.plot_errors([10, 20], [14, 12]).axes[0].get_title() == "MAE 6.0, bias -2.0"
    with pytest.raises(ValueError, match="of one length"):
        plots.plot_errors([1, 2], [1])


def test_a_batch_is_not_one_map():
    with pytest.raises(ValueError, match="expected one map"):
        plots.plot_density(torch.zeros(2, 1, 4, 4))


class TwoColumns(nn.Module):
    def __init__(self):
        super().__init__()
        self.columns = nn.ModuleList(
            nn.Sequential(nn.Conv2d(3, width, 3, padding=rate, dilation=rate), nn.ReLU(True))
            for width, rate in [(4, 1), (6, 2)]
        )
        self.head = nn.Sequential(nn.BatchNorm2d(10), nn.Conv2d(10, 3, 1))

    def forward(self, x):
        features = torch.cat([column(x) for column in self.columns], dim=1)
        return (self.head(features) + x).sum(dim=1, keepdim=True)


def summarize(nodes):
    times = "\N{MULTIPLICATION SIGN}"
    return [(n.label.replace(times, "x"), n.detail.split()[0], n.inputs) for n in nodes]


def test_tracing_finds_branches_merges_and_skip_connections():
    module = TwoColumns()
    assert summarize(plots.trace_module(module, torch.rand(1, 3, 8, 8))) == [
        ("input", "3", ()),
        ("Conv 3x3 + ReLU", "4", (0,)),
        ("Conv 3x3, dilation 2 + ReLU", "6", (0,)),
        ("concatenate", "10", (1, 2)),
        ("BatchNorm", "10", (3,)),
        ("Conv 1x1", "3", (4,)),
        ("add", "3", (0, 5)),
        ("output", "1", (6,)),
    ]
    assert module.training and module.head[0].num_batches_tracked == 0
    assert not any(layer._forward_hooks for layer in module.modules())


def test_tracing_gives_an_activation_its_standard_name_and_counts_its_parameters():
    class CustomPReLU(nn.PReLU):
        pass

    module = nn.Sequential(nn.MaxPool2d(2), CustomPReLU())
    _, node = plots.trace_module(module, torch.rand(1, 1, 4, 4))
    assert (node.label, node.kind) == ("MaxPool + PReLU", "learned")


def test_tracing_collapses_submodules():
    nodes = plots.trace_module(TwoColumns(), torch.rand(1, 3, 8, 8), 2, collapse=["head"])
    assert [node.label for node in nodes[1:5]] == ["columns.0", "columns.1", "concatenate", "head"]
    with pytest.raises(ValueError, match="got 'tail'"):
        plots.trace_module(TwoColumns(), torch.rand(1, 3, 8, 8), collapse=["tail"])


def test_diagram_boxes_do_not_overlap():
    [ax] = plots.plot_network(TwoColumns(), torch.rand(1, 3, 8, 8)).axes
    boxes = [patch.get_bbox() for patch in ax.patches]
    assert len(boxes) == 8 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_feature_maps_are_captured_before_an_in_place_activation():
    module, inputs = TwoColumns(), torch.randn(1, 3, 8, 8)
    outputs = plots.capture_outputs(module, inputs, ["columns.0.0", "head"])
    assert torch.equal(outputs["columns.0.0"], module.columns[0][0](inputs))
    top_channel = outputs["columns.0.0"][0].var(dim=(1, 2)).argmax()
    assert plots.plot_feature_maps(outputs).axes[0].get_title() == f"channel {top_channel}"


def test_a_matrix_shows_its_values():
    [ax] = plots.plot_matrix([[0.20418, -1], [2, 0]]).axes
    assert [text.get_text() for text in ax.texts] == ["0.204", "-1", "2", "0"]
