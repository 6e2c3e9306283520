"""Checks for the exercises on transposed convolutions."""

from collections import Counter
from collections.abc import Callable, Sized
from typing import Any
from zlib import crc32

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acm_lite.course.exercises import (
    exercise,
    is_close,
    reject,
    require,
    require_close,
    require_number,
    require_tensor,
)
from acm_lite.models import cafn


@exercise()
def upsampling_settings(answer: Any) -> None:
    require(isinstance(answer, Sized) and len(answer) == 3, "expected (kernel, stride, padding).")
    kernel, stride, padding = values = [require_number(value) for value in answer]
    require(all(v >= 0 and v.is_integer() for v in values), "expected non-negative integers.")
    require(stride == 4, f"the map grows by a factor of the stride, and yours is {stride:g}.")
    require(kernel >= 4, "a kernel that is smaller than the stride leaves holes.")
    require(kernel != 4, "those copies touch but do not overlap, so the output is made of blocks.")
    require(kernel % 4 == 0, "the overlap is uneven. The stride must divide the kernel size.")
    side = (10 - 1) * stride + kernel - 2 * padding
    require(side == 40, f"10 cells become {side:g} pixels, not 40. Padding crops both ends.")


@exercise(forbidden=[F.conv_transpose2d])
def prepare_convolution(answer: Callable[[Tensor, Tensor, int], Any]) -> None:
    for shape, k, stride in [((3, 4), 3, 2), ((4, 2), 4, 3), ((2, 5), 2, 1), ((1, 1), 5, 4)]:
        x, weight = 1 + torch.rand(shape), torch.randn(k, k)
        result = answer(x, weight, stride)
        require(
            isinstance(result, tuple | list)
            and len(result) == 2
            and all(isinstance(item, Tensor) and item.ndim == 2 for item in result),
            "expected a pair of 2-D tensors, (expanded, new_weight).",
        )
        expanded, new_weight = result
        expected = F.conv_transpose2d(x[None], weight[None, None], stride=stride)[0]
        input_shape = tuple(side + k - 1 for side in expected.shape)
        require(new_weight.shape == (k, k), f"expected new_weight of shape {(k, k)}, as weight is.")
        require(
            expanded.shape == input_shape,
            f"for x of shape {shape}, k = {k} and stride {stride}, the output is "
            f"{tuple(expected.shape)}. A convolution removes k - 1 rows and columns, so `expanded` "
            f"must be {input_shape}, got {tuple(expanded.shape)}.",
        )
        if not is_close(
            F.conv2d(expanded[None].float(), new_weight[None, None].float())[0], expected
        ):
            reject(_diagnose_kernel(weight, new_weight))


def _diagnose_kernel(weight: Tensor, new_weight: Tensor) -> str:
    mistakes = [
        (weight, "the kernel is unchanged. What does it write as it slides over a single cell?"),
        (weight.flip(0), "the kernel is flipped vertically only. Columns behave as rows do."),
        (weight.flip(1), "the kernel is flipped horizontally only. Rows behave as columns do."),
        (weight.T, "the kernel is transposed. It is the layer's matrix that is, not its kernel."),
        (
            weight.flip(0, 1),
            "the kernel is right, but `expanded` is not. It holds each value of x once, `stride` "
            "apart, with zeros between them and k - 1 zeros on every side.",
        ),
    ]
    matches = (hint for kernel, hint in mistakes if is_close(new_weight, kernel))
    return next(matches, "the output is wrong. `new_weight` needs the same values, rearranged.")


@exercise(forbidden=[cafn.CAFN])
def CAFN(answer: Callable[[tuple[int, ...], tuple[int, ...]], nn.Module]) -> None:
    cases = [
        ((0, 1), (2, 2, 2), "compare the layers' order, dilation and padding with the diagram."),
        ((0, 1), (2, 3, 4), "does each column get its own rate?"),
        ((1, 2), (1, 2, 3), "column i has the rate dilations[i], whichever columns are kept."),
        ((2, 0, 1), (3, 1, 2), "are the columns concatenated in the order given?"),
    ]
    for columns, dilations, hint in cases:
        network, reference = answer(columns, dilations), cafn.CAFN(1, columns, dilations)
        require(isinstance(network, nn.Module), "CAFN must be a subclass of nn.Module.")
        x = torch.randn(2, 1, 20, 28)
        require_tensor(network(x.clone()), x.shape)  # also builds any lazy layer
        _compare_layers(network, reference, columns)
        _assign_weights(network)
        _assign_weights(reference)

        actual, expected = network(x.clone()), reference(x)
        prefix = f"the output is wrong for columns={columns} and dilations={dilations}:"
        if not is_close(actual, expected):
            reference.columns = reference.columns[::-1]
            mistakes = {
                "the last layer must have no activation after it.": expected.relu(),
                "the columns are concatenated in reverse order.": reference(x),
            }
            require_close(actual, expected, f"{prefix} {hint}", mistakes)
        require(actual.requires_grad, "the output has no gradient. Remove `.detach()`.")
        gradients = torch.autograd.grad(actual.sum(), [*network.parameters()], allow_unused=True)
        require(all(g is not None for g in gradients), "some parameters get no gradient.")


def _describe_layer(layer: nn.Module) -> str | None:
    """Return a layer's type and size, or None if it has no parameters of its own."""
    if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
        kind = "ConvTranspose2d" if layer.transposed else "Conv2d"
        bias = "" if layer.bias is not None else ", bias=False"
        return f"{kind}({layer.in_channels}, {layer.out_channels}, {layer.kernel_size}{bias})"
    if isinstance(layer, nn.PReLU):
        return f"PReLU({layer.num_parameters})"
    return type(layer).__name__ if list(layer.parameters(recurse=False)) else None


def _compare_layers(network: nn.Module, reference: nn.Module, columns: tuple[int, ...]) -> None:
    actual, expected = (
        Counter(filter(None, map(_describe_layer, module.modules())))
        for module in (network, reference)
    )
    missing, extra = (", ".join(list(d)[:2]) for d in (expected - actual, actual - expected))
    plain_lists = [value for value in vars(network).values() if isinstance(value, list | tuple)]
    require(
        not (missing and any(isinstance(v, nn.Module) for items in plain_lists for v in items)),
        "PyTorch does not register the layers in a plain list. Use nn.ModuleList.",
    )
    prefix = f"with columns={columns}, your module"
    require(not (missing and extra), f"{prefix} lacks {missing}, and has {extra} instead.")
    require(not missing, f"{prefix} lacks {missing}.")
    require(not extra, f"{prefix} has an extra {extra}.")


@torch.no_grad()
def _assign_weights(network: nn.Module) -> None:
    """Seed each layer by its description, so that names and order of definition do not matter."""
    for layer in network.modules():
        generator = torch.Generator().manual_seed(crc32(str(_describe_layer(layer)).encode()))
        for parameter in layer.parameters(recurse=False):
            values = torch.rand(parameter.shape, generator=generator)
            if not isinstance(layer, nn.PReLU):  # positive slopes commute with max pooling
                values = (values - 0.5) * (
                    5 / parameter[0].numel() ** 0.5 if values.ndim > 1 else 0.1
                )
            parameter.copy_(values)
