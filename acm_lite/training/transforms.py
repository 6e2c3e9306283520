"""Augmentation, on the training device. Random numbers come from the host, so nothing waits."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.devices import copy_to_device
from acm_lite.models.tiling import Box
from acm_lite.training.cache import TrainingImage

Random = np.random.Generator


class Patch(NamedTuple):
    pixels: Tensor  # float (3 or 4, H, W) from 0 to 255: see `TrainingImage`
    heads: np.ndarray  # (n, 3): x, y and sigma, in the patch's pixels


def crop_patch(image: TrainingImage, box: Box, device: torch.device) -> Patch:
    heads = image.heads - np.float32([box.left, box.top, 0])
    is_visible = _is_inside(heads, box.bottom - box.top, box.right - box.left)
    return Patch(copy_to_device(box.crop(image.pixels), device).float(), heads[is_visible])


def resize_patch(patch: Patch, height: int, width: int) -> Patch:
    """Resize the pixels, and with them the heads' coordinates and sigmas."""
    zoom_y, zoom_x = height / patch.pixels.shape[1], width / patch.pixels.shape[2]
    if zoom_x == zoom_y == 1:
        return patch
    pixels = F.interpolate(patch.pixels[None], (height, width), mode="bicubic", antialias=True)
    return Patch(pixels[0], patch.heads * np.float32([zoom_x, zoom_y, (zoom_x + zoom_y) / 2]))


def flip_patch(patch: Patch) -> Patch:
    """Mirror left to right. Pixel j covers [j, j + 1), so x becomes W - x, not W - 1 - x."""
    heads = patch.heads.copy()
    heads[:, 0] = patch.pixels.shape[2] - heads[:, 0]
    return Patch(patch.pixels.flip(2), heads)


def paste_patch(background: Patch, patch: Patch, top: int, left: int) -> Patch:
    """Return `background` with `patch` over it, which hides the heads that were there."""
    _, height, width = patch.pixels.shape
    pixels = background.pixels.clone()
    pixels[:3, top : top + height, left : left + width] = patch.pixels[:3]
    offset = np.float32([left, top, 0])
    is_hidden = _is_inside(background.heads - offset, height, width)
    return Patch(pixels, np.concatenate([background.heads[~is_hidden], patch.heads + offset]))


def jitter_colours(images: Tensor, rng: Random) -> Tensor:
    """Vary the contrast and brightness of images (B, 3, H, W), and turn 15% of them grey."""
    contrast, brightness, chance = _draw_uniform(images, rng, [0.8, 0.8, 0], [1.2, 1.2, 1])
    images = images.lerp(images.mean(dim=1, keepdim=True), (chance < 0.15).float())
    mean = images.mean(dim=(1, 2, 3), keepdim=True)
    return torch.addcmul(mean * (brightness - contrast), images, contrast).clamp_(0, 1)


def degrade_images(images: Tensor, rng: Random) -> Tensor:
    """Imitate other cameras: gamma, white balance, channel order, saturation, noise and JPEG."""
    log_gamma, saturation, noise, compression, grey_chance, swap_chance = _draw_uniform(
        images, rng, [-0.5, 0.3, 0, -0.5, 0, 0], [0.5, 1.5, 0.025, 1.2, 1, 1]
    )
    white_balance = torch.cat(_draw_uniform(images, rng, [0.85] * 3, [1.15] * 3), dim=1)
    images = images.flip(1).where(swap_chance < 0.15, images)
    images = white_balance * images.clamp(min=1e-4) ** log_gamma.exp()
    grey = images.mean(dim=1, keepdim=True)
    images = grey.lerp(images, saturation * (grey_chance > 0.25))
    noisy_grey = grey + noise * torch.randn_like(grey)
    return (images - grey + quantize_blocks(noisy_grey, compression.clamp(min=1e-3))).clamp_(0, 1)


def quantize_blocks(luma: Tensor, strength: Tensor) -> Tensor:
    """Round the DCT of each 8 x 8 block of (B, 1, H, W), as JPEG does. Strength 1 is quality 50."""
    count, _, height, width = luma.shape
    dct, steps = _get_jpeg_tables(luma.device)
    blocks = luma.reshape(count, height // 8, 8, width // 8, 8).transpose(2, 3)
    steps = steps * strength[..., None]
    blocks = dct.T @ ((dct @ blocks @ dct.T / steps).round() * steps) @ dct
    return blocks.transpose(2, 3).reshape(luma.shape)


@cache
def _get_jpeg_tables(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the orthonormal DCT matrix, and quantization steps that grow with the frequency."""
    index = torch.arange(8.0)
    dct = F.normalize(torch.cos(torch.pi / 8 * index[:, None] * (index + 0.5)), dim=1)
    steps = (12 + 7 * (index[:, None] + index)) / 255
    return copy_to_device(dct, device), copy_to_device(steps, device)


def _is_inside(heads: np.ndarray, height: int, width: int) -> np.ndarray:
    return ((heads[:, :2] >= 0) & (heads[:, :2] < (width, height))).all(axis=1)


def _draw_uniform(images: Tensor, rng: Random, low: list, high: list) -> tuple[Tensor, ...]:
    """Return, for each pair of bounds, a tensor (B, 1, 1, 1) of one random value per image."""
    values = rng.uniform(low, high, (len(images), len(low))).astype(np.float32)
    return copy_to_device(values, images.device)[..., None, None].split(1, dim=1)
