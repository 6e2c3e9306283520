"""Image files and PIL images -> upright uint8 RGB arrays (H, W, 3)."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from itertools import product
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageSequence, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from acm_lite.data.pixels import MAX_PIXELS, check_pixel_count, convert_to_rgb

TAG = ExifTags.Base
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
JPEG_END_MARKER = b"\xff\xd9"
# EXIF orientation -> whether to transpose, then the row step and the column step.
ORIENTATIONS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


@contextmanager
def open_image(path: str | PathLike[str]) -> Iterator[Image.Image]:
    """Open an image without decoding it. Any failure is a one-line error that names `path`."""
    with Path(path).expanduser().open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about malformed metadata, and sizes that we refuse
        header = file.peek(12)[:12]
        heif_error = _register_heif_plugin() if header[8:] in HEIF_BRANDS else None
        try:
            with Image.open(file) as image:
                _seek_only_page(image)
                check_pixel_count(image.height, image.width)
                yield image
        except Image.DecompressionBombError as error:
            limit = f"{MAX_PIXELS // 10**6} megapixels"
            raise ValueError(f"{path}: expected at most {limit}: downscale the image") from error
        except UnidentifiedImageError as error:
            reason = heif_error or "expected a JPEG, PNG, WebP, TIFF or HEIC image"
            if header.startswith((b"II", b"MM")):
                reason = "a truncated TIFF, or an unsupported sample format: use 8- or 16-bit RGB"
            raise OSError(f"{path}: {reason}") from error
        except ValueError as error:
            raise ValueError(f"{path}: {_format_error(error)}") from error
        except Exception as error:  # each decoder raises its own exception types
            reason = _format_error(error)
            raise OSError(f"{path}: corrupt or truncated, so copy it again ({reason})") from error


def get_orientation(image: Image.Image, exif_only: bool = False) -> int:
    """Return the orientation, 1 to 8, from the EXIF tag or, unless `exif_only`, from XMP."""
    if not exif_only:
        # The base class's method, because a PNG's own decodes the whole image.
        tags: Any = Image.Image.getexif(image)
    elif isinstance(image, TiffImageFile):
        tags = image.tag_v2
    else:  # a blank image, because an opened JPEG has already merged its XMP into its EXIF
        blank = Image.new("1", (1, 1))
        blank.info = {key: value for key, value in image.info.items() if "xmp" not in str(key)}
        tags = blank.getexif()
    orientation = tags.get(TAG.Orientation)
    return int(orientation) if orientation in ORIENTATIONS else 1


def get_upright_size(image: Image.Image) -> tuple[int, int]:
    """Return the (height, width) of `decode_image(image)`."""
    # Pillow reports a TIFF's size with its orientation already applied.
    transposed = image.format != "TIFF" and ORIENTATIONS[get_orientation(image)][0]
    return image.size if transposed else (image.height, image.width)


def decode_image(image: Image.Image) -> np.ndarray:
    """Return the current frame of a PIL image as an upright uint8 array (H, W, 3)."""
    check_pixel_count(image.height, image.width)
    orientation = get_orientation(image)
    pixels = _decode_jpeg(image) if image.format in ("JPEG", "MPO") else _decode_16_bit(image)
    if pixels is None:
        pixels = _decode_with_pillow(image)
        if image.format == "TIFF":  # Pillow orients these as it decodes them
            orientation = 1
    return apply_orientation(convert_to_rgb(pixels), orientation)


def apply_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Return a uint8 array (H, W, 3) as an EXIF `orientation` says to display it."""
    if orientation == 1:
        return pixels
    transposed, row_step, column_step = ORIENTATIONS[orientation]
    view = (pixels.transpose(1, 0, 2) if transposed else pixels)[::row_step, ::column_step]
    upright = np.empty(view.shape, np.uint8)
    # Twice as fast as one copy: strips fit in the cache, and a channel has long inner loops.
    for left, channel in product(range(0, view.shape[1], 128), range(3)):
        upright[:, left : left + 128, channel] = view[:, left : left + 128, channel]
    return upright


@cache
def _register_heif_plugin() -> str | None:
    """Load the optional HEIF decoder. Return None, or a message that says why it is unavailable."""
    try:
        from pillow_heif import register_heif_opener

        register_heif_opener()
    except Exception as error:  # a build for another Pillow version can raise anything
        return f"reading HEIC needs `pip install -U pillow-heif` ({_format_error(error)})"
    return None


def _seek_only_page(image: Image.Image) -> None:
    """Select the one full-resolution page of a file, or raise ValueError if it has several."""
    # The other frames of a camera's JPEG (MPO) are previews, gain maps or a stereo view.
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return
    if isinstance(image, TiffImageFile):
        indices = [  # subfile type 1 is a thumbnail or a pyramid level, and 4 a mask
            index
            for index, _ in enumerate(ImageSequence.Iterator(image))
            if not image.tag_v2.get(TAG.NewSubfileType, 0) & 0b101
        ] or [0]
    else:
        indices = list(range(getattr(image, "n_frames", 1)))
    if len(indices) > 1:
        raise ValueError(
            f"expected one image, got {len(indices)} pages or frames: save each as a file of its "
            f"own, or all as a video"
        )
    image.seek(indices[0])


def _get_undecoded_file(image: Image.Image) -> IO[bytes] | None:
    """Return the rewound file of an image whose pixels nobody has loaded, and so edited, yet."""
    if not isinstance(image, ImageFile.ImageFile) or not image.tile or image.fp is None:
        return None
    image.fp.seek(0)
    return image.fp


def _decode_jpeg(image: Image.Image) -> np.ndarray | None:
    """Decode straight into an array: the same pixels as Pillow's, without its two copies."""
    is_draft = getattr(image, "decoderconfig", ())
    if image.mode != "RGB" or image.tell() or is_draft or not (file := _get_undecoded_file(image)):
        return None
    content = file.read()
    # This decoder pads a truncated file with grey, whereas Pillow raises an error.
    if not content.endswith(JPEG_END_MARKER) or not find_spec("imagecodecs"):
        return None
    from imagecodecs import jpeg8_decode

    return jpeg8_decode(content, outcolorspace="RGB")


def _decode_16_bit(image: Image.Image) -> np.ndarray | None:
    """Decode 16-bit colour. Pillow keeps only the high byte, which leaves 10-bit data black."""
    if image.mode not in ("RGB", "RGBA") or not (file := _get_undecoded_file(image)):
        return None
    if isinstance(image, TiffImageFile) and 16 in image.tag_v2.get(TAG.BitsPerSample, ()):
        from imagecodecs import tiff_decode

        pixels = tiff_decode(file.read(), index=image.tell())
        if image.tag_v2.get(TAG.PlanarConfiguration) == 2:
            pixels = pixels.transpose(1, 2, 0)
        return pixels[..., : len(image.mode)]
    if image.format == "PNG" and not image.tell() and file.read(25)[24] == 16:  # IHDR's bit depth
        from imagecodecs import png_decode

        file.seek(0)
        return png_decode(file.read())
    return None


def _decode_with_pillow(image: Image.Image) -> np.ndarray:
    """Return (H, W, C) pixels."""
    if image.mode.startswith(("I", "F")):  # converting these to RGB would clip them at 255
        grey = np.asarray(image)[..., None]
        if image.mode == "I" and 0 <= grey.min() <= grey.max() < 2**16:
            grey = grey.astype(np.uint16)
        # Pillow inverts a white-is-zero TIFF only up to 8 bits.
        tags = image.tag_v2 if isinstance(image, TiffImageFile) else {}
        is_inverted = image.mode != "F" and tags.get(TAG.PhotometricInterpretation) == 0
        return ~convert_to_rgb(grey) if is_inverted else grey
    mode = "RGBA" if image.has_transparency_data else "RGB"
    pixels = np.empty((image.height, image.width, len(mode)), np.uint8)
    for top in range(0, image.height, 64):  # in strips, to avoid two full-size copies
        strip = image.crop((0, top, image.width, min(top + 64, image.height)))
        pixels[top : top + 64] = np.asarray(strip if strip.mode == mode else strip.convert(mode))
    return pixels


def _format_error(error: Exception) -> str:
    return " ".join(str(error).split())
