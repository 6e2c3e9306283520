"""A network together with its preprocessing, padding and tiling: from pixels to people."""

from dataclasses import dataclass
from functools import cache, partial
from math import ceil
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acm_lite.density import resize_density
from acm_lite.devices import copy_to_device, mixed_precision, select_memory_format, variable_shapes
from acm_lite.models.config import ModelConfig, Preprocessing
from acm_lite.models.layers import Network
from acm_lite.models.tiling import predict_tiled


@dataclass
class ModelOutput:
    """A model's maps, each (B, 1, H / stride, W / stride), in people per cell."""

    final: Tensor  # Ma. The rest exist only with count attention:
    coarse: Tensor | None = None  # C0
    windows: Tensor | None = None  # (B, N, 4): top, left, bottom, right, in cells
    mask: Tensor | None = None  # where F replaces C0
    fine: Tensor | None = None  # F
    merged: Tensor | None = None  # Mb
    # In a pyramid, the expected fall in count error from reading at twice the scale:
    coarse_gain: Tensor | None = None  # of C0, which selects the mask
    gain: Tensor | None = None  # of the final map


class DensityModel(nn.Module):
    """Takes RGB images (B, 3, H, W), uint8 or floats in [0, 1], of any size."""

    stride: int  # pixels per side of a cell in `maps`

    def __init__(self, name: str, config: ModelConfig, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.name, self.config, self.preprocessing = name, config, preprocessing
        self.info: dict[str, Any] = {}  # how the weights were trained, and their learning curve
        self.pretrained = False  # whether a backbone holds learned weights

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    def left_out(self, dataset: str) -> int | None:
        """Return the fold of a dataset that training left for the test, or None if it used none."""
        stage = self.info
        while stage:  # fine-tuning on another dataset does not undo training on this one
            if stage.get("dataset") == dataset:
                return stage["fold"]
            if dataset in stage.get("mix", {}):
                return 0
            stage = stage.get("started_from") or {}
        return None

    def maps(self, images: Tensor, everywhere: bool = False) -> ModelOutput:
        """With `everywhere`, F covers the whole image, to be supervised or shown there too."""
        raise NotImplementedError

    def compute_attention_loss(self, output: ModelOutput, target: Tensor, roi: Tensor) -> Tensor:
        """Return the loss that trains a learned attention. The papers' models have none."""
        return target.new_zeros(())

    def forward(self, images: Tensor) -> Tensor:
        """Return density maps (B, 1, H, W)."""
        height, width = images.shape[2:]
        return resize_density(self.maps(images).final, (height, width), self.stride)

    @torch.no_grad()
    def predict(self, image: Tensor, everywhere: bool = False) -> ModelOutput:
        """Return the maps of one image (3, H, W), in the fastest precision of the device."""
        with mixed_precision(self.device), variable_shapes():
            return self.maps(image[None].to(self.device), everywhere)

    def predict_level(self, images: Tensor) -> Tensor:
        """Return the density and the gain at one level of an image pyramid: (B, 2, h, w)."""
        # Without a learned gain, the densest regions are the ones to read at a finer scale.
        return self.maps(images).final.expand(-1, 2, -1, -1)

    def run_network(self, network: Network, images: Tensor) -> Tensor:
        """Return one network's maps of whole images. Channel 0 is the density."""
        return predict_tiled(partial(self._run_tile, network), images, self.stride)

    def _run_tile(self, network: Network, images: Tensor) -> Tensor:
        height, width = (ceil(side / self.stride) for side in images.shape[2:])
        scores = network(preprocess_images(images, self.preprocessing, network.multiple))
        return network.activate(scores, self.config.softplus)[..., :height, :width]


class PlainModel(DensityModel):
    """One network that reads the whole image."""

    def __init__(
        self, name: str, config: ModelConfig, preprocessing: Preprocessing, network: Network
    ) -> None:
        super().__init__(name, config, preprocessing)
        self.network, self.stride = network, network.stride

    def maps(self, images: Tensor, everywhere: bool = False) -> ModelOutput:
        return ModelOutput(self.run_network(self.network, images)[:, :1])


def preprocess_images(images: Tensor, preprocessing: Preprocessing, multiple: int = 1) -> Tensor:
    """Return images as a network takes them: normalised, and zero-padded to a multiple."""
    memory_format = select_memory_format(images.device)
    x = images.to(torch.float32, memory_format=memory_format, copy=True)
    if images.dtype == torch.uint8:
        x /= 255
    if preprocessing.grey:
        x = 0.299 * x[:, :1] + 0.587 * x[:, 1:2] + 0.114 * x[:, 2:]
    statistics = _get_statistics((*preprocessing.mean, *preprocessing.std), x.device)
    # As whole rows: broadcasting three numbers over channels-last pixels is six times slower.
    mean, std = statistics.expand(-1, -1, 1, x.shape[3]).contiguous(memory_format=memory_format)
    x.sub_(mean).div_(std)
    padding = (0, -x.shape[3] % multiple, 0, -x.shape[2] % multiple)
    if torch.compiler.is_exporting() or any(padding):  # an exported graph serves every size
        x = F.pad(x, padding)
    return x.contiguous(memory_format=memory_format)


@cache
def _get_statistics(mean_and_std: tuple[float, ...], device: torch.device) -> Tensor:
    return copy_to_device(mean_and_std, device).reshape(2, -1, 1, 1)
