"""Checks that load the shipped acm-cnn-light into a student's modules and compare their maps."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cache
from typing import Any

import timm
import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn

from acm_lite.attention import attention_windows, count_attention, window_mask
from acm_lite.course.exercises import exercise, require, require_close, require_tensor
from acm_lite.models import acm, coarse, fine, layers, load_model, smooth
from acm_lite.models.density_model import preprocess_images
from acm_lite.photos import load_photo

Factory = Callable[..., nn.Module]
TOLERANCE = 1e-3
LIBRARY = [
    *(layers.Upsample, coarse.CoarseNetwork, coarse.build_column, fine.FineNetwork),
    *(smooth.SmoothNetwork, acm.ACM, load_model, preprocess_images),
    *(attention_windows, count_attention, window_mask),
    *(timm.create_model, timm.models.resnet.BasicBlock, torchvision.models.resnet.BasicBlock),
]


@exercise(forbidden=LIBRARY)
def Upsample(answer: Factory) -> None:
    for channels, factor in [(8, 4), (1, 2), (3, 16)]:
        reference, x = layers.Upsample(channels, factor), torch.randn(2, channels, 3, 5)
        nn.init.normal_(reference.weight)
        actual = _run_module(_load_weights(answer, reference, channels, factor), x, factor)
        faded = F.conv_transpose2d(x, reference.weight, stride=factor, padding=factor // 2)
        mistakes = {
            "the border fades. Pad the input by replicating its edge, not with zeros.": faded
        }
        hint = "the values differ. Pad by replicating one cell, and crop equally on every side."
        require_close(actual, reference(x), hint, mistakes, TOLERANCE)


@exercise(forbidden=LIBRARY)
def CoarseNetwork(answer: Factory) -> None:
    reference, x = _load_shipped().coarse, _sample_inputs(32, 48)
    model = _load_weights(answer, reference)
    actual = _run_module(model, x)
    for index, column in enumerate(reference.columns):
        hint = f"column {index} differs. Check its padding, max pooling and four ReLUs."
        require_close(model.get_submodule(f"columns.{index}")(x), column(x), hint, None, TOLERANCE)
    hint = "the columns are right, but their fusion differs. Keep their order; add no activation."
    require_close(actual, reference(x), hint, None, TOLERANCE)


@exercise(forbidden=LIBRARY)
def ResidualBlock(answer: Factory) -> None:
    backbone = _load_shipped().fine.backbone
    for reference, arguments in [
        (backbone.layer1[0], (64, 64, 1)),
        (backbone.layer2[0], (64, 128, 2)),
        (backbone.layer3[1], (256, 256, 1)),
    ]:
        x = torch.randn(2, arguments[0], 6, 8)
        actual = _run_module(_load_weights(answer, reference, *arguments), x, None)
        branch = reference.bn2(reference.conv2(reference.bn1(reference.conv1(x)).relu()))
        shortcut = x if reference.downsample is None else reference.downsample(x)
        mistakes = {
            "the shortcut is missing: add the block's input to the branch.": branch.relu(),
            "the last ReLU is missing.": branch + shortcut,
            "the last ReLU comes after the addition.": branch.relu() + shortcut,
        }
        hint = "the values differ. The branch is conv1, bn1, ReLU, conv2, bn2."
        require_tensor(actual, branch.shape)
        require_close(actual, (branch + shortcut).relu(), hint, mistakes, TOLERANCE)


@exercise(forbidden=LIBRARY)
def FineNetwork(answer: Factory) -> None:
    reference, x = deepcopy(_load_shipped().fine), _sample_inputs(32, 48)
    model = _load_weights(answer, reference)
    hint = "the values differ. Check the stem's ReLU and pooling, and where each tap reads."
    for _ in range(2):
        actual, taps = _run_module(model, x), reference.compute_tap_maps(x)
        mistakes = {
            "each tap must be multiplied by its entry of `weights`.": taps.sum(1, keepdim=True),
            "the taps are averaged. Multiply each by its weight.": taps.mean(1, keepdim=True),
        }
        require_close(actual, reference(x), hint, mistakes, TOLERANCE)
        nn.init.uniform_(reference.weights, 0.5, 1.5)  # a trained weight near 0 would hide its tap
        model.load_state_dict(reference.state_dict())


@exercise(forbidden=LIBRARY)
def compute_mask(answer: Callable[[Tensor, int, tuple[float, float]], Tensor]) -> None:
    def check_case(density: Tensor, n: int, size: tuple[float, float], hint: str) -> None:
        actual = require_tensor(answer(density, n, size), density.shape)
        require(actual.dtype == torch.bool, f"expected dtype torch.bool, got {actual.dtype}.")
        mistakes = {
            "`size` is (height, width), in that order.": count_attention(density, n, size[::-1]),
            "each window's centre must be the highest pixel that is not yet covered.": (
                count_attention(density, n, size, "highest")
            ),
        }
        require_close(actual, count_attention(density, n, size), hint, mistakes)

    def create_density(*peaks: tuple[int, int]) -> Tensor:
        density = torch.rand(1, 1, 24, 36)
        for rank, (row, column) in enumerate(peaks):
            density[..., row, column] = 10 - rank
        return density

    row, column = torch.randint(9, 15, (2,)).tolist()
    hint = "one window is wrong. Round its height h; its top is the peak's row minus h // 2."
    check_case(create_density((row, column)), 1, (0.25, 0.5), hint)
    check_case(create_density((row, column)), 1, (0.45, 0.3), hint)
    for corner in [(0, 1), (23, 35)]:
        check_case(create_density(corner), 1, (0.5, 0.5), "at the border, slide the window inward.")
    peaks = create_density((row, column), (row, column + 1), (row, 30))
    check_case(peaks, 2, (0.25, 0.25), "the mask is the union of all n windows.")
    batch = torch.cat([create_density((2, 3)), create_density((20, 30))])
    check_case(batch, 3, (0.3, 0.3), "each map of the batch needs its own windows.")
    check_case(batch, 0, (0.3, 0.3), "with n = 0, no pixel is attended.")


@exercise(forbidden=LIBRARY)
def ACMCNN(answer: Factory) -> None:
    reference = deepcopy(_load_shipped())
    _compare_maps(
        _load_weights(answer, reference, 1, (0.9, 0.9)), reference, (32, 48), 1, (0.9, 0.9)
    )
    # The trained smooth network is near the identity. Random weights show each of its layers.
    for parameter in reference.smooth.parameters():
        nn.init.normal_(parameter, std=float(parameter.ndim > 1))  # and biases of 0
    first, last = reference.smooth[0].weight, reference.smooth[2].weight
    first.abs_()[::2].neg_()  # half of the hidden channels are negative before their ReLU
    last.sub_(last.mean(dim=(2, 3), keepdim=True))  # so the output has both signs before its ReLU
    _compare_maps(
        _load_weights(answer, reference, 3, (0.4, 0.3)), reference, (37, 50), 3, (0.4, 0.3)
    )


def _compare_maps(
    model: nn.Module, reference: Any, shape: tuple[int, int], n: int, size: tuple[float, float]
) -> None:
    images = _sample_images(*shape)
    maps = model(images.clone())
    if maps is ...:
        raise NotImplementedError
    names = ["coarse", "fine", "merged", "final"]
    require(
        isinstance(maps, Mapping) and set(names) <= set(maps),
        f"expected a dictionary with the keys {', '.join(names)}.",
    )
    for name in names:
        require_tensor(maps[name], (len(images), 1, *shape))
        require(maps[name].requires_grad, f"the {name} map has no gradient, so it could not train.")
    # From the student's own coarse map, in which rounding may favour another of two equal peaks.
    windows = attention_windows(maps["coarse"], n, size)
    densities = [reference.run_network(net, images) for net in (reference.coarse, reference.fine)]
    expected = reference.merge(*densities, windows)
    cause = "normalization and the softplus"
    if shape[0] % 16:
        cause = "padding: zeros at the bottom and right, after normalization, for each network"
    hints = {
        "coarse": f"the coarse map differs. Check the {cause}.",
        "fine": f"the fine map differs. Check the {cause}.",
        "merged": "the merged map must be fine inside the mask of `n` and `size`, coarse outside.",
        "final": "the final map must be smooth(merged), with a ReLU after each convolution.",
    }
    for name in names:
        require_close(maps[name], getattr(expected, name), hints[name], None, TOLERANCE)


@cache
def _load_shipped() -> Any:
    return load_model("acm-cnn-light").requires_grad_(False)


@cache
def _load_image() -> Tensor:
    return load_photo("march-on-a-road").image / 255


def _sample_images(height: int, width: int) -> Tensor:
    """Return two random crops from the middle of a photo of a crowd: (2, 3, height, width)."""
    image = _load_image()
    corners = ((0.4 + 0.2 * torch.rand(2, 2)) * torch.tensor(image.shape[1:])).long().tolist()
    return torch.stack([image[:, y : y + height, x : x + width] for y, x in corners])


def _sample_inputs(height: int, width: int) -> Tensor:
    return preprocess_images(_sample_images(height, width), _load_shipped().preprocessing)


def _load_weights(factory: Factory, reference: nn.Module, *arguments: Any) -> nn.Module:
    """Return `factory(*arguments)` in evaluation mode, with the weights of `reference`."""
    require(not isinstance(factory, nn.Module), "expected the class, not an instance of it.")
    model = factory(*arguments)
    require(isinstance(model, nn.Module), "expected a subclass of nn.Module.")
    actual, expected = model.state_dict(), reference.state_dict()
    for key, value in expected.items():
        require(key in actual, f"the weights have `{key}`, which your module lacks.")
        require(
            actual[key].shape == value.shape,
            f"expected `{key}` of shape {tuple(value.shape)}, got {tuple(actual[key].shape)}.",
        )
    for key in actual:
        require(key in expected, f"your module has `{key}`, which the weights lack.")
    model.load_state_dict(expected)
    return model.eval()


def _run_module(model: nn.Module, x: Tensor, factor: int | None = 1) -> Tensor:
    """Return the output, which must be one map of `factor` times the size, unless that is None."""
    output = model(x.clone())
    shape = (len(x), 1, factor * x.shape[2], factor * x.shape[3]) if factor else None
    require_tensor(output, shape or getattr(output, "shape", ()))
    require(output.requires_grad, "the output has no gradient, so the module could not train.")
    return output
