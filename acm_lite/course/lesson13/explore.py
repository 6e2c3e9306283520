"""Figures of points and their matchings, and a slider for the match radius."""

from collections.abc import Mapping

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from torch import Tensor

from acm_lite import plots
from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import compose_panels, compute_panel_size
from acm_lite.data import Sample
from acm_lite.data.images import to_pil
from acm_lite.inference import Prediction
from acm_lite.metrics import compute_localization_scores, match_points

RADII = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)  # pixels
MATCHED_COLOR, UNMATCHED_COLOR = plots.HIGHLIGHT_COLOR, "#ff9500"


def select_crop(points: Tensor, shape: tuple[int, ...], width: int) -> tuple[int, int, int, int]:
    """Return the (left, top, right, bottom) of a close-up around the most central point."""
    size, crop_size = np.array(shape[::-1]), np.minimum((width, 0.75 * width), shape[::-1])
    center = size / 2
    if len(points):
        center = points[(points - points.median(dim=0).values).norm(dim=1).argmin()].numpy()
    left, top = np.clip(center - crop_size / 2, 0, size - crop_size).astype(int).tolist()
    return left, top, left + int(crop_size[0]), top + int(crop_size[1])


def plot_close_up(image: Tensor, prediction: Prediction) -> Figure:
    """Plot a close-up of the image with the predicted points, and of the density map."""
    left, top, right, bottom = select_crop(prediction.points, prediction.shape, width=288)
    figure, axes = plots.create_figure(1, 2)
    plots.plot_image(image, prediction.points, ax=axes[0])
    vmax = float(prediction.density[top:bottom, left:right].max())
    plots.plot_density(prediction.density, vmax=vmax, ax=axes[1])
    for ax, title in zip(axes, ["predicted points", "density map"], strict=True):
        ax.set(xlim=(left, right), ylim=(bottom, top))
        ax.title.set_text(f"close-up: {title}")
    return figure


def create_radius_explorer(
    sample: Sample, point_sets: Mapping[str, Tensor], radius: float
) -> Explorer:
    """Match each of {title: predicted points} to the ground truth, in a panel of its own."""
    box = select_crop(sample.points, tuple(sample.image.shape[1:]), width=128)
    crop = to_pil(sample.image).crop(box)
    size = compute_panel_size(crop.size[::-1], len(point_sets))
    background = crop.resize(size).point(lambda level: 0.7 * level)  # dimmed, under the marks
    scale, origin = size[0] / crop.width, torch.tensor(box[:2])

    def draw(radius: float) -> Frame:
        panels, readouts = {}, {}
        for title, predicted in point_sets.items():
            pairs = match_points(predicted, sample.points, radius)
            totals = len(pairs), len(predicted), len(sample.points)
            precision, recall, f1 = compute_localization_scores(*totals)
            marks, heads = ((points - origin) * scale for points in (predicted, sample.points))
            panel = _draw_matching(background, marks, heads, pairs, radius * scale)
            panels[f"{title}: F1 {f1:.2f} at radius {radius:g}"] = panel
            readouts[title] = f"precision {precision:.2f}, recall {recall:.2f} in the whole image"
        return Frame(compose_panels(panels), readouts)

    return Explorer(draw, radius=Slider("match radius (pixels)", RADII, radius))


def plot_matchings(
    predicted: Tensor, truth: Tensor, matchings: Mapping[str, ArrayLike], radius: float = 0
) -> Figure:
    """Plot a few points once per {title: rows of (predicted index, true index)}."""
    figure, axes = plots.create_figure(1, len(matchings), (4.8, 3.2))
    for ax, (title, pairs) in zip(axes, matchings.items(), strict=True):
        ax.scatter(
            truth[:, 0], truth[:, 1], s=70, marker="x", color="black", label="head", zorder=3
        )
        ax.scatter(predicted[:, 0], predicted[:, 1], s=50, color="C0", label="prediction", zorder=3)
        for row, column in np.asarray(pairs).reshape(-1, 2):
            ax.plot(*torch.stack([predicted[row], truth[column]]).T, color="C1", lw=3)
        angles = torch.linspace(0, 2 * torch.pi, 100)
        for x, y in truth:
            ax.plot(x + radius * angles.cos(), y + radius * angles.sin(), color="grey", lw=1)
        ax.set(title=title, xlabel="x (pixels)", ylabel="y (pixels)", aspect=1)
        ax.invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _draw_matching(
    background: Image.Image, predicted: Tensor, truth: Tensor, pairs: np.ndarray, radius: float
) -> Image.Image:
    """Draw a circle per head and a dot per prediction, coloured by whether each has a match."""
    image = background.copy()
    canvas = ImageDraw.Draw(image)
    marks, heads = predicted.tolist(), truth.tolist()
    for row, column in pairs.tolist():
        canvas.line([*marks[row], *heads[column]], MATCHED_COLOR, 2)
    matched_rows, matched_columns = (set(indices) for indices in pairs.T.tolist())
    for index, head in enumerate(heads):
        is_matched = index in matched_columns
        color = MATCHED_COLOR if is_matched else UNMATCHED_COLOR
        canvas.circle(head, radius, outline=color, width=1 if is_matched else 2)
    for index, mark in enumerate(marks):
        canvas.circle(mark, 4, MATCHED_COLOR if index in matched_rows else UNMATCHED_COLOR, "black")
    return image
