"""Running a convolutional network on parts of an image: tiles, and cropped windows."""

from collections.abc import Callable, Iterable
from itertools import combinations, product
from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

TILE = 1024  # an image of up to 2 * TILE**2 pixels is not tiled
OVERLAP = 128  # pixels of context around a tile, so that no seam shows

Predict = Callable[[Tensor], Tensor]


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def area(self) -> int:
        return (self.bottom - self.top) * (self.right - self.left)

    def crop(self, x: Tensor, stride: int = 1) -> Tensor:
        """Return this box's view of an image, or of a map with `stride` pixels per cell."""
        rows = slice(self.top // stride, ceil(self.bottom / stride))
        return x[..., rows, self.left // stride : ceil(self.right / stride)]

    def expand(self, margin: int, multiple: int, height: int, width: int) -> "Box":
        """Add a margin, aligned to the network's pooling grid and clipped to the image."""
        top, left = (max(0, (side - margin) // multiple * multiple) for side in self[:2])
        bottom, right = (ceil((side + margin) / multiple) * multiple for side in self[2:])
        return Box(top, left, min(bottom, height), min(right, width))

    def union(self, other: "Box") -> "Box":
        """Return the smallest box that contains both."""
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))


def merge_boxes(boxes: Iterable[Box], expand: Callable[[Box], Box]) -> list[Box]:
    """Replace two boxes by their union wherever, with margins, it has no more pixels."""
    boxes = list(boxes)
    for a, b in combinations(boxes, 2):
        if expand(a.union(b)).area <= expand(a).area + expand(b).area:
            return merge_boxes([a.union(b), *(c for c in boxes if c not in (a, b))], expand)
    return boxes


def predict_boxes(
    predict: Predict, x: Tensor, boxes: Iterable[Box], expand: Callable[[Box], Box], stride: int
) -> Tensor:
    """Return `predict`'s maps inside the boxes, each run with its margin, and zero elsewhere."""
    shape = [ceil(side / stride) for side in x.shape[2:]]
    result = None
    for box in boxes:
        outer = expand(box)
        inner = Box(*(side - origin for side, origin in zip(box, outer[:2] * 2, strict=True)))
        maps = inner.crop(predict(outer.crop(x)), stride)
        if result is None:
            result = maps.new_zeros(*maps.shape[:2], *shape)
        box.crop(result, stride).copy_(maps)
    return torch.zeros(len(x), 1, *shape, device=x.device) if result is None else result


def predict_tiled(predict: Predict, x: Tensor, stride: int = 1) -> Tensor:
    """Return `predict`'s maps of images of any size, in bounded memory."""
    height, width = x.shape[2:]
    if torch.compiler.is_exporting() or height * width <= 2 * TILE**2:
        return predict(x)
    tiles = [
        Box(top, left, min(top + TILE, height), min(left + TILE, width))
        for top, left in product(range(0, height, TILE), range(0, width, TILE))
    ]
    return predict_boxes(
        predict, x, tiles, lambda box: box.expand(OVERLAP, OVERLAP, height, width), stride
    )
