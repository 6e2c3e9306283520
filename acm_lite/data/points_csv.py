"""The plainest annotation format that the `folder` dataset reads: a header, then x,y per line."""

from collections.abc import Sequence


def encode_points_csv(
    points: Sequence[Sequence[float]], size: Sequence[int] | None = None
) -> bytes:
    """Return a CSV file's content, to a hundredth of a pixel. `size` is the image's (H, W)."""
    header = "x,y"
    # The reader suspects another unit if all points lie near the origin, unless the header has one.
    if size and len(points) >= 10 and all(x < size[1] / 4 and y < size[0] / 4 for x, y in points):
        header = "x (px),y (px)"
    return "".join([f"{header}\n", *(f"{x:z.2f},{y:z.2f}\n" for x, y in points)]).encode()
