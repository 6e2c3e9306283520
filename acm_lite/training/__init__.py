"""Training. Start reading at `loop.py`; `api.py` prepares what it runs."""

from acm_lite.training.api import train
from acm_lite.training.diagnostics import TrainingFailed
from acm_lite.training.losses import LOSSES
from acm_lite.training.patch_dataset import PatchDataset
from acm_lite.training.recipes import RECIPES, Recipe

__all__ = ["LOSSES", "RECIPES", "PatchDataset", "Recipe", "TrainingFailed", "train"]
