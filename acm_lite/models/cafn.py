"""CAFN (Fan, Tong and Li, 2018): dilated columns, then transposed convolutions to full size."""

from collections.abc import Sequence
from types import MappingProxyType

import torch
from torch import Tensor, nn

from acm_lite.models.coarse import WIDTHS, build_column
from acm_lite.models.config import GREY
from acm_lite.models.layers import Network, build_conv


class CAFN(Network):
    margin = 128
    preprocessing = GREY  # as its authors released it
    paper_settings = MappingProxyType({"sigma": 4.0, "patch_count": 9})

    def __init__(self, channels: int, columns: Sequence[int], dilations: Sequence[int]) -> None:
        """Keep `columns` of MCNN's three (0, 1, 2); `dilations` has a rate for all three."""
        super().__init__()
        self.columns = nn.ModuleList(
            build_column(i, channels, dilations[i], nn.PReLU) for i in columns
        )
        self.mix = nn.Sequential(
            build_conv(sum(WIDTHS[i] for i in columns), 24, 3),
            nn.PReLU(24),
            build_conv(24, 32, 3),
            nn.PReLU(32),
        )
        self.upsample = nn.Sequential(
            nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1),
            nn.PReLU(16),
            nn.ConvTranspose2d(16, 8, 4, stride=2, padding=1),
            nn.PReLU(8),
        )
        self.fuse = nn.Conv2d(8, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        features = torch.cat([layers(x) for layers in self.columns], dim=1)  # (B, C, H/4, W/4)
        return self.fuse(self.upsample(self.mix(features)))  # (B, 1, H, W)
