"""Sliders for the taps' contributions to the fine map, and a figure of a layer's filters."""

from collections.abc import Callable, Mapping

from matplotlib.figure import Figure
from torch import Tensor

from acm_lite import plots
from acm_lite.course.acm_cnn import draw_ablation
from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import compute_panel_size
from acm_lite.data.images import to_pil

FIRST_TAP = 2  # the paper numbers a tap after its block of VGG-16


def create_tap_explorer(
    image: Tensor, scores: Tensor, activate: Callable[[Tensor], Tensor], tap: int
) -> Explorer:
    """`scores` are the taps' weighted score maps, (tap count, H, W)."""
    thumbnail = to_pil(image).resize(compute_panel_size(image.shape, column_count=2))
    vmax = plots.compute_vmax(activate(scores.sum(dim=0)))

    def draw(tap: int, gain: float) -> Frame:
        return draw_ablation(thumbnail, scores, tap - FIRST_TAP, f"tap {tap}", activate, vmax, gain)

    return Explorer(
        draw,
        tap=Slider("tap", range(FIRST_TAP, FIRST_TAP + len(scores)), tap),
        gain=Slider("gain", [0, 0.25, 0.5, 0.75, 1, 1.5, 2], 0),
    )


def plot_filters(
    weights: Mapping[str, Tensor], row_count: int = 2, column_count: int = 8
) -> Figure:
    """Plot the filters with the largest norms of each {title: (filters, 3, k, k)} as RGB tiles."""
    figure, axes = plots.create_figure(1, len(weights), panel_size=(5.3, 1.7))
    for ax, (title, filters) in zip(axes, weights.items(), strict=True):
        order = filters.flatten(1).norm(dim=1).argsort(descending=True)
        for index, tile in enumerate(filters.detach()[order[: row_count * column_count]]):
            row, column = divmod(index, column_count)
            pixels = 0.5 + 0.5 * tile.permute(1, 2, 0) / tile.abs().max()
            ax.imshow(pixels.numpy(), extent=(column, column + 0.9, row + 0.9, row))
        ax.set(title=title, xlim=(0, column_count), ylim=(row_count, 0))
        ax.set_axis_off()
    return figure
