"""CSRNet (Li et al., 2018): VGG-16's first ten convolutions, then six dilated ones."""

from torch import Tensor, nn

from acm_lite.models.backbones import build_backbone
from acm_lite.models.layers import Network, build_conv


class CSRNet(Network):
    stride = multiple = 8

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.backbone = build_backbone("vgg16.tv_in1k", (3,), pretrained)
        self.head, channels = nn.Sequential(), 512
        for filters in 512, 512, 512, 256, 128, 64:
            self.head.extend([build_conv(channels, filters, 3, dilation=2), nn.ReLU(inplace=True)])
            channels = filters
        self.head.append(nn.Conv2d(channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        [features] = self.backbone(x)  # (B, 512, H/8, W/8)
        return self.head(features)
