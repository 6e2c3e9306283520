"""Scoring a model on a dataset: errors per image, and their summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from acm_lite import metrics
from acm_lite.data import Sample, load_dataset
from acm_lite.data.dataset import inside
from acm_lite.data.sequences import to_dataset
from acm_lite.density import density_map, sum_blocks
from acm_lite.devices import Device
from acm_lite.inference import Prediction, count
from acm_lite.models import Model, resolve_model

MATCH_RADIUS = 8  # pixels
MAP_STRIDE = 4  # PSNR and SSIM compare maps with cells of this many pixels a side


@dataclass(frozen=True)
class Evaluation:
    """Each field has one value per image."""

    names: list[str]
    truth: np.ndarray
    predicted: np.ndarray
    grid_errors: np.ndarray  # GAME(2), in which errors in different parts of an image cannot cancel
    scenes: list[str | None] = field(default_factory=list)
    details: dict[str, np.ndarray] = field(default_factory=dict)  # see `_measure_details`

    @property
    def images(self) -> int:
        return len(self.names)

    @property
    def errors(self) -> np.ndarray:
        return self.predicted - self.truth

    @property
    def mae(self) -> float:
        return metrics.compute_mae(self.predicted, self.truth)

    @property
    def rmse(self) -> float:
        return metrics.compute_rmse(self.predicted, self.truth)

    @property
    def nae(self) -> float:
        return metrics.compute_nae(self.predicted, self.truth)

    @property
    def bias(self) -> float:
        """The mean signed error: above 0, the model overcounts."""
        return float(self.errors.mean())

    @property
    def game(self) -> list[float]:
        """GAME at levels 0 to 3. Level 0 is the MAE."""
        return self.details["game"].mean(axis=0).tolist()

    @property
    def psnr(self) -> float:
        return self._average_over_crowds("psnr")

    @property
    def ssim(self) -> float:
        return self._average_over_crowds("ssim")

    @property
    def precision(self) -> float:
        return self._compute_localization_scores()[0]

    @property
    def recall(self) -> float:
        return self._compute_localization_scores()[1]

    @property
    def f1(self) -> float:
        return self._compute_localization_scores()[2]

    def compute_scene_maes(self) -> dict[str, float]:
        errors, scenes = np.abs(self.errors), np.array(self.scenes)
        names = sorted(filter(None, set(self.scenes)))
        return {name: float(errors[scenes == name].mean()) for name in names}

    def summary(self) -> dict[str, Any]:
        """Return the metrics as plain values for JSON, with None for any that is undefined."""
        names = ["mae", "rmse", "images", "bias", "nae"]
        names += ["game", "psnr", "ssim", "precision", "recall", "f1"] if self.details else []
        values = {name: getattr(self, name) for name in names}
        summary = {name: v if np.isfinite(v).all() else None for name, v in values.items()}
        summary["mae_interval"] = list(metrics.bootstrap_interval(np.abs(self.errors)))
        if scenes := self.compute_scene_maes():  # WorldExpo'10 is scored by the mean over scenes
            summary |= {"scenes": scenes, "scene_mae": float(np.mean(list(scenes.values())))}
        return summary

    def __repr__(self) -> str:
        return (
            f"MAE {self.mae:.2f}, RMSE {self.rmse:.2f}, bias {self.bias:+.2f} "
            f"on {self.images} images"
        )

    def _average_over_crowds(self, name: str) -> float:
        """An image with no people has no peak to compare with, and is left out."""
        return float(self.details[name][self.truth > 0].mean()) if self.truth.any() else np.nan

    def _compute_localization_scores(self) -> tuple[float, float, float]:
        totals = self.details["matches"].sum(), self.details["points"].sum(), self.truth.sum()
        return metrics.compute_localization_scores(*map(int, totals))


def evaluate(
    model: Model,
    dataset: Sequence[Sample] | str,
    split: str = "test",
    root: str | Path | None = None,
    fold: int | None = None,
    *,
    scale: float | None = None,
    device: Device = None,
    details: bool = True,
    progress: bool = True,
) -> Evaluation:
    """Count every image as `count` does, inside its region of interest, and compare.

    `split`, `root` and `fold` are for a dataset given by name. The fold defaults to the one that
    training left out. `details=False` skips the metrics of maps and points, which take longer.
    """
    model = resolve_model(model, device)
    if isinstance(dataset, str | Path):
        fold = (model.left_out(str(dataset)) or 0) if fold is None else fold
        dataset = load_dataset(str(dataset), split, root, fold=fold)
    dataset = to_dataset(dataset)
    test_fold = model.left_out(dataset.name)
    if dataset.split == "test" and test_fold not in (None, dataset.fold):
        raise ValueError(
            f"expected fold {test_fold} of {dataset.name}, got {dataset.fold}: the model was "
            "trained on the test images of every other fold"
        )

    rows, detail_rows = [], []
    for sample in tqdm(dataset, "evaluating", unit="image", leave=False, disable=not progress):
        prediction = count(sample.image, model, region=sample.roi, scale=scale)
        sample = sample._replace(points=inside(sample.points, sample.roi))
        grid_error = metrics.compute_game(prediction.density, sample.points, level=2)
        rows.append((sample.name, len(sample.points), prediction.count, grid_error))
        detail_rows.append(_measure_details(prediction, sample) if details else {})
    names, truth, predicted, grid_errors = zip(*rows, strict=True)
    return Evaluation(
        list(names),
        np.array(truth),
        np.array(predicted),
        np.array(grid_errors),
        [entry.scene for entry in dataset.entries],
        {key: np.array([row[key] for row in detail_rows]) for key in detail_rows[0]},
    )


def _measure_details(prediction: Prediction, sample: Sample) -> dict[str, Any]:
    height, width = (ceil(side / MAP_STRIDE) for side in prediction.shape)
    density = sum_blocks(prediction.density, MAP_STRIDE)
    target = density_map(sample.points / MAP_STRIDE, (height, width))
    return {
        "game": [metrics.compute_game(prediction.density, sample.points, i) for i in range(4)],
        "psnr": metrics.compute_psnr(density, target),
        "ssim": metrics.compute_ssim(density, target),
        "matches": len(metrics.match_points(prediction.points, sample.points, MATCH_RADIUS)),
        "points": len(prediction.points),
    }
