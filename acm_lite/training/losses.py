"""Losses. Each takes maps (B, 1, h, w) in people per cell, and returns the mean over the batch.

A loss that has a parameter `points` also gets each image's heads as x, y in cells, and one that has
a parameter `stride` gets the pixels per cell.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from acm_lite.density import sum_blocks

Loss = Callable[..., Tensor]
POINT_LOSS_STRIDE = 8  # the point-supervised losses cost cells x heads, so finer maps are pooled


def mse_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Half the squared L2 distance (ACM-CNN eq. 8 and 9)."""
    return (predicted - target).square().sum() / (2 * len(target))


def poisson_loss(predicted: Tensor, target: Tensor, stride: int = 8) -> Tensor:
    """Poisson deviance, to put people in the right cells, plus L1 over blocks, for their number.

    The squared error hardly penalises a faint density over the background, which sums to a crowd.
    """
    rate = predicted.relu() + 1e-8 * stride**2
    loss = (rate - target + torch.xlogy(target, target) - target * rate.log()).sum()
    error = predicted - target
    for block in (32, 64, 128):  # pixels
        error = sum_blocks(error, block // stride)
        loss, stride = loss + error.abs().sum() / 2, block
    return loss / len(target)


def bayesian_loss(
    predicted: Tensor,
    target: Tensor,
    points: list[Tensor],
    stride: int = 8,
    sigma: float = 8,
    margin: float = 38,
) -> Tensor:
    """Ma et al. (2019): each head's expected share of the density is 1, and the background's 0.

    `sigma` and `margin` are in pixels. The background is `margin` away from the nearest head.
    """
    density, ys, xs = _pool_cells(predicted, stride)
    loss = density.new_zeros(())
    for cells, heads in zip(density.flatten(1), points, strict=True):
        if not len(heads):
            loss = loss + cells.abs().sum()
            continue
        x, y = (heads * stride).T[..., None, None]
        squared = ((y - ys[:, None]).square() + (x - xs).square()).flatten(1)  # (heads, cells)
        background = (margin - squared.amin(dim=0, keepdim=True).sqrt().clamp(max=margin)).square()
        logits = torch.cat([squared, background]) / (-2 * sigma**2)
        # Clamped below the largest logit, since subnormal floats are slow on a CPU.
        posterior = logits.maximum(logits.amax(dim=0) - 40).softmax(dim=0)
        expected = posterior @ cells  # (heads + 1,)
        loss = loss + (expected[:-1] - 1).abs().sum() + expected[-1].abs()
    return loss / len(points)


def dm_count_loss(
    predicted: Tensor,
    target: Tensor,
    points: list[Tensor],
    stride: int = 8,
    epsilon: float = 10,
    iterations: int = 100,
) -> Tensor:
    """Wang et al. (2020): |count error| + 0.1 x transport cost + 0.01 x count x total variation."""
    density, ys, xs = _pool_cells(predicted, stride)
    heads = pad_sequence(points, batch_first=True) * stride  # (B, N, 2)
    is_head = pad_sequence([p.new_ones(len(p)) for p in points], batch_first=True)  # 0: padding
    counts = is_head.sum(dim=1)
    count_loss = (density.sum(dim=(1, 2)) - counts).abs()
    if not heads.shape[1]:
        return count_loss.mean()

    density = density.relu()
    source = density / (density.sum(dim=(1, 2), keepdim=True) + 1e-6)
    masses = is_head / counts.clamp(min=1)[:, None]
    dy, dx = (heads[..., 1:] - ys).square(), (heads[..., :1] - xs).square()  # (B, N, h), (B, N, w)
    transport = compute_transport_cost(source, masses, dy, dx, epsilon, iterations)
    rows, columns = F.one_hot(dy.argmin(dim=2), len(ys)), F.one_hot(dx.argmin(dim=2), len(xs))
    dots = (rows * masses[..., None]).mT @ columns.float()  # the normalised map of points
    variation = (source - dots).abs().sum(dim=(1, 2))
    return (count_loss + 0.1 * transport * (counts > 0) + 0.01 * counts * variation).mean()


def compute_transport_cost(
    source: Tensor, masses: Tensor, dy: Tensor, dx: Tensor, epsilon: float, iterations: int
) -> Tensor:
    """Return the cost of moving maps `source` (B, h, w) onto points of `masses` (B, N): (B,).

    Moving cell (i, j) to point n costs dy[n, i] + dx[n, j]. So Sinkhorn's kernel exp(-cost /
    epsilon) is separable, and applying it is two small matrix products.
    """
    with torch.no_grad():
        ky, kx = (torch.threshold((-d / epsilon).exp(), 1e-18, 0) for d in (dy, dx))
        u, v = masses, torch.ones_like(source)
        for _ in range(iterations):
            v = source / ((ky * u[..., None]).mT @ kx + 1e-16)
            u = masses / (((ky @ v) * kx).sum(dim=2) + 1e-16)
        cost = (u * (((ky * dy) @ v) * kx + (ky @ v) * kx * dx).sum(dim=2)).sum(dim=1)
        potential = epsilon * (v + 1e-16).log()  # the cost's gradient with respect to `source`
    return cost + (potential * (source - source.detach())).sum(dim=(1, 2))


def _pool_cells(predicted: Tensor, stride: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return maps (B, h, w) no finer than POINT_LOSS_STRIDE, and their cells' y and x in pixels."""
    factor = max(1, POINT_LOSS_STRIDE // stride)
    density = sum_blocks(predicted, factor)[:, 0]
    ys, xs = (torch.arange(n, device=density.device) + 0.5 for n in density.shape[1:])
    return density, ys * factor * stride, xs * factor * stride


LOSSES: dict[str, Loss] = {
    "mse": mse_loss,
    "poisson": poisson_loss,
    "bayesian": bayesian_loss,
    "dm-count": dm_count_loss,
}
