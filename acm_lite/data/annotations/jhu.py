"""JHU-CROWD++: a text file for each image, with rows `x y width height occlusion blur`."""

from acm_lite.data.annotations.record import Annotation, Shape
from acm_lite.data.annotations.text import NumericRow


def matches(rows: list[NumericRow]) -> bool:
    return _is_head(rows[0].values)


def parse(source: str, rows: list[NumericRow]) -> list[Annotation]:
    for line_number, values in rows:
        if not _is_head(values):
            raise ValueError(f"line {line_number}: expected x y w h occlusion blur, got {values}")
    centers = [value for row in rows for value in row.values[:2]]
    shape = Shape("point", "head", centers, "line", [row.line_number for row in rows])
    return [Annotation(source, [shape], frame="stored")]


def _is_head(values: list[float]) -> bool:
    return len(values) == 6 and all(level in (0, 1, 2, 3) for level in values[4:])
