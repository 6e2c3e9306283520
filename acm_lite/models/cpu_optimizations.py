"""Equivalent layers that are faster, or avoid a crash, on a CPU. They keep the same weights."""

import sys
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class DilatedConv2d(nn.Conv2d):
    """A dilation of d, computed as a plain convolution on each of d x d interleaved grids.

    On a CPU, torch's own gradient of a dilated convolution can crash in bf16, and with AVX2 it
    falls back on a kernel that is tens of times slower for most image sizes.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and torch.is_grad_enabled()):
            return super().forward(x)
        d, (batch, channels, height, width) = self.dilation[0], x.shape
        x = F.pad(x.permute(0, 2, 3, 1), (0, 0, 0, -width % d, 0, -height % d))  # (B, H, W, C)
        h, w = x.shape[1] // d, x.shape[2] // d
        grids = x.reshape(batch, h, d, w, d, channels).permute(0, 2, 4, 1, 3, 5)
        grids = grids.reshape(-1, h, w, channels).permute(0, 3, 1, 2)  # (B d d, C, h, w)
        y = F.conv2d(grids, self.weight, self.bias, 1, self.kernel_size[0] // 2, 1, self.groups)
        y = y.permute(0, 2, 3, 1).reshape(batch, d, d, h, w, -1).permute(0, 3, 1, 4, 2, 5)
        y = y.reshape(batch, h * d, w * d, -1)
        return F.pad(y, (0, 0, 0, width - w * d, 0, height - h * d)).permute(0, 3, 1, 2)


class FastPReLU(nn.PReLU):
    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or x.ndim != 4:
            return super().forward(x)
        positive = x.relu()
        return positive + (x - positive) * self.weight.to(x.dtype)[:, None, None]


class FastConvNeXtBlock(nn.Module):
    """timm's block (Liu et al., 2022): a 7 x 7 filter per channel, then an MLP per pixel."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.conv_dw, self.norm, self.mlp = block.conv_dw, block.norm, block.mlp
        self.gamma, self.drop_path = block.gamma, block.drop_path

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.mlp.fc1(self.norm(self.conv_dw(x)))
        # torch's vectorised GELU needs the axes in memory order, which is channels-last.
        hidden = F.gelu(hidden.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        residual = self.drop_path(self.mlp.fc2(hidden))
        return x.addcmul(residual, self.gamma.to(x.dtype)[:, None, None])


class Float32LayerNorm2d(nn.Module):
    """Layer norm over a few channels takes twice as long in bf16 as in fp32."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.weight, self.bias, self.eps = norm.weight, norm.bias, norm.eps

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.permute(0, 2, 3, 1).float()
        pixels = F.layer_norm(pixels, self.weight.shape, self.weight, self.bias, self.eps)
        return pixels.to(x.dtype).permute(0, 3, 1, 2)


def optimize_for_cpu(model: nn.Module) -> None:
    """Replace, in place, every layer that has a counterpart in this file."""
    for name, layer in model.named_children():
        optimize_for_cpu(layer)
        if type(layer) is nn.Conv2d and _is_dilated(layer):
            layer.__class__ = DilatedConv2d
        elif type(layer) is nn.PReLU:
            layer.__class__ = FastPReLU
        elif "timm" in sys.modules:  # otherwise it has none of timm's layers
            setattr(model, name, _optimize_timm_layer(layer))


def _is_dilated(conv: nn.Conv2d) -> bool:
    """Return whether it is a square, size-preserving convolution of dilation 2 or more."""
    kernel, d = conv.kernel_size[0], conv.dilation[0]
    geometry = (conv.kernel_size, conv.dilation, conv.stride, conv.padding_mode, kernel % 2)
    return (
        d >= 2
        and geometry == ((kernel, kernel), (d, d), (1, 1), "zeros", 1)
        and conv.padding in ("same", (d * (kernel // 2),) * 2)
    )


def _optimize_timm_layer(layer: Any) -> nn.Module:
    from timm.layers import GELU, LayerNorm2d, Mlp
    from timm.models.convnext import ConvNeXtBlock

    if type(layer) is LayerNorm2d and len(layer.weight) < 64:
        return Float32LayerNorm2d(layer)
    if type(layer) is ConvNeXtBlock and layer.use_conv_mlp and layer.gamma is not None:
        is_plain = type(layer.mlp) is Mlp and isinstance(layer.mlp.act, GELU | nn.GELU)
        if is_plain and isinstance(layer.shortcut, nn.Identity):
            return FastConvNeXtBlock(layer)
    return layer
