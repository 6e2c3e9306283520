"""Train the weights that ship, and store them in fp16 in acm_lite/weights/.

    python benchmarks/shipped.py [MODEL ...]

Runs are kept in runs/, so the same command resumes after an interruption. `acm-lite` starts from
the fine network of release 0.3.0, which this reads from the repository's history.
"""

import argparse
import subprocess
from pathlib import Path

import torch

from acm_lite import build_model, load_model, train
from acm_lite.models import DensityModel, save_model
from acm_lite.models.loading import SHIPPED_DIRECTORY

RUNS = Path("runs")
A, B = "shanghaitech-a", "shanghaitech-b"

# Each stage starts from the one before. "frozen" holds prefixes of the backbone's parameter names.
STAGES = {
    "acm-lite": [
        {
            "steps": 600,
            "learning_rate": 1.2e-3,
            "batch": 5,
            "crop": 320,
            "zoom": (0.6, 2.2),
            "sigma": (2, 5),
            "degrade": 0.4,
            "on_heads": 0.4,
            "average": 0.2,
            "negative_weight": 3,
            "mix": {
                B: 0.35,
                "synthetic": 0.03,
                "textures": 0.04,
                "backgrounds": 0.06,
                "head-free": 0.02,
            },
            "keep": "last",
            "frozen": ("stem", "stages"),
        },
        {
            "steps": 2600,
            "learning_rate": 4e-4,
            "batch": 6,
            "crop": 288,
            "zoom": (0.45, 2.2),
            "sigma": (2, 5),
            "degrade": 0.6,
            "on_heads": 0.4,
            "average": 0.25,
            "negative_weight": 2,
            "mix": {
                B: 0.36,
                "synthetic": 0.02,
                "textures": 0.02,
                "backgrounds": 0.05,
                "pasted": 0.1,
                "head-free": 0.02,
            },
            "keep": "last",
            "frozen": ("stem", "stages_0"),  # the layers at stride 4, whose gradients cost most
        },
    ],
    "cafn": [
        {"minutes": 10},
        {
            "steps": 7000,
            "learning_rate": 1.5e-3,
            "crop": 256,
            "batch": 3,
            "mix": {B: 0.05, "synthetic": 0.06, "textures": 0.03},
        },
        {
            "steps": 11000,
            "learning_rate": 1.5e-3,
            "crop": 256,
            "batch": 3,
            "average": 0.15,
            "mix": {B: 0.1, "synthetic": 0.05, "textures": 0.02},
        },
    ],
    "acm-cnn-light": [
        {
            "steps": 4000,
            "learning_rate": 1.5e-3,
            "crop": 160,
            "batch": 4,
            "mix": {B: 0.1, "synthetic": 0.2, "textures": 0.04},
            "validation_images": 16,
        }
    ],
}


@torch.no_grad()
def build_pyramid_from_fine_network() -> DensityModel:
    """Return `acm-lite` with the backbone and the count head of 0.3.0's fine network."""
    path = RUNS / "acm-lite-0.3.0.safetensors"
    path.write_bytes(
        subprocess.check_output(["git", "show", "72e4043:acm_lite/weights/acm-lite.safetensors"])
    )
    earlier = load_model(path)
    torch.manual_seed(0)
    model = build_model("acm-lite")
    network, fine = model.network, earlier.fine
    network.backbone.load_state_dict(fine.backbone.state_dict())
    network.laterals[0].weight.mul_(0.1)  # the earlier network had no tap at stride 4
    network.laterals[0].bias.zero_()
    network.laterals[1:].load_state_dict(fine.taps.state_dict())
    network.head[1].load_state_dict(fine.head[1].state_dict())
    network.head[3].weight[:1], network.head[3].bias[:1] = fine.head[3].weight, fine.head[3].bias
    model.info = earlier.info
    return model


def train_shipped(name: str) -> DensityModel:
    model = build_pyramid_from_fine_network() if name == "acm-lite" else name
    for number, stage in enumerate(STAGES[name], start=1):
        settings = dict(stage)
        if prefixes := settings.pop("frozen", None):
            for key, weight in model.network.backbone.named_parameters():
                weight.requires_grad_(not key.startswith(prefixes))
        model = train(model, A, RUNS / f"{name}-shipped-{number}", **settings)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*", choices=STAGES)
    RUNS.mkdir(exist_ok=True)
    for name in parser.parse_args().models or STAGES:
        save_model(train_shipped(name), SHIPPED_DIRECTORY / f"{name}.safetensors", half=True)
