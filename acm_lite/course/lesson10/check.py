"""Checks for the exercises on evaluation."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from acm_lite.course.exercises import (
    exercise,
    is_close,
    reject,
    require,
    require_close,
    require_number,
)


@exercise()
def required_images(answer: float) -> None:
    mistakes = {
        "that assumes that the width falls in proportion to the number of images.": 910,
        "the square root is on the wrong side: a narrower interval needs far more images.": 407,
        "that is the factor. Multiply the 182 images by it.": 25,
        "that is the number of additional images. Give the total.": 4368,
    }
    hint = "by what factor must the width shrink, and what does that require of the image count?"
    require_close(require_number(answer), 4550, hint, mistakes, tolerance=0.012)


@exercise()
def compute_reported_mae(answer: Callable[[np.ndarray, np.ndarray], float]) -> None:
    try:  # one checkpoint, so selecting a column gives an invalid row index
        answer(np.array([[5.0, -4, 1]]), np.array([[2.0, -3]]))
    except IndexError:
        reject("that index is not a row. A checkpoint's MAE is a mean over its images: axis=1.")
    # On these validation errors, each criterion selects another checkpoint.
    criteria = {
        "correct": [0, 0, 1, 1, -8],
        "that selects by bias, in which errors cancel. Select by MAE.": [6, -6, 4, -4, 0],
        "that selects the lowest signed error, which rewards undercounting.": [-9] * 5,
        "that selects by RMSE or by the worst image. Select by MAE.": [3, 3, 3, 3, -3],
        "that selects by the median error. Select by MAE.": [0, 0, 0, 9, 20],
        "that selects the checkpoint on test, which is the mistake to avoid.": [30] * 5,
    }
    rng = _create_generator()
    for shift in range(len(criteria)):
        validation = np.array(list(criteria.values())) * rng.uniform(1, 5)
        test = rng.uniform(1, 1.2, (6, 7)) * [1, -1, 1, -3, 1, 1, -2]
        test *= np.array([40, 60, 90, 130, 200, 20])[:, None]
        mistakes = dict(zip(criteria, np.abs(test).mean(axis=1), strict=True))
        expected = mistakes.pop("correct")
        mistakes |= {
            "that is the validation MAE, which is optimistic.": np.abs(validation[0]).mean(),
            "that is the test bias. Take absolute values before the mean.": test[0].mean(),
        }
        actual = require_number(answer(np.roll(validation, shift, 0), np.roll(test, shift, 0)))
        hint = "find the row with the lowest validation MAE, and return that row's test MAE."
        require_close(actual, expected, hint, mistakes)


@exercise()
def resample_blocks(answer: Callable[[np.ndarray, int, np.random.Generator], Any]) -> None:
    rng = _create_generator()
    for block_count, length in [(4, 3), (3, 5), (5, 1), (1, 4)]:
        blocks = rng.permutation(block_count * length).reshape(block_count, length) + 0.5
        draws = []
        for _ in range(100):
            actual = np.asarray(answer(blocks.flatten(), length, rng))
            shape = (blocks.size,)
            require(actual.shape == shape, f"expected shape {shape}, got {actual.shape}.")
            matches = (actual.reshape(-1, 1, length) == blocks).all(axis=2)  # (drawn, original)
            require(
                matches.any(axis=1).all(),
                "the result must consist of whole blocks, each with its frames in their order.",
            )
            draws.append(matches.argmax(axis=1))
        if block_count == 1:
            continue
        require(len(np.unique(draws, axis=0)) > 1, "every call gives the same result. Use `rng`.")
        distinct_counts = [len(set(draw)) for draw in draws]
        require(
            min(distinct_counts) < block_count,
            "no block ever repeats, so the MAE cannot vary. Draw with replacement.",
        )
        require(max(distinct_counts) > 1, "one block is repeated throughout. Draw each separately.")
        require(len(np.unique(draws)) == block_count, "one of the blocks is never drawn.")


@exercise()
def summarize_by_count(answer: Callable[[np.ndarray, np.ndarray, list[float]], Any]) -> None:
    rng = _create_generator()
    counts = np.array([0, 3, 9, 10, 12, 49, 50, 70, 99, 100, 400])
    errors = rng.uniform(1, 2, 11) * [1, -2, 4, -6, 1, -3, 9, -4, 15, -30, 50]
    order = rng.permutation(len(counts))
    counts, errors = counts[order], errors[order]
    cases: list[tuple[list[float], np.ndarray]] = [
        ([0, 11, 60, np.inf], errors),
        ([0, 10, 50, 100, 1000], errors),  # counts on the edges
        ([0, 200, 300, np.inf], errors),  # an empty bin
        ([5, 11, 60], errors),  # images outside every bin
        ([0, 11, np.inf], 0 * errors),
    ]
    for edges, case_errors in cases:
        rows = answer(counts.copy(), counts + case_errors, list(edges))
        require(
            isinstance(rows, Sequence) and len(rows) == len(edges) - 1,
            f"expected a list of {len(edges) - 1} rows for {len(edges)} edges, even if empty.",
        )
        for row, (low, high) in zip(rows, pairwise(edges), strict=True):
            selected = case_errors[(low <= counts) & (counts < high)]
            _check_bin(row, selected, np.abs(case_errors).sum(), f"from {low} to {high}")


def _check_bin(row: Any, errors: np.ndarray, total_error: float, name: str) -> None:
    require(
        isinstance(row, Mapping) and row.keys() >= {"images", "mae", "bias", "share"},
        "each row must be a dict with the keys images, mae, bias and share.",
    )
    require(
        row["images"] == len(errors),
        f"the bin {name} holds {len(errors)} images, not {row['images']}. Select by the ground "
        "truth, including the lower edge and excluding the upper one.",
    )
    if len(errors):
        mae, bias = np.abs(errors).mean(), errors.mean()
        hint = "mae is the mean of the absolute errors within the bin."
        require_close(require_number(row["mae"]), mae, hint)
        hint = "bias is the mean of the signed errors within the bin."
        mistakes = {"the bias has the wrong sign: an error is predicted minus true.": -bias}
        require_close(require_number(row["bias"]), bias, hint, mistakes)
    else:
        require(row["mae"] is None and row["bias"] is None, "an empty bin has mae and bias None.")
    if not total_error:
        require(row["share"] == 0, "when no image has an error, every share is 0.")
        return
    require(
        is_close(require_number(row["share"]), np.abs(errors).sum() / total_error),
        "share is the sum of the bin's absolute errors over that of all images, from 0 to 1.",
    )


def _create_generator() -> np.random.Generator:
    return np.random.default_rng(int(torch.randint(2**31, ())))
