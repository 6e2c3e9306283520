"""The columns' receptive fields, and sliders for their contributions to the coarse map."""

from collections.abc import Callable, Mapping

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from torch import Tensor

from acm_lite import plots
from acm_lite.course.acm_cnn import draw_ablation
from acm_lite.course.explorer import Explorer, Slider
from acm_lite.course.panels import compute_panel_size
from acm_lite.data.images import to_pil

RECEPTIVE_FIELDS = {1: 72, 2: 50, 3: 28}  # column -> side in pixels
COLORS = {1: "#ffd500", 2: plots.HIGHLIGHT_COLOR, 3: "#7cff4f"}
CENTERS = {"far": (0.48, 0.13), "near": (0.59, 0.755)}  # x and y, as fractions of the image's sides
CLOSE_UP_RADIUS = 60  # pixels


def plot_receptive_fields(image: Tensor) -> Figure:
    """Plot each column's receptive field at a far and a near point, with a close-up of both."""
    figure, axes = plots.create_figure(1, 3, panel_size=(3.6, 3.5))
    axes[0].get_gridspec().set_width_ratios([1.6, 1, 1])  # type: ignore[union-attr]
    plots.plot_image(image, title="image", ax=axes[0])
    for ax, (title, (x, y)) in zip(axes[1:], CENTERS.items(), strict=True):
        x, y = x * image.shape[2], y * image.shape[1]
        plots.plot_image(image, title=title, ax=ax)
        ax.set_xlim(x - CLOSE_UP_RADIUS, x + CLOSE_UP_RADIUS)
        ax.set_ylim(y + CLOSE_UP_RADIUS, y - CLOSE_UP_RADIUS)
        for column, side in RECEPTIVE_FIELDS.items():
            square = [y - side / 2, x - side / 2, y + side / 2, x + side / 2]
            plots.draw_windows(axes[0], square, COLORS[column])
            plots.draw_windows(ax, square, COLORS[column])
    handles = [
        Line2D([], [], color=COLORS[column], lw=3, label=f"column {column}: {side} pixels")
        for column, side in RECEPTIVE_FIELDS.items()
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    return figure


def create_column_explorer(
    image: Tensor,
    scores_by_scale: Mapping[float, Tensor],
    activate: Callable[[Tensor], Tensor],
    column: int,
) -> Explorer:
    """`scores_by_scale` holds the columns' weighted scores (3, h, w) for each resized image."""
    thumbnail = to_pil(image).resize(compute_panel_size(image.shape, column_count=2))
    vmax = plots.compute_vmax(activate(scores_by_scale[1].sum(dim=0)))
    # The colour limit follows the area of a pixel, so equal colours mean equal counts per region.
    frames = {
        (number, scale): draw_ablation(
            thumbnail, scores, number - 1, f"column {number}", activate, vmax / scale**2
        )
        for scale, scores in scores_by_scale.items()
        for number in RECEPTIVE_FIELDS
    }
    return Explorer(
        lambda column, scale: frames[column, scale],
        column=Slider("column", list(RECEPTIVE_FIELDS), column),
        scale=Slider("image scale", list(scores_by_scale), 1),
    )
