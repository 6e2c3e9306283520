"""Head points -> density map. Whatever the input, a map sums to its number of heads."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor

STRAY = 0.05  # real annotations overshoot the image by up to this share of its side
ISOLATED_SIGMA = 15.0  # for a head with no neighbour to measure from
MIN_SIGMA = 0.15  # duplicate points give 0; at 0.15 a Gaussian still reaches the nearest pixel
RADIUS = 4.0  # a Gaussian is cut off at this many sigmas
BATCH = 128  # heads per matrix product


def as_points(points: ArrayLike | Tensor, shape: tuple[int, int]) -> Tensor:
    """Return points as a float32 (n, 2) tensor, with near misses moved to the image's edge."""
    if not isinstance(points, Tensor):
        points = torch.from_numpy(np.array(points, dtype=np.float32))
    if points.numel() == 0:
        return points.float().reshape(0, 2)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"expected points of shape (n, 2), got {tuple(points.shape)}")
    points = points.float()
    sides = points.new_tensor([shape[1], shape[0]])
    near = ((points >= -STRAY * sides) & (points <= (1 + STRAY) * sides)).all(dim=1)  # NaN is not
    if not near.all():
        x, y = points[~near][0].tolist()
        raise ValueError(
            f"expected points inside a image {shape[1]} wide and {shape[0]} high, got "
            f"x={x:g}, y={y:g}: is it the right image, and is the order x, y?"
        )
    return points.clamp(min=0).minimum(sides.nextafter(torch.zeros_like(sides)))


def adaptive_sigmas(points: Tensor, beta: float = 0.3, k: int = 3) -> Tensor:
    """Return beta times each head's mean distance to its k nearest neighbours (ACM-CNN eq. 2)."""
    from scipy.spatial import KDTree  # slow to import, and counting never needs it

    if not 0 < beta < np.inf or k < 1 or k != int(k):
        raise ValueError(f"expected beta > 0 and a whole k >= 1, got beta={beta}, k={k}")
    if len(points) < 2:
        return points.new_full((len(points),), ISOLATED_SIGMA)
    xy = points.detach().cpu().numpy()
    distances, _ = KDTree(xy).query(xy, k=min(int(k) + 1, len(xy)))
    return points.new_tensor(beta * distances[:, 1:].mean(axis=1))  # column 0 is the head itself


def render_gaussians(centres: Tensor, sigmas: Tensor, pixels: slice) -> Tensor:
    """Return a row per centre: a 1-D Gaussian over these pixels, which sums to 1."""
    positions = torch.arange(pixels.start, pixels.stop, device=centres.device) + 0.5
    z = (positions - centres[:, None]).div_(sigmas[:, None])  # (heads, pixels)
    rows = z.square_().clamp_(max=60).mul_(-0.5).exp_()  # clamped, since subnormal floats are slow
    rows = torch.threshold_(rows, np.exp(-0.5 * RADIUS**2), 0)
    # Normalising over the pixels inside the image is what keeps the people at its border.
    return rows.div_(rows.sum(dim=1, keepdim=True))


def _find_support(centres: Tensor, sigmas: Tensor, length: int) -> slice:
    """Return the pixels in which any of these Gaussians is not zero."""
    start = max(0, int((centres - RADIUS * sigmas).min()) - 1)
    return slice(start, min(length, int((centres + RADIUS * sigmas).max()) + 2))


def density_map(
    points: ArrayLike | Tensor,
    shape: tuple[int, int],
    sigma: float | Tensor | None = None,
    beta: float = 0.3,
    k: int = 3,
) -> Tensor:
    """Return a float32 (height, width) map with one Gaussian of mass 1 on each x, y point.

    `sigma` is in pixels: one for all heads, one for each, or None for geometry-adaptive.
    """
    if len(shape) != 2 or min(shape) < 1:
        raise ValueError(f"expected a shape (height, width) of at least 1 x 1, got {tuple(shape)}")
    height, width = shape
    points = as_points(points, shape)
    if sigma is None:
        sigma = adaptive_sigmas(points, beta, k)
    elif not ((given := torch.as_tensor(sigma)).isfinite() & (given >= 0)).all() or (
        given.ndim == 0 and given == 0
    ):
        raise ValueError(f"expected sigma > 0, or None for geometry-adaptive, got {sigma}")
    sigmas = torch.as_tensor(sigma).to(points).clamp(min=MIN_SIGMA).expand(len(points))

    density = points.new_zeros(height, width)
    for heads in _group_heads(points, sigmas):
        # A 2-D Gaussian is a column times a row, so a sum of them is one matrix product.
        (x, y), group_sigmas = points[heads].T, sigmas[heads]
        ys, xs = _find_support(y, group_sigmas, height), _find_support(x, group_sigmas, width)
        rows, columns = render_gaussians(y, group_sigmas, ys), render_gaussians(x, group_sigmas, xs)
        density[ys, xs].addmm_(rows.T, columns)
    return density


def _group_heads(points: Tensor, sigmas: Tensor) -> tuple[Tensor, ...]:
    """Group heads of like size that are near each other, so that a group touches few pixels."""
    if not len(points):
        return ()
    x, y = points.T
    bands = round((len(points) / BATCH) ** 0.5) or 1  # so that the groups come out about square
    band = (y / (y.max() + 1) * bands).floor()
    along = x / (x.max() + 1)
    order = band + torch.where(band % 2 == 0, along, 1 - along)
    wide = sigmas > 3 * sigmas.median()
    return (order + bands * wide).argsort().split(BATCH)


def resize_density(density: Tensor, shape: tuple[int, int], stride: int | None = None) -> Tensor:
    """Return maps (..., H, W) at another size, with their counts unchanged.

    Given `stride`, each cell covers that many new pixels, and the last covers those that remain.
    """
    for axis, new in zip((-2, -1), shape, strict=True):
        old = density.shape[axis]
        if new == old:
            continue
        # Each new pixel takes the people between its two edges: a difference of cumulative sums.
        totals = F.pad(density.movedim(axis, -1).cumsum(dim=-1), (1, 0))
        edges = torch.arange(new + 1, device=density.device) / (stride or new / old)
        if stride:  # stretch the last, partial cell over its pixels
            edges += (edges - (old - 1)).relu() * (stride / (new - (old - 1) * stride) - 1)
        left = edges.long().clamp(max=old - 1)
        at_edges = totals[..., left].lerp(totals[..., left + 1], edges - left)
        density = at_edges.diff(dim=-1).movedim(-1, axis)
    return density


def sum_blocks(density: Tensor, side: int) -> Tensor:
    """Return the sums of maps (..., H, W) over blocks of side x side cells, even partial."""
    if density.ndim == 2:
        return sum_blocks(density[None], side)[0]
    height, width = density.shape[-2:]
    return F.avg_pool2d(F.pad(density, (0, -width % side, 0, -height % side)), side) * side**2
