"""Learning curves, errors per image, and counts over time."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from torch import Tensor

from acm_lite.plots.style import create_figure, resolve_axes, set_title

Curve = Sequence[Mapping[str, float | None]]  # rows of step, seconds, loss, mae, rmse, bias


def plot_curves(curves: Mapping[str, Curve]) -> Figure:
    """Plot each run's training loss, validation error and bias against minutes of training."""
    labels = {
        "loss": "training loss",
        "mae": "validation MAE (people)",
        "bias": "validation bias (predicted - true)",
    }
    figure, axes = create_figure(1, 3, (3.6, 3.2))
    for ax, (key, label) in zip(axes, labels.items(), strict=True):
        for curve in curves.values():
            rows = np.array([[row["seconds"], row.get(key)] for row in curve], float).reshape(-1, 2)
            rows = rows[np.isfinite(rows[:, 1])]
            ax.plot(rows[:, 0] / 60, rows[:, 1], marker=".")
        ax.set(xlabel="minutes of training", ylabel=label)
        ax.grid(alpha=0.3)
    axes[0].set_yscale("log")
    axes[1].set_ylim(bottom=0)
    axes[2].axhline(0, color="grey", lw=1)
    for text in axes[1].legend(axes[1].lines, list(curves)).get_texts():
        text.set_parse_math(False)
    return figure


def plot_errors(
    ground_truth: ArrayLike | Tensor,
    predicted: ArrayLike | Tensor,
    title: str = "",
    ax: Axes | None = None,
) -> Figure | None:
    """Plot each image's predicted count against its ground truth."""
    x, y = np.asarray(ground_truth, float), np.asarray(predicted, float)
    if x.ndim != 1 or x.shape != y.shape or not len(x):
        raise ValueError(f"expected two lists of counts of one length, got {x.shape}, {y.shape}")
    figure, ax = resolve_axes(ax, (4.8, 4.6))
    limits = (min(0, y.min()), 1.05 * max(x.max(), y.max(), 1))
    ax.plot(limits, limits, color="grey", lw=1)
    ax.scatter(x, y, s=16, alpha=0.7)
    ax.set(xlabel="true count", ylabel="predicted count", xlim=limits, ylim=limits, aspect=1)
    ax.grid(alpha=0.3)
    set_title(ax, title, f"MAE {abs(y - x).mean():,.1f}, bias {(y - x).mean():+z,.1f}")
    return figure


def plot_counts(
    seconds: ArrayLike, counts: ArrayLike, title: str = "", ax: Axes | None = None
) -> Figure | None:
    """Plot a video's count over time."""
    figure, ax = resolve_axes(ax, (8.0, 3.4))
    counts = np.asarray(counts, float)
    ax.plot(seconds, counts, marker=".", markersize=3)
    ax.set(xlabel="seconds", ylabel="people", ylim=(0, 1.1 * counts.max(initial=1)))
    ax.grid(alpha=0.3)
    set_title(ax, title)
    return figure
