"""The usual ways, written plainly: fp32, torch's default layout and torch's own layers."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from torch import Tensor, nn
from torchvision.models import vgg16

from acm_lite import count_attention
from acm_lite.models.coarse import COLUMNS


def build_csrnet() -> nn.Module:
    """CSRNet's layers. Their weights do not change the time, so they are left random."""
    layers, channels = vgg16().features[:23], 512
    for width in 512, 512, 512, 256, 128, 64:
        layers.extend([nn.Conv2d(channels, width, 3, padding=2, dilation=2), nn.ReLU(True)])
        channels = width
    return layers.append(nn.Conv2d(64, 1, 1)).eval()


@torch.no_grad()
def count_file(network: nn.Module, path: Path) -> float:
    pixels = torch.from_numpy(np.array(Image.open(path).convert("RGB")))
    x = (pixels.permute(2, 0, 1)[None].contiguous() / 255 - 0.45) / 0.225
    return network(x.to(next(network.parameters()).device)).sum().item()


def _list_heads(points: np.ndarray, shape: tuple[int, int]) -> zip:
    sigmas = 0.3 * KDTree(points).query(points, 4)[0][:, 1:].mean(axis=1)
    columns, rows = points.astype(int).clip(0, [shape[1] - 1, shape[0] - 1]).T
    return zip(rows, columns, sigmas.clip(0.15), strict=True)


def blur_per_head(points: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    density = np.zeros(shape, np.float32)
    for row, column, sigma in _list_heads(points, shape):
        dot = np.zeros(shape, np.float32)
        dot[row, column] = 1
        density += gaussian_filter(dot, sigma, mode="constant")
    return density


def add_windows(points: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    density = np.zeros(shape, np.float32)
    for row, column, sigma in _list_heads(points, shape):
        reach = int(4 * sigma + 0.5)
        y = np.arange(max(0, row - reach), min(shape[0], row + reach + 1), dtype=np.float32)
        x = np.arange(max(0, column - reach), min(shape[1], column + reach + 1), dtype=np.float32)
        gy, gx = (np.exp((d / float(sigma)) ** 2 / -2) for d in (y - int(row), x - int(column)))
        window = density[int(y[0]) : int(y[-1]) + 1, int(x[0]) : int(x[-1]) + 1]
        window += np.outer(gy / gy.sum(), gx / gx.sum())
    return density


def _build_column(index: int, channels: int, dilation: int, prelu: bool) -> nn.Sequential:
    layers = nn.Sequential()
    for depth, (kernel, filters) in enumerate(COLUMNS[index]):
        layers.append(nn.Conv2d(channels, filters, kernel, 1, dilation * (kernel // 2), dilation))
        layers.append(nn.PReLU(filters) if prelu else nn.ReLU(True))
        layers.extend([nn.MaxPool2d(2)] if depth < 2 else [])
        channels = filters
    return layers


def _build_upsample(channels: int, factor: int) -> nn.Module:
    return nn.ConvTranspose2d(channels, 1, 2 * factor, factor, factor // 2)


class LiteralCAFN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.columns = nn.ModuleList([_build_column(0, 1, 2, True), _build_column(1, 1, 3, True)])
        self.rest = nn.Sequential(
            *(nn.Conv2d(18, 24, 3, padding=1), nn.PReLU(24)),
            *(nn.Conv2d(24, 32, 3, padding=1), nn.PReLU(32)),
            *(nn.ConvTranspose2d(32, 16, 4, 2, 1), nn.PReLU(16)),
            *(nn.ConvTranspose2d(16, 8, 4, 2, 1), nn.PReLU(8)),
            nn.Conv2d(8, 1, 1),
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        grey = x.mean(dim=1, keepdim=True)
        return [self.rest(torch.cat([column(grey) for column in self.columns], dim=1))]


class LiteralACM(nn.Module):
    def __init__(self, n: int, size: tuple[float, float]) -> None:
        super().__init__()
        self.n, self.size, vgg = n, size, vgg16().features
        self.columns = nn.ModuleList(
            _build_column(i, 3, 1, False).append(_build_upsample(COLUMNS[i][-1][1], 4))
            for i in range(3)
        )
        self.fuse, self.weights = nn.Conv2d(3, 1, 1), nn.Parameter(torch.ones(4) / 4)
        self.blocks = nn.ModuleList([vgg[:9], vgg[9:16], vgg[16:23], vgg[23:30]])
        self.taps = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, 1, 1), _build_upsample(1, factor))
            for width, factor in [(128, 2), (256, 4), (512, 8), (512, 16)]
        )
        self.smooth = nn.Sequential(
            nn.Conv2d(1, 12, 3, padding=1), nn.ReLU(), nn.Conv2d(12, 1, 3, padding=1), nn.ReLU()
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        coarse = self.fuse(torch.cat([column(x) for column in self.columns], dim=1))
        mask = count_attention(coarse, self.n, self.size)
        x, merged = x * mask, coarse * ~mask
        for block, tap, weight in zip(self.blocks, self.taps, self.weights, strict=True):
            x = block(x)
            merged = merged + weight * tap(x)
        return [self.smooth(merged), merged]
