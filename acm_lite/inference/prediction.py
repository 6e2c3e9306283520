"""The result for one image."""

from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from math import ceil
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from acm_lite.data.images import as_image
from acm_lite.density import sum_blocks
from acm_lite.drawing import format_count, overlay
from acm_lite.localization import find_points


@dataclass(repr=False, eq=False)
class Prediction:
    """A count, with its density map and its points, which are computed when they are first read."""

    image: Tensor | Path  # to draw on
    shape: tuple[int, int]  # the image's height and width
    cells: Tensor  # the model's own map
    extent: tuple[int, int]  # of the cells in the image's pixels: the last can overhang its edge
    windows: Tensor | None  # (n, 4): top, left, bottom, right, in the image's pixels
    region: Tensor | None  # bool (H, W)
    scale: float  # the finest scale at which the model was given the image
    path: Path | None = None

    @cached_property
    def count(self) -> float:
        """The number of people, inside the region if there is one."""
        return float((self.cells if self.region is None else self._get_density()).sum())

    @cached_property
    def density(self) -> Tensor:
        """People per pixel: a float32 (H, W) tensor that sums to `count`."""
        return self._upsample_cells()

    @cached_property
    def points(self) -> Tensor:
        """One x, y per person in the image's pixels: float32 (n, 2), where n = round(count)."""
        density, side = self._get_density(), ceil(2 / self.scale)
        blocks = sum_blocks(density, side)
        points = find_points(blocks, max(0, round(self.count))) * side
        points = points.minimum(torch.tensor(self.shape[::-1]) - 0.5)
        if self.region is not None:  # a block on the boundary can have its centre outside
            is_outside = ~self.region[points[:, 1].long(), points[:, 0].long()]
            for index in is_outside.nonzero()[:, 0]:
                left, top = (points[index] // side * side).long().tolist()
                block = density[top : top + side, left : left + side]
                row, column = divmod(int(block.argmax()), block.shape[1])
                points[index] = torch.tensor([left + column, top + row]) + 0.5
        return points

    def overlay(self, longest: int | None = None) -> Image.Image:
        """Return the image with the map, the points, the attended windows and the count on it."""
        image, caption = as_image(self.image), format_count(self.count)
        return overlay(
            image, self.density, self.windows, points=self.points, caption=caption, longest=longest
        )

    def __repr__(self) -> str:
        return f"<Prediction: {format_count(self.count)}>"

    def _repr_jpeg_(self) -> bytes:
        file = BytesIO()
        self.overlay(longest=800).save(file, "JPEG", quality=90)
        return file.getvalue()

    def _get_density(self) -> Tensor:
        """Return `density` without caching it: a directory's maps would not fit in memory."""
        return vars(self)["density"] if "density" in vars(self) else self._upsample_cells()

    def _upsample_cells(self) -> Tensor:
        """Distribute each cell's people smoothly over its pixels, and keep those in the region."""
        pixels = F.interpolate(self.cells[None, None], self.extent, mode="bilinear", antialias=True)
        density = pixels[0, 0, : self.shape[0], : self.shape[1]].contiguous()
        # Interpolation preserves values, not sums. Adding the remainder in proportion to the
        # magnitudes is stable even for a user's map, whose positive and negative cells can cancel.
        density *= self.cells.numel() / pixels.numel()
        if magnitude := density.abs().sum():
            density.add_(density.abs(), alpha=float((self.cells.sum() - density.sum()) / magnitude))
        return density if self.region is None else density.masked_fill_(~self.region, 0)
