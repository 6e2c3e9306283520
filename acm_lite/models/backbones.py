"""ImageNet networks from timm, as feature extractors."""

from typing import Any

import torch
from torch import nn


def build_backbone(
    name: str, blocks: tuple[int, ...], pretrained: bool, drop_path: float = 0.0
) -> Any:
    """Return a network that gives the feature maps of the blocks with these indices."""
    import timm  # slow to import, and MCNN and CAFN do not need it

    # A name such as "hf-hub:..." would let a weights file make a network request.
    if not isinstance(name, str) or ":" in name or not timm.is_model(name):
        raise ValueError(f"expected backbone to be one of timm's networks, got {name!r}")
    options: dict[str, Any] = {"drop_path_rate": drop_path} if drop_path else {}
    try:
        with torch.device("meta"):  # shapes only, before anything is downloaded
            probe = timm.create_model(name, features_only=True, out_indices=blocks, **options)
    except (RuntimeError, TypeError, IndexError, AssertionError) as error:
        raise ValueError(f"cannot tap blocks {blocks} of the backbone {name!r}: {error}") from error
    if not _is_convolutional(probe, len(blocks)):
        raise ValueError(
            f"expected a convolutional backbone that takes any image size and has blocks {blocks}, "
            f"such as resnet18 or convnext_atto, got {name!r}"
        )
    try:
        return timm.create_model(
            name, pretrained, features_only=True, out_indices=blocks, **options
        )
    except OSError as error:
        raise OSError(
            f"could not fetch the ImageNet weights of {name} from huggingface.co: "
            "connect once, or start from trained weights"
        ) from error
    except RuntimeError as error:
        raise ValueError(f"cannot load ImageNet weights for {name!r}: {error}") from error


def _is_convolutional(backbone: Any, block_count: int) -> bool:
    """Return whether it has channels-first feature maps of rising strides, for any input size."""
    strides = backbone.feature_info.reduction()
    return (
        len(strides) == block_count
        and not backbone.pretrained_cfg.get("fixed_input_size")
        and getattr(backbone, "output_fmt", "NCHW") == "NCHW"
    )


def list_backbones(model: nn.Module) -> list[nn.Module]:
    """Return the modules that networks hold in their `backbone` attribute."""
    backbones = (getattr(module, "backbone", None) for module in model.modules())
    return [backbone for backbone in backbones if isinstance(backbone, nn.Module)]
