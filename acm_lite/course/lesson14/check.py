"""Checks for the exercises on the modern counter."""

from collections.abc import Callable
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.course.exercises import (
    exercise,
    is_close,
    reject,
    require,
    require_close,
    require_number,
    require_tensor,
)
from acm_lite.models.pyramid import PyramidModel
from acm_lite.models.subcell import SubcellNetwork
from acm_lite.training import hard_negatives


@exercise(forbidden=[F.pixel_shuffle, SubcellNetwork])
def decode_subcells(answer: Callable[[Tensor, Tensor], Tensor]) -> None:
    for side, (height, width) in [(4, (2, 3)), (2, (5, 3)), (3, (1, 1))]:
        counts, logits = 0.5 + 2 * torch.rand(height, width), torch.randn(side**2, height, width)
        actual = require_tensor(answer(counts, logits), (height * side, width * side))
        shares = logits.softmax(dim=0)
        transposed = shares.unflatten(0, (side, side)).transpose(0, 1).flatten(0, 1)
        variants = {
            "the shares are not multiplied by the cell's count.": shares,
            "the logits need a softmax first.": counts * logits,
            "the softmax must run over the sub-cells, which is dim 0.": counts * logits.softmax(-1),
            "rows and columns are swapped within each cell.": counts * transposed,
        }
        mistakes = {hint: F.pixel_shuffle(wrong, side)[0] for hint, wrong in variants.items()}
        hint = "the count has changed. Each cell's sub-cells must sum to its count."
        if is_close(actual.sum(), counts.sum()):
            hint = "the sum is right, but not the positions. Permute to (h, s, w, s), then reshape."
        require_close(actual, F.pixel_shuffle(counts * shares, side)[0], hint, mistakes)


@exercise(forbidden=[PyramidModel])
def compute_gain_loss(answer: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]) -> None:
    for shape in [(4, 6), (7, 3)]:
        gain = torch.randn(shape, requires_grad=True)
        coarse, fine, truth = ((3 * torch.rand(shape)).requires_grad_() for _ in range(3))
        loss = answer(gain, coarse, fine, truth.detach())
        require(isinstance(loss, Tensor), "expected a tensor, since a float has no gradient.")
        require_tensor(loss, ())
        true_gain = (coarse - truth).abs() - (fine - truth).abs()
        weights, errors = 1 / (0.25 + coarse), (gain - true_gain).square()
        expected = (weights * errors).sum()
        wrong_targets = {
            "the gain has the wrong sign: it is positive where the fine map is better.": -true_gain,
            "the errors of both maps need absolute values.": coarse - fine,
        }
        mistakes = {h: (weights * (gain - t).square()).sum() for h, t in wrong_targets.items()} | {
            "sum over the blocks; that is their mean.": expected / gain.numel(),
            "the weights are missing.": errors.sum(),
            "the error of the gain must be squared.": (weights * errors.sqrt()).sum(),
        }
        require_close(loss, expected, "expected the sum of w * (gain - true gain)².", mistakes)
        require(loss.requires_grad, "the loss has no gradient. Do not detach `gain`.")
        gradients = torch.autograd.grad(loss, [gain, coarse, fine], materialize_grads=True)
        hint = "the gradient with respect to `gain` is wrong. Do not detach it."
        require_close(gradients[0], 2 * weights * (gain - true_gain), hint)
        require(not gradients[2].any(), "a gradient reaches `fine`. Detach the true gain.")
        require(not gradients[1].any(), "a gradient reaches `coarse`. Detach it in the weight too.")


@exercise(forbidden=[hard_negatives.mine_hard_negatives, hard_negatives.count_false_positives])
def mine_blocks(answer: Callable[[Tensor, Tensor, int, int], list[tuple[int, int]]]) -> None:
    for size in (4, 7):
        # Blocks by descending count. The first four are beside a head, or hold one.
        ranked = [(1, 4), (0, 4), (2, 3), (3, 1), (1, 2), (4, 5), (1, 0), (0, 1)]
        blocks = torch.rand(5, 6, size, size) / 1000
        for rank, (row, column) in enumerate(ranked):
            blocks[row, column] += (9 - rank) / size**2
        blocks[3, 5, 0, 0] = 1.5  # the highest pixel, in a block with a low count
        density = blocks.permute(0, 2, 1, 3).reshape(5 * size, 6 * size)
        heads = (torch.tensor([[4, 1], [0, 4]]) + 0.55 + 0.4 * torch.rand(2, 2)) * size

        first = _require_blocks(answer(density, heads[:0], size, 2))
        require(len(first) == 2, f"with no heads and k = 2, expected 2 blocks, got {len(first)}.")
        mistakes: dict[tuple, str] = {
            ((4, 1), (4, 0)): "return (row, column), not (column, row).",
            ((0, 4), (1, 4)): "return the highest count first.",
            ((3, 5), (1, 4)): "rank the blocks by their sum, not by their highest pixel.",
        }
        hint = "with no heads, expected the indices of the blocks with the highest sums."
        if all(block not in ranked for block in first):
            hint += " Is your sort ascending?"
        require(first == ranked[:2], mistakes.get(tuple(first), hint))

        actual = _require_blocks(answer(density, heads[:1], size, 3))
        require((1, 4) not in actual, "a block with a head was returned. A point is (x, y).")
        require((0, 4) not in actual, "a block beside a head was returned.")
        require((2, 3) not in actual, "the diagonal neighbours of a head count too.")
        hint = "expected the k highest blocks that remain. Exclude only the 3 x 3 around a head."
        require(actual == ranked[3:6], hint)
        require(
            _require_blocks(answer(density, heads, size, 3)) == ranked[4:7],
            "wrong for a second head, at the border. Exclude its neighbours, without wrapping.",
        )
        everything = _require_blocks(answer(density, heads, size, 99))
        require(
            len(set(everything)) == len(everything) == 30 - 9 - 4,
            "if fewer than k blocks remain, return exactly those.",
        )
        _check_borders(answer, density, size)


def _check_borders(answer: Callable[..., object], density: Tensor, size: int) -> None:
    """Put one head in each corner block, and in a block of each side."""
    row_count, column_count = (side // size for side in density.shape)
    blocks = list(product(range(row_count), range(column_count)))
    for row, column in product((0, 2, row_count - 1), (0, 2, column_count - 1)):
        head = size * (torch.tensor([[column, row]]) + 0.5)
        expected = {(r, c) for r, c in blocks if max(abs(r - row), abs(c - column)) > 1}
        actual = set(_require_blocks(answer(density, head, size, len(blocks))))
        cause = " A slice that starts at -1 counts from the end." if 0 in (row, column) else ""
        case = f"for a head in block {(row, column)}"
        require(actual <= expected, f"{case}, it or a neighbour was returned.{cause}")
        require(actual == expected, f"{case}, blocks beyond its neighbours were excluded.")


def _require_blocks(result: object) -> list[tuple[float, ...]]:
    rows = result.tolist() if isinstance(result, Tensor) else result
    if not isinstance(rows, list | tuple) or not all(hasattr(row, "__len__") for row in rows):
        reject("expected a list of (row, column) pairs.")
    return [tuple(map(require_number, row)) for row in rows]
