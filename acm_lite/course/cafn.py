"""What the two lessons on CAFN share."""

from pathlib import Path

from acm_lite.models import DensityModel, load_model


def load_cafn(weights: str | Path) -> DensityModel:
    """Return a trained CAFN of any type, with its parameters frozen."""
    model = load_model(weights)
    if model.config.networks != ("cafn",):
        raise ValueError(f"expected weights to be a CAFN, such as 'cafn', got {model.name!r}")
    return model.requires_grad_(False)
