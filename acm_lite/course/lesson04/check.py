"""Checks for the exercises on count attention."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.attention import attention_windows, window_mask
from acm_lite.course.exercises import (
    exercise,
    require,
    require_close,
    require_number,
    require_tensor,
)
from acm_lite.data.dataset import inside
from acm_lite.models import ACM

END_OFFSET_HINTS = {  # by the error in a window's (bottom, right)
    (1, 1): "a window excludes its bottom row and right column, as a slice does.",
    (1, 0): "each window is one row too tall: a slice excludes row `bottom`.",
    (0, 1): "each window is one column too wide: a slice excludes column `right`.",
    (-1, -1): "each window lacks its last row and column. A slice already excludes its end.",
    (-1, 0): "each window lacks its last row. A slice already excludes its end.",
    (0, -1): "each window lacks its last column. A slice already excludes its end.",
}


@exercise(forbidden=[inside])
def compute_coverage(answer: Callable[[Tensor, Tensor], float]) -> None:
    hint = "count the points whose pixel is True in the mask, and divide by the number of points."
    # The mask is square and the points avoid its last pixels, so that no mistake is an IndexError.
    while True:
        points, mask = 11 * torch.rand(41, 2), torch.rand(12, 12) < 0.4
        expected = len(inside(points, mask)) / len(points)
        mistakes = {
            "x and y are swapped: a point is (x, y), but a mask is indexed [y, x].": (
                len(inside(points, mask.T)) / len(points)
            ),
            "a point lies in the pixel that rounding down gives: x = 2.9 is in column 2.": (
                len(inside(points.round(), mask)) / len(points)
            ),
            "that is the number of covered points, not their fraction.": expected * len(points),
            "that is the fraction outside the mask.": 1 - expected,
            "that is the fraction of the area, not of the points.": float(mask.float().mean()),
        }
        if torch.tensor([expected, *mistakes.values()]).sort().values.diff().min() > 0.01:
            break  # each mistake has its own result
    require_close(require_number(answer(points, mask)), expected, hint, mistakes)

    mask = torch.zeros(5, 9, dtype=torch.bool)
    mask[4, 8] = True
    points = torch.tensor([[8.2, 4.2], [8.9, 4.9], [0.0, 0.0]])
    hint = "two points in one pixel are two people, also in the last row and column."
    require_close(require_number(answer(points, mask)), 2 / 3, hint)
    require(answer(torch.zeros(0, 2), mask) == 0, "with no points, return 0.")


@exercise(forbidden=[window_mask, ACM], copy_arguments=False)
def merge_maps(answer: Callable[[Tensor, Tensor, Tensor], Tensor]) -> None:
    shift = int(torch.randint(3, ()))
    overlapping = torch.tensor([[1, 2, 5, 8], [3, 5, 8, 10], [4, 0, 7, 7]]) + shift
    cases = [overlapping, torch.tensor([[0, 0, 3, 4], [9, 12, 14, 17]]), overlapping[:0]]
    for windows in cases:
        coarse, fine = 1 + torch.rand(2, 14, 17)
        mask = window_mask(windows, coarse.shape)
        overlap_counts = window_mask(windows[:, None], coarse.shape).sum(dim=0)
        masks = {
            hint: window_mask(windows + torch.tensor([0, 0, *offsets]), coarse.shape)
            for offsets, hint in END_OFFSET_HINTS.items()
        } | {
            "the axes are swapped: a window is (top, left, bottom, right).": (
                window_mask(windows[:, [1, 0, 3, 2]], coarse.shape)
            ),
            "the maps are swapped: the fine one belongs inside the windows.": ~mask,
            "only the last window is used.": window_mask(windows[-1:], coarse.shape),
        }
        mistakes = {hint: torch.where(wrong, fine, coarse) for hint, wrong in masks.items()} | {
            "where windows overlap, the fine map is added more than once.": (
                coarse * ~mask + fine * overlap_counts
            ),
            "where windows overlap, the coarse map is subtracted more than once.": (
                coarse * (1 - overlap_counts) + fine * mask
            ),
            "where windows overlap, both maps are applied more than once.": (
                coarse + (fine - coarse) * overlap_counts
            ),
            "the coarse map is still there inside the windows.": coarse + fine * overlap_counts,
            "inside the windows, the fine map must replace the coarse one.": coarse + fine * mask,
        }
        coarse_copy, fine_copy = coarse.clone(), fine.clone()
        actual = require_tensor(answer(coarse_copy, fine_copy, windows.clone()), coarse.shape)
        require(coarse_copy.equal(coarse), "your function modifies `coarse`. Work on a clone.")
        require(fine_copy.equal(fine), "your function modifies `fine`. Work on a clone.")
        hint = "each pixel must be the fine map's if any window covers it, else the coarse map's."
        require_close(actual, torch.where(mask, fine, coarse), hint, mistakes)


@exercise(forbidden=[attention_windows], copy_arguments=False)
def select_windows(answer: Callable[[Tensor, int, tuple[int, int]], Any]) -> None:
    height, width = 14, 19
    cases = [  # the window's shape, and the top left corner of each crowd, largest first
        ((3, 5), [(4, 6)]),
        ((4, 3), [(2, 3), (8, 11)]),
        ((3, 4), [(5, width - 4)]),
        ((5, 4), [(height - 5, 6)]),
        ((2, 3), [(0, 0), (height - 2, width - 3), (1, 2), (7, 9)]),
    ]
    for (rows, columns), corners in cases:
        density = 0.1 * torch.rand(height, width)
        for rank, (top, left) in enumerate(corners):
            density[top : top + rows, left : left + columns] += 2 - 0.3 * rank
        density[0, -1] = 4.5  # the highest pixel, in no crowd
        _check_greedy_windows(answer, density, len(corners), (rows, columns))
    _check_greedy_windows(answer, torch.rand(9, 12), 5, (4, 5))
    _check_greedy_windows(answer, torch.rand(4, 6), 1, (4, 6))


def _check_greedy_windows(
    answer: Callable[..., Any], density: Tensor, n: int, window_shape: tuple[int, int]
) -> None:
    """Require each window to be optimal given the earlier ones, so that any tie is accepted."""
    argument, remaining = density.clone(), density.clone()
    result = answer(argument, n, window_shape)
    require(torch.equal(argument, density), "your function modifies `density`. Work on a clone.")
    windows = require_tensor(
        torch.as_tensor(result) if isinstance(result, list) else result, (n, 4)
    )
    require((windows == windows.long()).all(), "a window's coordinates must be integers.")
    for number, (top, left, bottom, right) in enumerate(windows.long().tolist(), 1):
        description = f"window {number}, {(top, left, bottom, right)},"
        require(
            (bottom - top, right - left) == window_shape,
            f"{description} does not have the shape {window_shape}.",
        )
        sums = F.avg_pool2d(remaining[None], window_shape, stride=1, divisor_override=1)[0]
        require(
            0 <= top < sums.shape[0] and 0 <= left < sums.shape[1],
            f"{description} is not within a map of shape {tuple(density.shape)}.",
        )
        best_top, best_left = divmod(int(sums.argmax()), sums.shape[1])
        covered = (remaining == 0)[top:bottom, left:right]
        cause = ""
        if covered.all():
            cause = " It is already covered: set each chosen window's density to 0."
        elif (top, left + 1) == (best_top, best_left) and best_left == sums.shape[1] - 1:
            cause = " Is the position at the last column ever tried?"
        elif (top + 1, left) == (best_top, best_left) and best_top == sums.shape[0] - 1:
            cause = " Is the position at the last row ever tried?"
        elif remaining[top:bottom, left:right].max() == remaining.max() > 4:
            cause = " It has the highest pixel, but not the highest sum."
        elif not remaining[best_top:, best_left:][: bottom - top, : right - left].all():
            cause = " A window may overlap earlier ones, where it adds 0."
        require(
            sums[top, left] > sums.max() - 1e-3,
            f"{description} adds {sums[top, left]:.1f} people, but the one at top {best_top}, "
            f"left {best_left} adds {sums.max():.1f}.{cause}",
        )
        remaining[top:bottom, left:right] = 0
