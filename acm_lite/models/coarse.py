"""MCNN's three columns, and ACM-CNN's coarse network, which brings them back to full size."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from acm_lite.models.config import GREY
from acm_lite.models.layers import Network, Upsample, build_conv

# (kernel, filters) of each layer: large kernels for near heads, small ones for far heads.
COLUMNS = (
    ((9, 16), (7, 32), (7, 16), (7, 8)),
    ((7, 20), (5, 40), (5, 20), (5, 10)),
    ((5, 24), (3, 48), (3, 24), (3, 12)),
)
WIDTHS = tuple(layers[-1][1] for layers in COLUMNS)


def build_column(
    index: int,
    channels: int,
    dilation: int = 1,
    activation: Callable[[int], nn.Module] = lambda _: nn.ReLU(inplace=True),
) -> nn.Sequential:
    """Return one column: four convolutions, whose output has a quarter of the input's sides."""
    layers = nn.Sequential()
    for depth, (kernel, filters) in enumerate(COLUMNS[index]):
        layers.append(build_conv(channels, filters, kernel, dilation))
        if depth < 2:  # pooling first picks the same pixel, and leaves a quarter to activate
            layers.append(nn.MaxPool2d(2))
        layers.append(activation(filters))
        channels = filters
    return layers


class MCNN(Network):
    """The multi-column network of Zhang et al. (2016), from which both papers start."""

    stride = 4
    preprocessing = GREY  # as its authors released it

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.columns = nn.ModuleList(build_column(i, channels) for i in range(3))
        self.fuse = nn.Conv2d(sum(WIDTHS), 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.fuse(torch.cat([layers(x) for layers in self.columns], dim=1))


class CoarseNetwork(Network):
    """Three columns, each followed by a transposed convolution, fused into C0."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.columns = nn.ModuleList(build_column(i, channels) for i in range(3))
        self.upsamples = nn.ModuleList(Upsample(width, 4) for width in WIDTHS)
        self.fuse = nn.Conv2d(3, 1, 1)
        with torch.no_grad():
            for (
                weight
            ) in self.upsamples.parameters():  # mixed signs, so the initial scores are near 0
                weight[::2] *= -1
            self.fuse.weight.fill_(1)

    def compute_column_maps(self, x: Tensor) -> Tensor:
        """Return each column's scores at full size: (B, 3, H, W)."""
        pairs = zip(self.columns, self.upsamples, strict=True)
        return torch.cat([upsample(layers(x)) for layers, upsample in pairs], dim=1)

    def forward(self, x: Tensor) -> Tensor:
        return self.fuse(self.compute_column_maps(x))
