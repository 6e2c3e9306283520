"""The steps of count attention over a pyramid, and a slider for its threshold."""

from collections.abc import Mapping
from itertools import cycle

import torch
import torch.nn.functional as F
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from acm_lite import plots
from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import compose_panels, compute_panel_size
from acm_lite.data.images import to_pil
from acm_lite.density import sum_blocks
from acm_lite.models import ModelOutput
from acm_lite.models.pyramid import BLOCK, select_blocks

THRESHOLDS = (-1, 0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)  # people per block
FRAME_WIDTH = 840  # pixels


def plot_subcells(image: Tensor, counts: Tensor, density: Tensor) -> Figure:
    """Plot a close-up of an image, of its counts per cell, and of its density per sub-cell."""
    row_count, column_count = (min(side, 8) for side in counts.shape)
    # The window with the median number of people, among those that hold at least three.
    sums = F.avg_pool2d(counts[None], (row_count, column_count), 1, divisor_override=1)[0]
    target = sums[sums >= min(3, float(sums.max()))].median()
    row, column = divmod(int((sums - target).abs().argmin()), sums.shape[1])
    panels = {"image": image, "people per cell": counts, "people per sub-cell": density}
    figure, axes = plots.create_figure(1, 3, (3.5, 3.5))
    for ax, (title, values) in zip(axes, panels.items(), strict=True):
        size = values.shape[-1] // counts.shape[1]
        rows = slice(row * size, (row + row_count) * size)
        crop = values.numpy()[..., rows, column * size : (column + column_count) * size]
        extent = (8 * column, 8 * (column + column_count), 8 * (row + row_count), 8 * row)
        if values is image:
            ax.imshow(crop.transpose(1, 2, 0), extent=extent)
        else:
            figure.colorbar(ax.imshow(crop, plots.COLORMAP, vmin=0, extent=extent), shrink=0.7)
            title += f": sum {crop.sum():.1f}"
        ax.set(xlabel="x (pixels)", ylabel="y (pixels)")
        ax.set_title(title, fontsize=11)
    return figure


def create_threshold_explorer(
    image: Tensor, output: ModelOutput, stride: int, threshold: float
) -> Explorer:
    """`output` is `model.predict(image, everywhere=True)`, so that no frame runs the network."""
    if output.coarse is None or output.fine is None or output.coarse_gain is None:
        raise ValueError("expected the output of a pyramid model, such as acm-lite")
    coarse, fine, gain = output.coarse[0, 0], output.fine[0, 0], output.coarse_gain
    size = compute_panel_size(image.shape, 2, FRAME_WIDTH)
    thumbnail, vmax = to_pil(image).resize(size), plots.compute_vmax(fine)
    dimmed = thumbnail.point(lambda level: 0.3 * level)

    def draw(threshold: float) -> Frame:
        blocks = select_blocks(gain, stride, threshold)
        mask = F.interpolate(blocks.float(), scale_factor=BLOCK // stride)[0, 0] > 0
        mask = mask[: fine.shape[0], : fine.shape[1]]
        merged = torch.where(mask, fine, coarse)
        selection = Image.composite(thumbnail, dimmed, Image.fromarray(mask.numpy()).resize(size))
        panels = {
            f"threshold {threshold:g}: {blocks.float().mean():.0%} of blocks refined": selection,
            f"merged: {plots.format_count(merged.sum())}": plots.colorize(merged, vmax),
        }
        readouts = {
            "half size only": plots.format_count(coarse.sum()),
            "full size only": plots.format_count(fine.sum()),
        }
        return Frame(compose_panels(panels, width=FRAME_WIDTH), readouts)

    return Explorer(draw, threshold=Slider("threshold", THRESHOLDS, threshold))


def plot_gain(output: ModelOutput, stride: int) -> Figure:
    """Plot the coarse map, the predicted gain per block, and the fine map."""
    if output.coarse is None or output.fine is None or output.coarse_gain is None:
        raise ValueError("expected the output of a pyramid model, such as acm-lite")
    gain = sum_blocks(output.coarse_gain, BLOCK // stride)[0, 0]
    height, width = (side * stride for side in output.fine.shape[2:])
    limit, vmax = float(gain.abs().max()), plots.compute_vmax(output.fine)
    figure, axes = plots.create_figure(1, 3, (3.6, 0.9 + 2.9 * min(height / width, 1.2)))
    for ax, title, density in [(axes[0], "coarse", output.coarse), (axes[2], "fine", output.fine)]:
        ax.imshow(
            density[0, 0].numpy(), plots.COLORMAP, vmin=0, vmax=vmax, extent=(0, width, height, 0)
        )
        ax.set_title(f"{title}: {plots.format_count(density.sum())}", fontsize=11)
    blocks = axes[1].imshow(
        gain.numpy(), "RdBu_r", vmin=-limit, vmax=limit, extent=(0, width, height, 0)
    )
    axes[1].set_title("predicted gain (people per block)", fontsize=11)
    figure.colorbar(blocks, cax=axes[1].inset_axes((1.03, 0, 0.04, 1)))
    for ax in axes:
        ax.set(xlabel="x (pixels)")
    axes[0].set(ylabel="y (pixels)")
    return figure


def plot_error_curves(curves: Mapping[str, Tensor]) -> Figure:
    """Plot {ranking: the summed block error after each further block is refined}."""
    figure, (ax,) = plots.create_figure(panel_size=(7, 3.4))
    for (label, errors), style in zip(curves.items(), cycle([":", "-", "--", "-."])):
        ax.plot(torch.linspace(0, 100, len(errors)), errors, style, label=label)
    ax.set(xlabel="blocks refined (%)", ylabel="sum of block errors (people)")
    ax.legend(title="blocks ranked by")
    return figure


def draw_patches(patches: Tensor, counts: Tensor) -> Image.Image:
    """Return patches (N, 3, H, W) in a row, each titled with its predicted count."""
    titles = (f"{rank}: {plots.format_count(count)}" for rank, count in enumerate(counts, start=1))
    return compose_panels(dict(zip(titles, map(to_pil, patches), strict=True)))
