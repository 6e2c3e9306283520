"""Checks for the exercises on losses."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from acm_lite.course.exercises import (
    exercise,
    is_close,
    require,
    require_close,
    require_number,
    require_tensor,
)
from acm_lite.training.losses import bayesian_loss

PLAN_TOLERANCE = 5e-3


@exercise()
def find_best_scale(answer: Callable[[Tensor, Tensor], float]) -> None:
    for shape, scale in [((4, 6), 0.3), ((5, 3), 2.0), ((2, 7), 1.0)]:
        predicted, target = torch.rand(shape), scale * (0.2 + torch.rand(shape))
        predicted[0], target[-1] = 0, 0  # the maps overlap only partly, or not at all
        overlap = (predicted * target).sum()
        mistakes = {
            "that makes the counts equal, which does not minimize the squared error.": (
                target.sum() / predicted.sum()
            ),
            "that scales the target to fit the prediction. Scale the prediction.": (
                overlap / target.square().sum()
            ),
        }
        hint = "another a has a lower loss. Differentiate sum((a * p - t)^2) and set it to 0."
        actual = require_number(answer(predicted, target))
        require_close(actual, overlap / predicted.square().sum(), hint, mistakes, 1e-2)


@exercise(forbidden=[bayesian_loss])
def compute_bayesian_loss(answer: Callable[..., Tensor]) -> None:
    def evaluate_answer(density: Tensor, *arguments: object) -> Tensor:
        loss = answer(density, *arguments)
        require_number(loss)
        require(
            isinstance(loss, Tensor) and loss.requires_grad,
            "the loss has no gradient. Return a tensor computed from `density`, without `.item()` "
            "or `.detach()`.",
        )
        return _append_gradient(loss, density)

    # Each case adds one feature to the cases before it, which its hint names.
    cases = [
        (
            8,
            8,
            400,
            "the heads' term is wrong. Sum |1 - expected count|, with a softmax over heads.",
        ),
        (8, 8, 38, "the background term is wrong. Its expected count should be 0."),
        (8, 12, 10, "the loss is wrong for sigma 12 and margin 10. Is a distance negative?"),
        (16, 8, 38, "the loss is wrong at stride 16."),
    ]
    for stride, sigma, margin, hint in cases:
        # Too much density at the first head and too little at the others: with errors of one sign,
        # the loss would not depend on the posterior.
        density = 0.01 * torch.rand(7, 9)
        density[:3, :3] += 0.5
        points = stride * (torch.tensor([[1.0, 1.0], [4.0, 2.0], [2.0, 5.0]]) + torch.rand(3, 2))
        density.requires_grad_()
        actual = evaluate_answer(density, points, stride, sigma, margin)

        evaluate = partial(_evaluate_bayesian, density, stride)
        expected = evaluate(points, sigma, margin)
        mistakes = {
            "x and y are swapped: a point is (x, y), but a map is indexed [y, x].": evaluate(
                points.flip(1), sigma, margin
            ),
            "the cells are shifted: the centre of cell j is at (j + 0.5) * stride.": evaluate(
                points + stride / 2, sigma, margin
            ),
            "the factor 2 is missing from -d² / (2 sigma²).": evaluate(
                points, sigma / 2**0.5, margin
            ),
            "the background class is missing from the softmax.": evaluate(points, sigma, 1000),
        }
        require(
            is_close(actual, expected, 1e-3) or not is_close(actual[0], expected[0], 1e-5),
            "the value is right, but its gradient is not. Is part of the loss detached?",
        )
        require_close(actual, expected, hint, mistakes, 1e-3)

    density, no_points = torch.rand(3, 5, requires_grad=True), torch.zeros(0, 2)
    require_close(
        evaluate_answer(density, no_points, 8, 8, 38),
        _evaluate_bayesian(density, 8, no_points, 8, 38),
        "with no heads, all the density is background, so the loss is its sum.",
    )


def _evaluate_bayesian(
    density: Tensor, stride: int, points: Tensor, sigma: float, margin: float
) -> Tensor:
    batch = density[None, None]
    return _append_gradient(
        bayesian_loss(batch, batch, [points / stride], stride, sigma, margin), density
    )


def _append_gradient(loss: Tensor, density: Tensor) -> Tensor:
    """Return one vector: the loss, then its gradient with respect to each cell."""
    (gradient,) = torch.autograd.grad(loss, density, materialize_grads=True)
    return torch.cat([loss.detach().reshape(1), gradient.flatten()])


@exercise()
def solve_log_transport(answer: Callable[[Tensor, Tensor, Tensor, float, int], Tensor]) -> None:
    for shape, epsilon in [((3, 3), 10), ((2, 5), 0.5)]:
        # Any positive plan is the solution for its own marginals and the costs -epsilon log(plan).
        plan = 0.2 + torch.rand(shape) + 2 * torch.eye(*shape)
        plan[0] *= 4  # unequal marginals
        plan /= plan.sum()
        head_masses, cell_masses = plan.sum(dim=1), plan.sum(dim=0)
        costs = epsilon * (3 * torch.rand(shape[0], 1) + torch.arange(shape[1]) - plan.log())
        actual = require_tensor(answer(head_masses, cell_masses, costs, epsilon, 100), shape)
        require((actual >= 0).all(), "the plan has negative entries. Return it, not its logarithm.")
        for dim, masses, name in [(1, head_masses, "rows"), (0, cell_masses, "columns")]:
            require(
                is_close(actual.sum(dim=dim), masses, PLAN_TOLERANCE),
                f"the plan's {name} do not sum to the {'head' if dim else 'cell'} masses. Check "
                "the two updates, their `dim`, and the number of iterations.",
            )
        hint = "the marginals are right, but the plan is not. log K is -costs / epsilon."
        require_close(actual, plan, hint, tolerance=PLAN_TOLERANCE)

    # Most of the mass must cross an entry whose kernel is exp(-900), which is 0 even in float64.
    plan = torch.tensor([[0.05, 0.9], [0.0, 0.05]])
    costs = 1800 * (1 - torch.eye(2)) + 2000 * torch.rand(())
    actual = answer(plan.sum(dim=1), plan.sum(dim=0), costs, 2, 500)
    require(
        is_close(actual, plan, PLAN_TOLERANCE),
        "the plan is right for small costs, but not for costs / epsilon near 1,000, which need all "
        "the iterations. Take no exponential until the last line: use torch.logsumexp.",
    )
