import json
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from acm_lite import Sample, density_map, evaluate, metrics
from acm_lite.localization import find_points


def test_count_metrics_by_hand():
    predicted, truth = [13, 16, 2], [10, 20, 0]
    assert metrics.compute_mae(predicted, truth) == 3
    assert metrics.compute_rmse(predicted, truth) == pytest.approx((29 / 3) ** 0.5)
    assert metrics.compute_nae(predicted, truth) == pytest.approx((0.3 + 0.2) / 2)


def test_game_penalises_a_displaced_person_once_the_grid_separates_the_positions():
    density = torch.zeros(8, 16)
    density[0, 5] = 1
    scores = [
        metrics.compute_game(density, torch.tensor([[0.5, 0.5]]), level) for level in range(4)
    ]
    assert scores == pytest.approx([0, 0, 2, 2])


def test_psnr_and_ssim_by_hand():
    target = torch.full((9, 9), 2.0)
    assert metrics.compute_psnr(target - 0.2, target) == pytest.approx(20, abs=1e-3)
    # Constant maps differ in luminance alone: 2 x 0.5 x 1 / (0.5^2 + 1^2).
    assert metrics.compute_ssim(target / 2, target) == pytest.approx(0.8, abs=1e-4)
    stripes = (torch.arange(9.0) % 2).expand(9, 9)
    assert metrics.compute_ssim(stripes, stripes) == pytest.approx(1)
    assert metrics.compute_ssim(1 - stripes, stripes) < -0.9


def test_matching_is_optimal_where_greedy_matching_is_not():
    matches = metrics.match_points([[5, 0], [-7, 0]], [[0, 0], [12, 0]], radius=8)
    assert matches.tolist() == [[0, 1], [1, 0]]


@given(st.integers(0, 10**6), st.integers(0, 5), st.integers(0, 5))
def test_matching_equals_an_exhaustive_search(seed, predicted_count, true_count):
    rng = np.random.default_rng(seed)
    predicted, truth = (rng.integers(0, 20, (n, 2)) for n in (predicted_count, true_count))
    is_near = np.zeros((5, 5), int)
    is_near[:predicted_count, :true_count] = np.linalg.norm(predicted[:, None] - truth, axis=2) <= 8
    expected = max(is_near[range(5), order].sum() for order in permutations(range(5)))
    assert len(metrics.match_points(predicted, truth)) == expected


def test_localization_scores_by_hand():
    assert metrics.compute_localization_scores(3, 4, 6) == (0.75, 0.5, 0.6)
    assert metrics.compute_localization_scores(0, 0, 6) == (1, 0, 0)


def test_points_are_found_at_peaks_of_any_width():
    points = torch.tensor([[10.5, 8.5], [40.5, 30.5], [20.5, 50.5]])
    density = density_map(points, (64, 64), torch.tensor([1.0, 6, 3]))
    density[60, 60] = 0.3  # higher than any head's peak, but lighter
    assert find_points(density).tolist() == points.tolist()


@given(st.integers(0, 10**6), st.floats(0, 3), st.sampled_from([0, 1, 8]))
def test_there_is_one_point_per_person(seed, scale, power):
    density = scale * torch.rand(13, 9, generator=torch.Generator().manual_seed(seed)) ** power
    points = find_points(density)
    assert len(points) == round(density.sum().item())
    assert ((points > 0) & (points < torch.tensor([9, 13]))).all()


class BrightPixelCounter(nn.Module):
    def forward(self, images):
        return (images[:, :1] > 0).float()


def test_evaluate_reports_every_metric_for_any_module_and_list():
    image = np.zeros((64, 64), np.uint8)
    image[10, 10] = image[50, 50] = 255
    samples = [Sample("a", image, [[10.5, 10.5], [50, 10], [10, 50]], None)]
    result = evaluate(BrightPixelCounter(), samples, progress=False)
    assert (result.mae, result.nae, result.game[1]) == pytest.approx((1, 1 / 3, 3), abs=1e-4)
    assert (result.precision, result.recall, result.f1) == pytest.approx((1 / 2, 1 / 3, 0.4))
    assert evaluate(BrightPixelCounter(), samples, scale=2).predicted[0] > 4


def test_the_summary_of_empty_images_is_valid_json():
    samples = [Sample("empty", np.zeros((9, 9), np.uint8), [], None)]
    summary = json.loads(
        json.dumps(evaluate(BrightPixelCounter(), samples).summary(), allow_nan=False)
    )
    assert (summary["mae"], summary["nae"], summary["psnr"], summary["f1"]) == (0, None, None, 1)
