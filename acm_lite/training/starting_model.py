"""The model that a run starts from: built by name, loaded from weights, or the user's module."""

from copy import deepcopy
from pathlib import Path
from typing import Any

from torch import nn

from acm_lite.attention import choose_attention
from acm_lite.data import Dataset
from acm_lite.models import MODELS, DensityModel, Model, build_model, load_model
from acm_lite.models.config import RUNTIME_OPTIONS
from acm_lite.models.user_module import wrap_module
from acm_lite.training.optimizers import list_trainable
from acm_lite.training.recipes import Recipe


def load_start(
    model: Model | None, init: str | Path | None, options: dict[str, Any]
) -> DensityModel | None:
    """Return a private copy of the module or weights given, or None for a name from the table."""
    if isinstance(model, nn.Module):
        module = deepcopy(model)
        return wrap_module(module if init is None else load_model(init, into=module))
    if init is not None:
        start = load_model(init, **options)
        if model not in (None, start.name):
            raise ValueError(f"{init} holds {start.name}, not {model}: leave the model out")
        return start
    if model is None or model in list(MODELS):
        return None
    if not (isinstance(model, str | Path) and Path(model).expanduser().exists()):
        raise ValueError(
            f"expected an nn.Module, a weights file or one of {', '.join(MODELS)}, got {model!r}"
        )
    return load_model(model, **options)


def build_start(name: str, recipe: Recipe, options: dict[str, Any]) -> DensityModel:
    model = build_model(name, **options)
    if recipe.initialize:
        recipe.initialize(model)
    return model


def configure_model(
    model: DensityModel, recipe: Recipe, dataset: Dataset, options: dict[str, Any]
) -> None:
    """Set the options that follow from the recipe and the dataset, then the user's own."""
    if not list_trainable(model):
        raise ValueError(f"expected {model.name} to have a parameter with requires_grad=True")
    if not model.config.networks:
        if options:
            raise ValueError(f"expected no options for your own module, got {', '.join(options)}")
        return
    defaults: dict[str, Any] = (
        {} if model.info else {"softplus": recipe.softplus and model.config.softplus}
    )
    if not model.config.pyramid:
        n, size = choose_attention(dataset.counts)
        defaults |= {"n": n, "size": size, "blank": recipe.blank}
    config = model.config.replace_options(defaults | options)
    for name in options.keys() - RUNTIME_OPTIONS:
        if getattr(config, name) != getattr(model.config, name):
            raise ValueError(f"expected {name} to be given to build_model: the model is built")
    model.config = config
