import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from acm_lite import density_map
from acm_lite.density import adaptive_sigmas, resize_density, sum_blocks

sides = st.integers(1, 90)
fractions = st.floats(-0.049, 1.049) | st.sampled_from([0.0, 1.0, 0.5])


@given(
    sides,
    sides,
    st.lists(st.tuples(fractions, fractions), max_size=30),
    st.none() | st.floats(1e-3, 1e3),
)
def test_a_map_sums_to_its_heads(height, width, places, sigma):
    points = [(x * width, y * height) for x, y in places]
    density = density_map(points, (height, width), sigma)
    assert (density.shape, density.dtype) == ((height, width), torch.float32)
    assert density.min() >= 0
    assert density.sum().item() == pytest.approx(len(points), abs=1e-3)


@pytest.mark.parametrize("heads", [0, 1, 2, 3, 4, 300])
def test_duplicates_in_a_corner_keep_their_count(heads):
    assert density_map([[0, 0]] * heads, (20, 30)).sum().item() == pytest.approx(heads, rel=1e-4)


def test_it_is_the_usual_blur_away_from_the_border():
    dot = np.zeros((64, 80))
    dot[20, 50] = 1
    expected = gaussian_filter(dot, 3)
    np.testing.assert_allclose(density_map([[50.5, 20.5]], (64, 80), 3), expected, atol=1e-5)


def test_a_crowd_is_the_sum_of_its_heads():
    points = torch.rand(300, 2, generator=torch.Generator().manual_seed(0)) ** 3 * 200
    pairs = zip(points, adaptive_sigmas(points), strict=True)
    one_by_one = sum(density_map(point[None], (200, 200), sigma) for point, sigma in pairs)
    torch.testing.assert_close(density_map(points, (200, 200)), one_by_one, atol=1e-5, rtol=1e-4)


def test_sigma_is_beta_times_the_mean_distance_to_k_neighbours():
    points = torch.tensor([[0.0, 0], [10, 0], [0, 20], [60, 0], [500, 500]])
    assert adaptive_sigmas(points)[0].item() == pytest.approx(0.3 * 30)
    assert adaptive_sigmas(points, beta=0.5, k=1)[0].item() == pytest.approx(5)


def test_mirrored_points_give_the_mirrored_map():
    points = np.array([[3.2, 4.0], [17.7, 9.1], [29.0, 0.3]])
    mirrored = density_map(points * [-1, 1] + [30, 0], (12, 30))
    torch.testing.assert_close(mirrored, density_map(points, (12, 30)).flip(1))


def test_the_callers_points_are_left_alone():
    points = torch.tensor([[-1.0, 5.0]])
    density_map(points, (40, 40))
    assert points.tolist() == [[-1, 5]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": [[10, 90]]}, "order x, y"),
        ({"points": [[float("nan"), 1]]}, "x=nan"),
        ({"points": [[1, 2, 3]]}, r"shape \(n, 2\)"),
        ({"sigma": 0}, "sigma > 0"),
        ({"beta": -1}, "beta > 0"),
        ({"k": 0}, "k >= 1"),
        ({"shape": (0, 5)}, "at least 1 x 1"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        density_map(**{"points": [[1, 1]], "shape": (50, 100)} | arguments)


@given(sides, sides, sides, sides)
def test_resizing_keeps_the_count(height, width, new_height, new_width):
    density = torch.rand(2, 1, height, width, generator=torch.Generator().manual_seed(0))
    resized = resize_density(density, (new_height, new_width))
    assert resized.shape == (2, 1, new_height, new_width)
    assert resized.min() >= 0
    torch.testing.assert_close(resized.sum((2, 3)), density.sum((2, 3)), rtol=1e-4, atol=1e-4)


def test_shrinking_adds_up_blocks():
    density = torch.arange(16.0).reshape(4, 4)
    assert resize_density(density, (2, 2)).tolist() == [[10, 18], [42, 50]]


@pytest.mark.parametrize("leading", [(), (1,), (1, 1)])
def test_blocks_are_summed_with_any_leading_axes(leading):
    blocks = sum_blocks(torch.ones(*leading, 3, 5), 2)
    assert torch.equal(blocks, torch.tensor([[4.0, 4, 2], [2, 2, 1]]).reshape(*leading, 2, 3))
