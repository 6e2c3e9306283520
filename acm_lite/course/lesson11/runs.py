"""Running `train` from a notebook cell."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from IPython.display import clear_output

from acm_lite.data import Dataset
from acm_lite.models import resolve_model
from acm_lite.training import fingerprints


class TrainingInterrupted(Exception):
    """Stops Run All before an unfinished run is scored. IPython shows only its message."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def choose_run_directory(weights: str, dataset: Dataset, settings: Mapping[str, Any]) -> Path:
    """Return a directory that differs whenever the weights, a point or a setting does."""
    model = resolve_model(weights)
    inputs = [fingerprints.fingerprint_weights(model), fingerprints.fingerprint_datasets([dataset])]
    digest = fingerprints.fingerprint_value([*inputs, model.config, sorted(settings.items())])
    return Path("runs", f"fine-tuned-{digest[:8]}")


@contextmanager
def handle_stop_button() -> Iterator[None]:
    """Report an interruption in one line. On success, remove the finished progress bar."""
    try:
        yield
    except KeyboardInterrupt:
        raise TrainingInterrupted("Training stopped. Run this cell again to resume it.") from None
    clear_output()
