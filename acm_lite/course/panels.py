"""Figures for sliders, composed with Pillow: matplotlib alone would exceed a redraw's 50 ms."""

from collections.abc import Mapping, Sequence
from math import ceil

from matplotlib import colormaps
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from acm_lite.course.figures import WIDTH

GAP, TITLE_HEIGHT = 8, 26  # pixels
FONT = ImageFont.truetype(findfont("DejaVu Sans"), 14)  # matplotlib's default
_DIVERGING_PALETTE = colormaps["RdBu_r"](range(256), bytes=True)[:, :3].tobytes()


def compute_panel_size(
    shape: Sequence[int], column_count: int, width: int = WIDTH
) -> tuple[int, int]:
    """Return the (width, height) that `compose_panels` gives an image of shape (..., H, W)."""
    max_width = (width - GAP * (column_count - 1)) // column_count
    scale = max_width / max(shape[-1], shape[-2] / 1.25)  # limits a portrait image's height
    return max(1, round(shape[-1] * scale)), max(1, round(shape[-2] * scale))


def compose_panels(
    images: Mapping[str, Image.Image], column_count: int | None = None, width: int = WIDTH
) -> Image.Image:
    """Return {title: image} as a grid; by default a single row."""
    column_count = column_count or len(images)
    sizes = [compute_panel_size(image.size[::-1], column_count, width) for image in images.values()]
    column_width = (width + GAP) // column_count
    row_height = TITLE_HEIGHT + max(height for _, height in sizes) + GAP
    grid = Image.new("RGB", (width, row_height * ceil(len(images) / column_count) - GAP), "white")
    draw = ImageDraw.Draw(grid)
    for index, ((title, image), size) in enumerate(zip(images.items(), sizes, strict=True)):
        x, y = index % column_count * column_width, index // column_count * row_height
        is_magnified = size[0] >= 2 * image.width  # then individual cells should stay visible
        resample = Image.Resampling.NEAREST if is_magnified else Image.Resampling.BILINEAR
        grid.paste(image.resize(size, resample), (x, y + TITLE_HEIGHT))
        draw.text((x, y + 4), title, fill="black", font=FONT)
    return grid


def colorize_signed(values: Tensor, limit: float | None = None) -> Image.Image:
    """Return a map (H, W) in colour: blue at -limit, white at 0 and red at +limit."""
    values = values.detach().cpu().float()
    limit = limit or 1.5 * float(values[::4, ::4].abs().quantile(0.95)) or 1  # clips outliers
    levels = (127.5 + values * (127.5 / limit)).round().clamp(0, 255).byte()
    image = Image.fromarray(levels.contiguous().numpy())
    image.putpalette(_DIVERGING_PALETTE)
    return image.convert("RGB")
