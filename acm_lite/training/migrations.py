"""Run directories of format 1. They are migrated in memory, and config.json stays as it is."""

import zlib
from pathlib import Path
from typing import Any

from acm_lite.data import Dataset
from acm_lite.models import DensityModel, load_model
from acm_lite.models.migrations import FORMAT_1_OPTIONS
from acm_lite.training.run_directory import RunDirectory

FORMAT_1_SETTINGS = {"on_heads": 0.0, "by_crowd": 0.5, "average": 0.05, "shake": 0.0}  # if absent
FORMAT_1_PAPER_SETTINGS = ("name", "learning_rate", "batch", "sigma", "shake", "keep")  # in effect
FORMAT_1_LOSSES = {"tuned": "poisson", "paper": "mse"}


def migrate_checkpoint(checkpoint: Any) -> Any:
    if "format" in checkpoint:
        return checkpoint
    model, average, best, scaler, *optimizers = checkpoint["parts"]
    position = dict(zip(["step", "seconds", "loss", "curve"], checkpoint["position"], strict=True))
    states = {"model": model, "average": average, "best": best, "scaler": scaler}
    return {"format": 2, **position, **states, "optimizers": optimizers}


def load_format_1_architecture(
    path: str | Path, name: str, options: dict[str, Any]
) -> DensityModel | None:
    """Return the model of a format-1 run of `name`, which may now name other layers or weights."""
    directory = RunDirectory(path)
    stored = directory.read_config() or {}
    if (stored.get("format"), stored.get("model")) != (1, name) or not directory.model.exists():
        return None
    model = load_model(directory.model, **options)
    model.info = model.info["started_from"] or {}
    return model


def migrate_config(
    stored: dict[str, Any], config: dict[str, Any], dataset: Dataset, start: DensityModel | None
) -> dict[str, Any]:
    """Return a format-1 config in format 2, with what it did not record taken from `config`.

    `start` is the user's starting model, or None if the run starts from a name.
    """
    recipe = FORMAT_1_SETTINGS | stored["recipe"]
    if recipe["name"] == "paper":  # it stored the other settings, but ignored them
        recipe = {key: recipe[key] for key in FORMAT_1_PAPER_SETTINGS}
    same_data = stored["annotations_checksum"] == _checksum_dataset(dataset)
    if start is None:
        same_start = (stored["start_checksum"] is None) == (config["starting_weights"] is None)
    else:
        same_start = stored["start_checksum"] == _checksum_weights(start)
    return (
        config
        | {key: stored[key] for key in config.keys() & stored.keys()}
        | {
            "format": 2,
            "options": FORMAT_1_OPTIONS | stored["options"],
            "recipe": config["recipe"] | recipe | {"loss": FORMAT_1_LOSSES[recipe["name"]]},
            "optimizer": None,
            "data": config["data"] if same_data else stored["annotations_checksum"],
            "starting_weights": config["starting_weights"] if same_start else "others",
        }
    )


def _checksum(value: object) -> str:
    return f"{zlib.crc32(repr(value).encode()):08x}"


def _checksum_dataset(dataset: Dataset) -> str:
    if dataset.name != "folder":
        return _checksum([(entry.name, entry.people) for entry in dataset.entries])
    tensors = (part for sample in dataset for part in sample[1:] if part is not None)
    return _checksum([zlib.crc32(tensor.contiguous().numpy().tobytes()) for tensor in tensors])


def _checksum_weights(model: DensityModel) -> str:
    weights = (weight.detach().cpu().flatten().numpy() for weight in model.parameters())
    return _checksum([zlib.crc32(weight.data) for weight in weights])
