"""A network's intermediate feature maps."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from torch import Tensor, nn

from acm_lite.plots.style import COLORMAP, create_figure
from acm_lite.plots.tracing import evaluation_mode, find_tensors, format_shape, get_submodules


def capture_outputs(
    module: nn.Module,
    inputs: Tensor,
    layer_names: Collection[str],
    forward: Callable[[Tensor], Any] | None = None,
) -> dict[str, Tensor]:
    """Run `module(inputs)`, or `forward(inputs)`, and return the named submodules' outputs.

    A layer that returns several tensors gives "name[0]", "name[1]" and so on. A layer that runs
    more than once gives its last output.
    """
    outputs: dict[str, dict[str, Tensor]] = {}

    def save_output(name: str, layer: nn.Module, args: Any, output: Any) -> None:
        tensors = find_tensors(output)
        keys = [name] if len(tensors) == 1 else [f"{name}[{i}]" for i in range(len(tensors))]
        # Copied, because an in-place activation may follow.
        outputs[name] = {k: t.float().cpu().clone() for k, t in zip(keys, tensors, strict=True)}

    with ExitStack() as stack, evaluation_mode(module):
        for name, layer in get_submodules(module, layer_names).items():
            stack.enter_context(layer.register_forward_hook(partial(save_output, name)))
        (forward or module)(inputs)
    if skipped := [name for name in layer_names if name not in outputs]:
        raise ValueError(f"expected layers that the forward pass calls, got {skipped[0]!r}")
    return {key: tensor for name in layer_names for key, tensor in outputs[name].items()}


def plot_feature_maps(feature_maps: Mapping[str, Tensor], channel_count: int = 4) -> Figure:
    """Plot a row per {label: (1, C, H, W) tensor}: its channels with the highest variance.

    Each channel has its own colour scale, from its 1st to its 99.5th percentile.
    """
    shapes = [tuple(tensor.shape) for tensor in feature_maps.values()]
    if not shapes or any(len(shape) != 4 or shape[0] != 1 for shape in shapes):
        raise ValueError(f"expected feature maps of shape (1, C, H, W), got {shapes}")
    panel_width = 10.6 / channel_count
    panel_height = 0.25 + 0.95 * panel_width * min(shapes[0][2] / shapes[0][3], 1.2)
    figure, axes = create_figure(len(shapes), channel_count, (panel_width, panel_height))
    for row, (label, tensor) in enumerate(feature_maps.items()):
        channels = tensor[0].detach().cpu().float().numpy()
        order = np.argsort(-channels.var(axis=(1, 2)), kind="stable")
        row_axes = axes[row * channel_count : (row + 1) * channel_count]
        row_axes[0].set_ylabel(f"{label}\n{format_shape(tensor)}", fontsize=9, parse_math=False)
        for ax, index in zip(row_axes, order, strict=False):
            vmin, vmax = np.percentile(channels[index], [1, 99.5])
            ax.imshow(channels[index], cmap=COLORMAP, vmin=vmin, vmax=vmax)
            ax.set_title(f"channel {index}", fontsize=9)
            ax.set(xticks=[], yticks=[], frame_on=False)
        for unused in row_axes[len(order) :]:
            unused.set_axis_off()
    return figure
