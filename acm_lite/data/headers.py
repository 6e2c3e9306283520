"""The size and orientation of many image files, without decoding them."""

import struct
from typing import NamedTuple

from acm_lite.data.image_decoding import get_orientation, get_upright_size, open_image
from acm_lite.data.pixels import MAX_PIXELS

HEADER_BYTES = 4096
JPEG_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
JPEG_METADATA_MARKER = 0xE1  # EXIF and XMP
JPEG_SCAN_MARKER = 0xDA


class ImageHeader(NamedTuple):
    size: tuple[int, int]  # (height, width), as displayed
    orientation: int  # 1 to 8, as `read_image` applies it


def read_image_header(path: str) -> ImageHeader:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the time)
        data = file.read(HEADER_BYTES)
    # Pillow takes several times as long, which would dominate the time to open a dataset.
    size = _parse_plain_jpeg(data) or _parse_plain_png(data)
    if size and 0 < size[0] * size[1] <= MAX_PIXELS:
        return ImageHeader(size, 1)
    with open_image(path) as image:
        return ImageHeader(get_upright_size(image), get_orientation(image))


def _parse_plain_jpeg(data: bytes) -> tuple[int, int] | None:
    """Return the size of a JPEG that has no metadata, and so no orientation."""
    offset, size = 2, None
    while data[:2] == b"\xff\xd8" and offset + 9 <= len(data) and data[offset] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">xBHBHH", data, offset)
        if marker == JPEG_SCAN_MARKER:
            return size
        if marker == JPEG_METADATA_MARKER:
            break
        if marker in JPEG_FRAME_MARKERS:
            size = height, width
        offset += 2 + length
    return None


def _parse_plain_png(data: bytes) -> tuple[int, int] | None:
    """Return the size of a PNG whose pixel data follows its IHDR chunk directly."""
    if data[:8] != b"\x89PNG\r\n\x1a\n" or data[37:41] != b"IDAT":
        return None
    width, height = struct.unpack_from(">II", data, 16)
    return height, width
