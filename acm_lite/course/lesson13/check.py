"""Checks for the exercises on localization."""

from collections.abc import Callable

import torch
from scipy.optimize import linear_sum_assignment
from scipy.sparse import issparse
from torch import Tensor

from acm_lite.course.exercises import (
    exercise,
    reject,
    require,
    require_close,
    require_number,
    require_tensor,
)
from acm_lite.metrics import compute_localization_scores, match_points

# SciPy's graph solvers are Cython, which `forbidden` cannot see. They all call `issparse`.
SPARSE_SOLVERS = type("scipy.sparse", (), {"issparse": issparse})


@exercise(forbidden=[compute_localization_scores])
def compute_pooled_f1(answer: Callable[[Tensor, Tensor, Tensor], float]) -> None:
    for image_count in (2, 5, 1):
        # Larger images have a lower recall, so that a mean over images differs from the total.
        sizes = 4 ** torch.arange(image_count)
        true_counts = torch.randint(30, 40, (image_count,)) * sizes
        predicted_counts = torch.randint(20, 26, (image_count,)) * sizes
        match_counts = torch.randint(15, 20, (image_count,)) * 2 ** torch.arange(image_count)
        actual = require_number(answer(match_counts, predicted_counts, true_counts))
        totals = (int(counts.sum()) for counts in (match_counts, predicted_counts, true_counts))
        precision, recall, f1 = compute_localization_scores(*totals)
        per_image = 2 * match_counts / (predicted_counts + true_counts)
        mistakes = {
            "that is the mean of the images' F1 scores. Sum over images first.": per_image.mean(),
            "that is the precision alone.": precision,
            "that is the recall alone.": recall,
            "that is the arithmetic mean, and F1 is the harmonic mean.": (precision + recall) / 2,
            "the factor 2 is missing.": f1 / 2,
        }
        require_close(actual, f1, "F1 is 2 TP / (predictions + heads), from the totals.", mistakes)
    zeros, some = torch.tensor([0, 0]), torch.tensor([0, 3])
    for predicted_counts, true_counts in [(some, some), (zeros, some), (some, zeros)]:
        actual = require_number(answer(zeros, predicted_counts, true_counts))
        require(actual == 0, f"with points but no match, F1 is 0, got {actual:g}.")
    actual = answer(zeros, zeros, zeros)
    require(actual == 1, f"with no predictions and no heads, return 1, got {actual}.")


@exercise()
def suppress_duplicates(answer: Callable[[Tensor, Tensor, float], Tensor]) -> None:
    def check_case(points: Tensor, radius: float, kept: list[int], hint: str) -> None:
        """`points` are in descending order of score, and the answer gets them shuffled."""
        scores = torch.linspace(0.9, 0.1, len(points))
        order = torch.arange(len(points)).roll(int(torch.randint(1, max(2, len(points)), ())))
        actual = answer(points[order], scores[order], radius)
        require(isinstance(actual, Tensor), f"expected a tensor, got {type(actual).__name__}.")
        require(actual.shape[1:] == (2,), f"expected shape (k, 2), got {tuple(actual.shape)}.")
        require(sorted(actual.tolist()) == sorted(points[kept].tolist()), hint)
        require_close(actual, points[kept], "return the kept points from the highest score down.")

    for radius in (5.0, 10.0):
        origin = torch.randint(20, 60, (2,))
        cases = [
            ([[9, 0], [0, 0], [0, 9]], [0, 1, 2], "points that are far apart must all be kept."),
            ([[0, 0], [2, 1]], [0], "of two close points, keep the one with the higher score."),
            ([[0, 0], [4, 0], [8, 0]], [0, 2], "only a point that was kept may suppress another."),
            ([[0, 0], [9, 0], [0, 2]], [0, 1], "compare a point with every point that was kept."),
            ([[0, 0], [4, 4]], [0, 1], "use the Euclidean distance, not each axis on its own."),
            ([[0, 0], [3, 3]], [0], "use the Euclidean distance, not the sum of the offsets."),
            ([[0, 0], [0, 5]], [0], "a point at exactly `radius` is within it."),
            ([[1, 1], [1, 1]], [0], "of two points at one position, keep one."),
        ]
        for offsets, kept, hint in cases:
            check_case(origin + torch.tensor(offsets) * radius / 5, radius, kept, hint)
    require_tensor(answer(torch.zeros(0, 2), torch.zeros(0), 4.0), (0, 2))


@exercise(forbidden=[match_points, linear_sum_assignment, SPARSE_SOLVERS])
def count_matches(answer: Callable[[Tensor, Tensor, float], int]) -> None:
    def check_case(predicted: Tensor, truth: Tensor, radius: float, hint: str) -> None:
        try:
            actual = require_number(answer(predicted, truth, radius))
        except RecursionError:
            reject("the recursion does not end: mark a head as visited before you ask its owner.")
        expected = len(match_points(predicted, truth, radius))
        require(actual == expected, f"expected {expected} pair(s), got {actual:g}: {hint}")

    for radius in (5.0, 10.0):
        origin = torch.randint(20, 60, (2,))
        cases = [
            ([[0, 0], [20, 0]], [[1, 1], [20, 9]], "a pair matches only within `radius`."),
            ([[0, 0]], [[4, 4]], "use the Euclidean distance."),
            ([[0, 0], [20, 0]], [[0, 5], [23, 3]], "a pair at up to exactly `radius` matches."),
            ([[0, 0], [2, 0]], [[1, 0]], "a head can be matched only once."),
            ([[1, 0]], [[0, 0], [2, 0]], "a prediction can be matched only once."),
        ]
        for predicted, truth, hint in cases:
            first, second = (origin + torch.tensor(xy) * radius / 5 for xy in (predicted, truth))
            check_case(first, second, radius, hint)
    hints = {
        2: "a prediction must give up its head if it has another. Greedy matching never does, "
        "nor does a search that starts with heads already visited.",
        6: "an augmenting path can pass through many pairs, and each search starts afresh.",
    }
    for length, hint in hints.items():
        # Each prediction is nearest to a head that its successor needs; the last has no other.
        heads = torch.stack([8.0 * torch.arange(length), torch.zeros(length)], dim=1)
        shifted = heads - torch.tensor([4.5, 0])
        for rows, columns in [(shifted, heads), (shifted.flip(0), heads)]:
            check_case(rows, columns, 5.0, hint)
            check_case(rows, columns.flip(0), 5.0, hint)
    for predicted_count, true_count in [(30, 36), (36, 30), (0, 3), (3, 0)]:
        # Distances between integer points are never near 6.5, so rounding cannot decide a pair.
        first, second = (torch.randint(36, (n, 2)).float() for n in (predicted_count, true_count))
        hint = f"wrong for {predicted_count} predictions and {true_count} heads at random."
        check_case(first, second, 6.5, hint)
