"""From cropped patches to a batch of images and ground-truth density maps."""

from math import ceil
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.density import MIN_SIGMA, render_gaussians
from acm_lite.devices import copy_to_device, select_memory_format
from acm_lite.training.transforms import Patch

# In pixels: a fixed value, None for geometry-adaptive, or the (lowest, highest) adaptive value.
Sigma = float | tuple[float, float] | None
PADDING = 0.45  # the grey around an image that is smaller than its patch


class Batch(NamedTuple):
    images: Tensor  # (B, 3, H, W) in [0, 1]
    target: Tensor  # (B, 1, h, w), in people per cell
    roi: Tensor  # (B, 1, h, w): 1 where errors count, else 0
    points: list[Tensor]  # per image, (n, 2): x, y in cells
    weights: Tensor | None = None  # (B, 1, 1, 1): each image's weight in the gradient


def collate_patches(
    patches: list[Patch], shape: tuple[int, int], stride: int, sigma: Sigma
) -> Batch:
    """Pad patches to `shape`, and render targets that hold exactly the heads that each shows."""
    device = patches[0].pixels.device
    images = torch.empty(
        len(patches), 3, *shape, device=device, memory_format=select_memory_format(device)
    ).fill_(255 * PADDING)
    roi = torch.ones(len(patches), 1, *shape, device=device)
    for index, (pixels, _) in enumerate(patches):
        channels, height, width = pixels.shape
        images[index, :, :height, :width] = pixels[:3]
        if channels == 4 or (height, width) != shape:
            roi[index].zero_()
            roi[index, 0, :height, :width].fill_(1)
            if channels == 4:
                roi[index, 0, :height, :width] = pixels[3] > 127
    roi = F.max_pool2d(roi, stride, ceil_mode=True)

    heads = np.concatenate([patch.heads for patch in patches])
    if sigma is not None:
        heads[:, 2] = heads[:, 2].clip(*np.broadcast_to(sigma, 2))
    cells = copy_to_device(heads / stride, device)
    counts = [len(patch.heads) for patch in patches]
    target = render_targets(cells, counts, ceil(shape[0] / stride), ceil(shape[1] / stride))
    # A head near the region's boundary spills over it, yet is scored as one whole person.
    total, target = target.sum(dim=(1, 2, 3), keepdim=True), target * roi
    target *= total / target.sum(dim=(1, 2, 3), keepdim=True).clamp(min=1e-6)
    return Batch(images.div_(255).clamp_(0, 1), target, roi, list(cells[:, :2].split(counts)))


def render_targets(heads: Tensor, counts: list[int], height: int, width: int) -> Tensor:
    """Return density maps (B, 1, H, W) from the rows x, y, sigma of all images' heads, in order."""
    sigmas = heads[:, 2].clamp(min=MIN_SIGMA)
    rows = render_gaussians(heads[:, 1], sigmas, slice(0, height)).split(counts)
    columns = render_gaussians(heads[:, 0], sigmas, slice(0, width)).split(counts)
    return torch.stack([r.T @ c for r, c in zip(rows, columns, strict=True)])[:, None]
