"""Figures of augmentation and overfitting, and a slider through the epochs of a run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from acm_lite import plots
from acm_lite.course.explorer import Dropdown, Explorer, Frame, Slider
from acm_lite.course.panels import compose_panels
from acm_lite.data import Sample
from acm_lite.data.images import to_pil
from acm_lite.models.config import Preprocessing
from acm_lite.training import PatchDataset

History = Sequence[Mapping[str, Any]]  # per validation: epoch, network, training, validation
ExampleMaker = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def draw_patches(image: Tensor, patch_count: int = 10) -> Image.Image:
    """Return the patches that the library's augmentation makes of one image."""
    patches = PatchDataset([Sample("photo", image, torch.zeros(0, 2), None)], size=192)
    mean, std = (torch.tensor(v)[:, None, None] for v in (Preprocessing.mean, Preprocessing.std))
    images = [(patches[0][0] * std + mean).clamp(0, 1).mul(255).byte() for _ in range(patch_count)]
    return compose_panels({f"patch {i + 1}": to_pil(p) for i, p in enumerate(images)}, 5)


def plot_losses(histories: Mapping[str, History]) -> Figure:
    """Plot each run's loss on its training images and on the validation images."""
    figure, axes = plots.create_figure(1, len(histories), panel_size=(5.3, 3.2))
    splits = ("training", "validation")
    top = max(row[s]["loss"] for history in histories.values() for row in history for s in splits)
    for ax, (title, history) in zip(axes, histories.items(), strict=True):
        epochs = [row["epoch"] for row in history]
        for split in splits:
            ax.plot(epochs, [row[split]["loss"] for row in history], ".-", label=f"{split} images")
        ax.set(title=title, xlabel="epoch", ylabel="loss", ylim=(0, 1.05 * top))
        ax.legend()
    return figure


def create_epoch_explorer(
    histories: Mapping[str, History],
    splits: Mapping[str, Sequence[Sample]],
    make_example: ExampleMaker,
) -> Explorer:
    """Show a checkpoint's prediction for each split's image at the third quartile of counts."""
    examples = {}
    for split, samples in splits.items():
        sample = sorted(samples, key=lambda s: s.people)[3 * len(samples) // 4]
        examples[split] = (to_pil(sample.image), *make_example(sample.image, sample.points))
    checkpoints = {
        (run, row["epoch"]): row for run, history in histories.items() for row in history
    }

    @torch.no_grad()
    def draw(run: str, epoch: int) -> Frame:
        row, panels = checkpoints[run, epoch], {}
        for split, (image, inputs, target) in examples.items():
            predicted, vmax = row["network"](inputs[None])[0, 0], float(target.max())
            panels[f"{split} image"] = image
            panels[f"{split} target: {target.sum():.0f}"] = plots.colorize(target[0], vmax)
            panels[f"{split} prediction: {predicted.sum():z.1f}"] = plots.colorize(predicted, vmax)
        readouts = {
            split: "loss {loss:.2f}, MAE {mae:.1f}".format(**row[split]) for split in examples
        }
        return Frame(compose_panels(panels, 3, width=690), {"run": run} | readouts)

    runs, epochs = list(histories), sorted({epoch for _, epoch in checkpoints})
    return Explorer(
        draw, run=Dropdown("run", runs, runs[0]), epoch=Slider("epoch", epochs, epochs[-1])
    )
