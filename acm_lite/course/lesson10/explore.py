"""Sliders for N and S: their windows on a photo, and their measured error on a benchmark."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, ImageDraw
from torch import Tensor

from acm_lite import plots
from acm_lite.attention import attention_windows
from acm_lite.course.experiments import Row
from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import compose_panels, compute_panel_size
from acm_lite.data.images import to_pil

DPI = 90
COST_LABELS = {"gflops": "GFLOPs per image", "work": "fraction read by the fine network"}


def create_sweep_explorer(image: Tensor, coarse: Tensor, rows: list[Row]) -> Explorer:
    """`coarse` (H, W) places the windows on `image`. `rows` is the stored sweep over N and S."""
    settings = {(row["n"], "{:g} x {:g}".format(*row["size"])): row for row in rows if row["n"]}
    window_counts, sizes = (sorted(set(values)) for values in zip(*settings, strict=True))
    cost = next(key for key in COST_LABELS if key in rows[0])
    width, height = compute_panel_size(image.shape, column_count=2)
    thumbnail, scale = to_pil(image).resize((width, height)), width / coarse.shape[1]

    # Matplotlib is too slow for a slider, so it draws the chart once and Pillow marks a setting.
    figure, (ax,) = plots.create_figure(panel_size=(width / DPI, height / DPI))
    for n in window_counts:
        curve = [(settings[n, size][cost], settings[n, size]["mae"]) for size in sizes]
        ax.plot(*zip(*curve, strict=True), "o-", ms=4, lw=1, label=f"N = {n}")
    ax.set(xlabel=COST_LABELS[cost], ylabel="MAE (people)")
    ax.margins(0.08)
    ax.legend(ncols=2)
    figure.set_dpi(DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    chart = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    windows = {
        key: attention_windows(coarse, row["n"], row["size"]) for key, row in settings.items()
    }

    def draw(n: int, size: str) -> Frame:
        row, outlined, marked = settings[n, size], thumbnail.copy(), chart.copy()
        for top, left, bottom, right in (windows[n, size] * scale).tolist():
            box = (left, top, right - 1, bottom - 1)
            ImageDraw.Draw(outlined).rectangle(box, outline=plots.HIGHLIGHT_COLOR, width=3)
        x, y = ax.transData.transform((row[cost], row["mae"]))
        ImageDraw.Draw(marked).circle((x, chart.height - y), 9, outline="black", width=2)
        panels = {
            f"N = {n}, S = {size} on our photo": outlined,
            "measured on {dataset}, {split}".format(**row): marked,
        }
        readouts = {
            "people in the windows": f"{row['covered']:.0%}",
            COST_LABELS[cost]: f"{row[cost]:.3g}",
            "MAE": "{:.1f} (95% interval {:.1f} to {:.1f})".format(
                row["mae"], *row["mae_interval"]
            ),
        }
        return Frame(compose_panels(panels), readouts)

    return Explorer(
        draw,
        n=Slider("N", window_counts, window_counts[1]),
        size=Slider("S", sizes, sizes[1]),
    )
