"""Checks for the exercises on density maps."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.course.exercises import (
    exercise,
    is_close,
    require,
    require_close,
    require_number,
    require_tensor,
)
from acm_lite.density import adaptive_sigmas, density_map, resize_density

MIN_SIGMA = 0.5
TOLERANCE = 2e-3  # the library truncates a Gaussian at 4 sigma, and an answer need not


@exercise()
def corner_mass(answer: float) -> None:
    mass = require_number(answer)
    require(0 <= mass <= 1, f"expected a fraction of one person, from 0 to 1, got {mass:g}.")
    mistakes = {
        "that needs normalization within the image. The constant Z ignores the border.": 1,
        "half remains at one edge, but two edges meet at a corner.": 0.5,
        "that is the mass that is lost. How much remains?": 0.75,
    }
    hint = "draw a circle around the corner of a page. How much of it lies on the page?"
    require_close(mass, 0.25, hint, mistakes, tolerance=0.02)


@exercise(forbidden=[resize_density])
def downsample(answer: Callable[[Tensor, int], Tensor]) -> None:
    for factor, shape in [(2, (4, 6)), (3, (5, 2)), (8, (1, 3)), (1, (3, 3))]:
        density = torch.rand(shape[0] * factor, shape[1] * factor)
        actual = require_tensor(answer(density, factor), shape)
        means = F.avg_pool2d(density[None], factor)[0]
        hint = "the count is preserved, but mass has moved. Each cell must sum one square block."
        if not is_close(actual.sum(), density.sum()):
            hint = (
                f"with factor {factor} the count went from {density.sum():.1f} to "
                f"{actual.sum():.1f}. Every input pixel must be added exactly once."
            )
        mistakes = {
            f"each cell is its block's mean, which divides the count by {factor**2}.": means
        }
        require_close(actual, means * factor**2, hint, mistakes)


@exercise(forbidden=[density_map, adaptive_sigmas])
def render_density(answer: Callable[[Tensor, tuple[int, int], float, int], Tensor]) -> None:
    def check_case(
        points: Tensor, shape: tuple[int, int], k: int, hint: str, diagnose: bool = False
    ) -> None:
        beta = 0.3 + 0.2 * torch.rand(()).item()
        actual = require_tensor(answer(points, shape, beta, k), shape)
        require(
            is_close(actual.sum(), len(points), TOLERANCE),
            f"the map of {len(points)} points sums to {actual.sum():.2f}. Divide each point's "
            f"Gaussian by its own sum within the image.",
        )
        sigmas = adaptive_sigmas(points, beta, k).clamp(min=MIN_SIGMA)
        mistakes = _render_mistakes(points, shape, beta, k) if diagnose else {}
        require_close(actual, density_map(points, shape, sigmas), hint, mistakes, TOLERANCE)

    width_hint = (
        "the Gaussians have the wrong width. Sigma is beta times the mean distance to the k "
        "nearest neighbours, and the exponent is -d² / (2 sigma²)."
    )
    for shape, k in [((48, 64), 3), ((56, 44), 2), ((48, 48), 5)]:
        # One point per cell of a 3 x 3 grid: valid with x and y swapped, and never duplicates.
        cells = torch.cartesian_prod(torch.arange(3), torch.arange(3))
        check_case(2 + 13 * cells + 9 * torch.rand(9, 2), shape, k, width_hint, diagnose=True)
    corners = torch.tensor([[0.0, 0.0], [38.0, 0.0], [0.0, 28.0]]) + torch.rand(3, 2)
    check_case(corners, (30, 40), 2, "the map is wrong for points at the border.")
    check_case(corners, (30, 40), 5, "with fewer than k neighbours, average those that exist.")
    check_case(corners[:1], (30, 40), 3, "a single point has no neighbour: its sigma is 15.")
    duplicates = (5 + 10 * torch.rand(1, 2)) + torch.tensor([[0, 0], [0.25, 0]])
    check_case(duplicates, (20, 20), 1, "near-duplicate points need the minimum sigma of 0.5.")
    check_case(torch.zeros(0, 2), (8, 12), 3, "with no points the map is all zeros.")


def _render_mistakes(
    points: Tensor, shape: tuple[int, int], beta: float, k: int
) -> dict[str, Tensor]:
    """Return {hint: the map that this mistake produces}."""
    sigmas = adaptive_sigmas(points, beta, k)
    with_self = adaptive_sigmas(points, beta, k - 1) * (k - 1) / k
    variants = {
        "x and y are swapped: a point is (x, y), but a map is indexed [y, x].": (
            points.flip(1),
            sigmas,
        ),
        "the map is shifted by half a pixel: the centre of pixel j is at j + 0.5.": (
            points + 0.5,
            sigmas,
        ),
        "each point counts as its own neighbour. Skip the distance of 0.": (points, with_self),
        "sigma uses k + 1 neighbours, not k.": (points, adaptive_sigmas(points, beta, k + 1)),
        "the factor 2 is missing from the exponent -d² / (2 sigma²).": (points, sigmas / 2**0.5),
    }
    return {hint: density_map(xy, shape, widths) for hint, (xy, widths) in variants.items()}
