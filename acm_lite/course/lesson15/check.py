"""Checks for the exercises on designing and comparing networks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from acm_lite.course.exercises import (
    exercise,
    is_close,
    require,
    require_close,
    require_number,
    require_tensor,
)

MAX_PARAMETERS = 30_000
MIN_RECEPTIVE_FIELD = 64  # pixels


@exercise()
def count_parameters(answer: Callable[[nn.Module], int]) -> None:
    for width in (3, 7):
        shared = nn.Conv2d(width, width, 3)
        frozen = nn.Conv2d(3, width, 5).requires_grad_(False)
        network = nn.Sequential(frozen, nn.BatchNorm2d(width), shared, nn.Sequential(shared))
        total = sum(weight.numel() for weight in network.parameters())
        expected = total - sum(weight.numel() for weight in frozen.parameters())
        mistakes = {
            "that includes frozen parameters. Look at `requires_grad`.": total,
            "that is the number of tensors, not of their elements.": 4,
            "that counts a layer that is used twice as two.": expected + width * (9 * width + 1),
            "that includes buffers, such as a batch norm's running mean, which are not trained.": (
                sum(tensor.numel() for tensor in network.state_dict().values())
            ),
        }
        hint = "add up the elements of every parameter that has `requires_grad`."
        require_close(require_number(answer(network)), expected, hint, mistakes, tolerance=0)


@exercise()
def compute_standard_error(answer: Callable[[np.ndarray, np.ndarray], float]) -> None:
    for counts in [(3, 6), (5, 2), (4, 4)]:
        first, second = (
            20 + scale * (np.arange(count) + 0.3 * torch.rand(count).numpy())
            for scale, count in zip((2, 5), counts, strict=True)
        )
        variances = np.array([first.var(ddof=1), second.var(ddof=1)])
        of_means = variances / counts
        mistakes = {
            "NumPy's default divides by n. The sample variance needs `ddof=1`.": np.sqrt(
                first.var() / counts[0] + second.var() / counts[1]
            ),
            "that is the spread of single runs. Divide each variance by its number of seeds.": (
                np.sqrt(variances.sum())
            ),
            "variances add, not standard errors. Take the root last.": np.sqrt(of_means).sum(),
            "that is the variance of the difference. Take its root.": of_means.sum(),
        }
        hint = "divide each design's sample variance by its own seed count, add, and take the root."
        actual = require_number(answer(first.copy(), second.copy()))
        require_close(actual, np.sqrt(of_means.sum()), hint, mistakes)


@exercise()
def MyCounter(answer: Any) -> None:
    is_module_class = isinstance(answer, type) and issubclass(answer, nn.Module)
    require(is_module_class, "expected a subclass of nn.Module, not an instance or a function.")
    network = answer().eval()
    size = sum(weight.numel() for weight in network.parameters())
    require(size, "the network has no parameters. Assign its layers to attributes of `self`.")
    require(size <= MAX_PARAMETERS, f"it has {size:,} parameters, over {MAX_PARAMETERS:,}.")

    with torch.no_grad():
        for batch, height, width in [(2, 32, 64), (1, 96, 32)]:
            images = 3 * torch.randn(batch, 3, height, width)
            density = require_tensor(network(images), (batch, 1, height // 4, width // 4))
            require(
                is_close(network(images), density),
                "one input gives different outputs in `eval()` mode. Create layers in `__init__`.",
            )
    _check_gradients(network)
    _check_sign(answer())
    _check_receptive_field(network)


def _check_gradients(network: nn.Module) -> None:
    density = network(torch.randn(2, 3, 32, 32))
    require(density.requires_grad, "the output has no gradient. Is it detached?")
    density.sum().backward()
    for name, weight in network.named_parameters():
        require(
            weight.grad is not None or not weight.requires_grad,
            f"`{name}` gets no gradient: `forward` does not use it, or detaches its result.",
        )
    unregistered = _find_leaves(density) - {id(weight) for weight in network.parameters()}
    require(
        not unregistered,
        "some layers are missing from `parameters()`, so they would never be trained. Keep them in "
        "an `nn.ModuleList` or `nn.Sequential`, not a Python list.",
    )


def _find_leaves(output: Tensor) -> set[int]:
    """Return the ids of the tensors that would receive a gradient from `output`."""
    pending: list[Any] = [output.grad_fn]
    nodes = set()
    while pending:
        if (node := pending.pop()) is not None and node not in nodes:
            nodes.add(node)
            pending += [parent for parent, _ in node.next_functions]
    return {id(node.variable) for node in nodes if hasattr(node, "variable")}


@torch.no_grad()
def _check_sign(network: nn.Module) -> None:
    """Negate and enlarge each layer's parameters: the initial output may be positive by chance."""
    images = 3 * torch.randn(1, 3, 32, 32)
    for layer in network.eval().modules():
        for factor in (-64, -1, 1 / 64):
            for weight in layer.parameters(recurse=False):
                weight.mul_(factor)
            require(
                not (network(images) < 0).any(),
                "the density can be negative. End with a function such as softplus.",
            )


@torch.no_grad()
def _check_receptive_field(network: nn.Module) -> None:
    """Follow lines of NaN pixels forward. Unlike a gradient, they pass inactive ReLUs too."""
    for name, dim in ("high", 2), ("wide", 3):
        shape = [4, 3, 32, 32]
        shape[dim] = 256
        images, positions = torch.randn(shape), 128 + torch.arange(4)  # each pixel of one cell
        images.transpose(dim, 3)[range(4), :, :, positions] = torch.nan
        reached = network(images).isnan().transpose(dim, 3).any(dim=2)[:, 0]  # (4, cells)
        items, cells = reached.nonzero().T
        offsets = positions[items] - 4 * cells
        side = int(offsets.max() - offsets.min() + 1) if len(offsets) else 0
        require(
            side >= MIN_RECEPTIVE_FIELD,
            f"the receptive field is {side} pixels {name}, not {MIN_RECEPTIVE_FIELD} or more.",
        )
