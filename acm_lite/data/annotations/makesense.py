"""makesense.ai's CSV exports. That of points has no header, nor has an older one of boxes."""

from collections.abc import Sequence

from acm_lite.data.images import IMAGE_SUFFIXES

IMAGE_COLUMNS = ("image_name", "image_width", "image_height")
POINT_COLUMNS = ("label_name", "x (px)", "y (px)", *IMAGE_COLUMNS)
BOX_COLUMNS = ("label_name", "bbox_x", "bbox_y", "bbox_width", "bbox_height", *IMAGE_COLUMNS)
# The same columns as BOX_COLUMNS, so x and y are a box's top left vertex.
SHORT_BOX_COLUMNS = ("label_name", "x", "y", "width", "height", *IMAGE_COLUMNS)


def infer_columns(cells: Sequence[str]) -> tuple[str, ...] | None:
    """Return the column names of the export that has `cells` as a data row."""
    for columns in (POINT_COLUMNS, BOX_COLUMNS):
        if len(cells) == len(columns) and cells[-3].lower().endswith(IMAGE_SUFFIXES):
            return columns
    return None
