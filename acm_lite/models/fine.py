"""ACM-CNN's fine network: an ImageNet backbone, tapped at four depths."""

import torch
from torch import Tensor, nn

from acm_lite.models.backbones import build_backbone
from acm_lite.models.config import ModelConfig
from acm_lite.models.layers import Network, Upsample


class FineNetwork(Network):
    """F = the sum of W_j F_j (eq. 7), where F_j is the score map of block j."""

    def __init__(self, config: ModelConfig, pretrained: bool) -> None:
        super().__init__()
        self.backbone = build_backbone(config.backbone, config.blocks, pretrained, config.drop_path)
        features = self.backbone.feature_info
        self.multiple = features.reduction()[-1]
        self.taps = nn.ModuleList(
            nn.Sequential(nn.Conv2d(channels, 1, 1), Upsample(1, stride))
            for channels, stride in zip(features.channels(), features.reduction(), strict=True)
        )
        self.weights = nn.Parameter(torch.full((len(self.taps),), 1 / len(self.taps)))

    def compute_tap_maps(self, x: Tensor) -> Tensor:
        """Return each tap's scores F_j at full size: (B, 4, H, W)."""
        pairs = zip(self.taps, self.backbone(x), strict=True)
        return torch.cat([tap(features) for tap, features in pairs], dim=1)

    def forward(self, x: Tensor) -> Tensor:
        return (self.weights[:, None, None] * self.compute_tap_maps(x)).sum(dim=1, keepdim=True)
