"""An annotation's shapes -> head points and a region, in the pixels of the displayed image."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np

from acm_lite.data.annotations import Annotation
from acm_lite.data.annotations.record import Shape, compute_center
from acm_lite.data.folder.labels import LabelRoles, normalize_label
from acm_lite.data.folder.listing import File
from acm_lite.data.folder.settings import SETTINGS_NAME
from acm_lite.data.headers import ImageHeader
from acm_lite.data.images import read_orientation
from acm_lite.data.orientation import orient_points, orient_size
from acm_lite.density import STRAY

ASPECT_RATIO_TOLERANCE = 0.02
# A table in another unit has all its points near the origin. For each `Annotation.unit` that may
# not be pixels: (a number of points, the fraction of the image's sides that they must exceed).
MIN_EXTENTS = {"unstated": ((10, 0.1),), "imagej": ((1, 0.03), (3, 0.15), (10, 0.4))}


class Converter:
    """Converts the coordinates of one annotation, and refuses those that do not fit its image."""

    def __init__(self, annotation: Annotation, image: File, header: ImageHeader) -> None:
        self.annotation, self.image, self.displayed_size = annotation, image, header.size
        self.orientation = self._find_remaining_orientation(header.orientation)
        self.size = orient_size(header.size, self.orientation)  # as the tool showed the image
        stated_size = annotation.image_size
        if stated_size and not self._matches_stated_size(self.size):
            raise ValueError(
                f"{annotation.source} was made on an image of {stated_size[1]} x {stated_size[0]}, "
                f"but {image} is {self.size[1]} x {self.size[0]}: was it resized or rotated since?"
            )

    def convert_heads(self, roles: LabelRoles) -> np.ndarray:
        shapes = [shape for shape in self.annotation.shapes if shape.label in roles.people]
        if {shape.kind for shape in shapes} - {"point"}:
            shapes = self._replace_boxes(shapes)
        coordinates = list(chain.from_iterable([shape.coordinates for shape in shapes]))
        if coordinates:
            self._check_bounds(coordinates, shapes)
            self._check_unit(coordinates)
        return self.convert(coordinates)

    def convert_region(self, shapes: list[Shape]) -> np.ndarray:
        if len(shapes) > 1:
            raise self._make_error(shapes[1], "expected one roi for an image, got several")
        if shapes[0].kind not in ("polygon", "box"):
            raise self._make_error(
                shapes[0],
                f"expected the roi as a polygon, rectangle or ellipse, got a {shapes[0].kind}",
            )
        return self.convert(shapes[0].coordinates)

    def convert(self, coordinates: Sequence[float]) -> np.ndarray:
        points = np.array(coordinates, dtype=float).reshape(-1, 2)
        if self.annotation.unit == "fraction":
            points *= self.size[::-1]
            points.round(6, out=points)  # or 0.29 * 100 would be in pixel 28
        if self.orientation == 1:
            return points
        return orient_points(points, self.orientation, self.displayed_size)

    def _find_remaining_orientation(self, orientation: int) -> int:
        """Return the part of the image's orientation that the tool did not apply."""
        frame = self.annotation.frame
        if orientation == 1 or frame == "stored":
            return orientation
        if frame == "unknown":
            raise ValueError(
                f"{self.annotation.source}: {self.image} has the orientation {orientation}, which "
                f"the tool may or may not have applied: save it upright, and check its points. If "
                f"a table's X, Y refer to the upright image, name the columns x, y"
            )
        if self.annotation.image_size:  # it shows whether a quarter turn was applied
            sizes = self.displayed_size, orient_size(self.displayed_size, orientation)
            matches_displayed, matches_stored = map(self._matches_stated_size, sizes)
            if matches_displayed != matches_stored:
                return orientation if matches_stored else 1
        is_xmp_only = frame == "exif" and read_orientation(self.image.path, exif_only=True) == 1
        return orientation if is_xmp_only else 1

    def _matches_stated_size(self, size: tuple[int, int]) -> bool:
        height, width = self.annotation.image_size or size
        if self.annotation.unit == "fraction":  # these hold for a resized copy too
            return abs(width / height * size[0] / size[1] - 1) < ASPECT_RATIO_TOLERANCE
        return (height, width) == size

    def _make_error(self, shape: Shape, message: str, point_index: int = 0) -> ValueError:
        location = shape.describe(point_index)
        if self.annotation.image_name:
            location += f" of {self.annotation.image_name}"
        return ValueError(f"{self.annotation.source}, {location}: {message}")

    def _replace_boxes(self, shapes: list[Shape]) -> list[Shape]:
        """Return `shapes` with each box replaced by its centre."""
        for shape in shapes:
            if shape.kind not in ("point", "box"):
                raise self._make_error(
                    shape,
                    f"expected a person as a point or a box, got a {shape.kind}: replace it, "
                    f"label it roi, or list its label under ignore_labels in {SETTINGS_NAME}",
                )
        centers = [
            shape
            if shape.kind == "point"
            else Shape("point", shape.label, compute_center(shape.coordinates), *shape[3:])
            for shape in shapes
        ]
        if len({(shape.kind, shape.label) for shape in shapes}) > 1:
            self._check_double_marks(shapes, centers)
        return centers

    def _check_double_marks(self, shapes: list[Shape], centers: list[Shape]) -> None:
        """Refuse a head that is marked inside a box for the same person."""
        points: list[float] = []
        head_boxes, body_boxes = [], []
        for shape, center in zip(shapes, centers, strict=True):
            if shape.kind == "point":
                points += shape.coordinates
            elif {"head", "face"}.isdisjoint(normalize_label(shape.label)):
                body_boxes.append(shape)
            else:
                head_boxes.append((shape, center.coordinates))
        heads = points + [value for _, center in head_boxes for value in center]
        for boxes, marks in (([box for box, _ in head_boxes], points), (body_boxes, heads)):
            positions = np.reshape(marks, (-1, 2))
            for box in boxes:
                outline = np.reshape(box.coordinates, (-1, 2))
                if ((positions > outline.min(0)) & (positions < outline.max(0))).all(1).any():
                    raise self._make_error(
                        box,
                        f"this {box.label!r} box contains a head that is marked separately, so a "
                        f"person may count twice: delete one, or list a label under "
                        f"ignore_labels in {SETTINGS_NAME}",
                    )

    def _check_bounds(self, coordinates: list[float], shapes: list[Shape]) -> None:
        height, width = (1, 1) if self.annotation.unit == "fraction" else self.size
        if (
            math.isfinite(sum(coordinates))
            and min(coordinates) >= 0
            and max(coordinates[::2]) <= width
            and max(coordinates[1::2]) <= height
        ):
            return
        for shape in shapes:
            pairs = zip(shape.coordinates[::2], shape.coordinates[1::2], strict=True)
            for index, (x, y) in enumerate(pairs):
                x, y = x / width, y / height
                overshoot = max(-x, -y, x - 1, y - 1) if math.isfinite(x + y) else math.inf
                if overshoot <= 1e-9:
                    continue
                message = (
                    f"x={x * self.size[1]:g}, y={y * self.size[0]:g} is outside {self.image} "
                    f"({self.size[1]} wide, {self.size[0]} high)"
                )
                if overshoot > STRAY:
                    advice = "is it the right image, and is the order x, y?"
                    raise self._make_error(shape, f"{message}: {advice}", index)
                self.annotation.warnings.append(
                    f"{shape.describe(index)}: {message}, and was moved to its edge"
                )

    def _check_unit(self, coordinates: list[float]) -> None:
        if (limits := MIN_EXTENTS.get(self.annotation.unit)) is None:
            return
        height, width = self.size
        max_x, max_y = max(coordinates[::2]), max(coordinates[1::2])
        extent, point_count = max(max_x / width, max_y / height), len(coordinates) // 2
        is_fraction = max(max_x, max_y) <= 1
        is_percent = max(max_x, max_y) <= 100 and point_count >= 10 and extent < 0.25
        is_scaled = any(point_count >= count and extent < limit for count, limit in limits)
        if (is_fraction or is_percent or is_scaled) and not all(map(float.is_integer, coordinates)):
            raise ValueError(
                f"{self.annotation.source}: expected pixels, but every point is in the top left "
                f"corner of {self.image}: are they fractions, percent, or calibrated units such as "
                f"inches or millimetres (in ImageJ, remove the scale)? To state a table's unit, "
                f"name its columns `X (px)`, `x (%)` or `x (fraction)`, and y alike"
            )
