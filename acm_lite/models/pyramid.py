"""Count attention over an image pyramid: a finer scale is read only where it lowers the error."""

from functools import partial
from math import ceil

import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.attention import attention_windows, cover_mask, window_mask
from acm_lite.density import sum_blocks
from acm_lite.models.density_model import DensityModel, ModelOutput, PlainModel
from acm_lite.models.tiling import Box, predict_boxes

BLOCK = 32  # attention selects blocks of this many pixels a side, at the finer scale
MARGIN = 32  # pixels of context around a window


def halve_images(images: Tensor) -> Tensor:
    """Return the next level of the pyramid: means of 2 x 2 pixels, as floats in [0, 1]."""
    # In strips, since a float copy of a 50-megapixel image would take 600 MB.
    strips = [images] if images.is_floating_point() else images.split(1024, dim=2)
    halved = torch.cat([F.avg_pool2d(strip.float(), 2, ceil_mode=True) for strip in strips], dim=2)
    return halved / 255 if images.dtype == torch.uint8 else halved


def upsample_level(maps: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return a level's maps on the cells of the next finer level, with their sums unchanged."""
    return F.interpolate(maps / 4, scale_factor=2, mode="bilinear")[..., : shape[0], : shape[1]]


def select_blocks(gain: Tensor, stride: int, threshold: float) -> Tensor:
    """Return a bool per block: whether the gain around it is above `threshold` people a block."""
    blocks = sum_blocks(gain, BLOCK // stride)
    return F.avg_pool2d(blocks, 3, stride=1, padding=1, count_include_pad=False) > threshold


def refine_level(
    model: DensityModel,
    images: Tensor,
    coarser: Tensor,
    everywhere: bool = False,
    n: int | None = None,
) -> ModelOutput:
    """Improve `coarser`, the density and gain of the half-size images, by reading `images`.

    They are read where the gain is above the model's threshold or, given `n`, in ACM-CNN's windows.
    """
    config, stride = model.config, model.stride
    height, width = images.shape[2:]
    shape = (ceil(height / stride), ceil(width / stride))
    coarse, coarse_gain = upsample_level(coarser, shape).split(1, dim=1)
    if n is None:
        blocks, cells = select_blocks(coarse_gain, stride, config.threshold), BLOCK // stride
        mask = F.interpolate(blocks.float(), scale_factor=cells)[..., : shape[0], : shape[1]] > 0
        windows = None
        # This waits for the device. Training and an exported graph read everything anyway.
        if not (model.training or torch.compiler.is_exporting()):
            windows = cells * cover_mask(blocks.any(dim=0)[0], MARGIN // BLOCK)
            windows = windows.minimum(torch.tensor(shape * 2)).expand(len(images), -1, -1)
    else:
        windows = attention_windows(coarse, n, config.size, config.rule)
        mask = window_mask(windows, shape)[:, None]

    everywhere = everywhere or model.training
    if config.blank and config.pyramid and not everywhere:
        pixels = F.interpolate(mask.float(), scale_factor=stride)[..., :height, :width] > 0
        maps = model.predict_level(images * pixels)
    elif everywhere or windows is None:
        maps = model.predict_level(images)
    else:
        boxes = dict.fromkeys(Box(*box) for box in (windows * stride).flatten(0, 1).tolist())
        expand = partial(Box.expand, margin=MARGIN, multiple=BLOCK, height=height, width=width)
        maps = predict_boxes(model.predict_level, images, boxes, expand, stride)
    fine, gain = maps[:, :1], maps[:, -1:]
    merged = torch.where(mask, fine, coarse)
    return ModelOutput(merged, coarse, windows, mask, fine, merged, coarse_gain, gain * mask)


class PyramidModel(PlainModel):
    """One network is both ACM-CNN's coarse network, at half size, and its fine one."""

    def predict_level(self, images: Tensor) -> Tensor:
        return self.run_network(self.network, images).expand(-1, 2, -1, -1)

    def maps(self, images: Tensor, everywhere: bool = False) -> ModelOutput:
        coarser = self.predict_level(halve_images(images))
        return refine_level(self, images, coarser, everywhere, self.config.n)

    def compute_attention_loss(self, output: ModelOutput, target: Tensor, roi: Tensor) -> Tensor:
        """Regress each block's gain on how much lower the fine map's count error really is."""
        maps = torch.cat([output.coarse, output.fine, output.coarse_gain, target], dim=1)  # type: ignore[list-item]
        coarse, fine, gain, truth = sum_blocks(maps * roi, BLOCK // self.stride).unbind(dim=1)
        true_gain = ((coarse - truth).abs() - (fine - truth).abs()).detach()
        # The threshold is crossed in sparse blocks, so dense ones must not dominate the loss.
        weight = 1 / (0.25 + coarse.detach().abs())
        return (weight * (gain - true_gain).square()).sum() / len(target)
