"""Sliders for the seam between the two maps."""

from collections.abc import Sequence

import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn

from acm_lite import plots
from acm_lite.attention import attention_windows, window_mask
from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import colorize_signed, compose_panels, compute_panel_size
from acm_lite.models.tiling import Box

CLOSE_UP_SHAPE = (36, 56)  # pixels
SIDES = [tenths / 10 for tenths in range(1, 10)]


def find_seam_box(merged: Tensor, mask: Tensor) -> Box:
    """Return a small box around the largest step of a map (H, W) across the edge of `mask`."""
    steps = torch.zeros_like(merged)
    steps[1:] = merged.diff(dim=0).abs() * mask.diff(dim=0)
    steps[:, 1:] += merged.diff(dim=1).abs() * mask.diff(dim=1)
    row, column = divmod(int(steps.argmax()), steps.shape[1])
    height, width = map(min, CLOSE_UP_SHAPE, merged.shape)
    top = min(max(row - height // 2, 0), merged.shape[0] - height)
    left = min(max(column - width // 2, 0), merged.shape[1] - width)
    return Box(top, left, top + height, left + width)


def create_seam_explorer(
    coarse: Tensor, fine: Tensor, smooth: nn.Module, n: int = 2, size: Sequence[float] = (0.3, 0.3)
) -> Explorer:
    """`coarse` and `fine` are the maps (H, W) of the whole image."""
    panel_size = compute_panel_size(coarse.shape, column_count=2)
    vmax = plots.compute_vmax(coarse, fine)
    scale = panel_size[0] / coarse.shape[1]

    @torch.no_grad()
    def draw(n: int, height: float, width: float) -> Frame:
        windows = attention_windows(coarse, n, (height, width))
        mask = window_mask(windows, coarse.shape)
        merged = torch.where(mask, fine, coarse)
        box = find_seam_box(merged, mask)
        # Only the close-up is smoothed, with the two pixels of context that the network reads.
        context = box.expand(2, 1, *merged.shape)
        final = merged.clone()
        context.crop(final).copy_(smooth(context.crop(merged)[None, None])[0, 0])
        before, after = box.crop(merged), box.crop(final)

        overview = plots.colorize(merged, vmax).resize(panel_size, Image.Resampling.BOX)
        canvas = ImageDraw.Draw(overview)
        outlines = [*((w, plots.HIGHLIGHT_COLOR) for w in windows.tolist()), (box, "white")]
        for (top, left, bottom, right), color in outlines:
            canvas.rectangle([scale * side for side in (left, top, right, bottom)], outline=color)
        peak = max(float(before.max()), 0.01 * vmax, 1e-9)  # empty ground stays dark
        close_ups = {
            "Ma - Mb in the white box: full red is +10% of the peak": colorize_signed(
                after - before, 0.1 * peak
            ),
            "Mb in the white box": plots.colorize(before, peak),
            "Ma in the white box": plots.colorize(after, peak),
        }
        panels = {f"Mb: {plots.format_count(merged.sum())}": overview} | {
            title: image.resize(panel_size, Image.Resampling.NEAREST)
            for title, image in close_ups.items()
        }
        readouts = {
            f"largest step in {name}'s close-up": f"{_find_largest_step(density):.4f}"
            for name, density in [("Mb", before), ("Ma", after)]
        }
        if mask.all():
            readouts = {"seam": "none, since the windows cover the whole image"}
        return Frame(compose_panels(panels, column_count=2), readouts)

    return Explorer(
        draw,
        n=Slider("N", range(1, 7), n),
        height=Slider("S: height", SIDES, size[0]),
        width=Slider("S: width", SIDES, size[1]),
    )


def _find_largest_step(density: Tensor) -> float:
    return max(float(density.diff(dim=axis).abs().max()) for axis in (0, 1))
