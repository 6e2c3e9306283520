"""One crowd at several scales, and under several conditions."""

from collections.abc import Mapping

from PIL import Image, ImageOps
from torch import Tensor

from acm_lite import plots
from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import compose_panels, compute_panel_size
from acm_lite.data.images import as_image, to_pil
from acm_lite.inference import Prediction, count
from acm_lite.models import Model

SCALES = (0.125, 0.25, 0.35, 0.5, 0.7, 1, 1.4, 2)
MAX_SIDE = 800  # a larger photo is downscaled first, so that the largest scale stays quick
CLOSE_UP_WIDTH = 96  # pixels of the network's input


def create_scale_explorer(image: Tensor, weights: Model) -> Explorer:
    photo = to_pil(image)
    photo.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
    predictions = {scale: count(photo, weights, scale=scale) for scale in SCALES}
    density, points = predictions[1].density, predictions[1].points
    x, y = points[len(points) // 2].tolist() if len(points) else (photo.width / 2, photo.height / 2)
    size, vmax = compute_panel_size(density.shape, column_count=3), plots.compute_vmax(density)
    thumbnail = photo.resize(size)
    width, height = CLOSE_UP_WIDTH, max(1, round(CLOSE_UP_WIDTH * size[1] / size[0]))

    def draw(scale: float) -> Frame:
        prediction = predictions[scale]
        resized = ImageOps.scale(photo, max(scale, 1 / min(photo.size)), Image.Resampling.BILINEAR)
        left = max(0, min(round(x * scale - width / 2), resized.width - width))
        top = max(0, min(round(y * scale - height / 2), resized.height - height))
        close_up = resized.crop((left, top, left + width, top + height))
        panels = {
            "the photo": thumbnail,
            f"{width} pixels of the input at scale {scale:g}": close_up.resize(
                size, Image.Resampling.NEAREST
            ),
            plots.format_count(prediction.count): plots.colorize(prediction.density, vmax),
        }
        readouts = {
            "input": f"{resized.width} x {resized.height} pixels",
            "count at scale 1": plots.format_count(predictions[1].count),
        }
        if photo.width != image.shape[2]:
            readouts["scale for the original photo"] = f"{scale * photo.width / image.shape[2]:.3g}"
        return Frame(compose_panels(panels), readouts)

    return Explorer(draw, scale=Slider("scale", SCALES, 1))


def compare_conditions(predictions: Mapping[str, Prediction]) -> Image.Image:
    """Return images of one size, each above its density map, on one colour scale."""
    vmax = plots.compute_vmax(*(prediction.density for prediction in predictions.values()))
    images = {title: to_pil(as_image(p.image)) for title, p in predictions.items()}
    maps = {
        f"{title}: {plots.format_count(p.count)}": plots.colorize(p.density, vmax)
        for title, p in predictions.items()
    }
    return compose_panels(images | maps, len(predictions), width=840)
