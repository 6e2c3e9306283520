"""Sliders for count attention's windows, and figures of the merge and of its cost."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import torch
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from torch import Tensor

from acm_lite import plots
from acm_lite.attention import RULES, attention_windows, window_mask
from acm_lite.course.explorer import Dropdown, Explorer, Frame, Slider
from acm_lite.course.lesson04.cost import AttentionCost
from acm_lite.course.panels import FONT, compose_panels, compute_panel_size
from acm_lite.data.images import to_pil

SIDES = [tenths / 10 for tenths in range(1, 11)]


def create_window_explorer(
    image: Tensor,
    coarse: Tensor,
    fine: Tensor,
    cost: AttentionCost,
    n: int = 3,
    size: Sequence[float] = (0.4, 0.3),
    rule: str = "uncovered",
) -> Explorer:
    """`coarse` and `fine` are the maps (H, W) of the whole image."""
    panel_size = compute_panel_size(coarse.shape, column_count=2)
    thumbnail = to_pil(image).resize(panel_size)
    dimmed = thumbnail.point(lambda level: level // 3)
    vmax = plots.compute_vmax(coarse, fine)
    coarse_panel, fine_panel = (plots.colorize(m, vmax).resize(panel_size) for m in (coarse, fine))
    scale = thumbnail.width / coarse.shape[1]

    def draw(n: int, height: float, width: float, rule: str) -> Frame:
        windows = attention_windows(coarse, n, (height, width), rule)
        mask = window_mask(windows, coarse.shape)
        inside, outside = (fine * mask).sum(), (coarse * ~mask).sum()

        attended, merged = dimmed.copy(), coarse_panel.copy()
        boxes = [(b[1], b[0], b[3], b[2]) for b in (windows * scale).round().long().tolist()]
        for panel, source in (attended, thumbnail), (merged, fine_panel):
            for box in boxes:
                panel.paste(source.crop(box), box)
            _draw_numbered_boxes(panel, boxes)
        panels = {
            f"N = {n}, S = ({height:g}, {width:g}), rule: {rule}": attended,
            f"merged map: {plots.format_count(inside + outside)}": merged,
        }
        readouts = {
            "area covered": f"{mask.sum() / mask.numel():.1%}",
            "share of F's count covered": f"{inside / fine.sum().clamp(min=1e-6):.1%}",
            "area that the fine network reads": (
                f"{cost.measure_fine_fraction(windows, mask.shape):.1%}"
            ),
            "total GFLOPs": f"{cost.measure_total(windows, mask.shape) * mask.numel() / 1e9:.1f}",
        }
        return Frame(compose_panels(panels), readouts)

    return Explorer(
        draw,
        n=Slider("N", range(9), n),
        height=Slider("S: height", SIDES, size[0]),
        width=Slider("S: width", SIDES, size[1]),
        rule=Dropdown("rule", RULES, rule),
    )


def _draw_numbered_boxes(panel: Image.Image, boxes: Sequence[tuple[int, int, int, int]]) -> None:
    canvas = ImageDraw.Draw(panel)
    for number, (left, top, right, bottom) in enumerate(boxes, 1):
        corners = (left, top, max(left, right - 1), max(top, bottom - 1))
        canvas.rectangle(corners, outline=plots.HIGHLIGHT_COLOR, width=2)
        canvas.rectangle((left, top, left + 16, top + 17), fill=plots.HIGHLIGHT_COLOR)
        canvas.text((left + 9, top + 9), str(number), fill="black", font=FONT, anchor="mm")


def plot_merge_steps(coarse: Tensor, fine: Tensor, windows: Tensor) -> Figure:
    """Plot the windows on C0, the part of each map that is kept, and the merged map."""
    mask = window_mask(windows, coarse.shape)
    steps = {
        "1. windows on C0": coarse,
        "2. F inside": fine * mask,
        "3. C0 outside": coarse * ~mask,
        "4. merged, Mb": torch.where(mask, fine, coarse),
    }
    figure = plots.compare_maps(steps)
    for ax in figure.axes[:3]:
        plots.draw_windows(ax, windows)
    return figure


def plot_sweep(
    rows: Sequence[Mapping[str, Any]], coarse_flops: float, fine_flops: Mapping[str, float]
) -> Figure:
    """Plot a stored N x S sweep's MAE against FLOPs per pixel, in a panel per fine network."""
    figure, axes = plots.create_figure(1, len(fine_flops), panel_size=(5.3, 3.9))
    full_coverage = max(rows, key=lambda row: row["work"])
    for ax, (title, flops) in zip(axes, fine_flops.items(), strict=True):
        for size, marker in zip(sorted({tuple(row["size"]) for row in rows}), cycle("os^D")):
            line = sorted((row["work"], row["mae"]) for row in rows if tuple(row["size"]) == size)
            fractions, errors = torch.tensor(line).T
            ax.plot(
                (coarse_flops + flops * fractions) / 1e3, errors, marker=marker, label=f"S = {size}"
            )
        ax.plot(flops / 1e3, full_coverage["mae"], "k*", markersize=14, label="fine network alone")
        ax.set(title=title, xlabel="kFLOPs per pixel", ylabel="MAE (people)", xlim=(0, None))
    window_counts = ", ".join(map(str, sorted({row["n"] for row in rows})))
    axes[0].legend(title=f"along a line, N = {window_counts}", loc="upper left")
    return figure
