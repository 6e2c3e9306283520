"""Hard-negative mining: the images in which a trained model has the most false positives."""

from dataclasses import replace
from functools import partial
from math import ceil

import numpy as np
import torch
import torch.nn.functional as F
from tqdm.auto import tqdm

from acm_lite.data import Dataset, Sample
from acm_lite.data.dataset import Entry
from acm_lite.density import density_map, resize_density
from acm_lite.models import DensityModel
from acm_lite.training.cache import TrainingImage

BLOCK = 32  # pixels: density more than a block away from every head is a false positive
MAX_IMAGES = 1500  # searched in one dataset
KEPT_SHARE = 0.06


def count_false_positives(model: DensityModel, sample: Sample) -> float:
    image = TrainingImage.from_sample(sample)
    shape = (ceil(image.pixels.shape[1] / BLOCK), ceil(image.pixels.shape[2] / BLOCK))
    predicted = resize_density(model.predict(image.pixels[:3]).final[0].cpu(), shape)
    occupied = density_map(image.heads[:, :2] / BLOCK, shape, sigma=0.15)[None]
    if sample.roi is not None:  # outside the region, people are not annotated
        occupied += resize_density((image.pixels[3:] < 128).to(torch.float32), shape)
    return float(predicted[F.max_pool2d(occupied, 3, 1, 1) < 0.1].sum())


def mine_hard_negatives(model: DensityModel, dataset: Dataset, progress: bool = False) -> list[int]:
    """Return the indices of the worst images in grey, where a hedge resembles a distant crowd."""
    indices = range(0, len(dataset), ceil(len(dataset) / MAX_IMAGES))
    bar = tqdm(indices, "mining hard negatives", leave=False, disable=not progress)
    errors = np.array([count_false_positives(model, _load_grey(dataset.entries[i])) for i in bar])
    is_hard = (errors >= np.quantile(errors, 1 - KEPT_SHARE)) & (errors > 0.3)
    return np.array(indices)[is_hard].tolist()


def select_with_grey_copies(dataset: Dataset, indices: list[int]) -> Dataset:
    entries = [dataset.entries[i] for i in indices]
    pairs = [(replace(entry, load=partial(_load_grey, entry)), entry) for entry in entries]
    return replace(dataset, entries=tuple(entry for pair in pairs for entry in pair))


def _load_grey(entry: Entry) -> Sample:
    sample = entry.load()
    return sample._replace(image=sample.image.float().mean(dim=0).byte().repeat(3, 1, 1))
