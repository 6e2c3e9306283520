"""Density maps as plain pictures. No matplotlib here: sliders and `count` need the speed."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from acm_lite.data.images import Picture, to_pil
from acm_lite.density import resize_density

Map = Tensor | np.ndarray
Windows = Tensor | ArrayLike  # rows of top, left, bottom, right, in the cells of their map

WINDOW_COLOUR, POINT_COLOUR = "#00e5ff", "#7cff4f"
_INFERNO = bytes.fromhex(  # every 15th colour of matplotlib's perceptually uniform "inferno"
    "000004 0a0722 1e0c45 380962 510e6c 69166e 801f6c 982766 b0315b "
    "c63d4d d94d3d e9612b f47918 fa9407 fcb014 f8cd37 f2ea69 fcffa4"
)
PALETTE = Image.frombytes("RGB", (18, 1), _INFERNO).resize(
    (256, 1), Image.Resampling.BILINEAR, box=(7 / 15, 0, 17 + 8 / 15, 1)
)


def as_map(density: Map) -> Tensor:
    """Return one map, with any leading axes of length 1 dropped, as a float32 (H, W) tensor."""
    density = torch.as_tensor(density).detach().cpu().float()
    if density.ndim < 2 or density.shape[:-2].numel() != 1:
        raise ValueError(f"expected one map (H, W), got {tuple(density.shape)}")
    return density.reshape(density.shape[-2:])


def scale_windows(windows: Windows, old: tuple[int, ...], new: tuple[int, ...]) -> Tensor:
    """Return windows on a grid of shape `old` as an (n, 4) tensor on one of shape `new`."""
    factors = torch.tensor([new[0] / old[0], new[1] / old[1]] * 2)
    return (torch.as_tensor(windows).cpu().reshape(-1, 4) * factors).round().long()


def colour_limit(density: Tensor) -> float:
    """Return the top of a colour scale: just short of the peak, lest one spike darken the rest."""
    step = 1 + max(density.shape) // 1024
    values = density[::step, ::step].numpy()
    values = values[values > 0]
    return float(np.percentile(values, 99.5)) if len(values) else 1.0


def colorize(density: Map, vmax: float | None = None) -> Image.Image:
    """Return a map in colour, from black at 0 to yellow at `vmax`."""
    density = as_map(density)
    return _paint(_levels(density, vmax or colour_limit(density)))


def overlay(
    image: Picture,
    density: Map,
    windows: Windows | None = None,
    *,
    points: Tensor | None = None,
    vmax: float | None = None,
    caption: str = "",
    longest: int | None = None,
) -> Image.Image:
    """Return the picture with a map of any size on top, shrunk to `longest` pixels if given.

    `vmax` is in people per cell of the map, like the map itself. `points` are x, y in its cells.
    """
    picture, density = to_pil(image), as_map(density)
    if longest:
        picture.thumbnail((longest, longest))
    shape, unit = (picture.height, picture.width), max(picture.size) / 800
    # The floor, one person in a hundredth of the picture, keeps an empty scene's noise dark.
    vmax = vmax or max(colour_limit(density), 100 / density.numel())
    shown = density
    if density.shape[0] > shape[0]:
        shown = resize_density(density, shape)
    levels = _levels(shown, vmax * density.numel() / shown.numel())
    levels = levels.resize(picture.size, Image.Resampling.BILINEAR)
    for y in range(0, picture.height, 512):  # in strips, to spare a large picture's memory
        strip = levels.crop((0, y, picture.width, min(y + 512, picture.height)))
        picture.paste(_paint(strip), (0, y), strip.point(lambda level: min(90 + level, 200)))

    draw = ImageDraw.Draw(picture)
    if windows is not None:
        for top, left, bottom, right in scale_windows(windows, density.shape, shape).tolist():
            box = (left, top, max(left, right - 1), max(top, bottom - 1))
            draw.rectangle(box, outline=WINDOW_COLOUR, width=max(1, round(2 * unit)))
    if points is not None:
        radius = max(1, 1.6 * unit)
        for centre in (points * (picture.width / density.shape[1])).tolist():
            draw.circle(centre, radius + max(1, unit / 2), fill="black")
            draw.circle(centre, radius, fill=POINT_COLOUR)
    if caption:
        size = max(12, round(26 * unit))
        font, edge = ImageFont.load_default(size), size // 8
        corner = (size / 2, picture.height - 1.5 * size)  # the crowd is thickest at the top
        draw.text(corner, caption, font=font, stroke_width=edge, stroke_fill="black")
    return picture


def format_count(count: float) -> str:
    """Return a count in words, with a decimal only where it means something."""
    number = f"{count:z,.0f}" if count >= 100 else f"{count:z,.1f}"
    return f"{number} people"


def _levels(density: Tensor, vmax: float) -> Image.Image:
    # In strips: another float copy of a 50-megapixel map would take 200 MB.
    strips = [(rows * (255 / vmax)).round_().clamp_(0, 255).byte() for rows in density.split(512)]
    return Image.fromarray(torch.cat(strips).numpy())


def _paint(levels: Image.Image) -> Image.Image:
    coloured = levels.copy()
    coloured.putpalette(PALETTE.tobytes())
    return coloured.convert("RGB")
