"""The batch of each step. It depends on the seed and the step alone, so a run can resume."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from acm_lite.data import Dataset
from acm_lite.devices import copy_to_device
from acm_lite.models.tiling import Box
from acm_lite.training.cache import ImageCache, TrainingImage
from acm_lite.training.targets import Batch, collate_patches
from acm_lite.training.transforms import (
    Patch,
    Random,
    crop_patch,
    degrade_images,
    flip_patch,
    jitter_colours,
    paste_patch,
    resize_patch,
)

if TYPE_CHECKING:
    from acm_lite.training.recipes import Recipe


@dataclass
class Source:
    dataset: Dataset
    share: float  # of all patches
    negative: bool = False  # it supplies background, so its patches avoid its people
    paste_from: tuple[Dataset, ...] = ()  # shrunken people of these are pasted into its patches

    @cached_property
    def counts(self) -> np.ndarray:
        return np.array(self.dataset.counts)

    def choose_index(self, by_crowd: float, rng: Random) -> int:
        """Favour crowded images, which hold most of the people and most of the error."""
        return choose_weighted((self.counts + 10.0) ** (-0.5 if self.negative else by_crowd), rng)


def choose_weighted(weights: np.ndarray, rng: Random) -> int:
    return int(np.searchsorted(weights.cumsum(), rng.random() * weights.sum()))


@dataclass
class Sampler:
    SETTINGS: ClassVar[frozenset[str]]  # the recipe's settings that only this sampler reads
    FIXED_SHAPE: ClassVar[bool]  # whether every batch has the same shape

    sources: list[Source]
    recipe: "Recipe"
    stride: int
    cache: ImageCache

    def choose_source(self, rng: Random) -> Source:
        return self.sources[choose_weighted(np.array([s.share for s in self.sources]), rng)]

    def sample_batch(self, rng: Random) -> Batch:
        raise NotImplementedError


@dataclass
class PaperSampler(Sampler):
    """One of a fixed set of patches per image, without augmentation, as the papers train."""

    SETTINGS, FIXED_SHAPE = frozenset({"patch_count"}), False

    def __post_init__(self) -> None:
        if any(source.paste_from for source in self.sources):
            raise ValueError("expected no 'pasted' in mix: this recipe has no augmentation")

    def sample_batch(self, rng: Random) -> Batch:
        dataset = self.choose_source(rng).dataset
        index = int(rng.integers(len(dataset)))
        image = self.cache.get_image(dataset, index)
        box = self.choose_box(dataset, index, image, rng)
        patch = crop_patch(image, box, self.cache.device)
        _, height, width = patch.pixels.shape
        return collate_patches([patch], (height, width), self.stride, self.recipe.sigma)

    def choose_box(self, dataset: Dataset, index: int, image: TrainingImage, rng: Random) -> Box:
        _, height, width = image.pixels.shape
        if dataset.paper_patch == "whole":
            return Box(0, 0, height, width)
        rows, columns, count = max(1, height // 2), max(1, width // 2), self.recipe.patch_count
        if isinstance(dataset.paper_patch, int):
            rows, columns = min(height, dataset.paper_patch), min(width, dataset.paper_patch)
            count = 10
        number = int(rng.integers(count))
        if count < 10 and number < 4:  # the first four of CAFN's nine are the quarters
            top, left = number // 2 * rows, number % 2 * columns
        else:
            limits = [height - rows + 1, width - columns + 1]
            top, left = np.random.default_rng([index, number]).integers(limits).tolist()
        return Box(top, left, min(top + rows, height), min(left + columns, width))


class RandomCropSampler(Sampler):
    """Random squares, zoomed, flipped, recoloured and degraded."""

    SETTINGS = frozenset(
        {"batch", "crop", "zoom", "on_heads", "by_crowd", "degrade", "negative_weight"}
    )
    FIXED_SHAPE = True

    def sample_batch(self, rng: Random) -> Batch:
        recipe = self.recipe
        sources = [self.choose_source(rng) for _ in range(recipe.batch)]
        degraded_count = rng.binomial(recipe.batch, recipe.degrade)  # the first ones
        patches = [
            self.sample_patch(
                self.cache.get_image(source.dataset, source.choose_index(recipe.by_crowd, rng)),
                rng,
                negative=source.negative,
                low_resolution=index < degraded_count and rng.random() < 0.25,
            )
            for index, source in enumerate(sources)
        ]
        patches = [
            self.paste_people(patch, source.paste_from, rng) if source.paste_from else patch
            for patch, source in zip(patches, sources, strict=True)
        ]
        batch = collate_patches(patches, (recipe.crop, recipe.crop), self.stride, recipe.sigma)
        images = jitter_colours(batch.images, rng)
        if degraded_count:
            images[:degraded_count] = degrade_images(images[:degraded_count], rng)
        # A false positive in one patch is a dozen in a whole image of a hedge, yet it adds little
        # to the loss beside a crowd's errors. So patches that are there to be empty weigh more.
        is_empty = [s.negative and not len(p.heads) for s, p in zip(sources, patches, strict=True)]
        weights = np.where(is_empty, recipe.negative_weight, 1).astype(np.float32)
        return batch._replace(
            images=images, weights=copy_to_device(weights.reshape(-1, 1, 1, 1), images.device)
        )

    def sample_patch(
        self,
        image: TrainingImage,
        rng: Random,
        negative: bool = False,
        low_resolution: bool = False,
    ) -> Patch:
        """Return a patch of up to `crop` pixels a side. A `negative` one tries to show nobody."""
        side, has_heads = self.recipe.crop, len(image.heads) > 0
        avoids_heads = negative and has_heads
        for _ in range(6 if avoids_heads else 1):
            # Resampling blurs, and a network that has seen only blurred patches overcounts sharp
            # images. So half of the patches keep their pixels.
            zooms = np.log((1, 3) if avoids_heads else self.recipe.zoom)
            zoom = 1.0 if rng.random() < 0.5 else float(np.exp(rng.uniform(*zooms)))
            on_head = has_heads and not negative and rng.random() < self.recipe.on_heads
            box = choose_random_box(image, max(1, round(side / zoom)), on_head, rng)
            patch = crop_patch(image, box, self.cache.device)
            if not len(patch.heads):
                break
        height, width = (min(side, max(1, round(n * zoom))) for n in patch.pixels.shape[1:])
        if low_resolution:
            factor = rng.uniform(1.3, 3)
            patch = resize_patch(patch, max(1, int(height / factor)), max(1, int(width / factor)))
        patch = resize_patch(patch, height, width)
        return flip_patch(patch) if rng.random() < 0.5 else patch

    def paste_people(self, patch: Patch, datasets: tuple[Dataset, ...], rng: Random) -> Patch:
        """Paste in a few shrunken pieces of crowd images.

        From empty backgrounds alone, a network learns to miss small people in unfamiliar scenes.
        """
        size = np.array(patch.pixels.shape[1:])
        for _ in range(rng.integers(1, 6)):
            dataset = datasets[rng.integers(len(datasets))]
            image = self.cache.get_image(dataset, int(rng.integers(len(dataset))))
            if len(image.pixels) == 4:  # outside its region of interest, people are not annotated
                continue
            side, zoom = rng.uniform(0.1, 0.3) * size.min(), rng.uniform(0.3, 0.9)
            # Some pieces are not placed on a head, so that a piece's edges do not imply people.
            on_head = len(image.heads) > 0 and rng.random() < 0.7
            box = choose_random_box(image, max(1, int(side / zoom)), on_head, rng)
            piece = crop_patch(image, box, self.cache.device)
            height, width = (max(1, int(n * zoom)) for n in piece.pixels.shape[1:])
            top, left = rng.integers(size - (height, width) + 1).tolist()
            patch = paste_patch(patch, resize_patch(piece, height, width), top, left)
        return patch


def choose_random_box(image: TrainingImage, side: int, on_head: bool, rng: Random) -> Box:
    size = np.array(image.pixels.shape[1:])  # height, width
    extent = np.minimum(size, side)
    if on_head:  # most of a street is pavement, and a few distant parts hold most of its people
        head = image.heads[rng.integers(len(image.heads)), 1::-1]
        corner = np.floor(head) - rng.integers(extent)
    else:  # a fifth of the boxes touch an edge, which would otherwise hardly be sampled
        corner = (rng.uniform(-0.12, 1.12, 2) * (size - extent)).round()
    corner = corner.clip(0, size - extent).astype(int)
    return Box(*corner.tolist(), *(corner + extent).tolist())
