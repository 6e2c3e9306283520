import pytest
import torch

from acm_lite import density_map
from acm_lite.density import adaptive_sigmas

MUTANTS = {
    "corner_mass": [
        ("0.5 * 0.5", "0.5", "two edges"),
        ("0.5 * 0.5", "0.75", "mass that is lost"),
        ("0.5 * 0.5", "1", "ignores the border"),
        ("0.5 * 0.5", "25", "from 0 to 1"),
    ],
    "downsample": [
        ("blocks.sum", "blocks.mean", "block's mean"),
        ("blocks.sum(dim=(1, 3))", "blocks[:, 0, :, 0] * factor**2", "exactly once"),
        ("blocks.sum(dim=(1, 3))", "blocks.mean(dim=(1, 3)) * 2 * factor", "with factor 3"),
        ("(1, 3))", "(1, 3)).flip(0)", "mass has moved"),
        ("(1, 3))", "(1, 3)).T", "expected shape (4, 6)"),
        ("blocks.sum(dim=(1, 3))", "resize_density(density, (4, 6))", "uses `resize_density`"),
    ],
    "render_density": [
        ("x, y = ", "y, x = ", "x and y are swapped"),
        (" + 0.5 - ", " - ", "half a pixel"),
        ("1 : k + 1", ":k", "its own neighbour"),
        ("1 : k + 1", "1 : k + 2", "k + 1 neighbours"),
        ("1 : k + 1", "1:4", "k + 1 neighbours"),
        ("2 * sigmas**2", "sigmas**2", "factor 2 is missing"),
        ("2 * sigmas**2", "2 * sigmas * 2", "wrong width"),
        ("beta * ", "0.25 * ", "wrong width"),
        ("weights.sum(dim=1, keepdim=True)", "(2.5066 * sigmas)", "own sum within the image"),
        ("neighbours.mean(dim=1)", "neighbours.sum(dim=1) / k", "fewer than k"),
        ("15.0", "4.0", "single point"),
        ("min=0.5", "min=0.2", "minimum sigma"),
        ("vertical.T @ horizontal", "density_map(points, shape)", "uses `density_map`"),
    ],
}
ALTERNATIVES = {
    "corner_mass": ["corner_mass = build_with_constant([(0, 0)], (40, 40), 4).sum()"],
    "downsample": ["downsample = lambda d, f: F.avg_pool2d(d[None].double(), f)[0] * f * f"],
    "render_density": [
        """
def render_density(points, shape, beta, k):
    density = torch.zeros(shape)
    for point in points:
        nearest = sorted((points - point).norm(dim=1).tolist())[1 : k + 1]
        width = max(0.5, beta * sum(nearest) / len(nearest)) if nearest else 15
        density += build_density([point], shape, width)
    return density
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}, {"dataset": "shanghaitech-b", "index": 3}]
CHANGED_PARAMETERS = {"dataset": "synthetic", "index": 1, "beta": 0.5, "k": 1, "sigma": 2}


def check_changed_parameters(lesson):
    assert lesson.example.name == lesson.sample.name
    assert lesson.corner_sigmas.tolist() == [15] * 4


def claim_the_target_sums_to_the_count_at_any_width(lesson):
    assert lesson.target.sum() == pytest.approx(len(lesson.points), rel=1e-4)
    wide = density_map(lesson.points, lesson.shape, beta=2 * lesson.beta)
    assert wide.sum() == pytest.approx(len(lesson.points), rel=1e-4)
    assert 0.24 < wide.max() / lesson.target.max() < 1


def claim_a_shifted_point_is_twice_as_bad_as_nobody(lesson):
    assert lesson.point_losses[1:] == pytest.approx([2] * 12)


def claim_a_gaussian_tolerates_shifts_below_seven_pixels(lesson):
    losses = lesson.blob_losses
    assert losses == sorted(losses) and losses[1] < 0.05
    assert losses[6] < 1 < losses[7]


def claim_the_worked_examples(lesson):
    assert lesson.build_density([(1.5, 1.5)], (3, 3), 1)[1, 1] == pytest.approx(0.204, abs=5e-4)
    assert torch.allclose(lesson.corner_sigmas, torch.tensor(12.0))


def claim_one_neighbour_narrows_the_narrowest_kernel(lesson):
    assert adaptive_sigmas(lesson.points, k=1).min() < adaptive_sigmas(lesson.points, k=3).min()


def claim_the_constant_loses_mass_and_more_in_crops(lesson):
    assert lesson.edge_maps["x = 0"].sum() == pytest.approx(0.5, abs=0.01)
    whole, cropped = lesson.border_counts["constant Z"]
    assert cropped < 0.9 * whole and whole < len(lesson.points) + 0.01
    for total in lesson.border_counts["sum within image"]:
        assert total == pytest.approx(len(lesson.points), rel=1e-4)


def claim_only_sum_pooling_preserves_the_count(lesson):
    expected = len(lesson.points)
    assert 1e-4 < abs(64 * lesson.interpolated.sum() / expected - 1) < 0.2
    assert lesson.summed.sum() == pytest.approx(expected, rel=1e-4)
