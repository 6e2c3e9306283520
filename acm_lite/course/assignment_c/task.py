"""The assignment's data, its limits, and one trial: train from scratch, then validate."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torch.utils.flop_counter import FlopCounterMode

from acm_lite.data.synthetic import synthetic_scene
from acm_lite.density import density_map, sum_blocks
from acm_lite.metrics import compute_mae

SCENE_SIDE, CROP_SIDE, STRIDE, SIGMA = 96, 64, 4, 3.0  # in pixels
MAX_PEOPLE = 80
STEP_COUNT, BATCH_SIZE = 300, 8
MAX_MEGAFLOPS = 60  # for one crop
TARGET_MAE = 8.0


class Scenes(NamedTuple):
    images: Tensor  # (n, 3, H, W) in [0, 1]
    targets: Tensor  # (n, 1, H / STRIDE, W / STRIDE), in people per cell

    @property
    def counts(self) -> Tensor:
        return self.targets.sum(dim=(1, 2, 3))


class Trial(NamedTuple):
    model: nn.Module
    losses: list[float]  # what the training loop returned
    validation: Scenes
    maps: Tensor  # the model's, of the validation images

    @property
    def predicted_counts(self) -> Tensor:
        return self.maps.sum(dim=(1, 2, 3))

    @property
    def mae(self) -> float:
        return compute_mae(self.predicted_counts.numpy(), self.validation.counts.numpy())


def load_training_scenes() -> Scenes:
    """Return the 96 training scenes, which are the same in every trial."""
    return _generate_scenes(96, first_seed=0)


def load_validation_scenes(seed: int = 0) -> Scenes:
    """Return 48 scenes that are neither in training nor in the set of any other seed."""
    if seed < 0:
        raise ValueError(f"expected a seed of 0 or more, got {seed}")
    return _generate_scenes(48, first_seed=100 * (seed + 1))


@lru_cache(maxsize=8)
def _generate_scenes(scene_count: int, first_seed: int) -> Scenes:
    """Counts are evenly spaced, so that the constant baseline is the same for every seed."""
    shape, counts = (SCENE_SIDE, SCENE_SIDE), torch.linspace(0, MAX_PEOPLE, scene_count).round()
    samples = [synthetic_scene(int(n), first_seed + i, shape) for i, n in enumerate(counts)]
    targets = torch.stack([density_map(sample.points, shape, SIGMA) for sample in samples])
    images = torch.stack([sample.image for sample in samples]) / 255
    return Scenes(images, sum_blocks(targets[:, None], STRIDE))


class RandomCrops(Dataset):
    """Every item is a new random crop, aligned to the target's cells."""

    def __len__(self) -> int:
        return STEP_COUNT * BATCH_SIZE

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        images, targets = load_training_scenes()
        scene, side = int(torch.randint(len(images), ())), CROP_SIDE // STRIDE
        top, left = torch.randint(targets.shape[-1] - side + 1, (2,)).tolist()
        image = images[scene, :, STRIDE * top :, STRIDE * left :][:, :CROP_SIDE, :CROP_SIDE]
        return image, targets[scene, :, top : top + side, left : left + side]


def create_batches() -> DataLoader:
    return DataLoader(RandomCrops(), BATCH_SIZE)


def count_megaflops(model: nn.Module) -> float:
    """Return the cost of one crop's forward pass. A multiply-add is two operations."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(torch.zeros(2, 3, CROP_SIDE, CROP_SIDE))  # batch norm needs two
    return counter.get_total_flops() / 2e6


def run_trial(
    network_class: Callable[[], nn.Module],
    compute_loss: Callable[[Tensor, Tensor], Tensor],
    train_model: Callable[..., Any],
    seed: int = 0,
) -> Trial:
    """Train a new network. `seed` sets its weights, its crops and the validation scenes."""
    validation = load_validation_scenes(seed)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = network_class()
        losses = train_model(model, compute_loss, create_batches())
    with torch.no_grad():
        return Trial(model, losses, validation, model.eval()(validation.images.clone()))
