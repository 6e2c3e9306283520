"""The tables of networks and models. An ablation or a variant is a row here, not a class."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from acm_lite.devices import select_memory_format
from acm_lite.models.acm import ACM
from acm_lite.models.cafn import CAFN
from acm_lite.models.coarse import MCNN, CoarseNetwork
from acm_lite.models.config import ModelConfig, Preprocessing
from acm_lite.models.cpu_optimizations import optimize_for_cpu
from acm_lite.models.crowdnet import CrowdNet
from acm_lite.models.csrnet import CSRNet
from acm_lite.models.density_model import DensityModel, PlainModel
from acm_lite.models.fine import FineNetwork
from acm_lite.models.layers import Network
from acm_lite.models.lite import LiteNetwork
from acm_lite.models.pyramid import PyramidModel
from acm_lite.models.subcell import SubcellNetwork

# Each takes the config, and whether to load ImageNet weights.
NETWORKS: dict[str, Callable[[ModelConfig, bool], Network]] = {
    "mcnn": lambda config, _: MCNN(channels=1),
    "cafn": lambda config, _: CAFN(1, config.columns, config.dilations),
    "columns": lambda config, _: CoarseNetwork(channels=3),
    "taps": FineNetwork,
    "subcell": SubcellNetwork,
    "lite": LiteNetwork,
    "lite-half": lambda config, pretrained: LiteNetwork(config, pretrained, downscale=2),
    "csrnet": lambda _, pretrained: CSRNet(pretrained),
    "shallow": lambda _, pretrained: CrowdNet(pretrained, deep=False),
    "deep": lambda _, pretrained: CrowdNet(pretrained, shallow=False),
    "shallow+deep": lambda _, pretrained: CrowdNet(pretrained),
}


def _list_ablations(name: str, full: ModelConfig) -> dict[str, ModelConfig]:
    """Return a model, and the rows C, F and C+F of the ACM-CNN paper's table 8."""
    merged = replace(full, smooth=False)
    return {
        name: full,
        f"{name}-c": replace(merged, networks=full.networks[:1]),
        f"{name}-f": replace(merged, networks=full.networks[1:]),
        f"{name}-cf": merged,
    }


_ACM = ModelConfig(("columns", "taps"), smooth=True)
_SUBCELL = ModelConfig(("subcell",), backbone="convnext_atto.d2_in1k", blocks=(0, 1, 2))
_PYRAMID = replace(_SUBCELL, pyramid=True, n=None, threshold=0.02)

MODELS = {
    "acm-lite": _PYRAMID,
    "acm-lite-c": replace(_PYRAMID, n=0),
    "acm-lite-f": _SUBCELL,
    "acm-lite-cf": _PYRAMID,
    **_list_ablations("acm-cnn", _ACM),
    **_list_ablations(
        "acm-cnn-light", replace(_ACM, backbone="resnet18.a1_in1k", blocks=(0, 1, 2, 3))
    ),
    "cafn": ModelConfig(("cafn",)),
    "cafn-1": ModelConfig(("cafn",), columns=(0, 1)),
    "cafn-2": ModelConfig(("cafn",), columns=(1, 2)),
    "cafn-3": ModelConfig(("cafn",), columns=(0, 2)),
    "cafn-4": ModelConfig(("cafn",), columns=(0, 1, 2)),
    "mcnn": ModelConfig(("mcnn",)),
    "csrnet": ModelConfig(("csrnet",)),
    "crowdnet-shallow": ModelConfig(("shallow",)),
    "crowdnet-deep": ModelConfig(("deep",)),
    "crowdnet": ModelConfig(("shallow+deep",)),
    "crowdnet-attention": ModelConfig(("shallow", "deep")),
}


def build_model(name: str, pretrained: bool = True, **options: Any) -> DensityModel:
    """Return an untrained model. `options` change its row of the table: see `ModelConfig`.

    With `pretrained`, a backbone starts from ImageNet weights, downloaded once from huggingface.co.
    """
    if name not in MODELS:
        raise ValueError(f"expected a model among {', '.join(MODELS)}, got {name!r}")
    return assemble_model(name, MODELS[name].replace_options(options), pretrained)


def assemble_model(
    name: str, config: ModelConfig, pretrained: bool, preprocessing: Preprocessing | None = None
) -> DensityModel:
    counts = (1,) if config.pyramid else (1, 2)
    if len(config.networks) not in counts or not set(config.networks) <= set(NETWORKS):
        raise ValueError(f"expected {counts} networks of {list(NETWORKS)}, got {config.networks}")
    networks = [NETWORKS[network](config, pretrained) for network in config.networks]
    model_class = PyramidModel if config.pyramid else ACM if len(networks) == 2 else PlainModel
    model = model_class(name, config, preprocessing or networks[0].preprocessing, *networks)
    model.pretrained = pretrained
    optimize_for_cpu(model)
    return model.to(memory_format=select_memory_format(model.device))  # type: ignore[call-overload]
