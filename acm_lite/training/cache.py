"""Decoded training images, kept on the training device while they fit."""

from dataclasses import dataclass, replace
from math import inf, sqrt

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.data.dataset import Dataset, Sample, inside
from acm_lite.data.images import FAMILIAR, LARGE
from acm_lite.density import adaptive_sigmas
from acm_lite.devices import copy_to_device

HOST_CACHE_BYTES = 1500 * 10**6  # so that a run on 30-megapixel images stays within 4 GiB
MIN_SPACING = 10  # pixels between heads, below which a large image is downscaled no further


@dataclass(frozen=True)
class TrainingImage:
    pixels: Tensor  # uint8 (3, H, W), or (4, H, W) with the region of interest as 0 or 255
    heads: np.ndarray  # float32 (n, 3): x, y and the geometry-adaptive sigma, on the host

    @classmethod
    def from_sample(cls, sample: Sample) -> "TrainingImage":
        pixels, points = sample.image, inside(sample.points, sample.roi)
        if sample.roi is not None:
            pixels = torch.cat([pixels, 255 * sample.roi[None].byte()])
        if (scale := choose_training_scale(pixels[0].numel(), points)) < 1:
            before = pixels.shape[1:]
            after = [max(1, round(side * scale)) for side in before]
            pixels = F.interpolate(pixels[None], after, mode="bicubic", antialias=True)[0]
            points = points * torch.tensor([after[1] / before[1], after[0] / before[0]])
        return cls(pixels, torch.column_stack([points, adaptive_sigmas(points)]).numpy())


def choose_training_scale(pixel_count: int, points: Tensor) -> float:
    """Return about the scale at which `count` reads an image: below 1 for a large one."""
    if pixel_count <= LARGE:
        return 1
    spacing = float(adaptive_sigmas(points, beta=1).quantile(0.25)) if len(points) > 1 else inf
    return min(1, max(sqrt(FAMILIAR / pixel_count), MIN_SPACING / max(spacing, 1)))


class ImageCache:
    """Fills the device's memory, then the host's. An image that fits neither is decoded again."""

    def __init__(self, device: torch.device, host_bytes: int = HOST_CACHE_BYTES) -> None:
        self.device, self.host_bytes = device, host_bytes
        # A third of the free memory leaves the rest for activations.
        self.device_bytes = torch.cuda.mem_get_info(device)[0] // 3 if device.type == "cuda" else 0
        self.images: dict[tuple[int, int], TrainingImage] = {}

    def get_image(self, dataset: Dataset, index: int) -> TrainingImage:
        key = (id(dataset), index)
        if key in self.images:
            return self.images[key]
        image = TrainingImage.from_sample(dataset[index])
        if image.pixels.nbytes <= self.device_bytes:
            self.device_bytes -= image.pixels.nbytes
            image = replace(image, pixels=copy_to_device(image.pixels, self.device))
            self.images[key] = image
        elif image.pixels.nbytes <= self.host_bytes:
            self.host_bytes -= image.pixels.nbytes
            self.images[key] = image
        return image
