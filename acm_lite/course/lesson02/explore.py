"""What the benchmarks hold, and the images and grid cells behind a score."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from acm_lite import plots
from acm_lite.attention import DENSE_ABOVE
from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import FONT, compose_panels, compute_panel_size
from acm_lite.data import Dataset, Sample
from acm_lite.data.dataset import inside
from acm_lite.data.images import to_pil

COUNT_RANGES = {  # minimum, mean and maximum per image, from table 6 of the ACM-CNN paper
    "UCSD": (11, 24.9, 46),
    "Mall": (13, 31.7, 53),
    "WorldExpo'10": (1, 50.2, 253),
    "ShanghaiTech B": (9, 123.6, 578),
    "ShanghaiTech A": (33, 501.4, 3139),
    "UCF_CC_50": (94, 1279.5, 4543),
}
MIN_VMAX = 0.004  # people per pixel; a lower limit would amplify an empty image's noise


def plot_count_ranges(dataset: Dataset) -> Figure:
    """Plot the range and mean of each benchmark's counts, and every count of `dataset`."""
    figure, (ax,) = plots.create_figure(panel_size=(9.5, 3.2))
    minima, means, maxima = np.array(list(COUNT_RANGES.values())).T
    ax.hlines(list(COUNT_RANGES), minima, maxima, lw=6, alpha=0.4, label="minimum to maximum")
    label = f"ours: {dataset.name}"
    counts = np.maximum(dataset.counts, 1)  # a logarithmic axis has no 0
    ax.plot(counts, [label] * len(counts), "|", color="C1", alpha=0.5, label="one image")
    ax.plot([*means, counts.mean()], [*COUNT_RANGES, label], "o", color="black", label="mean")
    ax.axvline(DENSE_ABOVE, color="grey", ls="--", label=f"T = {DENSE_ABOVE}")
    ax.set(xscale="log", xlabel="people per image")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.invert_yaxis()
    ax.legend(loc="upper right")
    return figure


def plot_count_errors(truth: np.ndarray, models: Mapping[str, np.ndarray]) -> Figure:
    """Plot each model's predicted counts, with a line from each to the ground truth."""
    figure, axes = plots.create_figure(1, len(models), (4.6, 2.6))
    numbers = np.arange(1, len(truth) + 1)
    limits = (0, 1.2 * np.max([truth, *models.values()]))
    for ax, (name, predicted) in zip(axes, models.items(), strict=True):
        ax.bar(numbers, truth, color="lightgrey", label="ground truth")
        ax.vlines(numbers, truth, predicted, color="C1", lw=3, label="error")
        ax.plot(numbers, predicted, "o", color="black", label="prediction")
        ax.set(title=name, xlabel="image", ylabel="people", xticks=numbers, ylim=limits)
    axes[0].legend(loc="lower center", ncols=3, fontsize=9)
    return figure


def create_image_explorer(
    samples: Sequence[Sample], densities: Sequence[Tensor], constant: float
) -> Explorer:
    """Step through the samples, with the errors of their predicted maps and of `constant`."""
    size = compute_panel_size((3, 4), column_count=2)

    def draw_sample(sample: Sample, density: Tensor) -> Frame:
        truth, predicted = sample.people, float(density.sum())
        vmax = max(plots.compute_vmax(density), MIN_VMAX)
        panels = {
            f"ground truth: {truth:,} people": _draw_annotation(sample, size),
            f"network: {plots.format_count(predicted)}": plots.colorize(density, vmax),
        }
        # Benchmark images differ in shape, and every frame must have the same size.
        panels = {title: ImageOps.pad(p, size, color="white") for title, p in panels.items()}
        errors = {"network's error": predicted - truth, "constant's error": constant - truth}
        readouts = {
            label: f"{error:+z,.{1 if abs(error) < 1 else 0}f} people"
            + (f" ({error / truth:+z,.0%})" if truth else "")
            for label, error in errors.items()
        }
        return Frame(compose_panels(panels), readouts)

    frames = [draw_sample(*pair) for pair in zip(samples, densities, strict=True)]
    slider = Slider("image", range(1, len(frames) + 1), 1)
    return Explorer(lambda rank: frames[rank - 1], rank=slider)


def create_grid_explorer(
    sample: Sample,
    maps: Mapping[str, Tensor],
    compute_cell_errors: Callable[[Tensor, Tensor, int], Tensor],
) -> Explorer:
    """Show the errors in GAME's cells. `compute_cell_errors` takes density, points and level."""
    size = compute_panel_size(sample.image.shape, column_count=len(maps) + 1)
    points, vmax = inside(sample.points, sample.roi), plots.compute_vmax(*maps.values())
    annotation = _draw_annotation(sample, size)
    backgrounds = {name: plots.colorize(m, vmax).resize(size) for name, m in maps.items()}

    def draw(level: int) -> Frame:
        panels, readouts = {f"ground truth: {len(points):,} people": annotation}, {}
        for name, density in maps.items():
            errors = compute_cell_errors(density, points, level)
            title = f"{name}: {plots.format_count(density.sum())}"
            panels[title] = _draw_cell_errors(backgrounds[name], errors)
            readouts[f"GAME({level}), {name}"] = f"{errors.abs().sum():,.1f}"
        return Frame(compose_panels(panels), readouts)

    frames = [draw(level) for level in range(4)]
    return Explorer(lambda level: frames[level], level=Slider("level L", range(4), 2))


def _draw_annotation(sample: Sample, max_size: tuple[int, int]) -> Image.Image:
    thumbnail = ImageOps.contain(to_pil(sample.image), max_size)
    canvas, scale = ImageDraw.Draw(thumbnail), thumbnail.width / sample.image.shape[2]
    for center in (inside(sample.points, sample.roi) * scale).tolist():
        canvas.circle(center, 1.5, fill=plots.HIGHLIGHT_COLOR)
    return thumbnail


def _draw_cell_errors(background: Image.Image, errors: Tensor) -> Image.Image:
    image = background.copy()
    canvas, font = ImageDraw.Draw(image), FONT.font_variant(size=12)
    width, height = image.width / len(errors), image.height / len(errors)
    for (row, column), error in np.ndenumerate(errors.numpy()):
        x, y = column * width, row * height
        canvas.rectangle((x, y, x + width, y + height), outline="grey")
        center, text = (x + width / 2, y + height / 2), f"{error:+.0f}" if round(error) else "0"
        canvas.text(center, text, "white", font, "mm", stroke_width=2, stroke_fill="black")
    return image
