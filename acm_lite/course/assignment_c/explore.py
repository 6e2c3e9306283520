"""Figures of the data and of a trial."""

from matplotlib.figure import Figure
from torch import Tensor

from acm_lite import plots
from acm_lite.course.assignment_c.task import Scenes, Trial


def plot_scenes(scenes: Scenes, predicted_maps: Tensor | None = None) -> Figure:
    """Plot five scenes from sparse to dense, above their targets and any predicted maps."""
    rows = {"target": scenes.targets}
    if predicted_maps is not None:
        rows["predicted"] = predicted_maps
    indices = [len(scenes.images) * tenth // 10 for tenth in (1, 3, 5, 7, 9)]
    figure, axes = plots.create_figure(1 + len(rows), len(indices), panel_size=(2.1, 2.1))
    vmax = plots.compute_vmax(*scenes.targets[indices, 0])
    for column, index in enumerate(indices):
        image_ax, *map_axes = axes[column :: len(indices)]
        image_ax.imshow(scenes.images[index].permute(1, 2, 0).numpy())
        for ax, (title, maps) in zip(map_axes, rows.items(), strict=True):
            artist = ax.imshow(maps[index, 0].numpy(), cmap=plots.COLORMAP, vmin=0, vmax=vmax)
            ax.set_title(f"{title}: {maps[index].sum():.1f}")
    for ax in axes:
        ax.set_axis_off()
    figure.colorbar(
        artist, ax=axes[len(indices) :], label="people per cell", extend="max", aspect=10
    )
    return figure


def plot_trial(trial: Trial) -> Figure:
    """Plot the training loss, and predicted against true validation counts."""
    figure, (left, right) = plots.create_figure(1, 2)
    left.plot(trial.losses, linewidth=0.8)
    left.set(xlabel="step", ylabel="training loss")
    plots.plot_errors(trial.validation.counts, trial.predicted_counts, "validation", ax=right)
    return figure
