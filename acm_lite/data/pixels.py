"""Arrays of any layout, range and bit depth -> uint8 RGB (H, W, 3)."""

import numpy as np

MAX_PIXELS = 80_000_000
BIT_DEPTHS = (8, 10, 12, 14, 16)  # of the sensors whose values are stored in 16 bits
WHITE_QUANTILE = 0.995  # brighter values can be hot pixels, so they do not set the range
MAX_TRANSPARENT_FRACTION = 0.999


def check_pixel_count(height: int, width: int) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(
            f"expected an image of 1 pixel to {MAX_PIXELS // 10**6} megapixels, got {width} x "
            f"{height}: downscale it, or split it into parts"
        )


def move_channels_last(array: np.ndarray, channels_first: bool) -> np.ndarray:
    """Return an (H, W, C) view. `channels_first` resolves an ambiguous shape such as (3, 9, 3)."""
    shape = array.shape
    if array.ndim == 2:
        array, channels_first = array[None], True
    elif array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim != 3 or min(array.shape[0], array.shape[2]) > 4 or not array.size:
        raise ValueError(f"expected one image, (H, W), (H, W, C) or (C, H, W), got {shape}")
    if array.shape[0] <= 4 and (channels_first or array.shape[2] > 4):
        array = array.transpose(1, 2, 0)
    check_pixel_count(*array.shape[:2])
    return array


def convert_to_rgb(array: np.ndarray) -> np.ndarray:
    """Convert (H, W, C) grey or RGB, each with or without alpha. Transparent pixels turn black."""
    has_alpha = array.shape[2] in (2, 4)
    colour = array[..., :-1] if has_alpha else array
    if has_alpha:
        visible = array[..., -1:] > 0
        if 1 - visible.mean() > MAX_TRANSPARENT_FRACTION:
            raise ValueError(
                f"expected a visible image, but over {MAX_TRANSPARENT_FRACTION:.1%} of its pixels "
                f"are transparent: remove the alpha channel"
            )
        colour = np.where(visible, colour, colour.dtype.type(0))
    colour = _convert_to_uint8(colour)
    if colour.shape[2] == 1:
        return colour.repeat(3, axis=2)
    return np.require(colour, requirements=["C", "W"])


def _convert_to_uint8(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.itemsize == 2:
        shifted = array >> (_estimate_bit_depth(array) - 8)
        return shifted.clip(max=255, out=shifted).astype(np.uint8)
    low, high = float(array.min()), float(array.max())
    if array.dtype.kind in "iu" and 0 <= low <= high <= 255:
        return array.astype(np.uint8)
    if array.dtype.kind == "f" and low > -0.002:
        is_unit_range = high < 1.002
        # Ambiguous, so refused: a maximum of 2 or 3, which can be a normalised image, and a
        # unit-range image with a few hot pixels.
        if is_unit_range or (
            16 <= high < 255.5 and not 0 < np.quantile(_subsample(array), WHITE_QUANTILE) < 1.002
        ):
            scaled = array * (255 if is_unit_range else 1)
            return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
    raise ValueError(
        f"expected pixels from 0 to 1 or from 0 to 255, got {array.dtype} from {low:g} to "
        f"{high:g}: undo any normalisation, or clip them"
    )


def _estimate_bit_depth(array: np.ndarray) -> int:
    """Return how many bits of a uint16 image are in use: files rarely record it."""
    values = _subsample(array)
    values = values[values < 2**16 - 1]  # the maximum also marks dead pixels and overlaid text
    if not values.size:
        return 16
    white = int(np.quantile(values, WHITE_QUANTILE, method="higher"))
    bits = white.bit_length()
    # Levels that are all multiples of 16, or of 257, were scaled up from at least 8 bits. That
    # tells a dark image of high depth from a bright one of low depth.
    levels = np.unique(values[values <= white])
    if len(levels) >= 8:
        bits = max(bits, 7 + int(np.gcd.reduce(levels)).bit_length())
    return next((depth for depth in BIT_DEPTHS if depth >= bits), 16)


def _subsample(array: np.ndarray) -> np.ndarray:
    """Return about a megapixel of an (H, W, C) array, on a regular grid."""
    step = int(np.sqrt(array.shape[0] * array.shape[1] / 1e6)) + 1
    return array[::step, ::step]
