"""ACM-CNN (Zou et al., 2019): a shallow network everywhere, a deep one where the crowd is dense."""

from functools import partial

import torch
from torch import Tensor

from acm_lite.attention import attention_windows, window_mask
from acm_lite.devices import full_precision
from acm_lite.models.config import ModelConfig, Preprocessing
from acm_lite.models.density_model import DensityModel, ModelOutput
from acm_lite.models.layers import Network
from acm_lite.models.smooth import SmoothNetwork
from acm_lite.models.tiling import Box, merge_boxes, predict_boxes, predict_tiled


class ACM(DensityModel):
    def __init__(
        self,
        name: str,
        config: ModelConfig,
        preprocessing: Preprocessing,
        coarse: Network,
        fine: Network,
    ) -> None:
        super().__init__(name, config, preprocessing)
        if coarse.stride != fine.stride:
            raise ValueError(f"expected networks of one stride, got {coarse.stride}, {fine.stride}")
        self.coarse, self.fine, self.stride = coarse, fine, fine.stride
        self.smooth = SmoothNetwork() if config.smooth else None

    def maps(self, images: Tensor, everywhere: bool = False) -> ModelOutput:
        config = self.config
        coarse = self.run_network(self.coarse, images)
        windows = attention_windows(coarse, config.n or 0, config.size, config.rule)
        if everywhere:
            fine = self.run_network(self.fine, images)
        elif config.blank:
            attended = window_mask(windows * self.stride, images.shape[2:])[:, None]
            fine = self.run_network(self.fine, images * attended)
        else:
            fine = torch.cat(list(map(self._run_windows, images, windows)))
            fine = fine * window_mask(windows, coarse.shape[2:])[:, None]
        return self.merge(coarse, fine, windows)

    def merge(self, coarse: Tensor, fine: Tensor, windows: Tensor) -> ModelOutput:
        """Return Mb, which is F inside the windows and C0 outside them, and Ma = smooth(Mb)."""
        mask = window_mask(windows, coarse.shape[2:])[:, None]
        merged = torch.where(mask, fine, coarse)
        with full_precision(merged.device):
            final = merged if self.smooth is None else predict_tiled(self.smooth, merged)
        return ModelOutput(final, coarse, windows, mask, fine, merged)

    def measure_fine_fraction(self, windows: Tensor, height: int, width: int) -> float:
        """Return the fraction of an image that the fine network reads for (N, 4) windows."""
        boxes, expand = self._plan_boxes(windows, height, width)
        return sum(expand(box).area for box in boxes) / (height * width)

    def _run_windows(self, image: Tensor, windows: Tensor) -> Tensor:
        """Run the fine network on one image's windows alone, each with a margin of context."""
        boxes, expand = self._plan_boxes(windows, *image.shape[1:])
        run_fine = partial(self.run_network, self.fine)
        return predict_boxes(run_fine, image[None], boxes, expand, self.stride)

    def _plan_boxes(
        self, windows: Tensor, height: int, width: int
    ) -> tuple[list[Box], partial[Box]]:
        margin, multiple = self.fine.margin, self.fine.multiple
        expand = partial(Box.expand, margin=margin, multiple=multiple, height=height, width=width)
        boxes = merge_boxes((Box(*window) for window in (windows * self.stride).tolist()), expand)
        if sum(expand(box).area for box in boxes) > height * width:  # margins outweigh the saving
            boxes = [Box(0, 0, height, width)]
        return boxes, expand
