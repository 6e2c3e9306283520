"""Checks for the exercises on your own photos."""

from collections.abc import Callable
from math import isfinite
from typing import Any

import torch
from torch import Tensor

from acm_lite.course.exercises import (
    exercise,
    require,
    require_close,
    require_number,
    require_tensor,
)

Shape = tuple[int, int]


@exercise()
def rescale_points(answer: Callable[[Tensor, Shape, Shape], Tensor]) -> None:
    for old, new in [((90, 200), (400, 500)), ((300, 200), (100, 150)), ((60, 80), (60, 80))]:
        points = (0.2 + 0.8 * torch.rand(5, 2)) * torch.tensor(old[::-1])
        actual = require_tensor(answer(points, old, new), (5, 2))
        factors = torch.tensor([new[1] / old[1], new[0] / old[0]])
        mistakes = {
            "that maps from `new_shape` to `old_shape`. Invert the ratio.": points / factors,
            "a shape is (height, width), but a point is (x, y).": points * factors.flip(0),
            "y needs the ratio of the heights, not of the widths.": points * factors[0],
            "x needs the ratio of the widths, not of the heights.": points * factors[1],
            "the ratios were rounded down: use /, not //.": points * factors.floor(),
        }
        hint = "multiply x by the ratio of the widths and y by that of the heights; do not round."
        require_close(actual, points * factors, hint, mistakes)
    require_tensor(answer(torch.zeros(0, 2), (10, 20), (30, 50)), (0, 2))


@exercise()
def split_by_day(answer: Callable[[list[int], float], tuple[list[int], list[int]]]) -> None:
    # The numbers of images per day, the fraction, and the number of days that the test set needs.
    for sizes, fraction, day_count in [
        ([5, 4, 4, 3], 0.125, 1),
        ([9, 3, 1, 3], 0.25, 2),
        ([1, 1, 1, 9, 2, 2], 0.375, 3),
        ([2, 2, 2, 10], 0.5, 1),
    ]:
        dates = torch.randint(1, 4, (len(sizes),)).cumsum(dim=0)
        ordered = dates.repeat_interleave(torch.tensor(sizes))
        days = torch.cat([ordered[1::2].flip(0), ordered[::2]]).tolist()
        result = answer(list(days), fraction)
        require(
            isinstance(result, tuple | list)
            and len(result) == 2
            and all(hasattr(part, "__iter__") for part in result),
            "expected two lists of indices: (training, test).",
        )
        training, test = ([require_number(index) for index in part] for part in result)
        require(
            sorted(training + test) == list(range(len(days))),
            "return indices into `days`, not days. Each must be in exactly one of the two lists.",
        )
        training_days, test_days = ({days[int(i)] for i in part} for part in (training, test))
        require(not training_days & test_days, "one day has images in both sets, which leaks.")
        require(
            not (test_days and training_days) or min(test_days) > max(training_days),
            "the second list, the test set, must hold the latest days. `days` is not sorted.",
        )
        require(
            len(test_days) == day_count,
            f"with {sizes} images per day and test_fraction {fraction}, expected {day_count} test "
            f"day(s), got {len(test_days)}. Stop as soon as they hold at least that fraction of "
            f"the images.",
        )


@exercise()
def audit_groups(answer: Callable[[list[float], list[int], list[str]], dict]) -> None:
    for names in [["day", "night", "rain"], ["west", "north", "east"]]:
        # Group 1 has the higher MAE and errors of both signs. Group 2 has only empty images.
        indices = torch.tensor([0, 1, 2, 1, 0, 1, 2])
        truth = torch.tensor([20, 300, 0, 40, 100, 0, 0]) * torch.randint(2, 4, (7,))
        predicted = truth + torch.tensor([9, -90, 1, 15, -2, 6, 3]) * (1 + torch.rand(7) / 4)
        actual = answer(predicted.tolist(), truth.tolist(), [names[i] for i in indices])
        require(
            isinstance(actual, dict) and actual.keys() == set(names),
            f"expected a dict with one entry per group: {', '.join(names)}.",
        )
        for index in (1, 0, 2):
            _check_group(actual[names[index]], predicted[indices == index], truth[indices == index])
        require(
            list(actual) == [names[1], names[0], names[2]],
            "order the groups from the highest MAE to the lowest.",
        )


def _check_group(actual: Any, predicted: Tensor, truth: Tensor) -> None:
    require(
        isinstance(actual, dict) and actual.keys() >= {"images", "mae", "relative_bias"},
        "expected each group's entry to be a dict with images, mae and relative_bias.",
    )
    require(
        require_number(actual["images"]) == len(truth),
        "`images` is the number of images in the group, including empty ones.",
    )
    errors = predicted - truth
    mistakes = {
        "the MAE lacks its absolute value, so errors cancel.": errors.mean(),
        "take the absolute value of each error before the mean.": errors.mean().abs(),
        "the MAE is a mean over the group's images, not a sum.": errors.abs().sum(),
    }
    hint = "`mae` is the mean of |predicted - true| over the group's own images."
    require_close(require_number(actual["mae"]), errors.abs().mean(), hint, mistakes)
    if not truth.any():
        require(actual["relative_bias"] is None, "with no people, `relative_bias` must be None.")
        return
    require(actual["relative_bias"] is not None, "only a group with no people at all gets None.")
    require(
        not isinstance(actual["relative_bias"], float) or isfinite(actual["relative_bias"]),
        "`relative_bias` is not finite. Some images are empty: sum over them before you divide.",
    )
    expected = errors.sum() / truth.sum()
    mistakes = {
        "the sign is reversed: an undercount has a negative bias.": -expected,
        "that is predicted / true. An unbiased group must score 0.": expected + 1,
        "the bias keeps the signs of the errors.": errors.abs().sum() / truth.sum(),
        "divide by the true total, not the predicted one.": errors.sum() / predicted.sum(),
        "sum over the images before you divide.": (errors / truth)[truth > 0].mean(),
    }
    hint = "`relative_bias` is the group's total error divided by its true total."
    require_close(require_number(actual["relative_bias"]), expected, hint, mistakes)
