"""The coarse and the fine network of `acm-lite` in format-1 weights files, at stride 8."""

import torch.nn.functional as F
from torch import Tensor, nn

from acm_lite.models.backbones import build_backbone
from acm_lite.models.config import ModelConfig
from acm_lite.models.layers import Network


class LiteNetwork(Network):
    stride = 8
    margin = 64

    def __init__(
        self, config: ModelConfig, pretrained: bool, downscale: int = 1, width: int = 64
    ) -> None:
        super().__init__()
        self.downscale = downscale
        self.backbone = build_backbone(config.backbone, config.blocks, pretrained)
        self.multiple = self.backbone.feature_info.reduction()[-1] * downscale
        self.taps = nn.ModuleList(
            nn.Conv2d(channels, width, 1) for channels in self.backbone.feature_info.channels()
        )
        self.head = nn.Sequential(
            nn.GELU(), nn.Conv2d(width, width, 3, padding=1), nn.GELU(), nn.Conv2d(width, 1, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        shape = (x.shape[2] // self.stride, x.shape[3] // self.stride)
        if self.downscale > 1:
            x = F.interpolate(x, scale_factor=1 / self.downscale, mode="bilinear")
        blocks = self.backbone(x)
        features, *deeper = (tap(block) for tap, block in zip(self.taps, blocks, strict=True))
        for tap in deeper:
            features = features + F.interpolate(tap, features.shape[2:], mode="bilinear")
        return F.interpolate(self.head(features).float(), shape, mode="bilinear")
