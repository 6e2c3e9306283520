"""Checks for the exercises on the fine network."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acm_lite.course.exercises import exercise, is_close, require, require_close, require_tensor
from acm_lite.course.layer_checks import randomize_convolutions
from acm_lite.models.fine import FineNetwork
from acm_lite.models.layers import Upsample
from acm_lite.models.tiling import Box, predict_boxes


@exercise(forbidden=[Upsample])
def build_bilinear_kernel(answer: Callable[[int], Tensor]) -> None:
    for stride in (4, 2, 16, 6 + 2 * int(torch.randint(4, ()))):
        actual = require_tensor(answer(stride), (2 * stride, 2 * stride))
        expected = Upsample(1, stride).weight.detach()[0, 0]
        profile = expected.diagonal().sqrt()
        shifted = 1 - (torch.arange(2 * stride) - stride).abs() / stride
        mistakes = {
            "the kernel is off centre: the centre of pixel j is at j + 0.5.": shifted.outer(
                shifted
            ),
            "do not normalize the kernel: it preserves values, so it sums to stride squared.": (
                expected / stride**2
            ),
            "multiply the vertical and the horizontal profile.": profile[:, None] + profile,
        }
        hint = (
            f"the values are wrong for stride {stride}. Along one axis, a pixel's weight is 1 "
            f"minus its centre's distance from the kernel's centre, in units of the stride."
        )
        require_close(actual, expected, hint, mistakes)


@exercise(forbidden=[predict_boxes, Box.expand])
def predict_window(answer: Callable[..., Tensor]) -> None:
    cases = [
        (Box(8, 11, 14, 19), 3),
        (Box(1, 2, 7, 12), 4),
        (Box(2, 14, 9, 20), 5),
        (Box(15, 22, 23, 31), 2),
        (Box(5, 6, 10, 9), 0),
    ]
    for window, margin in cases:
        _check_window(answer, torch.rand(1, 3, 24, 31), window, margin)


def _check_window(answer: Callable[..., Tensor], x: Tensor, window: Box, margin: int) -> None:
    context = window.expand(margin, 1, x.shape[2], x.shape[3]).crop(x)
    case = f"for the window {tuple(window)} and margin {margin} in an image of (24, 31)"

    def network(inputs: Tensor) -> Tensor:
        require(
            inputs.numel(),
            f"{case}, the crop is empty. A negative start of a slice counts from the end.",
        )
        require(inputs.shape != x.shape, "the network gets the whole image, which saves nothing.")
        require(
            not margin or inputs.shape != window.crop(x).shape, "the network gets no margin at all."
        )
        require(
            inputs.shape == context.shape,
            f"{case}, the network must get {tuple(context.shape)}, got {tuple(inputs.shape)}. The "
            f"margin is on all four sides, and ends at the image's border.",
        )
        require(is_close(inputs, context), f"{case}, the crop is at the wrong position.")
        return inputs.sum(dim=1, keepdim=True).sin()

    actual = answer(network, x, tuple(window), margin)
    expected = window.crop(x).sum(dim=1, keepdim=True).sin()
    require(isinstance(actual, Tensor), f"expected a tensor, got {type(actual).__name__}.")
    require(actual.ndim == 4, f"expected a map of shape (1, 1, h, w), got {tuple(actual.shape)}.")
    hint = (
        f"{case}, the result is not the window's part of the network's map. Remove exactly the "
        f"margin that the crop has, which is narrower at the image's border."
    )
    require_close(actual, expected, hint)


class _Backbone(nn.Module):
    """Returns one feature map per entry of `channel_counts`, at strides 2, 4, 8 and so on."""

    def __init__(self, channel_counts: list[int]) -> None:
        super().__init__()
        pairs = zip([3, *channel_counts], channel_counts, strict=False)
        self.blocks = nn.ModuleList(nn.Conv2d(a, b, 3, stride=2, padding=1) for a, b in pairs)

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x := block(x) for block in self.blocks]


@exercise(forbidden=[FineNetwork])
def TapNetwork(answer: Any) -> None:
    for channel_counts, freeze, shape in [([4, 6, 9], False, (16, 24)), ([5, 7], True, (13, 10))]:
        backbone, tap_count = _Backbone(channel_counts), len(channel_counts)
        network = answer(backbone, channel_counts, freeze)
        shapes = [(1, channels, 1, 1) for channels in channel_counts]
        convolutions = randomize_convolutions(network, shapes, ignored=[backbone])
        taps = [convolutions[weight_shape] for weight_shape in shapes]
        require(
            isinstance(getattr(network, "weights", None), nn.Parameter),
            "`self.weights` must be an nn.Parameter, or an optimizer would not see it.",
        )
        weights = require_tensor(network.weights, (tap_count,))
        initial = torch.full((tap_count,), 1 / tap_count)
        require_close(
            weights, initial, f"with {tap_count} taps, each weight starts at 1/{tap_count}."
        )
        with torch.no_grad():
            weights.copy_((1 + torch.arange(tap_count) + torch.rand(tap_count)) / 2)
            weights[0] *= -1

        x = 10 * torch.randn(2, 3, *shape)  # large enough that every map has both signs
        actual = require_tensor(network(x.clone()), (2, 1, *shape))
        scores = [tap(features) for tap, features in zip(taps, backbone(x), strict=True)]
        _check_weighted_sum(actual, scores, weights)

        require(actual.requires_grad, "the output has no gradient.")
        actual.sum().backward()
        require(weights.grad is not None, "`self.weights` gets no gradient.")
        require(all(tap.weight.grad is not None for tap in taps), "a tap gets no gradient.")
        has_gradient = [parameter.grad is not None for parameter in backbone.parameters()]
        if freeze:
            require(not any(has_gradient), "with freeze=True, the backbone still gets a gradient.")
        else:
            require(all(has_gradient), "with freeze=False, the backbone must get a gradient.")


def _check_weighted_sum(actual: Tensor, scores: list[Tensor], weights: Tensor) -> None:
    def combine(weights: Tensor, mode: str = "bilinear", **options: bool) -> Tensor:
        maps = [F.interpolate(score, actual.shape[2:], mode=mode, **options) for score in scores]  # type: ignore[arg-type]
        return torch.stack(maps, dim=-1) @ weights

    expected = combine(weights)
    mistakes = {
        "the upsampling is nearest-neighbour, not bilinear.": combine(weights, "nearest"),
        "leave align_corners at its default, False.": combine(weights, align_corners=True),
        "the taps are summed without `self.weights`.": combine(torch.ones_like(weights)),
        "the weighted taps are averaged, not summed.": expected / len(scores),
        "only the last tap reaches the output.": combine(weights * (weights == weights[-1])),
    }
    hint = "the output must be the sum of weight times upsampled score, with no activation."
    require_close(actual, expected, hint, mistakes)
