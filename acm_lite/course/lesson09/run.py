"""The reader's own training run: its settings, its directory, its curves and its report."""

from base64 import b64encode
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from IPython.display import DisplayHandle
from matplotlib.figure import Figure

from acm_lite import count, density_map, load_model, plots
from acm_lite.course.examples import select_evenly
from acm_lite.course.figures import show
from acm_lite.course.scenes import SIDE, create_small_scenes
from acm_lite.data import Dataset
from acm_lite.data.dataset import inside
from acm_lite.models import DensityModel
from acm_lite.training import fingerprints
from acm_lite.training.checkpoint import Curve
from acm_lite.training.run_directory import RunDirectory

REHEARSAL = {"steps": 120, "batch": 2, "crop": SIDE}
REHEARSAL_LEARNING_RATE = 6e-3  # twice the recipe's, which is too slow for so few steps


def drop_unset(**values: Any) -> dict[str, Any]:
    """Return the values that are not None, so that the others keep the library's defaults."""
    return {name: value for name, value in values.items() if value is not None}


def plan_rehearsal(samples: Dataset, settings: dict[str, Any]) -> tuple[Dataset, dict[str, Any]]:
    """Return a dataset and settings that take seconds to train with."""
    is_synthetic = samples.name == "synthetic"
    samples = create_small_scenes(80) if is_synthetic else select_evenly(samples, 20)
    if settings["recipe"] == "paper" or "batch" in settings:  # a step may take seconds
        return samples, settings | {"minutes": 0.2}
    if settings.get("model") == "cafn" and "init" not in settings:
        settings = {"learning_rate": REHEARSAL_LEARNING_RATE} | settings
    return samples, settings | REHEARSAL


def choose_directory(
    out: str | Path | None, drive: bool, samples: Dataset, settings: Mapping[str, Any]
) -> Path:
    """Return `out`, or a name that changes with the settings, the data and the starting weights."""
    if out is None:
        init = settings.get("init")
        weights = init and fingerprints.fingerprint_weights(load_model(init))
        inputs = [settings, samples.fold, fingerprints.fingerprint_datasets([samples]), weights]
        name = settings.get("model", "fine-tuned")
        out = f"runs/{name}-{samples.name}-{fingerprints.fingerprint_value(inputs)[:8]}"
    return (mount_drive() if drive else Path()) / Path(out).expanduser()


def mount_drive() -> Path:
    """Mount the reader's Google Drive, which asks for their consent, and return its root."""
    try:
        from google.colab import drive
    except ImportError:
        raise ValueError(
            "expected drive = False outside Colab: set `out` to a directory on your drive instead"
        ) from None
    drive.mount("/content/drive")
    return Path("/content/drive/MyDrive")


class LiveCurves:
    """A figure that is updated in place. Clearing the cell would remove the progress bar too."""

    ALT = "This run's training loss, and its validation MAE beside the constant baseline."

    def __init__(self, directory: Path, baseline_mae: float) -> None:
        self.directory, self.baseline_mae = RunDirectory(directory), baseline_mae
        self.handle = DisplayHandle()
        self.handle.display({"text/plain": "The curves appear at the first validation."}, raw=True)
        self.redraw()  # a resumed or finished run shows its history at once

    def redraw(self, curve: Curve | None = None) -> None:
        if curve is None and self.directory.model.exists():
            curve = load_model(self.directory.model).info.get("curve")
        if not curve:
            return
        buffer = BytesIO()
        self.plot_curves(curve).savefig(buffer, format="png", dpi=80)
        bundle = {"image/png": b64encode(buffer.getvalue()).decode(), "text/plain": self.ALT}
        self.handle.update(bundle, metadata={"image/png": {"alt": self.ALT}}, raw=True)

    def plot_curves(self, curve: Curve) -> Figure:
        figure, (left, right) = plots.create_figure(1, 2, panel_size=(5.3, 3))
        steps = [point["step"] for point in curve]
        left.plot(steps, [point["loss"] for point in curve], "o", label="running mean")
        if self.directory.steps.exists():  # a run of an earlier release has none
            log = np.loadtxt(self.directory.steps, delimiter=",", skiprows=1, ndmin=2)
            left.plot(log[:, 0], log[:, 1], lw=0.6, alpha=0.6, zorder=1, label="each step")
        left.set(xlabel="step", ylabel="training loss")
        right.plot(steps, [point["mae"] for point in curve], "o-", label="this run")
        right.axhline(self.baseline_mae, color="grey", linestyle="--", label="constant baseline")
        top = 1.2 * max(self.baseline_mae, 1, *(point["mae"] for point in curve))
        right.set(xlabel="step", ylabel="validation MAE (people)", xlim=(0, None), ylim=(0, top))
        left.legend()
        right.legend()
        return figure


def show_result(model: DensityModel, validation: Dataset, baseline_mae: float) -> None:
    """Show the densest validation image, and compare the saved weights with the baseline."""
    selected, last = model.info["validation"], model.info["curve"][-1]
    sample = validation[int(np.argmax(validation.counts))]
    shape = (sample.image.shape[1], sample.image.shape[2])
    maps = {
        "target": density_map(inside(sample.points, sample.roi), shape, 4.0),
        "prediction": count(sample.image, model, region=sample.roi).density,
    }
    alt = "The densest validation image, its target, and this run's prediction."
    show(plots.compare_maps(maps, sample.image), alt)
    print(f"{model.name}, {last['step']:,} steps; kept the weights of step {selected['step']:,}")
    print(f"Validation MAE on {len(validation)} image(s): {selected['mae']:.1f}")
    if selected["mae"] < baseline_mae:
        print(f"That is below the constant baseline's {baseline_mae:.1f}.")
    else:
        print(f"That does not beat the constant baseline's {baseline_mae:.1f}: train for longer.")


def summarize_run(model: DensityModel, baseline_mae: float) -> dict[str, Any]:
    """Return the entries of results.json that the saved weights determine."""
    info, last = model.info, model.info["curve"][-1]
    extras = {"images": info["validation_images"], "constant_mae": baseline_mae}
    return {
        "model": model.name,
        "recipe": info["recipe"]["name"],
        "loss": info["recipe"]["loss"],
        "steps": last["step"],
        "seconds": last["seconds"],
        "device": info["device"],
        "options": info["options"],
        "validation": info["validation"] | extras,
    }
