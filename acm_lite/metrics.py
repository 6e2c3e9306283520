"""The field's metrics: of counts, of density maps, and of points."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor

from acm_lite.density import resize_density


def compute_mae(predicted: ArrayLike, truth: ArrayLike) -> float:
    """Return the mean absolute error of the counts."""
    return float(np.abs(np.asarray(predicted) - np.asarray(truth)).mean())


def compute_rmse(predicted: ArrayLike, truth: ArrayLike) -> float:
    """Return the root mean squared error of the counts, which many papers call MSE."""
    return float(np.sqrt(np.square(np.asarray(predicted) - np.asarray(truth)).mean()))


def compute_nae(predicted: ArrayLike, truth: ArrayLike) -> float:
    """Return the mean of |error| / truth over the images that contain people, or NaN if none do."""
    counts = np.asarray(truth)
    errors = np.abs(np.asarray(predicted) - counts)
    return float((errors[counts > 0] / counts[counts > 0]).mean()) if counts.any() else np.nan


def compute_game(density: Tensor, points: Tensor, level: int) -> float:
    """Return GAME(level): the absolute count errors of a 2^level x 2^level grid, summed.

    `points` are x, y in the cells of the map (H, W).
    """
    side, (height, width), (x, y) = 2**level, density.shape, points.numpy().T
    truth, _, _ = np.histogram2d(y, x, side, [(0, height), (0, width)])
    return float(np.abs(resize_density(density, (side, side)).numpy() - truth).sum())


def compute_psnr(density: Tensor, target: Tensor) -> float:
    """Return the peak signal-to-noise ratio in dB, where the peak is the target's maximum."""
    return float(10 * torch.log10(target.max() ** 2 / (density - target).square().mean()))


def compute_ssim(density: Tensor, target: Tensor) -> float:
    """Return the structural similarity (Wang et al., 2004) of two maps (H, W), in 7 x 7 windows."""
    x, y = density.double() / target.max(), target.double() / target.max()
    moments = torch.stack([x, y, x * x + y * y, x * y])
    rows, columns = (min(7, side) for side in x.shape)
    moments = F.avg_pool2d(F.avg_pool2d(moments, (rows, 1), 1), (1, columns), 1)
    mean_x, mean_y, squares, products = moments
    mean_product, mean_squares = mean_x * mean_y, mean_x**2 + mean_y**2
    luminance = (2 * mean_product + 0.01**2) / (mean_squares + 0.01**2)
    structure = (2 * (products - mean_product) + 0.03**2) / (squares - mean_squares + 0.03**2)
    return float((luminance * structure).mean())


def match_points(predicted: ArrayLike, truth: ArrayLike, radius: float = 8) -> np.ndarray:
    """Return the largest one-to-one matching within `radius`, as rows (predicted, true index)."""
    from scipy.sparse import csr_array  # slow to import
    from scipy.sparse.csgraph import maximum_bipartite_matching
    from scipy.spatial import KDTree

    first, second = (KDTree(np.asarray(points).reshape(-1, 2)) for points in (predicted, truth))
    pairs = first.sparse_distance_matrix(second, radius, output_type="ndarray")
    indices = (pairs["i"].astype(np.int32), pairs["j"].astype(np.int32))
    graph = csr_array((np.ones(len(pairs)), indices), shape=(first.n, second.n))
    matches = maximum_bipartite_matching(graph, perm_type="column")
    return np.stack([np.flatnonzero(matches >= 0), matches[matches >= 0]], axis=1)


def compute_localization_scores(
    match_count: int, predicted_count: int, true_count: int
) -> tuple[float, float, float]:
    """Return precision, recall and F1. With nothing to find or nothing found, none is wrong: 1."""
    precision = match_count / predicted_count if predicted_count else 1.0
    recall = match_count / true_count if true_count else 1.0
    total = predicted_count + true_count
    return precision, recall, 2 * match_count / total if total else 1.0


def bootstrap_interval(values: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """Return a 95% interval for the mean of per-image values, by resampling the images."""
    rng = np.random.default_rng(0)
    means = [rng.choice(np.asarray(values), len(values)).mean() for _ in range(2000)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
