"""A course in crowd counting, and the small library that it stands on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acm_lite.attention import count_attention
    from acm_lite.data import Sample, load_dataset
    from acm_lite.density import density_map
    from acm_lite.evaluation import evaluate
    from acm_lite.inference import count
    from acm_lite.models import build_model, load_model
    from acm_lite.training import PatchDataset, train

__all__ = [
    "PatchDataset",
    "Sample",
    "build_model",
    "count",
    "count_attention",
    "density_map",
    "evaluate",
    "load_dataset",
    "load_model",
    "train",
]

_MODULES = {
    "PatchDataset": "training",
    "Sample": "data",
    "build_model": "models",
    "count": "inference",
    "count_attention": "attention",
    "density_map": "density",
    "evaluate": "evaluation",
    "load_dataset": "data",
    "load_model": "models",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that `acm-lite --help` need not wait for torch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'acm_lite' has no attribute {name!r}")
    return getattr(import_module(f"acm_lite.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
