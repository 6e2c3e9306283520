"""`train`: from the user's arguments to a `Run`."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from acm_lite.data import Sample
from acm_lite.devices import Device, select_device
from acm_lite.models import Model, shipped_models
from acm_lite.training import fingerprints
from acm_lite.training.checkpoint import Curve
from acm_lite.training.distributed import init_process_group
from acm_lite.training.losses import Loss
from acm_lite.training.migrations import load_format_1_architecture
from acm_lite.training.randomness import isolate_random_state
from acm_lite.training.recipes import RECIPES, OptimizerFactory, Recipe, Scheduler, configure_recipe
from acm_lite.training.run import Run
from acm_lite.training.run_directory import Budget
from acm_lite.training.sources import build_sources, load_training_split, split_validation
from acm_lite.training.starting_model import build_start, configure_model, load_start


def train(
    model: Model | None = None,
    dataset: str | Sequence[Sample] = "synthetic",
    out: str | Path | None = None,
    *,
    root: str | Path | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    recipe: str | Recipe = "tuned",
    loss: str | Loss | None = None,
    optimizer: OptimizerFactory | None = None,
    scheduler: Scheduler | None = None,
    seed: int = 0,
    init: str | Path | None = None,
    fold: int | None = None,
    mix: dict[str, float] | None = None,
    options: dict[str, Any] | None = None,
    validation: Sequence[Sample] | None = None,
    validation_images: int | None = None,
    device: Device = None,
    on_validation: Callable[[Curve], object] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Any:
    """Train in the directory `out`, or resume there, and return the best model on validation.

    model: a name from the table ("acm-lite" if none), a weights file, or any nn.Module from
        normalised images (B, 3, H, W) to density maps (B, 1, h, w), of which a copy is trained.
    dataset: a name (with `root` and `fold`), or any sequence of Sample.
    steps, minutes: the budget, one or the other; 10 minutes if neither.
    loss: a name in LOSSES, or a function (predicted, target) -> scalar.
    optimizer: parameters -> Optimizer.  scheduler: (optimizer, progress in [0, 1]) -> None.
    init: shipped or saved weights to start from.
    mix: shares of the patches to take from other datasets or from sources of negatives.
    options: changes to the model's `ModelConfig`, such as n, size or dilations.
    validation: samples to validate on. Without them, a tenth of `dataset` is held out.
    settings: changes to the `Recipe`, such as learning_rate or batch.
    """
    steps, minutes, seed, fold, mix, options, settings = to_json_values(
        [steps, minutes, seed, fold, mix or {}, options or {}, settings]
    )
    budget = Budget(steps, 10 if steps is None and minutes is None else minutes)
    if not isinstance(recipe, Recipe):
        if recipe not in list(RECIPES):
            raise ValueError(f"expected recipe {' or '.join(map(repr, RECIPES))}, got {recipe!r}")
        recipe = RECIPES[recipe]
    if not isinstance(seed, int) or not 0 <= seed < 2**63:
        raise ValueError(f"expected seed to be an integer from 0, got {seed!r}")
    if validation_images is not None and validation_images < 1:
        raise ValueError(f"expected validation_images from 1, got {validation_images!r}")
    device = init_process_group(select_device(device))

    with isolate_random_state(device, seed):
        start = load_start(model, init, options)
        if start is None and "phantoms" in mix:
            raise ValueError("expected trained weights to find phantoms with: give init, or --init")
        dataset = load_training_split(dataset, root, fold, start)
        training, validation = split_validation(dataset, validation)

        name = start.name if start else str(model or "acm-lite")
        is_named = start is None or init in shipped_models()
        network = load_format_1_architecture(out, name, options) if is_named and out else None
        network = network or start or build_start(name, recipe, options)
        configure_model(network, recipe, dataset, options)
        recipe = configure_recipe(recipe, network, settings, loss, optimizer, scheduler)
        run = Run(
            model=network,
            recipe=recipe,
            dataset=dataset,
            sources=build_sources(training, mix, root, recipe.crop),
            validation=validation[:validation_images],
            mix=mix,
            budget=budget,
            seed=seed,
            is_named=is_named,
            starting_weights=None if start is None else fingerprints.fingerprint_weights(start),
            optimizer=fingerprints.fingerprint_optimizer(
                optimizer, scheduler, recipe.build_optimizers(network, recipe.learning_rate)
            ),
        )
        return run.execute(out, device, on_validation, progress)


def to_json_values(value: Any) -> Any:
    """Return settings as JSON holds them: NumPy's numbers and arrays become Python's."""

    def convert(item: Any) -> Any:
        if not hasattr(item, "tolist"):
            raise ValueError(f"expected settings to be numbers, text or lists, got {item!r}")
        return item.tolist()

    return json.loads(json.dumps(value, default=convert))
