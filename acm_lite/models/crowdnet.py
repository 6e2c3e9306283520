"""CrowdNet's two networks (Boominathan et al., 2016), which ACM-CNN borrows in section 5.3."""

import torch
from torch import Tensor, nn

from acm_lite.models.backbones import build_backbone
from acm_lite.models.layers import Network, build_conv


def build_shallow() -> nn.Sequential:
    layers = nn.Sequential()
    for channels in (3, 24, 24):
        layers.extend([build_conv(channels, 24, 5), nn.ReLU(), nn.AvgPool2d(5, 2, padding=2)])
    return layers


def build_deep(pretrained: bool) -> nn.Sequential:
    """Return VGG-16 at stride 8: pool 4 has stride 1, and dilation keeps the receptive field."""
    layers = list(build_backbone("vgg16.tv_in1k", (4,), pretrained).children())
    pool4 = [i for i, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)][3]
    layers[pool4] = nn.MaxPool2d(3, stride=1, padding=1)
    for layer in layers[pool4:]:
        if isinstance(layer, nn.Conv2d):
            layer.dilation = layer.padding = (2, 2)
    return nn.Sequential(*layers)


class CrowdNet(Network):
    """Either network alone, or both with their feature maps concatenated."""

    stride = multiple = 8

    def __init__(self, pretrained: bool, shallow: bool = True, deep: bool = True) -> None:
        super().__init__()
        self.shallow = build_shallow() if shallow else None
        self.backbone = build_deep(pretrained) if deep else None
        self.fuse = nn.Conv2d(24 * shallow + 512 * deep, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        features = [part(x) for part in (self.shallow, self.backbone) if part is not None]
        return self.fuse(torch.cat(features, dim=1))
