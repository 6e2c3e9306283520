"""Checks of targets, of augmentations that move points with their pixels, and of metrics."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2.functional import rotate

from acm_lite import metrics
from acm_lite.course.exercises import (
    exercise,
    is_close,
    require,
    require_close,
    require_number,
    require_tensor,
)
from acm_lite.density import density_map, sum_blocks

Shape = tuple[int, int]
Transform = Callable[..., tuple[Tensor, Tensor]]
NO_POINTS = torch.zeros(0, 2)


@exercise(forbidden=[density_map])
def render_target(answer: Callable[[Tensor, Shape, float, int], Tensor]) -> None:
    def integrate(points: Tensor, shape: Shape, sigma: float, stride: int) -> Tensor:
        """Sum a map that has eight samples per pixel, independently of the exercise's formula."""
        fine_map = density_map(8 * points, (8 * shape[0], 8 * shape[1]), 8 * sigma)
        return sum_blocks(fine_map, 8 * stride)

    for shape, stride in [((32, 48), 8), ((30, 21), 4), ((20, 24), 1), ((27, 35), 8)]:
        sigma = 1.5 + torch.rand(()).item()
        points = torch.cat([_sample_points(5, (20, 20)), _get_size(shape) - 0.1 - torch.rand(1, 2)])
        expected = integrate(points, shape, sigma, stride)
        actual = require_tensor(answer(points, shape, sigma, stride), expected.shape)
        require(
            is_close(actual.sum(), len(points), 1e-3),
            f"the target of {len(points)} points sums to {actual.sum():.2f}. Divide each "
            "point's masses by their sum within the image.",
        )
        mistakes = {
            f"the Gaussian is too {name}. Is sigma in pixels, and the factor √2 in place?": (
                integrate(points, shape, sigma * factor, stride)
            )
            for name, factor in [("narrow", 0.5**0.5), ("wide", 2**0.5)]
        }
        hint = "the mass is in the wrong cells. A point is (x, y), and no edge lies past the image."
        require_close(actual, expected, hint, mistakes, tolerance=5e-3)
    empty = require_tensor(answer(NO_POINTS, (9, 16), 2.0, 4), (3, 4))
    require(not empty.any(), "with no points the target is all zeros.")


@exercise(copy_arguments=False)
def flip_sample(answer: Transform) -> None:
    for shape, point_count in [((20, 31), 6), ((24, 10), 3), ((5, 8), 0)]:
        image, points = torch.rand(3, *shape), _sample_points(point_count, shape)
        new_image, new_points = _apply(answer, image, points, shape)
        require_close(new_image, image.flip(2), "the image must be mirrored from left to right.")
        expected = points * torch.tensor([-1, 1]) + torch.tensor([shape[1], 0])
        mistakes = {
            "the points have not moved with the image.": points,
            "W - 1 - x mirrors pixel indices, but points are continuous.": (
                expected - torch.tensor([1, 0])
            ),
        }
        hint = "mirror x within the image's width, and keep y."
        require_close(new_points, expected, hint, mistakes)


@exercise(copy_arguments=False)
def crop_sample(answer: Transform) -> None:
    for top, left, height, width in [(3, 11, 12, 20), (14, 2, 16, 9), (0, 0, 30, 40)]:
        image, origin = torch.rand(3, 30, 40), torch.tensor([left, top])
        inside = _sample_points(4, (height, width))
        outside = torch.tensor([[-0.5, 2], [2, -0.5], [width + 0.5, 2], [2, height + 0.5]])
        corners = torch.tensor([[0.0, 0], [width, 2], [2, height]])
        for points, expected, hint in [
            (inside, inside, "subtract the crop's corner (left, top) from each (x, y)."),
            (torch.cat([outside, inside]), inside, "keep exactly the points inside the crop."),
            (corners, corners[:1], "keep a point on the top or left edge, but not on the others."),
            (NO_POINTS, NO_POINTS, "with no points, return a tensor of shape (0, 2)."),
        ]:
            arguments = (top, left, height, width)
            crop, new_points = _apply(answer, image, points + origin, (height, width), *arguments)
            expected_crop = image[:, top : top + height, left : left + width]
            require_close(crop, expected_crop, "the crop has the wrong pixels.")
            require_close(new_points, expected, hint)


@exercise(copy_arguments=False)
def resize_sample(answer: Transform) -> None:
    for shape, new_shape in [((20, 30), (50, 45)), ((40, 24), (16, 18))]:
        image, points = torch.rand(3, *shape), _sample_points(5, shape)
        new_image, new_points = _apply(answer, image, points, new_shape, new_shape)
        factors = _get_size(new_shape) / _get_size(shape)
        mistakes = {
            "the points have not moved with the image.": points,
            "the factors are swapped: a shape is (H, W), a point (x, y).": points * factors.flip(0),
        }
        hint = "multiply x and y each by its own factor, with no offset."
        require_close(new_points, points * factors, hint, mistakes)
        expected, aliased = (
            F.interpolate(image[None], new_shape, mode="bilinear", antialias=antialias)[0]
            for antialias in (True, False)
        )
        hint = "interpolate bilinearly, without `align_corners`, which would shift the pixels."
        require_close(new_image, expected, hint, {"shrinking needs `antialias=True`.": aliased})
    _, new_points = _apply(answer, image, NO_POINTS, (8, 8), (8, 8))
    require(not len(new_points), "with no points, return a tensor of shape (0, 2).")


@exercise(copy_arguments=False)
def rotate_sample(answer: Transform) -> None:
    def rotate_points(points: Tensor, center: Tensor, degrees: float) -> Tensor:
        offsets = torch.view_as_complex(points - center)
        return torch.view_as_real(offsets * complex(np.exp(-1j * np.radians(degrees)))) + center

    for shape, lowest_degrees in [((40, 60), 20), ((60, 40), -60)]:
        degrees, center = lowest_degrees + 30 * torch.rand(()).item(), _get_size(shape) / 2
        image, points = torch.rand(3, *shape), center - 10 + _sample_points(5, (20, 20))
        new_image, new_points = _apply(answer, image, points, shape, degrees)
        hint = "rotate the image bilinearly about its centre, with the same angle."
        require_close(new_image, rotate(image, degrees, InterpolationMode.BILINEAR), hint)
        mistakes = {
            "the points turn the wrong way: y points down.": rotate_points(
                points, center, -degrees
            ),
            "sine and cosine take radians.": rotate_points(points, center, np.degrees(degrees)),
        }
        expected = rotate_points(points, center, degrees)
        require_close(new_points, expected, "rotate the points about (W / 2, H / 2).", mistakes)
        corners = 0.5 + torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]]) * (2 * center - 1)
        _, new_points = _apply(answer, image, torch.cat([corners, points]), shape, degrees)
        require_close(new_points, expected, "remove the points that leave the image.")
    _, new_points = _apply(answer, image, NO_POINTS, shape, 10.0)
    require(not len(new_points), "with no points, return a tensor of shape (0, 2).")


@exercise(copy_arguments=False)
def augment_sample(answer: Transform) -> None:
    # Each pixel holds its own x and y, so a patch reveals the transform that made it.
    shape, side = (72, 96), 32
    y, x = torch.meshgrid(*(torch.arange(length) + 0.5 for length in shape), indexing="ij")
    image, points = torch.stack([x, y, x]) / 100, _sample_points(150, shape)
    transforms = []
    for _ in range(80):
        patch, new_points = _apply(answer, image, points, (side, side), side)
        first, last = (100 * patch[:2, index, index] for index in (4, side - 5))
        slopes = (last - first) / (side - 9)  # original pixels per patch pixel, along x and y
        origin = first - 4.5 * slopes
        require(slopes[1] > 0, "the patch is upside down. Flip from left to right only.")
        expected = (points - origin) / slopes
        depth = torch.minimum(expected, side - expected).amin(dim=1)  # negative outside the patch
        distances = torch.cdist(new_points.float(), expected)
        require(
            (distances[:, depth > -0.4] < 0.4).any(dim=1).all(),
            "a point is not on its head. Apply each transform to the image and to the points.",
        )
        require(
            (distances[:, depth > 0.4] < 0.4).any(dim=0).all(),
            "a head in the patch has lost its point.",
        )
        require(len(new_points) <= (depth > -0.4).sum(), "a head has more than one point.")
        transforms.append(torch.cat([1 / slopes, origin + slopes * side / 2]))
    x_scales, scales, *centers = torch.stack(transforms).T
    require(12 <= (x_scales < 0).sum() <= 68, "flip about half of the patches, at random.")
    require(
        0.72 < scales.min() < 0.9 and 1.1 < scales.max() < 1.29,
        f"expected scales from 0.75 to 1.25, got {scales.min():.2f} to {scales.max():.2f}.",
    )
    require((x_scales.abs() - scales).abs().max() < 0.05, "use one scale for both axes.")
    for values, length in zip(centers, shape[::-1], strict=True):
        require(
            values.min() < 0.4 * length and values.max() > 0.6 * length,
            "the crop's position must be random along both axes, over the whole image.",
        )
    _, new_points = _apply(answer, image, NO_POINTS, (24, 24), 24)
    require(not len(new_points), "with no points, return a tensor of shape (0, 2).")


@exercise(forbidden=[metrics.compute_mae, metrics.compute_rmse, metrics.compute_nae])
def compute_metrics(answer: Callable[[Tensor, Tensor], Mapping[str, float]]) -> None:
    for image_count, empty_count in [(6, 0), (9, 2)]:
        truth = torch.randint(5, 60, (image_count,)).float().cumsum(0)
        truth[:empty_count] = 0
        errors = (2 + 10 * torch.rand(image_count)) * torch.tensor([3, -0.3, 1] * 3)[:image_count]
        predicted = truth + errors.where(truth > 0, errors.abs())
        errors, counts = predicted - truth, (predicted.numpy(), truth.numpy())
        cases = {
            "mae": (metrics.compute_mae(*counts), "the mean of the absolute errors"),
            "rmse": (metrics.compute_rmse(*counts), "the root of the mean squared error"),
            "bias": (errors.mean(), "the mean of predicted minus true"),
            "nae": (metrics.compute_nae(*counts), "the mean of |error| / truth where truth > 0"),
        }
        actual = answer(predicted, truth)
        require(
            isinstance(actual, Mapping) and cases.keys() <= actual.keys(),
            f"expected a dictionary with the keys {', '.join(cases)}.",
        )
        for name, (expected, definition) in cases.items():
            require(actual[name] != torch.inf, f"{name} is infinite. Leave out the empty images.")
            require_close(require_number(actual[name]), expected, f"{name} must be {definition}.")


@exercise(forbidden=[metrics.compute_game])
def compute_game(answer: Callable[[Tensor, Tensor, int, int], float]) -> None:
    for shape, level, stride, point_count, hint in [
        ((8, 16), 0, 1, 30, "at level 0, GAME is the absolute error of the count."),
        ((8, 16), 1, 1, 40, "sum the regions' absolute errors. A point is (x, y)."),
        ((24, 16), 3, 1, 90, "level L has 2**L regions along each side."),
        ((12, 8), 2, 4, 60, "points are in pixels, and a cell is `stride` pixels wide."),
        ((4, 8), 1, 2, 0, "with no points, GAME is the predicted count."),
    ]:
        density = torch.rand(shape)
        density *= (0.8 * point_count or 5) / density.sum()
        density[: shape[0] // 2, shape[1] // 2 :] *= 3 * (level > 0)  # errors of both signs
        cells = 0.05 + _sample_points(point_count, shape).floor() + 0.9 * torch.rand(point_count, 2)
        actual = require_number(answer(density, stride * cells, level, stride))
        require_close(actual, metrics.compute_game(density, cells, level), hint)


def _get_size(shape: Shape) -> Tensor:
    return torch.tensor([shape[1], shape[0]])


def _sample_points(point_count: int, shape: Shape) -> Tensor:
    return (0.01 + 0.98 * torch.rand(point_count, 2)) * _get_size(shape)


def _apply(
    transform: Transform, image: Tensor, points: Tensor, shape: Shape, *arguments: Any
) -> tuple[Tensor, Tensor]:
    """Return the transformed image, which must have `shape`, and its points (n, 2)."""
    inputs = image.clone(), points.clone()
    result = transform(*inputs, *arguments)
    require(
        isinstance(result, tuple | list) and len(result) == 2, "expected the pair (image, points)."
    )
    require(
        torch.equal(inputs[0], image) and torch.equal(inputs[1], points),
        "your function modifies its arguments, which would corrupt the dataset. Work on a copy.",
    )
    new_image, new_points = result
    require_tensor(new_image, (3, *shape))
    point_count = len(new_points) if isinstance(new_points, Tensor) and new_points.ndim else 0
    return new_image, require_tensor(new_points, (point_count, 2))
