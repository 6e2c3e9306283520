"""A delimited text file -> its header and data rows."""

import csv
import io
import re
from dataclasses import dataclass, replace
from functools import lru_cache

from acm_lite.data.annotations import makesense
from acm_lite.data.annotations.columns import (
    PHYSICAL_UNITS,
    PIXEL_WORDS,
    RELATIVE_UNITS,
    Header,
    parse_header,
)
from acm_lite.data.annotations.record import UnknownFormatError
from acm_lite.data.annotations.vocabulary import split_words
from acm_lite.data.images import IMAGE_SUFFIXES

DELIMITERS = "\t;,| "  # in order of precedence: a comma or a space may be part of a cell
MAX_PREAMBLE_LINES = 50
COMMENT = re.compile(r"\s*(#(\s|$)|sep=|```)")  # but #DIV/0! is a lost coordinate
NUMERIC_CELL = re.compile(r"[-+]?[.,]?\d[\d.,eE+-]*")
IMAGE_SIZE = re.compile(r"(\d+)\s*[x\u00d7]\s*(\d+)")
STATED_SIZES = (
    re.compile(rf"(?:size|resolution|image)\b.*?\b{IMAGE_SIZE.pattern}", re.IGNORECASE),
    re.compile(r"width\W+(\d+).*?height\W+(\d+)", re.IGNORECASE | re.DOTALL),
)


@dataclass(slots=True)
class Table:
    header: Header
    delimiter: str
    rows: list[list[str]]  # each as long as the header
    line_numbers: list[int]
    image_size: tuple[int, int] | None = None  # (height, width), if the preamble states it


def split_table(text: str) -> Table:
    stream = io.StringIO(text, newline=None)
    preamble: list[str] = []  # titles and comments
    header, delimiter = None, ","
    while len(preamble) < MAX_PREAMBLE_LINES and (line := stream.readline()):
        delimiter = _sniff_delimiter(re.sub(r"\d+", "0", line.lstrip("# ").rstrip()))
        cells = _split_line(line, delimiter)
        is_comment = COMMENT.match(line)
        if not is_comment and (header := _parse_header_row(cells, delimiter)):
            preamble.append("")
            break
        if not is_comment and (header := _infer_header(_trim_cells(cells), preamble)):
            stream = io.StringIO(line + stream.read())
            break
        preamble.append(line)
    if header is None:
        if content := [line for line in preamble if line.strip() and not COMMENT.match(line)]:
            raise UnknownFormatError(
                f"expected a CSV file with columns named x and y, or only two columns of numbers, "
                f"got {content[0].strip()[:40]!r} on its first line"
            )
        header = _require_header(("x", "y"))
    if header.error:
        raise ValueError(header.error)
    table = Table(header, delimiter, [], [])
    if any(preamble):
        _apply_preamble(table, "".join(preamble))
    _read_rows(table, stream, len(preamble))
    return table


@lru_cache(maxsize=256)  # the caller replaces digits, so that lines of the same form share a result
def _sniff_delimiter(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff(line, DELIMITERS).delimiter
    except csv.Error:  # a single cell
        return ","


def _split_line(line: str, delimiter: str) -> tuple[str, ...]:
    reader = csv.reader([line.rstrip(" \n")], delimiter=delimiter, skipinitialspace=True)
    return tuple(cell.strip() for cell in next(reader))


def _trim_cells(cells: tuple[str, ...]) -> tuple[str, ...]:
    while cells and not cells[-1]:
        cells = cells[:-1]
    return cells


def count_numbers(text: str) -> int:
    """Return the number of numeric cells in `text`, whatever its delimiter."""
    return sum(bool(NUMERIC_CELL.fullmatch(cell)) for cell in re.split(r'[\s,;|"]+', text))


def _require_header(names: tuple[str, ...]) -> Header:
    header = parse_header(names)
    assert header is not None
    return header


def _parse_header_row(cells: tuple[str, ...], delimiter: str) -> Header | None:
    names = _trim_cells(cells)
    if names in (("0", "1"), ("", "0", "1")):  # pandas names the columns of an array by index
        cells = (*names[:-2], "x", "y")
    elif names == makesense.SHORT_BOX_COLUMNS:
        cells = makesense.BOX_COLUMNS
    header = parse_header(cells)
    # A sentence such as "x and y in pixels" is not a space-delimited header.
    return None if header and delimiter == " " and len(header.indices) < len(cells) else header


def _infer_header(cells: tuple[str, ...], preamble: list[str]) -> Header | None:
    """Return the header of a table whose first data row is `cells`, and which has no header row."""
    titles = [line for line in preamble if line.strip() and not COMMENT.match(line)]
    if any(count_numbers(line) >= 2 for line in titles):  # a data row of another form, not a title
        return None
    if columns := makesense.infer_columns(cells):
        return _require_header(columns)
    if sum(bool(NUMERIC_CELL.fullmatch(cell)) for cell in cells) < 2:
        return None
    for line in reversed(preamble):  # numpy.savetxt writes the header as a comment
        names = tuple(re.split(r"\s*[\t;,|]\s*|\s+(?![(\[])", line.split(":")[-1].strip("# \n")))
        if len(names) == len(cells) and (header := parse_header(names)):
            return header
    if titles:  # one may be a header with other names, such as u, v
        return None
    axes = [w for w in split_words("".join(preamble)) if w in ("x", "y", "yx", "row", "rows")]
    columns = ("y", "x") if axes and axes[0] != "x" else ("x", "y")
    if len(cells) == 3 and cells[0].lower().endswith(IMAGE_SUFFIXES):
        columns = ("image", *columns)
    return _require_header(columns) if len(cells) == len(columns) else None


def _apply_preamble(table: Table, preamble: str) -> None:
    """Honour or refuse a unit, an origin or an image size that is stated above the table."""
    words = set(split_words(preamble))
    if "origin" in words and words & {"bottom", "lower", "center", "centre"}:
        raise ValueError("expected the origin at the top left, but the table states another")
    units = words & ((PHYSICAL_UNITS - {"m", "pt"}) | RELATIVE_UNITS.keys())
    if units and table.header.unit == "unstated" and not words & PIXEL_WORDS:
        raise ValueError(
            f"the lines above the table state the unit {min(units)}: convert to pixels, or name "
            f"the columns `x (px)`, `x (%)` or `x (fraction)`, and y alike"
        )
    if words & PIXEL_WORDS and not units and table.header.unit == "unstated":
        table.header = replace(table.header, unit="pixel")
    if match := next(filter(None, (pattern.search(preamble) for pattern in STATED_SIZES)), None):
        table.image_size = int(match[2]), int(match[1])


def _read_rows(table: Table, stream: io.StringIO, line_offset: int) -> None:
    header, column_count = table.header, len(table.header.names)
    x_index, y_index = (header.indices[role] for role in header.position_roles)
    reader = csv.reader(stream, delimiter=table.delimiter, skipinitialspace=True, strict=True)
    line_number = line_offset
    try:
        for row in reader:
            first_line_number, line_number = line_number + 1, line_offset + reader.line_num
            if line_number > first_line_number:
                _check_multiline_row(row, table, first_line_number)
            if len(row) != column_count or not row[x_index][:1].isdigit():
                row += [""] * (column_count - len(row))
                if _is_irrelevant_row(row, header, (row[x_index], row[y_index])):
                    continue
                if any(cell.strip() for cell in row[column_count:]):
                    raise ValueError(
                        f"line {line_number}: expected {column_count} cells, got {len(row)}: name "
                        f"every column and, with decimal commas, separate them by semicolons"
                    )
                del row[column_count:]
            table.rows.append(row)
            table.line_numbers.append(first_line_number)
    except csv.Error as error:
        raise ValueError(
            f"line {line_number + 1}: a quote is unclosed or misplaced ({error})"
        ) from error


def _is_irrelevant_row(row: list[str], header: Header, position: tuple[str, str]) -> bool:
    """Return whether `row` is blank, a comment, a repeated header, or a row of pixel units."""
    cells = tuple(cell.strip() for cell in row)
    if not any(cells) or cells[: len(header.names)] == header.names:
        return True
    if COMMENT.match(cells[0]):
        return not all(NUMERIC_CELL.fullmatch(cell.strip()) for cell in position)
    return all(cell.strip("()[] ").lower() in PIXEL_WORDS for cell in position)


def _check_multiline_row(row: list[str], table: Table, line_number: int) -> None:
    """Two stray quotes are valid CSV, but they turn the rows between them into one cell."""
    for cell in row:
        if any(
            table.delimiter in line and count_numbers(line) >= 2 for line in cell.split("\n")[1:]
        ):
            raise ValueError(f"line {line_number}: an unclosed quote encloses the following rows")
