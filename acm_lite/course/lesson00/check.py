"""Checks for the exercises of the tour."""

from collections.abc import Callable

import torch
from torch import Tensor

from acm_lite.course.exercises import exercise, require, require_close, require_number
from acm_lite.density import sum_blocks


@exercise()
def count_in_box(answer: Callable[[Tensor, int, int, int, int], float]) -> None:
    for x, y, width, height in [(5, 2, 7, 4), (0, 3, 2, 9), (19, 15, 1, 1), (0, 0, 20, 16)]:
        # The gradient gives every shifted or transposed box a different sum.
        density = torch.rand(16, 20) / 4 + torch.arange(16)[:, None] + 3 * torch.arange(20)
        actual = require_number(answer(density, x, y, width, height))
        rows, columns = slice(y, y + height), slice(x, x + width)
        mistakes = {
            "a map is indexed [y, x], with the rows first.": density[columns, rows].sum(),
            "that is the mean, and a count is a sum.": density[rows, columns].mean(),
            "a slice ends at y + height, not at height.": density[y:height, x:width].sum(),
            "the box is one pixel too large: a slice already excludes its end.": density[
                y : y + height + 1, x : x + width + 1
            ].sum(),
        }
        hint = f"expected the sum of {height} rows from row {y}, in {width} columns from {x}."
        require_close(actual, density[rows, columns].sum(), hint, mistakes)


@exercise()
def find_median_column(answer: Callable[[Tensor], int]) -> None:
    cases = [
        ([0, 1, 1, 0, 0, 0, 0, 1, 4, 2], 8),
        ([3, 4, 0, 1, 1], 1),
        ([9, 1, 1], 0),
        ([1, 1, 0, 2, 3, 0, 1], 3),  # exactly half
    ]
    for totals, expected in cases:
        density = torch.tensor([[0.5], [0.25], [0.25]]) * torch.tensor(totals)
        shift = int(torch.randint(3, ())) if expected else 0
        density = torch.cat([torch.zeros(3, shift), density], dim=1)
        actual = require_number(answer(density))
        # The first row holds half of the people, so summing over the wrong axis gives 0.
        cause = " A column's total is a sum over the rows, dim=0." if actual == 0 else ""
        require(
            actual == expected + shift,
            f"for a map whose columns sum to {[0] * shift + totals}, expected column "
            f"{expected + shift}, got {actual:g}. It is the first at which the running total "
            f"is at least half of the count.{cause}",
        )


@exercise(forbidden=[sum_blocks])
def find_crowded_tiles(answer: Callable[[Tensor, int, float], list]) -> None:
    for size in (4, 8):
        # The last row and column of tiles are half as high and half as wide.
        counts = torch.tensor([[1, 5, 0, 7], [3, 2, 9, 1], [0, 6, 1, 4]]) * size / 4
        sides = [torch.tensor([size] * n + [size // 2]) for n in (2, 3)]
        density = counts / (sides[0][:, None] * sides[1])
        density = density.repeat_interleave(sides[0], 0).repeat_interleave(sides[1], 1)
        ranked = [(2, 1), (3, 0), (1, 2), (1, 0), (3, 2)]  # (column, row) of counts above 3
        expected = [(size * i, size * j, float(counts[j, i])) for i, j in ranked]
        _compare_tiles(_require_tiles(answer(density, size, 3 * size / 4)), expected, size)
        empty = _require_tiles(answer(density, size, 9.5 * size))
        require(not empty, "if no tile is above the limit, return an empty list.")
    density = torch.rand(5, 5)
    require_close(
        _require_tiles(answer(density, 5, 0.5)),
        [(0, 0, float(density.sum()))],
        "a map of exactly one tile gives [(0, 0, its unrounded sum)].",
    )


def _require_tiles(result: list) -> list[tuple[float, ...]]:
    require(
        isinstance(result, list)
        and all(isinstance(tile, tuple | list) and len(tile) == 3 for tile in result),
        "expected a list of (x, y, count).",
    )
    return [tuple(map(require_number, tile)) for tile in result]


def _compare_tiles(actual: list, expected: list, size: int) -> None:
    corners, expected_corners = ({tile[:2] for tile in tiles} for tiles in (actual, expected))
    mistakes = {
        "x and y are swapped: x is the column.": {(y, x) for x, y in expected_corners},
        "x and y are in pixels, not tiles.": {(x / size, y / size) for x, y in expected_corners},
        "a tile at exactly the limit is not above it.": expected_corners | {(0, size)},
    }
    hint = next((hint for hint, wrong in mistakes.items() if corners == wrong), "")
    inner_corners = {(x, y) for x, y in expected_corners if x < 3 * size and y < 2 * size}
    if inner_corners <= corners < expected_corners:
        hint = "the smaller tiles at the right and bottom edges count too."
    require(corners == expected_corners, hint or "expected the tiles whose sum is above `limit`.")
    require_close(sorted(actual), sorted(expected), "list each tile once, with its sum.")
    require_close(actual, expected, "sort the tiles from the highest count to the lowest.")
