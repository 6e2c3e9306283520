import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from acm_lite import count_attention
from acm_lite.attention import attention_windows, choose_attention

shares = st.floats(0.01, 1)


def two_peaks():
    density = torch.zeros(10, 20)
    density[4, 5], density[4, 6], density[9, 19] = 3, 2, 1
    return density


def test_the_second_window_goes_to_the_highest_uncovered_pixel_and_slides_inward():
    assert attention_windows(two_peaks(), 2, (0.3, 0.25)).tolist() == [
        [3, 3, 6, 8],
        [7, 15, 10, 20],
    ]


def test_the_literal_rule_puts_both_windows_on_one_spot():
    windows = attention_windows(two_peaks(), 2, (0.3, 0.25), rule="highest")
    assert windows.tolist() == [[3, 3, 6, 8], [3, 4, 6, 9]]
    assert count_attention(two_peaks(), 2, (0.3, 0.25), rule="highest").sum() == 18  # a union


@given(
    st.integers(1, 30),
    st.integers(1, 30),
    st.integers(0, 6),
    shares,
    shares,
    st.sampled_from(["uncovered", "highest"]),
)
def test_masks_of_a_batch(height, width, n, tall, wide, rule):
    maps = torch.rand(3, 1, height, width, generator=torch.Generator().manual_seed(n))
    before = maps.clone()
    masks = count_attention(maps, n, (tall, wide), rule)
    assert (masks.shape, masks.dtype) == (maps.shape, torch.bool)
    assert torch.equal(maps, before)
    area = max(1, round(tall * height)) * max(1, round(wide * width))
    for density, mask in zip(maps[:, 0], masks[:, 0], strict=True):
        assert torch.equal(mask, count_attention(density, n, (tall, wide), rule))
        assert min(n, 1) * area <= mask.sum() <= n * area
        assert mask.flatten()[density.flatten().topk(min(n, height * width)).indices].all()


def test_it_stays_on_the_tensors_device():
    assert count_attention(torch.empty(2, 1, 8, 8, device="meta"), 2, (0.5, 0.5)).is_meta


@pytest.mark.parametrize(
    ("n", "size"), [(-1, (0.5, 0.5)), (1.5, (0.5, 0.5)), (1, (70, 70)), (1, (0, 1)), (1, 0.5)]
)
def test_mistakes_are_refused(n, size):
    with pytest.raises(ValueError, match="expected"):
        count_attention(torch.zeros(4, 4), n, size)


def test_the_threshold_of_forty():
    assert choose_attention([39, 41]) == (5, (0.4, 0.3))
    assert choose_attention([40, 41]) == (1, (0.9, 0.9))
