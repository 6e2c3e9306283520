"""The network of `acm-lite`: a count per 8 x 8 cell, and where in the cell those people are."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acm_lite.models.backbones import build_backbone
from acm_lite.models.config import ModelConfig
from acm_lite.models.layers import Network

CELL = 8  # pixels


class SubcellNetwork(Network):
    """Gives 18 scores per cell: its count, 16 for its 2 x 2-pixel sub-cells, and its gain."""

    stride = 2

    def __init__(self, config: ModelConfig, pretrained: bool, width: int = 64) -> None:
        super().__init__()
        self.backbone = build_backbone(config.backbone, config.blocks, pretrained, config.drop_path)
        features = self.backbone.feature_info
        self.multiple = max(2 * CELL, features.reduction()[-1])
        kernels = [max(1, CELL // stride) for stride in features.reduction()]
        self.laterals = nn.ModuleList(
            nn.Conv2d(channels, width, kernel, stride=kernel)
            for channels, kernel in zip(features.channels(), kernels, strict=True)
        )
        output = nn.Conv2d(width, 17, 1)
        self.head = nn.Sequential(
            nn.GELU(), nn.Conv2d(width, width, 3, padding=1), nn.GELU(), output
        )
        self.gain_head = nn.Sequential(
            nn.Conv2d(width, 32, 2, stride=2), nn.GELU(), nn.Conv2d(32, 1, 3, padding=1)
        )
        output.is_output_layer = True  # type: ignore[assignment]  # see `optimizers.list_filters`
        with torch.no_grad():  # the sub-cells start nearly uniform, and the shallowest tap small
            output.weight[1:].mul_(0.1)
            output.bias.zero_()  # type: ignore[union-attr]
            for weight in self.laterals[0].parameters():
                weight.mul_(0.3)

    def forward(self, x: Tensor) -> Tensor:
        taps = []
        for lateral, block in zip(self.laterals, self.backbone(x), strict=True):
            tap = lateral(block)
            if tap.shape[2] < x.shape[2] // CELL:
                tap = F.interpolate(tap, [side // CELL for side in x.shape[2:]], mode="bilinear")
            taps.append(tap)
        features = sum(taps[1:], taps[0])  # (B, width, H/8, W/8)
        # Detached, so that learning where to look cannot change how people are counted.
        gain = F.interpolate(self.gain_head(features.detach()), scale_factor=2)
        return torch.cat([self.head(features), gain], dim=1)  # (B, 18, H/8, W/8)

    def activate(self, scores: Tensor, softplus: bool) -> Tensor:
        """Return the density and the gain, in people per sub-cell: (B, 2, H/2, W/2)."""
        count, position, gain = scores.float().split([1, 16, 1], dim=1)
        if softplus:
            count = F.softplus(count - 1) * (CELL**2 / 256)  # as in `Network.activate`
        density = F.pixel_shuffle(count * position.softmax(dim=1), 4)
        return torch.cat([density, F.interpolate(gain / 256, scale_factor=4)], dim=1)
