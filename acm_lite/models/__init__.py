"""The networks, one per file. `registry.py` has the table of model names."""

from acm_lite.models.acm import ACM
from acm_lite.models.config import ModelConfig
from acm_lite.models.density_model import DensityModel, ModelOutput
from acm_lite.models.loading import Model, load_model, resolve_model, shipped_models, weights_path
from acm_lite.models.pyramid import PyramidModel
from acm_lite.models.registry import MODELS, build_model
from acm_lite.models.serialization import save_model

__all__ = [
    "ACM",
    "MODELS",
    "DensityModel",
    "Model",
    "ModelConfig",
    "ModelOutput",
    "PyramidModel",
    "build_model",
    "load_model",
    "resolve_model",
    "save_model",
    "shipped_models",
    "weights_path",
]
