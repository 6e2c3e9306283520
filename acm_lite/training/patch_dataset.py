"""Augmented patches as a torch Dataset, for a training loop of your own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.data import Sample
from acm_lite.data.sequences import to_dataset
from acm_lite.models.config import Preprocessing
from acm_lite.models.density_model import preprocess_images
from acm_lite.training.cache import ImageCache
from acm_lite.training.recipes import RECIPES
from acm_lite.training.sampling import RandomCropSampler
from acm_lite.training.targets import collate_patches
from acm_lite.training.transforms import jitter_colours


class PatchDataset(torch.utils.data.Dataset):
    """Item i is a new random patch of sample i. `torch.manual_seed` makes them reproducible."""

    def __init__(self, samples: Sequence[Sample], size: int = 256, stride: int = 8) -> None:
        if not all(isinstance(n, int) and n > 0 for n in (size, stride)) or size % stride:
            raise ValueError(f"expected a size that stride divides, got {size!r} and {stride!r}")
        self.dataset = to_dataset(samples)
        recipe = replace(RECIPES["tuned"], crop=size)
        self.sampler = RandomCropSampler([], recipe, stride, ImageCache(torch.device("cpu")))

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        """Return a normalised image (3, size, size) and its density map (1, h, w) at `stride`."""
        sampler, recipe = self.sampler, self.sampler.recipe
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        patch = sampler.sample_patch(sampler.cache.get_image(self.dataset, index), rng)
        batch = collate_patches([patch], (recipe.crop, recipe.crop), sampler.stride, recipe.sigma)
        images = preprocess_images(jitter_colours(batch.images, rng), Preprocessing())
        # People outside the region of interest are not in the target, so they must not be visible.
        images *= F.interpolate(batch.roi, scale_factor=sampler.stride)
        return images[0].contiguous(), batch.target[0]
