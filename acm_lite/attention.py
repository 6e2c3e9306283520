"""Count attention: from a density map to the windows of highest density (ACM-CNN eq. 3-6)."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import torch
from torch import Tensor

RULES = ("uncovered", "highest")
DENSE_ABOVE = 40  # the paper's T, in people per image
WINDOW_OVERHEAD = 30  # the fixed cost of running a network once, in cells of the mask


def choose_attention(counts: Sequence[float]) -> tuple[int, tuple[float, float]]:
    """Return the paper's N and S for a dataset with these counts (its table 7)."""
    return (1, (0.9, 0.9)) if sum(counts) > DENSE_ABOVE * len(counts) else (5, (0.4, 0.3))


def check_attention(n: int | None, size: Sequence[float], rule: str) -> None:
    if not isinstance(n, Integral) or n < 0:
        raise ValueError(f"expected n to be a whole number of windows, 0 or more, got {n!r}")
    if np.shape(size) != (2,) or not all(0 < s <= 1 for s in size):
        raise ValueError(f"expected size = (height, width), fractions in (0, 1], got {size!r}")
    if rule not in RULES:
        raise ValueError(f"expected rule 'uncovered' or 'highest', got {rule!r}")


def attention_windows(
    density: Tensor, n: int, size: Sequence[float], rule: str = "uncovered"
) -> Tensor:
    """Return top, left, bottom, right of n windows: (n, 4) for one map, (B, n, 4) for a batch.

    Each is centred on the highest pixel not yet covered or, with the paper's literal rule
    "highest", on the next highest pixel of all. A window at the border slides inward.
    """
    check_attention(n, size, rule)
    if density.ndim == 2:
        return attention_windows(density[None, None], n, size, rule)[0]
    if density.ndim != 4 or density.shape[1] != 1:
        raise ValueError(f"expected a map (H, W) or (B, 1, H, W), got {tuple(density.shape)}")
    batch, _, height, width = density.shape
    window_height = max(1, round(size[0] * height))
    window_width = max(1, round(size[1] * width))

    scores = density.detach().float().flatten(1).clone()  # (B, H * W)
    windows = torch.zeros(batch, n, 4, dtype=torch.long, device=density.device)
    for i in range(n):
        peak = scores.argmax(dim=1)
        top = (peak // width - window_height // 2).clamp(0, height - window_height)
        left = (peak % width - window_width // 2).clamp(0, width - window_width)
        windows[:, i] = torch.stack([top, left, top + window_height, left + window_width], dim=1)
        if rule == "uncovered":
            covered = window_mask(windows[:, i : i + 1], (height, width))
            scores.masked_fill_(covered.flatten(1), -torch.inf)
        else:
            scores.scatter_(1, peak[:, None], -torch.inf)
    return windows


def window_mask(windows: Tensor, shape: Sequence[int]) -> Tensor:
    """Return the union of windows (..., n, 4) as a bool mask (..., height, width)."""
    top, left, bottom, right = windows[..., None].unbind(dim=-2)  # each (..., n, 1)
    y, x = (torch.arange(side, device=windows.device) for side in shape)
    rows = (top <= y) & (y < bottom)  # (..., n, H)
    columns = (left <= x) & (x < right)  # (..., n, W)
    return rows.float().mT @ columns.float() > 0


def count_attention(
    density: Tensor, n: int, size: Sequence[float], rule: str = "uncovered"
) -> Tensor:
    """Return a bool mask, shaped like `density`, of the n windows on its highest pixels."""
    density = torch.as_tensor(density)
    windows = attention_windows(density, n, size, rule)
    return window_mask(windows, density.shape[-2:]).reshape(density.shape)


def cover_mask(mask: Tensor, margin: int) -> Tensor:
    """Return disjoint windows (n, 4) that cover a bool (H, W) mask with little else.

    A window is split in two wherever that saves more area than the new `margin` around each costs.
    """
    points = mask.nonzero().cpu().numpy()  # (count, 2): row, column
    windows, groups = [], [points] if len(points) else []
    while groups:
        group = groups.pop()
        if halves := _split_points(group, margin):
            groups += halves
        else:
            windows.append([*group.min(axis=0), *(group.max(axis=0) + 1)])
    return torch.tensor(windows, dtype=torch.long).reshape(-1, 4)


def _split_points(points: np.ndarray, margin: int) -> list[np.ndarray]:
    """Return the points on each side of the best straight cut, or nothing if no cut saves area."""

    def compute_prefix_areas(ordered: np.ndarray) -> np.ndarray:
        sides = np.maximum.accumulate(ordered) - np.minimum.accumulate(ordered) + 1 + 2 * margin
        return sides.prod(axis=1)

    halves: list[np.ndarray] = []
    lowest_cost = compute_prefix_areas(points)[-1] - WINDOW_OVERHEAD
    for axis in 0, 1:
        ordered = points[points[:, axis].argsort()]
        before, after = compute_prefix_areas(ordered), compute_prefix_areas(ordered[::-1])[::-1]
        cuts = np.flatnonzero(np.diff(ordered[:, axis])) + 1
        costs = before[cuts - 1] + after[cuts]
        if len(cuts) and costs.min() < lowest_cost:
            lowest_cost, halves = costs.min(), np.split(ordered, [cuts[costs.argmin()]])
    return halves
