"""One run: all that decides its result, and how it starts, resumes or is found finished."""

import json
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from acm_lite.data import Dataset
from acm_lite.devices import select_dtype
from acm_lite.files import write_json
from acm_lite.models import DensityModel, load_model
from acm_lite.models.serialization import OPTIONS
from acm_lite.models.user_module import unwrap_module
from acm_lite.training import fingerprints
from acm_lite.training.cache import ImageCache
from acm_lite.training.checkpoint import Curve
from acm_lite.training.distributed import broadcast_object, get_rank, get_world_size
from acm_lite.training.hard_negatives import mine_hard_negatives
from acm_lite.training.loop import TrainingLoop
from acm_lite.training.migrations import migrate_config
from acm_lite.training.recipes import SETTINGS, Recipe
from acm_lite.training.run_directory import FORMAT, Budget, RunDirectory
from acm_lite.training.sampling import Source
from acm_lite.training.sources import build_hard_negative_sources
from acm_lite.training.trainer import Trainer


@dataclass(frozen=True)
class Run:
    model: DensityModel
    recipe: Recipe
    dataset: Dataset  # before validation is held out
    sources: list[Source]
    validation: Dataset
    mix: dict[str, float]
    budget: Budget
    seed: int
    is_named: bool  # whether it starts from a row of the table or from shipped weights
    starting_weights: str | None  # a fingerprint, unless it starts from a row of the table
    optimizer: str | None  # a fingerprint, if the optimizer or the scheduler is the user's

    def create_config(self) -> dict[str, Any]:
        """Return the contents of config.json. Two runs with equal ones are the same run."""
        datasets = [self.validation, *(source.dataset for source in self.sources)]
        config = {
            "format": FORMAT,
            "model": self.model.name,
            "dataset": self.dataset.name,
            "fold": self.dataset.fold,
            "recipe": {
                "name": self.recipe.name,
                "loss": fingerprints.fingerprint_loss(self.recipe.loss, self.model.stride),
                **{key: getattr(self.recipe, key) for key in SETTINGS},
            },
            "optimizer": self.optimizer,
            "options": {key: getattr(self.model.config, key) for key in OPTIONS},
            **asdict(self.budget),
            "seed": self.seed,
            "mix": self.mix,
            "data": fingerprints.fingerprint_datasets(datasets),
            "validation_images": len(self.validation),
            "processes": get_world_size(),
            "layers": fingerprints.fingerprint_layers(self.model),
            "starting_weights": self.starting_weights,
        }
        return json.loads(json.dumps(config))  # as it would be read back

    def execute(
        self,
        out: str | Path | None,
        device: torch.device,
        on_validation: Callable[[Curve], object] | None,
        progress: bool,
    ) -> nn.Module:
        config, model = broadcast_object(self.create_config()), self.model
        suffix = fingerprints.fingerprint_value(config)[:8]
        directory = RunDirectory(out or Path("runs", f"{model.name}-{self.dataset.name}-{suffix}"))
        is_leader = get_rank() == 0
        needs_lock = is_leader and not directory.is_finished(self.budget)
        with directory.acquire_lock() if needs_lock else nullcontext():
            if is_leader:
                self.claim_directory(directory, config)
            if not broadcast_object(directory.is_finished(self.budget)):
                history = {"started_from": model.info or None}
                model.info = config | describe_hardware(device) | history
                model.to(device)
                if device.type == "mps":  # see `select_memory_format`
                    model.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
                sources = self.sources + self.find_hard_negatives(directory, progress)
                sampler = self.recipe.sampler(
                    sources, self.recipe, model.stride, ImageCache(device)
                )
                trainer = Trainer(model, self.recipe)
                loop = TrainingLoop(
                    trainer, sampler, self.validation, self.budget, directory, self.seed
                )
                loop.run(on_validation, progress)
                model = loop.best

        result: Any = unwrap_module(model).cpu().eval()
        if is_leader:
            load_model(directory.model, into=result)
        state, result.info = broadcast_object((result.state_dict(), result.info))
        result.load_state_dict(state)
        return result.to(device)

    def claim_directory(self, directory: RunDirectory, config: dict[str, Any]) -> None:
        """Start this run in the directory, or check that the run which is there is this one."""
        stored = directory.read_config()
        if stored is None:
            directory.write_config(config)
            return
        if stored["format"] == 1:
            start = None if self.is_named else self.model
            stored = migrate_config(stored, config, self.dataset, start)
        # A script that builds its module without a seed gets other random weights on each start.
        was_built_again = directory.checkpoint.exists() and not self.model.info
        key = "starting_weights"
        ignores_weights = was_built_again and None not in (stored[key], config[key])
        directory.check_same_config(
            stored | {key: config[key]} if ignores_weights else stored, config
        )
        if stored[key] != config[key]:
            warnings.warn(
                f"resuming from {directory.checkpoint}: the module's own weights, which differ "
                "from those that the run started with, are not used",
                stacklevel=4,
            )

    def find_hard_negatives(self, directory: RunDirectory, progress: bool) -> list[Source]:
        """Return the sources for the share "phantoms". They are mined once, and stored."""
        if "phantoms" not in self.mix:
            return []
        datasets = {source.dataset.name: source.dataset for source in self.sources}
        path, model = directory.hard_negatives, self.model.eval()
        if get_rank() == 0 and not path.exists():
            write_json(
                path, {k: mine_hard_negatives(model, d, progress) for k, d in datasets.items()}
            )
        indices = json.loads(broadcast_object(path.read_bytes() if get_rank() == 0 else b""))
        return build_hard_negative_sources(datasets, indices, self.mix["phantoms"])


def describe_hardware(device: torch.device) -> dict[str, Any]:
    precision = str(select_dtype(device)).removeprefix("torch.")
    return {"device": device.type, "precision": precision, "threads": torch.get_num_threads()}
