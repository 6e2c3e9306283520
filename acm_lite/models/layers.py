"""The base class and the layers that the networks share."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acm_lite.devices import full_precision
from acm_lite.models.config import Preprocessing


class Network(nn.Module):
    """Maps normalised images (B, C, H, W) to raw scores (B, 1, H / stride, W / stride)."""

    stride = 1
    multiple = 4  # H and W must be multiples of this
    margin = 32  # pixels of context that it needs around a cropped window
    preprocessing = Preprocessing()
    paper_settings: Mapping[str, Any] = MappingProxyType({})  # changes to the `paper` recipe

    def activate(self, scores: Tensor, softplus: bool) -> Tensor:
        """Return people per cell, in fp32: a 16-bit sum over the map would lose people."""
        if not softplus:
            return scores.float()
        # Never negative, and scaled so that a typical crowd has scores near 0 and not near -7.
        return F.softplus(scores.float() - 1) * (self.stride**2 / 256)


def build_conv(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Conv2d:
    """Return a convolution that keeps its input's size at any dilation."""
    conv = nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation)
    nn.init.kaiming_normal_(conv.weight)
    return conv


class Upsample(nn.ConvTranspose2d):
    """A transposed convolution to one channel, initialised as bilinear interpolation."""

    custom_init = True  # see `training.recipes.initialize_normal`

    def __init__(self, channels: int, factor: int) -> None:
        super().__init__(channels, 1, 2 * factor, factor, padding=factor // 2 + factor, bias=False)
        triangle = 1 - (torch.arange(2 * factor) + 0.5 - factor).abs() / factor
        with torch.no_grad():
            self.weight.copy_(triangle[:, None] * triangle / channels)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        # Replicating the edge keeps the border from fading; `padding` crops the extra again.
        with full_precision(x.device):
            return super().forward(F.pad(x.float(), (1, 1, 1, 1), mode="replicate"))
