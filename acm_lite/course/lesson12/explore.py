"""Annotation noise, its effect on each loss, and Sinkhorn's transport plan."""

from collections.abc import Callable, Mapping
from functools import cache

import torch
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from torch import Tensor

from acm_lite import plots
from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import FONT, compose_panels, compute_panel_size
from acm_lite.data import Sample
from acm_lite.data.images import to_pil

STRIDE = 8  # pixels per cell
CLOSE_UP_SIDE = 160  # pixels
NOISY_COLOR, BAR_COLOR = "#ff800e", "#006ba4"
MAX_RATIO = 1.5  # of a loss to its value for an empty map, at the end of the bars' axis
Solver = Callable[[Tensor, Tensor, Tensor, float, int], Tensor]


def plot_point_pairs(image: Tensor, points: Tensor, moved_points: Tensor) -> Figure:
    """Plot an image, and a close-up of its most crowded part with both sets of points."""
    figure, (left, right) = plots.create_figure(1, 2)
    radius, size = CLOSE_UP_SIDE / 2, torch.tensor(image.shape[:0:-1])
    center = size / 2
    if len(points):
        neighbor_counts = (torch.cdist(points, points) < radius).sum(dim=1)
        center = points[neighbor_counts.argmax()]
    x, y = center.minimum(size - radius).clamp(min=radius).tolist()

    plots.plot_image(image, title="image", ax=left)
    plots.draw_windows(left, [y - radius, x - radius, y + radius, x + radius])
    plots.plot_image(image, title="close-up", ax=right)
    right.plot(*torch.stack([points, moved_points]).permute(2, 0, 1).numpy(), color="white", lw=1)
    markers = {"estimated": (points, plots.HIGHLIGHT_COLOR), "moved": (moved_points, NOISY_COLOR)}
    for label, (xy, color) in markers.items():
        right.scatter(xy[:, 0], xy[:, 1], 24, color, edgecolors="black", label=label, zorder=3)
    right.set(xlim=(x - radius, x + radius), ylim=(y + radius, y - radius))
    right.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def plot_cell_maps(
    maps: Mapping[str, Tensor], points: Tensor, label: str = "people per cell"
) -> Figure:
    """Plot small maps of stride 8 on one colour scale, with the annotated points numbered."""
    figure, axes = plots.create_figure(1, len(maps), panel_size=(min(3.1, 10.6 / len(maps)), 2.7))
    vmax = max(float(values.max()) for values in maps.values())
    for ax, (title, values) in zip(axes, maps.items(), strict=True):
        extent = (0, values.shape[1] * STRIDE, values.shape[0] * STRIDE, 0)
        ax.imshow(values.numpy(), plots.COLORMAP, vmin=0, vmax=vmax, extent=extent)
        ax.scatter(points[:, 0], points[:, 1], 130, plots.HIGHLIGHT_COLOR, edgecolors="black")
        for number, (x, y) in enumerate(points.tolist(), start=1):
            ax.text(x, y, str(number), ha="center", va="center_baseline", fontsize=8)
        ax.set(xlabel="x (pixels)", ylabel="y (pixels)")
        ax.set_title(title, fontsize=11)
    figure.colorbar(axes[-1].images[0], label=label)
    return figure


def create_transport_explorer(
    density: Tensor, points: Tensor, costs: Tensor, solve_transport: Solver, epsilon: float = 10
) -> Explorer:
    """Show the mass that each point receives from a small map. `costs` is (points, cells)."""
    cell_masses = density.flatten() / density.sum()
    head_masses = torch.full((len(points),), 1 / len(points))
    size, vmax = compute_panel_size(density.shape, 1 + len(points)), float(cell_masses.max())
    centers = (points * size[0] / (density.shape[1] * STRIDE)).tolist()

    def draw_masses(masses: Tensor) -> Image.Image:
        panel = plots.colorize(masses.reshape(density.shape), vmax)
        panel = panel.resize(size, Image.Resampling.NEAREST)
        canvas = ImageDraw.Draw(panel)
        for number, center in enumerate(centers, start=1):
            canvas.circle(center, 9, plots.HIGHLIGHT_COLOR, "black")
            canvas.text(center, str(number), "black", FONT, "mm")
        return panel

    def draw(epsilon: float, iterations: int) -> Frame:
        plan = solve_transport(head_masses, cell_masses, costs, epsilon, iterations)
        panels = {"prediction, normalized": draw_masses(cell_masses)}
        for number, row in enumerate(plan, start=1):
            panels[f"sent to head {number}: {row.sum():.2f}"] = draw_masses(row)
        errors = torch.cat([plan.sum(dim=0) - cell_masses, plan.sum(dim=1) - head_masses])
        readouts = {
            "transport cost": f"{(plan * costs).sum():.0f}",
            "total error of the marginals": f"{errors.abs().sum():.2f}",
        }
        return Frame(compose_panels(panels), readouts)

    return Explorer(
        draw,
        epsilon=Slider("epsilon", [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 10_000], epsilon),
        iterations=Slider("iterations", [1, 3, 10, 30, 100, 300], 100),
    )


def create_noise_explorer(
    sample: Sample,
    predicted: Tensor,
    compute_losses: Callable[[Tensor, Tensor], Mapping[str, Tensor]],
    noise: float = 6,
) -> Explorer:
    """Show each loss of `predicted` against noisy points, relative to that of an empty map."""
    if not len(sample.points):
        raise ValueError(f"expected an image with people, got none in {sample.name}: change index")
    thumbnail = to_pil(sample.image).resize(compute_panel_size(sample.image.shape, 2))
    scale, limits = thumbnail.width / sample.image.shape[2], torch.tensor(sample.image.shape[:0:-1])
    # One set of directions for all frames, so that the points move continuously with the slider.
    directions = torch.randn(sample.points.shape, generator=torch.Generator().manual_seed(0))

    @cache
    def draw(noise: float) -> Frame:
        points = (sample.points + noise * directions).clamp(min=0).minimum(limits - 0.5)
        actual, empty = (compute_losses(density, points) for density in (predicted, 0 * predicted))
        ratios = {name: float(actual[name] / empty[name]) for name in actual}

        annotated = thumbnail.copy()
        canvas = ImageDraw.Draw(annotated)
        for start, end in (torch.stack([sample.points, points], dim=1) * scale).tolist():
            canvas.line([*start, *end], "white")
            canvas.circle(start, 2, plots.HIGHLIGHT_COLOR)
            canvas.circle(end, 3, NOISY_COLOR, "black")
        panels = {
            f"true heads (cyan), annotation with noise {noise:g} (orange)": annotated,
            "a perfect prediction's loss, relative to an empty map's": _draw_bars(
                ratios, thumbnail.size
            ),
        }
        return Frame(compose_panels(panels), {name: f"{r:z.0%}" for name, r in ratios.items()})

    slider = Slider("noise (pixels)", [0, 1, 2, 4, 6, 8, 12, 16], noise)
    for option in slider.options:  # eight losses per frame are too slow to compute while dragging
        draw(noise=option)
    return Explorer(draw, noise=slider)


def _draw_bars(ratios: Mapping[str, float], size: tuple[int, int]) -> Image.Image:
    image = Image.new("RGB", size, "white")
    canvas, left = ImageDraw.Draw(image), 90
    unit, row_height = (size[0] - left - 50) / MAX_RATIO, (size[1] - 24) / len(ratios)
    canvas.line((left + unit, 0, left + unit, size[1] - 22), "grey", 2)
    canvas.text((left + unit, size[1] - 10), "100%: an empty map", "black", FONT, "mm")
    for row, (name, ratio) in enumerate(ratios.items()):
        y, right = (row + 0.5) * row_height, left + unit * min(max(ratio, 0), MAX_RATIO)
        canvas.text((left - 8, y), name, "black", FONT, "rm")
        canvas.rectangle((left, y - row_height / 4, right, y + row_height / 4), BAR_COLOR)
        canvas.text((right + 6, y), f"{ratio:z.0%}", "black", FONT, "lm")
    return image
