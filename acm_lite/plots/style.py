"""The colours, sizes and titles that all figures share."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

COLORMAP = "inferno"  # perceptually uniform
HIGHLIGHT_COLOR = "#00e5ff"  # for points and windows: it occurs nowhere in COLORMAP
PANEL_SIZE = (5.3, 3.9)  # inches; two panels fill a notebook's width
STYLE = {
    "axes.prop_cycle": plt.style.library["tableau-colorblind10"]["axes.prop_cycle"],
    "axes.spines.right": False,
    "axes.spines.top": False,
}


def create_figure(
    row_count: int = 1, column_count: int = 1, panel_size: tuple[float, float] = PANEL_SIZE
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its axes in row-major order. `panel_size` is (width, height) inches."""
    size = (column_count * panel_size[0], row_count * panel_size[1])
    with plt.style.context(STYLE):
        figure, axes = plt.subplots(
            row_count, column_count, figsize=size, layout="constrained", squeeze=False
        )
    plt.close(figure)  # otherwise a notebook shows it a second time when the cell ends
    return figure, list(axes.flat)


def resolve_axes(
    ax: Axes | None, panel_size: tuple[float, float] = PANEL_SIZE
) -> tuple[Figure | None, Axes]:
    """Return (None, ax), or a new figure and its axes if `ax` is None."""
    if ax is not None:
        return None, ax
    figure, axes = create_figure(panel_size=panel_size)
    return figure, axes[0]


def set_title(ax: Axes, *parts: str) -> None:
    """Join the non-empty parts with colons. A `$` in them is not parsed as mathtext."""
    ax.set_title(": ".join(filter(None, parts)), fontsize=11, parse_math=False)


def format_count(count: float | Tensor) -> str:
    """Return "12.3 people", with no decimal from 100 up."""
    return f"{float(count):z,.{int(abs(float(count)) < 100)}f} people"
