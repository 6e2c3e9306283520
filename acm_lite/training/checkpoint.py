"""checkpoint.pt: all that a run needs in order to resume."""

import io
import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypedDict

import torch

from acm_lite.files import write_atomic
from acm_lite.training.migrations import migrate_checkpoint

Curve = list[dict[str, float]]  # a point per validation


class Checkpoint(TypedDict):
    format: int
    step: int
    seconds: float  # of the budget
    loss: float  # smoothed
    curve: Curve
    model: dict[str, Any]  # state dicts, from here on
    average: dict[str, Any]
    best: dict[str, Any]
    scaler: dict[str, Any]
    optimizers: list[dict[str, Any]]


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    write_atomic(path, buffer.getvalue())


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums, but does not verify them
            if damaged_member := archive.testzip():
                raise zipfile.BadZipFile(damaged_member)
        return migrate_checkpoint(torch.load(path, "cpu", weights_only=True))  # runs no code
    except (
        *(OSError, RuntimeError, EOFError, ValueError, LookupError),
        *(pickle.UnpicklingError, zipfile.BadZipFile, zlib.error),
    ) as error:
        raise ValueError(
            f"{path} is damaged or missing, so this run cannot resume: start one in another "
            f"directory, with --init {path.with_name('model.safetensors')} to keep what was learned"
        ) from error
