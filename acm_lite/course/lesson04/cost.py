"""The arithmetic cost of count attention."""

from collections.abc import Sequence

from torch import Tensor

from acm_lite.course.acm_cnn import measure_flops
from acm_lite.models import ACM, DensityModel, PyramidModel
from acm_lite.models.pyramid import BLOCK, MARGIN
from acm_lite.models.tiling import Box


class AttentionCost:
    """FLOPs per image pixel: `coarse` and `fine` for a whole image, and a total for any windows."""

    def __init__(self, model: DensityModel) -> None:
        self.model = model
        if isinstance(model, ACM):
            self.coarse, self.fine = measure_flops(model.coarse), measure_flops(model.fine)
        elif isinstance(model, PyramidModel):  # its coarse map is one network's, at half size
            self.fine = measure_flops(model.network)
            self.coarse = self.fine / 4
        else:
            raise ValueError(f"expected weights with a coarse and a fine map, got {model.name!r}")

    def measure_fine_fraction(self, windows: Tensor, shape: Sequence[int]) -> float:
        """Return the fraction of an image that the fine network reads for windows in pixels."""
        height, width = shape
        if isinstance(self.model, ACM):
            return self.model.measure_fine_fraction(windows // self.model.stride, height, width)
        boxes = {Box(*window) for window in windows.tolist()}
        return sum(box.expand(MARGIN, BLOCK, height, width).area for box in boxes) / height / width

    def measure_total(self, windows: Tensor, shape: Sequence[int]) -> float:
        return self.coarse + self.fine * self.measure_fine_fraction(windows, shape)
