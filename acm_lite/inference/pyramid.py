"""The scales at which a model reads an image. Networks know heads of about 4 to 80 pixels."""

from dataclasses import dataclass
from math import inf

import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.data.images import LARGE, MAX_PIXELS
from acm_lite.devices import mixed_precision, release_free_memory, variable_shapes
from acm_lite.models import DensityModel, ModelOutput
from acm_lite.models.pyramid import halve_images, refine_level, select_blocks


@dataclass
class ScaledOutput:
    """A model's maps of an image that was resized by `scale`."""

    scale: float
    cell_size: tuple[float, float]  # a cell's height and width in the original image's pixels
    output: ModelOutput


def predict_at_scale(model: DensityModel, image: Tensor, scale: float) -> ScaledOutput:
    """Run the model on a (3, H, W) image whose sides are multiplied by `scale`."""
    _, height, width = image.shape
    if not 0 < scale < inf or scale**2 * height * width > MAX_PIXELS:
        raise ValueError(
            f"expected a scale above 0 that gives at most {MAX_PIXELS // 10**6} megapixels, got "
            f"{scale} for an image of {width} x {height}"
        )
    shape = (max(1, round(height * scale)), max(1, round(width * scale)))
    if shape != (height, width):
        image = F.interpolate(image[None], shape, mode="bicubic", antialias=True)[0]
    cell_size = (model.stride * height / shape[0], model.stride * width / shape[1])
    return ScaledOutput(scale, cell_size, model.predict(image))


@torch.no_grad()
def predict_pyramid(model: DensityModel, image: Tensor) -> ScaledOutput:
    """Halve a large image to a familiar size, then read finer levels where attention selects."""
    levels = [image[None].to(model.device)]
    while levels[-1].shape[2:].numel() > LARGE:
        levels.append(halve_images(levels[-1]))
    output = model.predict(levels.pop()[0])
    with mixed_precision(model.device), variable_shapes():
        while levels:
            gain = output.final if output.gain is None else output.gain
            if not select_blocks(gain, 2 * model.stride, model.config.threshold).any():
                break
            release_free_memory()
            output = refine_level(model, levels.pop(), torch.cat([output.final, gain], dim=1))
    cell_side = model.stride * 2 ** len(levels)
    return ScaledOutput(1 / 2 ** len(levels), (cell_side, cell_side), output)
