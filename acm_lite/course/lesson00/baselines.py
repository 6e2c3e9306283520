"""Minimal versions of the two approaches that came before density estimation."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import nms

from acm_lite.data import Sample

BOX_SIDE = 12  # pixels
MIN_SCORE = 0.5  # people in a box
MAX_OVERLAP = 0.1  # intersection over union
EDGE_CONTRAST = 30  # grey levels, of 255


def detect_heads(density: Tensor) -> Tensor:
    """Return boxes (n, 4) as top, left, bottom, right, from a map (H, W) in people per pixel.

    As in any detector, each candidate box has a score, and is kept or rejected as a whole.
    """
    scores = F.avg_pool2d(density[None], BOX_SIDE, stride=2, divisor_override=1)[0]
    is_peak = scores == F.max_pool2d(scores[None], 3, stride=1, padding=1)[0]
    is_candidate = is_peak & (scores > MIN_SCORE)
    corners = 2.0 * is_candidate.nonzero()
    boxes = torch.cat([corners, corners + BOX_SIDE], dim=1)
    return boxes[nms(boxes, scores[is_candidate], MAX_OVERLAP)]


def find_edges(image: Tensor) -> Tensor:
    """Return a bool (H - 1, W - 1) mask of the pixels where the brightness changes sharply."""
    grey = image.float().mean(dim=0)
    return torch.hypot(grey.diff(dim=0)[:, :-1], grey.diff(dim=1)[:-1]) > EDGE_CONTRAST


def fit_edge_regression(samples: Sequence[Sample]) -> Callable[[Tensor], float]:
    """Return a function from an image to its count: a least-squares line on its edge pixels."""
    edge_counts = [int(find_edges(sample.image).sum()) for sample in samples]
    slope, intercept = np.polyfit(edge_counts, [sample.people for sample in samples], deg=1)
    return lambda image: max(0.0, float(slope * int(find_edges(image).sum()) + intercept))
