"""A first look at a counter: its sums by tile, and its maps of all the course's photos."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from torch import Tensor

from acm_lite import plots
from acm_lite.course.explorer import Dropdown, Explorer, Frame
from acm_lite.course.panels import compose_panels, compute_panel_size
from acm_lite.data.images import to_pil
from acm_lite.density import resize_density
from acm_lite.drawing import POINT_COLOUR
from acm_lite.inference import Prediction, count
from acm_lite.models import Model
from acm_lite.photos import PHOTO_NAMES, get_credit, load_photo

GRID_SHAPE = (3, 4)
FRAME_SHAPE = (4, 5)  # the aspect ratio of the tallest photo
FRAME_WIDTH = 780  # pixels


def count_photos(weights: Model) -> dict[str, Prediction]:
    return {name: count(load_photo(name).image, weights) for name in PHOTO_NAMES}


def create_photo_explorer(predictions: Mapping[str, Prediction], photo: str) -> Explorer:
    """`predictions` is the result of `count_photos`."""
    size, frames = compute_panel_size(FRAME_SHAPE, 2, FRAME_WIDTH), {}
    for name, prediction in predictions.items():
        thumbnail = to_pil(prediction.image)
        thumbnail.thumbnail(size)
        canvas = ImageDraw.Draw(thumbnail)
        radius = 1 if len(prediction.points) > 500 else 2
        for center in (prediction.points * thumbnail.width / prediction.shape[1]).tolist():
            canvas.circle(center, radius, POINT_COLOUR)
        density = plots.colorize(prediction.density).resize(thumbnail.size)
        titles = f"{name}: predicted points", f"map: {plots.format_count(prediction.count)}"
        panels = {title: Image.new("RGB", size, "white") for title in titles}
        for panel, image in zip(panels.values(), [thumbnail, density], strict=True):
            panel.paste(image)
        credit = re.sub(r"\[(.+?)\]\(.+?\)", r"\1", get_credit(name))  # without its Markdown link
        frames[name] = Frame(
            compose_panels(panels, width=FRAME_WIDTH), {"Photo": credit.removeprefix("Photo: ")}
        )
    return Explorer(lambda photo: frames[photo], photo=Dropdown("photo", PHOTO_NAMES, photo))


def plot_tile_counts(image: Tensor, density: Tensor) -> Figure:
    """Plot an image and its density map, with the map's sum written in each tile of a grid."""
    figure = plots.compare_maps({"density map": density}, image)
    tile_height, tile_width = np.divide(density.shape, GRID_SHAPE)
    for (row, column), total in np.ndenumerate(resize_density(density, GRID_SHAPE).numpy()):
        top, left = row * tile_height, column * tile_width
        for ax in figure.axes:
            plots.draw_windows(ax, [top, left, top + tile_height, left + tile_width], "white")
        label: dict[str, Any] = {
            "color": "white",
            "ha": "center",
            "va": "center",
            "backgroundcolor": "black",
        }
        figure.axes[1].text(left + tile_width / 2, top + tile_height / 2, f"{total:z.0f}", **label)
    return figure


def plot_approaches(image: Tensor, boxes: Tensor, edges: Tensor, edge_count: float) -> Figure:
    """Plot what a detector and a regression on edges make of one image."""
    panel_height = 0.8 + 4 * min(image.shape[1] / image.shape[2], 1.2)
    figure, (left, right) = plots.create_figure(1, 2, (4.7, panel_height))
    plots.plot_image(image, title=f"detection: {len(boxes):,} boxes", ax=left)
    for top, x, bottom, end in boxes.tolist():
        left.plot(
            [x, end, end, x, x], [top, top, bottom, bottom, top], plots.HIGHLIGHT_COLOR, lw=0.5
        )
    title = f"regression on these edges: {plots.format_count(edge_count)}"
    plots.plot_image(edges.float(), title=title, ax=right)
    return figure
