"""Where the copies of a transposed convolution's kernel overlap."""

from collections.abc import Mapping
from math import ceil

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw
from torch import Tensor

from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import FONT, compose_panels, compute_panel_size
from acm_lite.plots import colorize, compute_vmax, format_count

INPUT_SIDE = 5  # cells; the largest padding must leave some output
OUTLINE_COLOR, CROPPED_COLOR, GRID_COLOR = "#e9612b", "#dddddd", "#999999"


def draw_contributions(x: Tensor, weight: Tensor, stride: int) -> Image.Image:
    """Draw a small square input, what each of its cells adds to the output, and their sum."""
    single_cells = torch.diag(x.flatten()).reshape(-1, 1, *x.shape)
    contributions = F.conv_transpose2d(single_cells, weight[None, None], stride=stride)[:, 0]
    output = contributions.sum(dim=0)
    matrices = {"input": x}
    for index, contribution in enumerate(contributions):
        row, column = divmod(index, x.shape[1])
        matrices[f"{'+ ' if index else ''}from cell [{row}, {column}]"] = contribution
    matrices["= output"] = output
    size, _ = compute_panel_size((1, 1), len(matrices))
    cell_size, vmax = (size - 1) // len(output), float(output.max())
    return compose_panels({t: _draw_matrix(m, vmax, size, cell_size) for t, m in matrices.items()})


def draw_maps(maps: Mapping[str, Tensor]) -> Image.Image:
    """Draw small density maps on one colour scale, unsmoothed, so that each pixel is visible."""
    vmax = 1.5 * min(compute_vmax(density) for density in maps.values())
    titles = (f"{name}: {format_count(density.sum())}" for name, density in maps.items())
    return compose_panels(
        dict(zip(titles, (colorize(d, vmax) for d in maps.values()), strict=True))
    )


def create_overlap_explorer(
    density: Tensor, kernel: int = 4, stride: int = 2, padding: int = 1
) -> Explorer:
    """Show a layer's overlap counts, and its output for `density`, a small square map."""
    size, _ = compute_panel_size((1, 1), column_count=3)
    ones, center = torch.ones(INPUT_SIDE, INPUT_SIDE), INPUT_SIDE // 2
    input_panel = _draw_matrix(ones, 4, size, size // 10, outline=(center, center + 1))
    vmax = 1.5 * compute_vmax(density)

    def draw(kernel: int, stride: int, padding: int) -> Frame:
        weight = torch.ones(1, 1, kernel, kernel)
        overlap = F.conv_transpose2d(ones[None], weight, stride=stride)[0]
        side, outline = len(overlap) - 2 * padding, (center * stride, center * stride + kernel)
        # Scaled so that the map's mean brightness is the same at every setting.
        scaled_weight = weight * (stride / kernel) ** 2
        upsampled = F.conv_transpose2d(density[None], scaled_weight, None, stride, padding)
        panels = {
            f"input: {INPUT_SIDE} x {INPUT_SIDE}": input_panel,
            f"output: {side} x {side}": _draw_matrix(
                overlap, float(overlap.max()), size, (size - 1) // len(overlap), outline, padding
            ),
            "the same layer on the crowd's map": colorize(upsampled, vmax),
        }
        readouts = {
            "output side": f"({INPUT_SIDE} - 1) x {stride} + {kernel} - 2 x {padding} = {side}",
            "copies per pixel, away from the border": _describe_overlap(kernel, stride),
        }
        return Frame(compose_panels(panels), readouts)

    return Explorer(
        draw,
        kernel=Slider("kernel size", range(1, 7), kernel),
        stride=Slider("stride", range(1, 5), stride),
        padding=Slider("padding", range(3), padding),
    )


def _describe_overlap(kernel: int, stride: int) -> str:
    minimum, maximum = (kernel // stride) ** 2, ceil(kernel / stride) ** 2
    if minimum == maximum:
        return f"{minimum} (uniform)"
    return f"{minimum} to {maximum} ({'uneven' if minimum else 'holes'})"


def _draw_matrix(
    values: Tensor,
    vmax: float,
    size: int,
    cell_size: int,
    outline: tuple[int, int] | None = None,
    padding: int = 0,
) -> Image.Image:
    """Draw a square matrix of numbers in the centre of a panel of `size` pixels a side.

    `outline` is the (start, stop) of a square of cells to frame. `padding` border cells are grey.
    """
    image, side = Image.new("RGB", (size, size), "white"), len(values)
    canvas, origin = ImageDraw.Draw(image), (size - cell_size * side) // 2
    font = FONT.font_variant(size=min(14, int(0.7 * cell_size)))
    for (row, column), value in np.ndenumerate(values.numpy()):
        x, y = origin + column * cell_size, origin + row * cell_size
        is_cropped = min(row, column) < padding or max(row, column) >= side - padding
        blue = tuple(round(255 - amount * value / vmax) for amount in (190, 120, 40))
        fill = CROPPED_COLOR if is_cropped else blue
        canvas.rectangle((x, y, x + cell_size, y + cell_size), fill, GRID_COLOR)
        if value:
            center = (x + cell_size / 2, y + cell_size / 2)
            canvas.text(center, f"{value:g}", GRID_COLOR if is_cropped else "black", font, "mm")
    if outline:
        start, stop = (origin + edge * cell_size for edge in outline)
        canvas.rectangle((start, start, stop, stop), outline=OUTLINE_COLOR, width=3)
    return image
