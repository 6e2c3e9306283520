"""Loading, measuring and ablating ACM-CNN's networks, for lessons 3 to 6."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from acm_lite.course.explorer import Frame
from acm_lite.course.panels import colorize_signed, compose_panels
from acm_lite.data import Sample
from acm_lite.density import density_map, resize_density, sum_blocks
from acm_lite.models import ACM, DensityModel, load_model
from acm_lite.plots import colorize, format_count, plot_graph
from acm_lite.plots.tracing import Node, format_shape

BLOCK_SIDE = 64  # pixels


def load_acm_cnn(weights: str | Path, **options: Any) -> ACM:
    """Return a trained model with all three of the paper's networks, and frozen parameters."""
    model = load_model(weights)
    if model.config.networks != ("columns", "taps") or not model.config.smooth:
        raise ValueError(f"expected weights of an acm-cnn or an acm-cnn-light, got {weights!r}")
    assert isinstance(model, ACM)
    model.config = model.config.replace_options(options)
    return model.requires_grad_(False)


def predict_maps(model: DensityModel, image: Tensor) -> tuple[Tensor, Tensor]:
    """Return the coarse and the fine density map of a whole image, each (H, W)."""
    output = model.predict(image, everywhere=True)
    if output.coarse is None or output.fine is None:
        raise ValueError(f"expected weights with a coarse and a fine map, got {model.name!r}")
    maps = torch.cat([output.coarse[0], output.fine[0]])
    coarse, fine = resize_density(maps, (image.shape[1], image.shape[2]), model.stride)
    return coarse, fine


def count_in_blocks(model: DensityModel, samples: Sequence[Sample]) -> Tensor:
    """Return the true, coarse and fine counts in every block of the samples: (3, block count)."""
    counts = []
    for sample in samples:
        coarse, fine = predict_maps(model, sample.image)
        target = density_map(sample.points, (coarse.shape[0], coarse.shape[1]), sigma=4.0)
        counts.append(sum_blocks(torch.stack([target, coarse, fine]), BLOCK_SIDE).flatten(1))
    return torch.cat(counts, dim=1)


def measure_flops(network: nn.Module) -> float:
    """Return the FLOPs per pixel of an RGB input. A multiply-accumulate is two FLOPs."""
    images = torch.zeros(1, 3, 256, 256, device=next(network.parameters()).device)
    with FlopCounterMode(display=False) as counter:
        network(images)
    return counter.get_total_flops() / 256**2


def rescale_branch(branches: Tensor, index: int, gain: float) -> Tensor:
    """Return the sum of score maps (n, H, W), with one's deviation from its mean times `gain`."""
    return branches.sum(dim=0) + (gain - 1) * (branches[index] - branches[index].mean())


def draw_ablation(
    thumbnail: Image.Image,
    branches: Tensor,
    index: int,
    name: str,
    activate: Callable[[Tensor], Tensor],
    vmax: float,
    gain: float = 0,
) -> Frame:
    """Draw one of the score maps (n, H, W), and the density before and after `rescale_branch`."""
    total = branches.sum(dim=0)
    before, after = activate(total), activate(rescale_branch(branches, index, gain))
    deviation = branches[index] - branches[index].mean()
    change = f"{name} at gain {gain:g}" if gain else f"{name} ablated"
    panels = {
        "image": thumbnail,
        f"scores of {name}: red is above their mean, blue below": colorize_signed(deviation),
        f"density: {format_count(before.sum())}": colorize(before, vmax),
        f"{change}: {format_count(after.sum())}": colorize(after, vmax),
    }
    panels = {title: p.resize(thumbnail.size, Image.Resampling.BOX) for title, p in panels.items()}
    readouts = {
        f"standard deviation of {name}'s scores": f"{deviation.std():.2f}",
        "of the total score": f"{total.std():.2f}",
    }
    return Frame(compose_panels(panels, column_count=2), readouts)


def plot_pipeline(shape: Sequence[int], has_smooth_network: bool) -> Figure:
    """Draw ACM-CNN's data flow for an image of `shape` (H, W)."""
    image_shape, map_shape = (format_shape(torch.empty(0, c, *shape)) for c in (3, 1))
    nodes = [
        Node("image", image_shape, kind="data"),
        Node("coarse network", f"C0: {map_shape}", (0,)),
        Node("count attention", "N image crops of size S", (0, 1), "fixed"),
        Node("fine network", "F, inside the windows", (2,)),
        Node("merge", f"Mb: {map_shape}", (1, 3), "fixed"),
        Node("smooth network", f"Ma: {map_shape}", (4,)),
    ]
    return plot_graph(nodes if has_smooth_network else nodes[:-1], "ACM-CNN")
