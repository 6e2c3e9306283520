"""Decoding of text files, and parsing of the numbers in them."""

import codecs
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

EMPTY_FILES = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
# 1,234 has a thousands separator in English and a decimal separator in French.
AMBIGUOUS_NUMBER = re.compile(r"(?<![\d.,])[1-9]\d?[.,]\d{3}(?![\d.,eE])")


class NumericRow(NamedTuple):
    line_number: int
    values: list[float]


class CellError(ValueError):
    """`index` is the position of the invalid cell among those passed to `parse_numbers`."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def read_text(path: str) -> str:
    from bs4.dammit import UnicodeDammit  # slow to import, and only annotation files need it

    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the time)
        data = file.read()
    if data in EMPTY_FILES:  # which the decoder would report as a failure
        return ""
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def parse_numeric_rows(text: str) -> list[NumericRow]:
    """Parse lines of whitespace-separated numbers. Blank lines and # comments are skipped."""
    rows = []
    for line_number, line in enumerate(text.splitlines(), start=1):
        if (cells := line.split()) and cells[0] != "#":
            try:
                rows.append(NumericRow(line_number, list(map(float, cells))))
            except ValueError:
                raise ValueError(
                    f"line {line_number}: expected numbers, got {line[:40]!r}"
                ) from None
    return rows


def parse_numbers(cells: Sequence[str], delimiter: str) -> list[float]:
    """Parse all numeric cells of a table, which together determine its decimal separator."""
    joined = " ".join(cells)
    # float() alone would also accept nan, inf and 1_0.
    if not any(map(joined.__contains__, "nN_")) and (
        delimiter in ", " or not AMBIGUOUS_NUMBER.search(joined)
    ):
        try:
            return list(map(float, cells))
        except ValueError:
            pass
    cells = [unicodedata.normalize("NFKC", cell).strip() for cell in cells]
    separators = _find_decimal_separators(cells, delimiter)
    return [_parse_localized_number(cell, separators, index) for index, cell in enumerate(cells)]


def _find_decimal_separators(cells: Sequence[str], delimiter: str) -> set[str]:
    # 12,500 is too large for a coordinate, so it is ImageJ's three decimals.
    has_long_cell = any(len(cell) > 5 for cell in cells)
    evidence = [cell for cell in cells if not AMBIGUOUS_NUMBER.fullmatch(cell)]
    if not evidence and has_long_cell:
        evidence = list(cells)
    separators = {match[1] for cell in evidence if (match := re.search(r"([.,])\d*$", cell))}
    is_english = delimiter in ", " or (delimiter != ";" and has_long_cell)
    return separators or ({"."} if is_english and "," not in "".join(cells) else set())


def _parse_localized_number(cell: str, decimal_separators: set[str], index: int) -> float:
    text = re.sub(r"^(\d\d?)[\s'\u2019](?=\d{3}\b)", r"\1", cell).replace("\u2212", "-")  # 1 234
    if re.fullmatch(r"\d\d?(,\d{3}\.|\.\d{3},)\d+", text):  # 1,234.5 or 1.234,5
        text = re.sub("[.,]", "", text, count=1)
    elif AMBIGUOUS_NUMBER.fullmatch(text):
        if len(decimal_separators) != 1:
            raise CellError(
                index,
                f"{cell} could be thousands or decimals: save the table with decimal points and "
                f"no thousands separators",
            )
        if text[-4] not in decimal_separators:
            text = text[:-4] + text[-3:]
    if not NUMBER.fullmatch(text := text.replace(",", ".")):
        raise CellError(index, f"expected a number, got {cell[:40]!r}")
    return float(text)
