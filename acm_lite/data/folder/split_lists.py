"""Files that assign images to splits: train.txt with a name per line, or a table: splits.csv."""

import csv
import re

from acm_lite.data.annotations.rows import count_numbers
from acm_lite.data.annotations.text import read_text
from acm_lite.data.annotations.vocabulary import split_words
from acm_lite.data.folder.listing import File
from acm_lite.data.folder.splits import parse_split

NWPU_ROW = re.compile(r"(\d+)(?: \d){2}")  # an image's id, its luminance and its scene level
HEADER_ROW = re.compile(r"\W*(image|img|file|name|path|id)[^.\d]*", re.IGNORECASE)


def mentions_splits(file: File) -> bool:
    words = split_words(file.stem)
    return bool(parse_split(file.stem, exact=False)) or "split" in words or "splits" in words


def read_split_list(file: File) -> list[tuple[str, str]] | None:
    """Return (image name, split) pairs, or None if `file` is something else, such as points."""
    lines = [line.strip() for line in read_text(file.path).splitlines() if line.strip()]
    header = lines.pop(0) if lines and HEADER_ROW.fullmatch(lines[0]) else ""
    if "x" in split_words(header):
        return None
    pairs = []
    for line in lines:
        if match := NWPU_ROW.fullmatch(line):
            line = match[1]
        if count_numbers(re.sub(r"^\w+", "", line)) >= 2:  # the name itself may be a number
            return None
        name, *cells = next(csv.reader([line], skipinitialspace=True))
        split = next(filter(None, map(parse_split, cells)), parse_split(file.stem, exact=False))
        if split is None:
            return None
        pairs.append((name, split))
    return pairs or None
