"""Checks for the exercises on the coarse network."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acm_lite.course.exercises import (
    exercise,
    require,
    require_close,
    require_number,
    require_tensor,
)
from acm_lite.course.layer_checks import randomize_convolutions
from acm_lite.models.coarse import MCNN, CoarseNetwork, build_column
from acm_lite.models.density_model import preprocess_images


@exercise(forbidden=[nn.Conv2d])
def count_conv_parameters(answer: Callable[[int, int, int], int]) -> None:
    offset = int(torch.randint(20, ()))
    for inputs, outputs, side in [(16 + offset, 40 + offset, 7), (3, 16, 9), (30, 1, 1), (1, 5, 4)]:
        actual = require_number(answer(inputs, outputs, side))
        weight_count = outputs * inputs * side**2
        mistakes = {
            "the biases are missing: each filter has one.": weight_count,
            "each filter has one bias, so there are out_channels of them.": weight_count + inputs,
            "each filter has its own bias.": weight_count + 1,
            "a filter has one bias, not one per input channel.": weight_count + outputs * inputs,
            "each filter reads all the input channels.": outputs * (side**2 + 1),
            "a kernel has kernel_size squared positions.": outputs * (inputs * side + 1),
        }
        hint = (
            f"{outputs} filters of {side} x {side} on {inputs} channels do not have {actual:g} "
            f"parameters. Count one filter's weights and bias first."
        )
        require_close(actual, weight_count + outputs, hint, mistakes, tolerance=0)


@exercise(forbidden=[preprocess_images])
def predict_any_size(answer: Callable[..., Tensor]) -> None:
    for shape, multiple in [((10, 13), 4), ((8, 12), 4), ((16, 21), 8), ((3, 16), 16)]:
        _check_padding(answer, 1 + torch.rand(2, 3, *shape), multiple)


def _check_padding(answer: Callable[..., Tensor], x: Tensor, multiple: int) -> None:
    height, width = x.shape[2:]
    padded = F.pad(x, (0, -width % multiple, 0, -height % multiple))
    density = padded.sum(dim=1, keepdim=True).sin()

    def network(inputs: Tensor) -> Tensor:
        shape = tuple(inputs.shape[2:])
        swapped = (height + -width % multiple, width + -height % multiple)
        require(
            shape == padded.shape[2:] or shape != swapped,
            "the two paddings are swapped: F.pad takes (left, right, top, bottom).",
        )
        require(
            shape == padded.shape[2:],
            f"with multiple = {multiple}, an input of {(height, width)} must reach the network as "
            f"{tuple(padded.shape[2:])}, got {shape}.",
        )
        # Every value of `x` is at least 1. The answer may pass the batch one image at a time.
        require(
            (inputs[..., :height, :width] >= 1).all(),
            "the image moved or changed. Pad only the bottom and the right.",
        )
        require(
            not inputs[..., height:, :].any() and not inputs[..., width:].any(),
            "the padding is not zeros.",
        )
        return inputs.sum(dim=1, keepdim=True).sin()

    actual = answer(network, x, multiple)
    require(
        x.shape == padded.shape or getattr(actual, "shape", None) != density.shape,
        "the map still has the padded size. Crop it to the input's size.",
    )
    require_close(
        require_tensor(actual, (2, 1, height, width)),
        density[..., :height, :width],
        "the result must be the top left part of the network's map, with its values unchanged.",
    )


@exercise(forbidden=[MCNN, CoarseNetwork, build_column])
def MultiColumnNetwork(answer: Any) -> None:
    cases = [
        ([[(5, 6), (3, 7), (3, 4)], [(3, 8), (5, 9), (1, 5)]], 3, 2),
        ([[(7, 6), (3, 5)], [(5, 7), (3, 8), (3, 9), (3, 4)], [(3, 10), (1, 6)]], 1, 1),
        ([[(3, 8), (5, 6)]], 2, 0),
    ]
    for column_layers, in_channels, pool_count in cases:
        network = answer(column_layers, in_channels, pool_count)
        shapes = [_list_weight_shapes(layers, in_channels) for layers in column_layers]
        fuse_shape = (1, sum(layers[-1][1] for layers in column_layers), 1, 1)
        convolutions = randomize_convolutions(
            network, [*(shape for column in shapes for shape in column), fuse_shape]
        )
        columns = [[convolutions[shape] for shape in column] for column in shapes]
        _check_forward(network, columns, convolutions[fuse_shape], pool_count)
        scores = network(torch.randn(1, in_channels, 8, 8))
        require(scores.requires_grad, "the output has no gradient, so it cannot be trained.")


def _list_weight_shapes(layers: Sequence[tuple[int, int]], channels: int) -> list[tuple[int, ...]]:
    inputs = [channels, *(filters for _, filters in layers)]
    return [(filters, inputs[i], side, side) for i, (side, filters) in enumerate(layers)]


@torch.no_grad()
def _check_forward(
    network: nn.Module, columns: list[list[nn.Conv2d]], fuse: nn.Conv2d, pool_count: int
) -> None:
    x = torch.randn(2, columns[0][0].in_channels, 24, 32)

    def compute_scores(
        pool: Callable[..., Tensor] = F.max_pool2d,
        activate: Callable[[Tensor], Tensor] = F.relu,
        pool_offset: int = 0,
        order: int = 1,
    ) -> Tensor:
        outputs = []
        for column in columns[::order]:
            features = x
            for depth, conv in enumerate(column):
                features = activate(F.conv2d(features, conv.weight, conv.bias, padding="same"))
                if pool_offset <= depth < pool_offset + pool_count:
                    features = pool(features, 2)
            outputs.append(features)
        return F.conv2d(torch.cat(outputs, dim=1), fuse.weight, fuse.bias)

    assert fuse.bias is not None
    fuse.bias -= compute_scores().median()  # half of the scores are negative, to expose a ReLU
    expected = compute_scores()
    require(
        all(
            conv.padding in ("same", (conv.kernel_size[0] // 2,) * 2) for c in columns for conv in c
        ),
        "a convolution changes its input's size. Pad by kernel_size // 2.",
    )
    actual = network(x.clone())
    require(
        not isinstance(actual, Tensor) or actual.shape[-2:] == expected.shape[-2:],
        f"with pool_count = {pool_count}, the output stride must be {2**pool_count}.",
    )
    mistakes = {
        "the scores are never negative: there is no ReLU after the fusion.": expected.relu(),
        "the pooling takes the mean, not the maximum.": compute_scores(pool=F.avg_pool2d),
        "the ReLUs are missing.": compute_scores(activate=torch.clone),
        "the pooling follows the wrong convolutions.": compute_scores(pool_offset=1),
        "concatenate the columns in the order given.": compute_scores(order=-1),
    }
    hint = (
        "the layers have the right shapes, but the output differs. Compare `forward` with the text."
    )
    require_close(require_tensor(actual, expected.shape), expected, hint, mistakes)
