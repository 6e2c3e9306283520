"""Images, density maps and small matrices."""

from collections.abc import Mapping
from math import ceil

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike
from torch import Tensor

from acm_lite.data.images import Picture, as_image
from acm_lite.density import resize_density
from acm_lite.drawing import overlay
from acm_lite.plots.style import (
    COLORMAP,
    HIGHLIGHT_COLOR,
    create_figure,
    format_count,
    resolve_axes,
    set_title,
)

Array = Tensor | ArrayLike


def plot_image(
    image: Picture, points: Array | None = None, title: str = "", ax: Axes | None = None
) -> Figure | None:
    """Plot an image, with a marker on each (x, y) point."""
    figure, ax = resolve_axes(ax)
    _draw_pixels(ax, as_image(image).permute(1, 2, 0).numpy(), title)
    if points is not None:
        x, y = torch.as_tensor(points).detach().cpu().reshape(-1, 2).T
        area = np.clip(3000 / max(len(x), 1), 3, 24)
        ax.scatter(x, y, s=area, color=HIGHLIGHT_COLOR, edgecolors="black", linewidths=area / 50)
        set_title(ax, title, "1 person" if len(x) == 1 else f"{len(x):,} people")
    return figure


def plot_density(
    density: Array, title: str = "", vmax: float | None = None, ax: Axes | None = None
) -> Figure | None:
    """Plot a density map with its count. Give maps that are compared the same `vmax`."""
    figure, ax = resolve_axes(ax)
    _draw_density(ax, _to_matrix(density), title, vmax or compute_vmax(density))
    _draw_colorbar(ax)
    return figure


def plot_overlay(
    image: Picture,
    density: Array,
    windows: Array | None = None,
    title: str = "",
    ax: Axes | None = None,
) -> Figure | None:
    """Plot a density map of any size over its image. `windows` are in the map's cells."""
    figure, ax = resolve_axes(ax)
    density = _to_matrix(density)
    pixels = np.asarray(overlay(image, density))
    _draw_pixels(ax, pixels, title, format_count(float(density.sum())))
    if windows is not None:
        cell_size = torch.tensor(pixels.shape[:2]) / torch.tensor(density.shape)
        draw_windows(ax, torch.as_tensor(windows).cpu().reshape(-1, 4) * cell_size.repeat(2))
    return figure


def plot_matrix(
    matrix: Array, title: str = "", vmax: float | None = None, ax: Axes | None = None
) -> Figure | None:
    """Plot a small matrix with each value written in its cell, for worked examples."""
    values = _to_matrix(matrix).numpy()
    figure, ax = resolve_axes(ax, (3.6, 3.6))
    norm = Normalize(min(0, values.min()), vmax or max(values.max(), 1e-12))
    ax.imshow(values, cmap=COLORMAP, norm=norm)
    for (row, column), value in np.ndenumerate(values):
        color = "black" if norm(value) > 0.6 else "white"
        ax.text(column, row, f"{round(float(value), 3):zg}", ha="center", va="center", color=color)
    row_count, column_count = values.shape
    ax.set(xlabel="column", ylabel="row", xticks=range(column_count), yticks=range(row_count))
    set_title(ax, title)
    return figure


def draw_windows(ax: Axes, windows: Array, color: str = HIGHLIGHT_COLOR) -> None:
    """Outline rows of (top, left, bottom, right), in the data coordinates of `ax`."""
    for top, left, bottom, right in torch.as_tensor(windows).reshape(-1, 4).tolist():
        box = Rectangle((left, top), right - left, bottom - top, fill=False, color=color, lw=1.5)
        ax.add_patch(box)


def compare_maps(
    maps: Mapping[str, Array], image: Picture | None = None, vmax: float | None = None
) -> Figure:
    """Plot {title: density map} side by side on one colour scale, after `image` if given."""
    if not maps:
        raise ValueError("expected at least one map, as {title: map}")
    densities = [_to_matrix(density) for density in maps.values()]
    pixels = None if image is None else as_image(image)
    # One colour scale needs one grid: a cell of stride 8 holds 64 times a pixel's density.
    height, width = max(d.shape for d in densities) if pixels is None else pixels.shape[1:]
    densities = [resize_density(density, (height, width)) for density in densities]
    vmax = vmax or compute_vmax(*densities)

    panel_count = len(maps) + (pixels is not None)
    column_count = 2 if panel_count == 4 else min(panel_count, 3)
    panel_width = 3.7 if column_count == 3 else 5.3
    panel_size = (panel_width, 0.8 + (panel_width - 1) * min(height / width, 1.2))
    figure, axes = create_figure(ceil(panel_count / column_count), column_count, panel_size)
    if pixels is not None:
        plot_image(pixels, title="image", ax=axes.pop(0))
    for title, density in zip(maps, densities, strict=True):
        ax = axes.pop(0)
        _draw_density(ax, density, title, vmax)
    _draw_colorbar(ax)
    for unused in axes:
        unused.remove()
    return figure


def compute_vmax(*densities: Array) -> float:
    """Return the upper limit of a shared colour scale, ignoring each map's top 0.5% of values."""
    positives = [matrix[matrix > 0].numpy() for matrix in map(_to_matrix, densities)]
    return max((float(np.percentile(v, 99.5)) for v in positives if len(v)), default=1.0)


def _to_matrix(values: Array) -> Tensor:
    tensor = torch.as_tensor(values).detach().cpu().float()
    if tensor.ndim < 2 or tensor.shape[:-2].numel() != 1:
        raise ValueError(f"expected one map (H, W), got {tuple(tensor.shape)}")
    return tensor.reshape(tensor.shape[-2:])


def _draw_pixels(ax: Axes, pixels: np.ndarray, *title: str) -> None:
    # With this extent pixel j spans [j, j + 1), the convention of points and windows.
    ax.imshow(pixels, extent=(0, pixels.shape[1], pixels.shape[0], 0))
    ax.set(xlabel="x (pixels)", ylabel="y (pixels)", autoscale_on=False)
    set_title(ax, *title)


def _draw_density(ax: Axes, density: Tensor, title: str, vmax: float) -> None:
    _draw_pixels(ax, density.numpy(), title, format_count(float(density.sum())))
    ax.images[-1].set(cmap=COLORMAP, norm=Normalize(0, vmax))


def _draw_colorbar(ax: Axes) -> None:
    colorbar_axes = ax.inset_axes((1.03, 0, 0.04, 1))  # as tall as the map at any aspect ratio
    ax.figure.colorbar(ax.images[-1], cax=colorbar_axes, label="people per pixel", extend="max")
