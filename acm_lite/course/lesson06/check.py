"""Checks for the exercises on the smooth network and the assembled model."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acm_lite.attention import count_attention
from acm_lite.course.exercises import (
    exercise,
    is_close,
    require,
    require_close,
    require_number,
    require_tensor,
)
from acm_lite.course.layer_checks import find_convolutions
from acm_lite.models import ACM
from acm_lite.models.smooth import SmoothNetwork
from acm_lite.training.losses import mse_loss

SMOOTH_SHAPES = [(12, 1, 3, 3), (1, 12, 3, 3)]


@exercise()
def count_seam_pixels(answer: Callable[[int, int, int], int]) -> None:
    offset = int(torch.randint(30, ()))
    cases = [(60 + offset, 101 + offset, 2), (100, 100, 2), (40, 25, 5), (9, 30, 1), (3, 20, 2)]
    for height, width, layers in [*cases, (5, 4, 4)]:
        area = height * width
        interior = max(0, height - 2 * layers) * max(0, width - 2 * layers)
        mistakes = {
            "the four corners are counted twice.": 2 * layers * (height + width),
            "the window has an edge on both sides of each axis.": (
                area - (height - layers) * (width - layers)
            ),
            "that is the number of pixels that do not depend on C0.": interior,
            "in a small window every pixel depends on C0, and there are no more.": (
                area - (height - 2 * layers) * (width - 2 * layers)
            ),
        }
        actual = require_number(answer(height, width, layers))
        hint = (
            f"{actual:g} is wrong for a window of {height} x {width} and {layers} layers. Each "
            f"3 x 3 layer extends the receptive field by one pixel in every direction."
        )
        require_close(actual, area - interior, hint, mistakes, tolerance=0)


@exercise(forbidden=[mse_loss])
def compute_overall_loss(answer: Callable[..., Tensor]) -> None:
    for batch_size, weight in [(3, 0.3), (1, 2.5), (2, 0.0)]:
        # The offsets give each term, inside and outside the region, a different size.
        target = 1 + torch.rand(batch_size, 1, 6, 9)
        final = (target + 0.5 + torch.rand_like(target)).requires_grad_()
        merged = (target - 3 - torch.rand_like(target)).requires_grad_()
        roi = (torch.rand_like(target) < 0.6).float()
        roi[..., 0], roi[..., -1] = 0, 1

        after, before = (mse_loss(m * roi, target * roi) for m in (final, merged))
        expected = after + weight * before
        mistakes = {
            "the region of interest is ignored.": (
                mse_loss(final, target) + weight * mse_loss(merged, target)
            ),
            "the predictions are masked, but the target is not. Mask their difference.": (
                mse_loss(final * roi, target) + weight * mse_loss(merged * roi, target)
            ),
            "the target is masked, but the predictions are not. Mask their difference.": (
                mse_loss(final, target * roi) + weight * mse_loss(merged, target * roi)
            ),
            "`weight` is not used.": after + before,
            "`weight` multiplies the loss of the merged map, not the final one's.": (
                weight * after + before
            ),
            "the factor 1/2 is missing.": 2 * expected,
            "divide by the number of images in the batch.": batch_size * expected,
            "sum over the pixels, and average only over the batch.": expected / target[0].numel(),
        }
        actual = answer(final, merged, target, roi, weight)
        require(isinstance(actual, Tensor), "return a tensor: a Python number has no gradient.")
        hint = "the value differs from L(Ma) + weight * L(Mb), with errors masked by `roi`."
        require_close(require_tensor(actual, ()), expected, hint, mistakes)
        for name, leaf in {"final": final, "merged": merged}.items():
            require(
                is_close(_compute_gradient(actual, leaf), _compute_gradient(expected, leaf)),
                f"the value is right, but the gradient with respect to `{name}` is not. "
                f"`.item()`, `float()` and `.detach()` remove a term from the autograd graph.",
            )


def _compute_gradient(loss: Tensor, leaf: Tensor) -> Tensor:
    if not loss.requires_grad:
        return torch.zeros_like(leaf)
    return torch.autograd.grad(loss, leaf, retain_graph=True, materialize_grads=True)[0]


@exercise(forbidden=[ACM, SmoothNetwork])
def AttentionModel(answer: Any) -> None:
    for n, size in [(2, (0.3, 0.4)), (3, (0.5, 0.2))]:
        coarse, fine = (nn.Sequential(nn.Conv2d(3, 1, 1), nn.Softplus()) for _ in range(2))
        model = answer(coarse, fine, n, size)
        layers = find_convolutions(model, SMOOTH_SHAPES, ignored=[coarse, fine])
        first, last = (layers[shape] for shape in SMOOTH_SHAPES)
        x = 4 * torch.randn(2, 3, 20, 30)

        final, merged = _run_model(model, x)
        _check_merge(merged, coarse(x), fine(x), n, size)
        require_close(final, merged, "before training, the smooth network must be the identity.")
        for name, network in {"coarse": coarse, "fine": fine}.items():
            weight = next(network.parameters())
            require(
                all(_compute_gradient(m.sum(), weight).any() for m in (final, merged)),
                f"an output has no gradient with respect to the {name} network.",
            )
        _check_smooth_network(deepcopy(model), x)
        gradients = [_compute_gradient(final.sum(), layer.weight) for layer in (first, last)]
        is_learning = gradients[0].flatten(1).any(dim=1) | gradients[1][0].flatten(1).any(dim=1)
        require(
            is_learning.sum() > 1,
            "at most one hidden channel gets a gradient. A channel whose activation is 0 never "
            "learns: keep the other channels' input weights random.",
        )


def _run_model(model: nn.Module, x: Tensor) -> tuple[Tensor, Tensor]:
    result = model(x.clone())
    if result is ...:  # the stub's `forward`: reported as not attempted
        raise NotImplementedError
    require(isinstance(result, tuple | list) and len(result) == 2, "return (final, merged).")
    shape = (len(x), 1, *x.shape[2:])
    return require_tensor(result[0], shape), require_tensor(result[1], shape)


def _check_merge(
    merged: Tensor, coarse: Tensor, fine: Tensor, n: int, size: tuple[float, float]
) -> None:
    mask = count_attention(coarse, n, size)
    mistakes = {
        "the fine map belongs inside the windows.": torch.where(mask, coarse, fine),
        "the coarse map selects the windows, not the fine one.": (
            torch.where(count_attention(fine, n, size), fine, coarse)
        ),
        "the coarse map is still there inside the windows.": coarse + mask * fine,
    }
    hint = "the merged map must be F inside the n windows of `size` on C0, and C0 outside them."
    require_close(merged, torch.where(mask, fine, coarse), hint, mistakes)


@torch.no_grad()
def _check_smooth_network(model: nn.Module, x: Tensor) -> None:
    """With random weights, unlike the identity, both ReLUs and the order of the outputs matter."""
    initial_merged = _run_model(model, x)[1].clone()
    layers = {tuple(m.weight.shape): m for m in model.modules() if isinstance(m, nn.Conv2d)}
    first, last = (layers[shape] for shape in SMOOTH_SHAPES)
    for layer in first, last:
        nn.init.normal_(layer.weight)
    assert last.bias is not None
    hidden = F.conv2d(initial_merged, first.weight, first.bias, padding=1)
    last.bias -= F.conv2d(hidden.relu(), last.weight, last.bias, padding=1).median()
    scores, linear = (
        F.conv2d(h, last.weight, last.bias, padding=1) for h in (hidden.relu(), hidden)
    )

    final, merged = _run_model(model, x)
    require_close(merged, initial_merged, "return (final, merged), in that order.")
    mistakes = {
        "the last ReLU is missing.": scores,
        "the ReLU between the two convolutions is missing.": linear.relu(),
        "the final map does not pass through the smooth network.": merged,
    }
    hint = "the smooth network is a convolution, a ReLU, a convolution and a ReLU, zero-padded."
    require_close(final, scores.relu(), hint, mistakes)
