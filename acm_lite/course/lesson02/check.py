"""Checks for the exercises on datasets and metrics."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from acm_lite.course.exercises import exercise, require, require_close, require_number
from acm_lite.data.dataset import inside
from acm_lite.evaluation import evaluate
from acm_lite.metrics import compute_game, compute_mae, compute_rmse

METRIC_NAMES = ("mae", "rmse", "bias", "game")
TOLERANCE = 1e-3
Masks = Sequence[Tensor | None]


@exercise()
def outlier_rmse(answer: float) -> None:
    mistakes = {
        "that is the mean squared error. RMSE is its square root.": 10_000,
        "that is the MAE. Square the errors, average them, and take the root last.": 10,
        "that is the root of the sum. Divide by the number of images before the root.": 1000,
        "the mean is over all 100 images, including the outlier.": 1000 / 99**0.5,
    }
    hint = "square each of the 100 errors, average the squares, and take the square root."
    require_close(require_number(answer), 100, hint, mistakes)


@exercise()
def find_best_constant(answer: Callable[[np.ndarray], float]) -> None:
    for length in (7, 3, 10, 31, 4, 1):
        # Distinct and skewed, so that the mean is never a median; rolled, so that it is unsorted.
        ordered = torch.randint(2, 40, (length,)).cumsum(dim=0).numpy()
        ordered[-1] += 2000 * length
        counts = np.roll(ordered, 1)
        constant = require_number(answer(counts.copy()))
        mae, lowest_mae = (np.abs(counts - c).mean() for c in (constant, np.median(counts)))
        hint = (
            f"{(counts > constant).sum()} of the {length} counts are above your answer and "
            f"{(counts < constant).sum()} below it, so moving it would lower the MAE."
        )
        if np.isclose(constant, counts.mean()):
            hint = "that is the mean, which one large count pulls away from all the others."
        require(mae <= lowest_mae + 1e-6, hint)


@exercise(forbidden=[evaluate, compute_game, compute_mae, compute_rmse, inside])
def score_maps(answer: Callable[..., Mapping[str, Any]]) -> None:
    def compute_scores(
        densities: list[Tensor], annotations: list[Tensor], rois: Masks, level: int
    ) -> dict[str, float]:
        copies = (
            [t if t is None else t.clone() for t in x] for x in (densities, annotations, rois)
        )
        scores = answer(*copies, level)
        require(
            isinstance(scores, Mapping) and set(METRIC_NAMES) <= set(scores),
            'expected a dictionary with the keys "mae", "rmse", "bias" and "game".',
        )
        return {name: require_number(scores[name]) for name in METRIC_NAMES}

    # Each stage adds one feature, so that a hint can name the feature that fails.
    shapes, point_counts = [(16, 24), (24, 8), (8, 16), (16, 16)], [12, 9, 0, 20]
    annotations = [_create_points(n) for n in point_counts]
    errors = torch.tensor([7.0, -3, 5, -2]) + torch.rand(4)
    densities = [torch.rand(shape) ** 4 for shape in shapes]
    for density, total in zip(densities, errors + torch.tensor(point_counts), strict=True):
        density *= total / density.sum()
    no_rois = [None] * len(shapes)
    _check_count_metrics(compute_scores(densities, annotations, no_rois, 0), errors)

    for level in (0, 1, 2, 3):
        game = compute_scores(densities, annotations, no_rois, level)["game"]
        _check_game(game, densities, annotations, level)

    # The left columns, where x and y swapped or a rounded x select other points.
    rois = [(torch.arange(width) < 4).expand(height, width) for height, width in shapes]
    mixed_rois = [*rois[:-1], None]
    masked = [*(d * roi for d, roi in zip(densities[:-1], rois, strict=False)), densities[-1]]
    kept = [inside(*pair) for pair in zip(annotations, mixed_rois, strict=True)]
    scores = compute_scores(densities, annotations, mixed_rois, 2)
    mistakes = {
        "the ROI is ignored.": (densities, annotations),
        "the ROI is applied to the map, but not to the points.": (masked, annotations),
        "the ROI is applied to the points, but not to the map.": (densities, kept),
    }
    require_close(
        scores["bias"],
        _compute_errors(masked, kept).mean(),
        "the counts are wrong with an ROI. A point (x, y) counts if roi[int(y), int(x)] is true.",
        {hint: _compute_errors(*pair).mean() for hint, pair in mistakes.items()},
        TOLERANCE,
    )
    _check_count_metrics(scores, _compute_errors(masked, kept))
    hint = '"game" is wrong with an ROI. Its cells count only the density and points inside it.'
    require_close(scores["game"], _average_game(masked, kept, 2), hint, tolerance=TOLERANCE)

    duplicates = [_create_points(1).repeat(3, 1)]
    scores = compute_scores([torch.zeros(8, 8)], duplicates, [None], 1)
    hint = "points that share a pixel must each count. Indexing with a tensor subtracts only once."
    require_close([scores["mae"], scores["game"]], [3, 3], hint)


def _create_points(point_count: int) -> Tensor:
    """Return points in distinct pixels of columns 3 to 6 and rows 0 to 4, past their centres."""
    pixels = torch.cartesian_prod(torch.arange(3, 7), torch.arange(5))[:point_count]
    return pixels + 0.6 + 0.3 * torch.rand(point_count, 2)


def _compute_errors(densities: list[Tensor], annotations: list[Tensor]) -> Tensor:
    return torch.stack([d.sum() - len(p) for d, p in zip(densities, annotations, strict=True)])


def _average_game(densities: list[Tensor], annotations: list[Tensor], level: int) -> float:
    pairs = zip(densities, annotations, strict=True)
    return float(np.mean([compute_game(density, points, level) for density, points in pairs]))


def _check_count_metrics(scores: dict[str, float], errors: Tensor) -> None:
    mae, mse, bias = errors.abs().mean(), errors.square().mean(), errors.mean()
    checks = {
        "mae": (
            mae,
            '"mae" is wrong. It is the mean of |sum of the map - number of points|.',
            {'"mae" lets errors cancel. Take each absolute value before the mean.': bias},
        ),
        "rmse": (
            mse.sqrt(),
            '"rmse" is wrong. Square each image\'s error, average, and take the root last.',
            {'"rmse" is missing its square root.': mse},
        ),
        "bias": (
            bias,
            '"bias" is wrong. It is the mean over the images of predicted minus true.',
            {'"bias" has the wrong sign: it is positive if the model overcounts.': -bias},
        ),
    }
    for name, (expected, hint, mistakes) in checks.items():
        require_close(scores[name], expected, hint, mistakes, TOLERANCE)


def _check_game(
    actual: float, densities: list[Tensor], annotations: list[Tensor], level: int
) -> None:
    expected = _average_game(densities, annotations, level)
    variants = {
        '"game" equals the MAE. Take the absolute value in each cell, then add.': (annotations, 0),
        '"game" has x and y swapped: a point is (x, y), but a map is indexed [y, x].': (
            [points.flip(1) for points in annotations],
            level,
        ),
        '"game" rounds the points. A coordinate of 3.9 lies in pixel 3.': (
            [points.round() for points in annotations],
            level,
        ),
    }
    mistakes = {hint: _average_game(densities, *variant) for hint, variant in variants.items()}
    mistakes['"game" averages over the cells. It sums over them.'] = expected / 4**level
    mistakes['"game" sums over the images. It averages over them.'] = expected * len(densities)
    hint = (
        f'"game" is wrong at level {level}. It sums the absolute errors of {2**level} x {2**level} '
        "cells, and averages over the images."
    )
    require_close(actual, expected, hint, mistakes, TOLERANCE)
