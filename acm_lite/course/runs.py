"""What the lessons need to know about a training run: its progress, and the score to beat."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from acm_lite.data import Dataset
from acm_lite.metrics import compute_mae
from acm_lite.training.run_directory import Budget


def is_unfinished(info: Mapping[str, Any]) -> bool:
    """Return whether weights with this `info` were saved before their run had spent its budget."""
    if "curve" not in info or not (info.get("steps") or info.get("minutes")):
        return False
    last = info["curve"][-1] if info["curve"] else {"step": 0, "seconds": -1}
    budget = Budget(info.get("steps"), info.get("minutes"))
    return budget.compute_progress(last["step"], last["seconds"] + 1e-3) < 1


def compute_baseline_mae(training: Dataset, validation: Dataset) -> float:
    """Return the validation MAE of always predicting the mean count of the training images."""
    return compute_mae(np.mean(training.counts), validation.counts)
