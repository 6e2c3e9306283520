"""Tables of points or boxes: from a spreadsheet, ImageJ, napari, pandas or makesense.ai."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from acm_lite.data.annotations.columns import PIXEL_WORDS, is_imagej_table
from acm_lite.data.annotations.record import (
    Annotation,
    Frame,
    Shape,
    make_centered_rectangle,
    make_rectangle,
    parse_image_size,
)
from acm_lite.data.annotations.rows import IMAGE_SIZE, Table, split_table
from acm_lite.data.annotations.text import CellError, parse_numbers
from acm_lite.data.annotations.vocabulary import is_region_label
from acm_lite.data.images import IMAGE_SUFFIXES

IMAGE_NAME = re.compile(  # ImageJ's Label column may continue after a colon
    rf"(.+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))(?::.*)?", re.IGNORECASE
)
SUMMARY = re.compile(r"\s*(totals?|sum|mean|average|sd|min|max):?\s*", re.IGNORECASE)
# Columns that change the meaning of a row unless they hold one of these neutral values.
NEUTRAL_VALUES = {
    "unit": {"", *PIXEL_WORDS},
    "angle": {"", "0", "0.0"},
    "shape": {"", "point", "points"},
    "scale": {"", "1", "1.0"},
    "excluded": {"", "0", "0.0", "false", "no"},
}


def parse(source: str, text: str) -> list[Annotation]:
    """Return an annotation for each image that the table names, or one if it names none."""
    table = split_table(text)
    if not table.rows:
        return [Annotation(source)]
    return list(_TableParser(source, table).parse_annotations())


class _TableParser:
    def __init__(self, source: str, table: Table) -> None:
        self.source, self.table, self.header = source, table, table.header
        self.columns = list(zip(*table.rows, strict=True))
        self.indices = dict(self.header.indices)
        self.is_imagej = is_imagej_table(self.header, table.rows[0])
        if self.is_imagej:  # these are measurements of the selection, and X, Y is its centroid
            for role in ("width", "height", "angle", "label", "count"):
                self.indices.pop(role, None)
        position_indices = [self.indices[role] for role in self.header.position_roles]
        # The distinct values of each column that is not a coordinate.
        self.values = {
            index: set(column)
            for index, column in enumerate(self.columns)
            if index not in position_indices
        }

    def parse_annotations(self) -> Iterator[Annotation]:
        self._check_summary_rows()
        for index, values in self.values.items():
            if not values.isdisjoint(("roi", "ROI")):  # a label column, whatever its name
                self.indices["class"] = index
        groups = self._group_rows()
        self._parse_numeric_columns()
        unit = "imagej" if self.is_imagej and self.header.unit == "unstated" else self.header.unit
        frame: Frame = "displayed"
        if self.is_imagej:
            frame = "stored"
        elif self.header.names[0] == "label_name":  # makesense.ai, which runs in a browser
            frame = "exif"
        elif self.header.names == ("X", "Y"):  # ImageJ's "Save XY Coordinates", or a spreadsheet
            frame = "unknown"
        for (name, subset), rows in groups.items():
            annotation = Annotation(self.source, [], name or None, None, subset, unit, frame)
            self._check_rows(rows)
            annotation.image_size = self._get_image_size(rows)
            annotation.shapes = list(self._build_shapes(rows))
            yield annotation

    def _make_error(self, row: int, message: str) -> ValueError:
        return ValueError(f"line {self.table.line_numbers[row]}: {message}")

    def _check_summary_rows(self) -> None:
        for index, values in self.values.items():
            column = self.columns[index]
            # A value that the first row has too is data: Max may be an annotator.
            if summaries := set(filter(SUMMARY.fullmatch, values)) - {column[0]}:
                row = min(map(column.index, summaries))
                raise self._make_error(
                    row, "expected a point, got a row of totals or means: delete it"
                )

    def _group_rows(self) -> dict[tuple[str, str | None], Sequence[int]]:
        """Return the rows with coordinates, by image name and subset."""
        by_value = (
            i for i, values in self.values.items() if any(map(IMAGE_NAME.fullmatch, values))
        )
        name_index = self.indices.get("image")
        if name_index is None or not any(map(IMAGE_NAME.fullmatch, self.values[name_index])):
            name_index = next(by_value, name_index)
        if self.indices.get("label") == name_index:
            self.indices.pop("label", None)
        if self.indices.get("page") == name_index:
            self.indices.pop("page", None)
        row_count = len(self.table.rows)
        subsets = self.columns[self.indices["subset"]] if "subset" in self.indices else None
        self.blank_rows: set[int] = set()
        if name_index is None:
            if subsets and len(set(subsets)) > 1:
                raise ValueError("expected one split for an image, or a column of image names")
            return {("", subsets[0] if subsets else None): range(row_count)}

        names = {
            value: match[1] if (match := IMAGE_NAME.fullmatch(value.strip())) else value.strip()
            for value in self.values[name_index]
        }
        xs, ys = (self.columns[self.indices[role]] for role in self.header.position_roles)
        if "" in xs:  # how a shared table states that an image has no people
            self.blank_rows = {row for row in range(row_count) if not xs[row] and not ys[row]}
        groups: dict[tuple[str, str | None], list[int]] = {}
        start = 0
        keys = zip(self.columns[name_index], subsets or [None] * row_count, strict=True)
        for (value, subset), run in groupby(keys):
            if not names[value]:
                column_name = self.header.names[name_index]
                raise self._make_error(start, f"expected an image's name under {column_name!r}")
            rows = range(start, start := start + len(list(run)))
            group = groups.setdefault((names[value], subset), [])
            group += (
                [row for row in rows if row not in self.blank_rows] if self.blank_rows else rows
            )
        return dict(groups)

    def _parse_numeric_columns(self) -> None:
        """Set `self.numbers`: a role -> its value in each row."""
        roles = list(self.header.position_roles)
        extents = [("width", "height")]
        if roles[0] != "x":
            extents += [("right", "bottom"), ("box_width", "box_height")]
        for pair in extents:
            if all(role in self.indices for role in pair):
                roles += pair
            elif any(role in self.indices for role in pair) and pair[0] != "width":
                raise ValueError(f"expected columns for both {' and '.join(pair)}, or neither")
        cells: list[str] = []
        for role in roles:
            column = self.columns[self.indices[role]]
            if self.blank_rows:
                column = tuple("0" if i in self.blank_rows else c for i, c in enumerate(column))
            cells += column
        row_count = len(self.table.rows)
        try:
            numbers = parse_numbers(cells, self.table.delimiter)
        except CellError as error:
            role_index, row = divmod(error.index, row_count)
            name = self.header.names[self.indices[roles[role_index]]]
            raise ValueError(
                f"line {self.table.line_numbers[row]}, column {name}: {error}"
            ) from None
        self.numbers = {
            r: numbers[i * row_count : (i + 1) * row_count] for i, r in enumerate(roles)
        }

    def _get_distinct(self, role: str, rows: Sequence[int]) -> set[str]:
        if role not in self.indices:
            return set()
        column = self.columns[self.indices[role]]
        return {cell.strip() for cell in set(map(column.__getitem__, rows))}

    def _check_rows(self, rows: Sequence[int]) -> None:
        """Refuse the columns that would make the number of rows a wrong count."""
        for role in self.indices.keys() & {"page", "annotator", "count", *NEUTRAL_VALUES}:
            values = {value.lower() for value in self._get_distinct(role, rows)}
            if role in NEUTRAL_VALUES:
                is_valid = values <= NEUTRAL_VALUES[role]
            elif role == "count":  # one for each row, the image's total, or a running total
                is_valid = values <= {"", "1", "1.0"} or str(len(rows)) in values
            else:
                is_valid = len(values) <= 1
            if not is_valid:
                raise self._make_error(
                    rows[0],
                    f"cannot use the column {self.header.names[self.indices[role]]!r}, which has "
                    f"{sorted(values)[:5]} for one image: apply it to the rows, and delete it",
                )

    def _has_size_columns(self, rows: Sequence[int]) -> bool:
        """Return whether the columns width and height hold the image's size, and not a box's."""
        if "width" not in self.numbers or "image_width" in self.indices or not rows:
            return False
        widths, heights = self.numbers["width"], self.numbers["height"]
        if self.header.position_roles[0] == "left":
            if "right" not in self.numbers:
                return "box_width" in self.numbers
            lefts, rights = self.numbers["left"], self.numbers["right"]
            return any(abs(rights[row] - lefts[row] - widths[row]) > 1 for row in rows)
        if len(sizes := {(widths[row], heights[row]) for row in rows}) > 1:
            return False
        ((width, height),) = sizes
        if self.header.unit == "fraction":
            return min(width, height) > self.header.side_length
        xs, ys = (self.numbers[role] for role in self.header.position_roles)
        return all(xs[row] <= 1.05 * width and ys[row] <= 1.05 * height for row in rows)

    def _get_image_size(self, rows: Sequence[int]) -> tuple[int, int] | None:
        if self._has_size_columns(rows):
            widths, heights = self._get_distinct("width", rows), self._get_distinct("height", rows)
        elif "image_size" in self.indices:
            sizes = [IMAGE_SIZE.search(cell) for cell in self._get_distinct("image_size", rows)]
            widths, heights = ({size[group] for size in sizes if size} for group in (1, 2))
        else:
            widths = self._get_distinct("image_width", rows) - {""}
            heights = self._get_distinct("image_height", rows) - {""}
        if not widths and not heights:
            return self.table.image_size
        try:
            width_values = set(parse_numbers(sorted(widths), self.table.delimiter))
            height_values = set(parse_numbers(sorted(heights), self.table.delimiter))
            (width,), (height,) = width_values, height_values
        except ValueError:
            raise self._make_error(
                rows[0], f"expected one image size, got {sorted(widths)} x {sorted(heights)}"
            ) from None
        return parse_image_size(height, width)

    def _build_shapes(self, rows: Sequence[int]) -> Iterator[Shape]:
        line_numbers, side_length = self.table.line_numbers, self.header.side_length
        xs, ys = (self.numbers[role] for role in self.header.position_roles)
        first_role = self.header.position_roles[0]
        size_roles = ("box_width", "box_height")
        if "box_width" not in self.numbers:
            size_roles = ("width", "height")
        has_sizes = size_roles[0] in self.numbers and (
            size_roles[0] == "box_width" or not self._has_size_columns(rows)
        )
        if rows and first_role in ("x", "column") and (has_sizes or "box_width" in self.indices):
            raise ValueError(
                "the rows are boxes, and x, y could be a corner or the centre: name these columns "
                "left, top or center_x, center_y"
            )
        if first_role == "x" and "right" in self.indices and "left" not in self.indices:
            raise ValueError("the rows are boxes: name the columns left, top, right, bottom")
        if first_role == "left" and not has_sizes and "right" not in self.numbers:
            raise ValueError(
                "expected columns for each box's width and height, or right and bottom"
            )

        for label, run in self._group_by_label(rows):
            if first_role == "left" or has_sizes:
                for row in run:
                    outline = self._build_box(row, xs[row], ys[row], size_roles)
                    outline = [value / side_length for value in outline]
                    yield Shape("box", label, outline, f"line {line_numbers[row]}")
                continue
            coordinates = [0.0] * (2 * len(run))
            coordinates[::2], coordinates[1::2] = _select(xs, run), _select(ys, run)
            if side_length != 1:
                coordinates = [value / side_length for value in coordinates]
            kind = "polygon" if label and is_region_label(label) else "point"
            yield Shape(kind, label, coordinates, "line", _select(line_numbers, run))

    def _build_box(self, row: int, x: float, y: float, size_roles: tuple[str, str]) -> list[float]:
        if self.header.position_roles[0] == "left" and "right" in self.numbers:
            return make_rectangle(x, y, self.numbers["right"][row], self.numbers["bottom"][row])
        width, height = (self.numbers[role][row] for role in size_roles)
        if self.header.position_roles[0] == "left":
            return make_rectangle(x, y, x + width, y + height)
        return make_centered_rectangle(x, y, width, height)

    def _group_by_label(self, rows: Sequence[int]) -> Iterator[tuple[str, Sequence[int]]]:
        role = "class" if "class" in self.indices else "label"
        if role not in self.indices:
            yield "", rows
            return
        for cell, run in groupby(rows, self.columns[self.indices[role]].__getitem__):
            label = cell.strip()
            if label.isdigit():  # in a label column, a number identifies the point
                label = f"class {label}" if role == "class" else ""
            yield label, list(run)


def _select[T](values: list[T], rows: Sequence[int]) -> list[T]:
    return values if len(rows) == len(values) else list(map(values.__getitem__, rows))
