"""Recipes as data: `paper` trains as each paper states, and `tuned` reaches a low error soonest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from acm_lite.models import DensityModel
from acm_lite.models.backbones import list_backbones
from acm_lite.models.layers import Network
from acm_lite.training import optimizers
from acm_lite.training.losses import LOSSES, Loss
from acm_lite.training.sampling import PaperSampler, RandomCropSampler, Sampler
from acm_lite.training.targets import Sigma

Scheduler = Callable[[Optimizer, float], None]
OptimizerFactory = Callable[[list[nn.Parameter]], Optimizer]
# What a user may change by keyword. config.json stores these.
SETTINGS = (
    *("learning_rate", "batch", "crop", "zoom", "sigma", "degrade", "on_heads", "by_crowd"),
    *("negative_weight", "patch_count", "average", "shake", "keep"),
)


@dataclass(frozen=True)
class Recipe:
    name: str
    sampler: type[Sampler]
    loss: str | Loss
    supervised: tuple[str, ...]  # the fields of ModelOutput that the loss is applied to
    reduce_losses: Callable[[Tensor], Tensor]  # combines their losses
    build_optimizers: Callable[[DensityModel, float], list[Optimizer]]
    scheduler: Scheduler
    adapt: Callable[[DensityModel], dict[str, Any]]  # the settings that depend on the model
    learning_rate: float
    batch: int
    initialize: Callable[[nn.Module], None] | None = None  # of a model that is built by name
    list_fixed: Callable[[DensityModel], Iterable[Tensor]] | None = None  # parameters to freeze
    softplus: bool = True  # of a model that has not been trained yet
    blank: bool = False  # see ModelConfig
    warmup_steps: int = 0
    max_gradient_norm: float | None = None
    constant_output_steps: int = 100  # for how many steps a constant output is no failure
    crop: int = 256  # the side of a patch
    zoom: tuple[float, float] = (0.6, 1.6)  # the range of a patch's scale
    sigma: Sigma = None  # of the target's Gaussians
    degrade: float = 0.0  # the share of patches that are recoloured, blurred and compressed
    on_heads: float = 0.0  # the share of patches that are placed over a head
    by_crowd: float = 0.5  # an image is sampled in proportion to its count to this power
    negative_weight: float = 1.0  # of empty patches from a source of negatives
    patch_count: int = 100  # fixed patches per image
    average: float = 0.0  # the weights are averaged over about this last share of the steps
    shake: float = 0.0  # noise on the filters at each step, as a share of their deviation
    keep: str = "best"  # the weights with the lowest validation error, or the "last"


def adapt_to_paper(model: DensityModel) -> dict[str, Any]:
    networks = [module for module in model.children() if isinstance(module, Network)]
    return dict(networks[0].paper_settings)


def adapt_to_size(model: DensityModel) -> dict[str, Any]:
    """A small network learns fastest from many cheap steps, and fine-tuning needs a lower rate."""
    settings: dict[str, Any] = {"learning_rate": 1e-3}
    if not list_backbones(model) and sum(p.numel() for p in model.parameters()) < 10**6:
        settings = {"learning_rate": 3e-3, "batch": 6, "crop": 128, "zoom": (0.75, 1.33)}
    if model.info:
        settings["learning_rate"] /= 3
    return settings


def initialize_normal(module: nn.Module) -> None:
    """Draw new layers from a normal of deviation 0.01, as MCNN and its successors do."""
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
        nn.init.normal_(module.weight, std=0.01)
        if module.bias is not None:
            nn.init.zeros_(module.bias)
    for child in module.children():
        if child not in list_backbones(module) and not getattr(child, "custom_init", False):
            initialize_normal(child)


RECIPES = {
    "tuned": Recipe(
        name="tuned",
        sampler=RandomCropSampler,
        loss="poisson",
        # C0 selects the windows but gets no gradient inside them, and a patch's windows are not a
        # whole image's. So C0 and F are each supervised on the whole patch.
        supervised=("final", "coarse", "fine"),
        reduce_losses=torch.mean,
        build_optimizers=optimizers.build_muon,
        scheduler=optimizers.decay_linearly,
        adapt=adapt_to_size,
        learning_rate=1e-3,
        batch=8,
        list_fixed=optimizers.list_fixed_parameters,
        warmup_steps=20,
        max_gradient_norm=1,  # or one dense patch would outweigh a hundred ordinary ones
        sigma=4.0,
        negative_weight=8,
        average=0.05,
    ),
    "paper": Recipe(
        name="paper",
        sampler=PaperSampler,
        loss="mse",
        supervised=("final", "merged"),
        reduce_losses=torch.sum,  # L(Ma) + lambda L(Mb), with lambda = 1
        build_optimizers=optimizers.build_adam,
        scheduler=optimizers.keep_constant,
        adapt=adapt_to_paper,
        learning_rate=1e-5,
        batch=1,
        initialize=initialize_normal,
        softplus=False,
        blank=True,
        constant_output_steps=5000,  # its initial output is itself nearly constant
    ),
}


def configure_recipe(
    recipe: Recipe,
    model: DensityModel,
    settings: dict[str, Any],
    loss: str | Loss | None = None,
    optimizer: OptimizerFactory | None = None,
    scheduler: Scheduler | None = None,
) -> Recipe:
    """Return the recipe as it suits this model, with the user's settings and parts in it."""
    if unknown := sorted(set(settings) - set(SETTINGS)):
        raise ValueError(f"expected settings among {', '.join(SETTINGS)}, got {unknown[0]!r}")
    unused = (PaperSampler.SETTINGS | RandomCropSampler.SETTINGS) - recipe.sampler.SETTINGS
    for name in sorted(unused & set(settings)):
        if (name, settings[name]) != ("batch", recipe.batch):
            raise ValueError(f"the {recipe.name} recipe has no setting {name}: leave it out")
    recipe = replace(recipe, **recipe.adapt(model) | settings)
    _check_settings(recipe)

    if loss is not None:
        if not callable(loss) and loss not in list(LOSSES):
            raise ValueError(f"expected a function or a loss of {', '.join(LOSSES)}, got {loss!r}")
        recipe = replace(recipe, loss=loss)
    for name, part in {"optimizer": optimizer, "scheduler": scheduler}.items():
        if part is not None and not callable(part):
            raise ValueError(f"expected {name} to be a function, got {type(part).__name__}")
    if optimizer is not None:
        if "learning_rate" in settings:
            raise ValueError("expected learning_rate or optimizer, which sets its own, got both")
        recipe = replace(
            recipe, build_optimizers=lambda model, _: [optimizer(optimizers.list_trainable(model))]
        )
    return recipe if scheduler is None else replace(recipe, scheduler=scheduler, warmup_steps=0)


def _check_settings(recipe: Recipe) -> None:
    def is_within(value: Any, low: float, high: float, kind: type = Real) -> bool:
        return isinstance(value, kind) and low <= value <= high  # type: ignore[operator]

    def is_range(value: Any, low: float, high: float) -> bool:
        is_pair = np.shape(value) == (2,) and is_within(value[0], low, high)
        return is_pair and is_within(value[1], value[0], high)

    sigma, crop = recipe.sigma, recipe.crop
    checks = {
        "learning_rate": ("above 0", is_within(recipe.learning_rate, 1e-30, 1e30)),
        "batch": ("1 to 1024 patches", is_within(recipe.batch, 1, 1024, int)),
        "crop": ("32, 64, ... 2048 pixels", is_within(crop, 32, 2048, int) and crop % 32 == 0),
        "zoom": ("(lowest, highest) within 0.1 to 10", is_range(recipe.zoom, 0.1, 10)),
        "sigma": (
            "above 0, (lowest, highest) or None",
            sigma is None or is_within(sigma, 1e-3, 1e3) or is_range(sigma, 1e-3, 1e3),
        ),
        "negative_weight": ("from 0 to 100", is_within(recipe.negative_weight, 0, 100)),
        "patch_count": ("an integer from 1", is_within(recipe.patch_count, 1, 10**6, int)),
        "keep": ("'best' or 'last'", recipe.keep in ("best", "last")),
    }
    for name in "degrade", "on_heads", "by_crowd", "average", "shake":
        checks[name] = ("a share from 0 to 1", is_within(getattr(recipe, name), 0, 1))
    for name, (expected, is_valid) in checks.items():
        if not is_valid:
            raise ValueError(f"expected {name} to be {expected}, got {getattr(recipe, name)!r}")
