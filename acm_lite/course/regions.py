"""Selecting the region of a density map that a lesson shows in close-up."""

import torch.nn.functional as F
from torch import Tensor

from acm_lite.models.tiling import Box

SEARCH_STRIDE = 16  # pixels; a multiple of every network's stride, so a box aligns with its cells


def find_densest_box(density: Tensor, side: int) -> Box:
    """Return the square of `side` pixels that holds the most people in a map (H, W).

    Along an axis that is shorter than `side`, it starts at 0 and extends past the map.
    """
    window = [min(side, length) for length in density.shape]
    means = F.avg_pool2d(density[None], window, SEARCH_STRIDE)[0]
    top, left = (SEARCH_STRIDE * i for i in divmod(int(means.argmax()), means.shape[1]))
    return Box(top, left, top + side, left + side)
