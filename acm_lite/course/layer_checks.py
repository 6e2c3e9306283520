"""Inspecting the layers of a reader's module, whatever its attributes are called."""

from collections.abc import Sequence

from torch import nn

from acm_lite.course.exercises import require


def randomize_convolutions(
    module: nn.Module, weight_shapes: Sequence[tuple[int, ...]], ignored: Sequence[nn.Module] = ()
) -> dict[tuple[int, ...], nn.Conv2d]:
    """Return {weight shape: layer}, after giving each layer random weights and biases.

    `weight_shapes` must be distinct, and describe every nn.Conv2d outside the `ignored` modules.
    """
    convolutions = find_convolutions(module, weight_shapes, ignored)
    for layer in convolutions.values():
        assert layer.bias is not None
        nn.init.kaiming_normal_(layer.weight)
        nn.init.normal_(layer.bias, std=0.1)
    return convolutions


def find_convolutions(
    module: nn.Module, weight_shapes: Sequence[tuple[int, ...]], ignored: Sequence[nn.Module] = ()
) -> dict[tuple[int, ...], nn.Conv2d]:
    """Require exactly these nn.Conv2d layers, each with a bias. Return {weight shape: layer}."""
    require(isinstance(module, nn.Module), f"expected an nn.Module, got {type(module).__name__}.")
    excluded = {layer for parent in ignored for layer in parent.modules()}
    layers = [m for m in module.modules() if isinstance(m, nn.Conv2d) and m not in excluded]
    convolutions = {tuple(layer.weight.shape): layer for layer in layers}
    require(
        len(layers) >= len(weight_shapes),
        f"expected {len(weight_shapes)} nn.Conv2d layers among the submodules, got {len(layers)}. "
        f"If you created more: nn.ModuleList registers its layers, and a Python list does not.",
    )
    for outputs, inputs, height, width in weight_shapes:
        require(
            (outputs, inputs, height, width) in convolutions,
            f"expected a {height} x {width} convolution from {inputs} to {outputs} channels.",
        )
    require(
        len(layers) == len(weight_shapes),
        f"expected {len(weight_shapes)} nn.Conv2d layers, got {len(layers)}.",
    )
    require(all(layer.bias is not None for layer in layers), "every convolution needs a bias.")
    return convolutions
