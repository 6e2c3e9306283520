"""Points in the orientation that an annotation tool showed -> points in the displayed image."""

import numpy as np

from acm_lite.data.image_decoding import ORIENTATIONS

Size = tuple[int, int]  # height, width


def orient_size(size: Size, orientation: int) -> Size:
    """Apply or undo an EXIF orientation, 1 to 8."""
    transposed, _, _ = ORIENTATIONS[orientation]
    return (size[1], size[0]) if transposed else size


def orient_points(points: np.ndarray, orientation: int, displayed_size: Size) -> np.ndarray:
    """Map (n, 2) points from the stored pixels to the image that `read_image` returns."""
    transposed, row_step, column_step = ORIENTATIONS[orientation]
    points = points[:, ::-1] if transposed else points
    is_flipped = [column_step < 0, row_step < 0]
    return np.where(is_flipped, np.array(displayed_size[::-1], points.dtype) - points, points)
