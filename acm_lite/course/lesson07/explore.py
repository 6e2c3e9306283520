"""The pixels that a dilated filter reads, and the receptive field of a stack of them."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from torch import Tensor

from acm_lite import plots
from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import GAP, compose_panels
from acm_lite.data.images import to_pil

VIEW_SIDE = 115  # pixels; the widest field that the sliders reach is 109
ZOOM = 4  # screen pixels per image pixel
GRID_SIDE = 234  # screen pixels


def draw_crops(image: Tensor, sides: Sequence[int]) -> Image.Image:
    """Draw central squares of an image (3, H, W), magnified to one size."""
    return compose_panels({f"{s} x {s} pixels": _crop_center(image, s) for s in sides}, width=800)


def draw_taps(kernel: int, rates: Sequence[int]) -> Image.Image:
    side = max(rates) * (kernel - 1) + 3
    return _draw_grids({f"dilation {d}": _count_paths(kernel, [d], side) for d in rates})


def draw_fields(fields: Mapping[str, Tensor]) -> Image.Image:
    """Draw {title: measured receptive field}, each with its number of pixels read."""
    return _draw_grids(
        {f"{title}: {f.count_nonzero()} of {f.numel()} read": f for title, f in fields.items()}
    )


def plot_gradients(image: Tensor, gradients: Mapping[str, tuple[Tensor, list[int]]]) -> Figure:
    """Plot the image, then {title: (absolute gradient, box)}, each relative to its maximum."""
    figure, axes = plots.create_figure(1, 1 + len(gradients), panel_size=(3.4, 3.2))
    plots.plot_image(image, title="patch", ax=axes[0])
    for ax, (title, (gradient, box)) in zip(axes[1:], gradients.items(), strict=True):
        extent = (0, gradient.shape[1], gradient.shape[0], 0)
        relative = (gradient / gradient.max()).numpy()
        ax.imshow(relative, plots.COLORMAP, PowerNorm(0.5, 0, 1), extent=extent)
        ax.set(xlabel="x (pixels)", autoscale_on=False)
        ax.set_title(title, fontsize=11)
        plots.draw_windows(ax, box)
    figure.colorbar(axes[-1].images[0], shrink=0.8, label="|gradient| / its maximum")
    return figure


def create_dilation_explorer(image: Tensor, dilation: int = 3, kernel: int = 5) -> Explorer:
    """Show the taps and the field of a stack of equal layers, on the centre of `image`."""
    size = VIEW_SIDE * ZOOM
    view = _crop_center(image, VIEW_SIDE).resize((size, size), Image.Resampling.NEAREST)
    dimmed = view.point(lambda level: level // 2)

    def draw(dilation: int, kernel: int, depth: int) -> Frame:
        taps = _count_paths(kernel, [dilation], VIEW_SIDE)
        field = _count_paths(kernel, [dilation] * depth, VIEW_SIDE)
        span, read_count = depth * dilation * (kernel - 1) + 1, int(field.count_nonzero())

        start, stop = (size - span * ZOOM) // 2, (size + span * ZOOM) // 2
        annotated, box = dimmed.copy(), (start, start, stop, stop)
        annotated.paste(view.crop(box), box)
        canvas = ImageDraw.Draw(annotated)
        canvas.rectangle(box, outline="white")
        for y, x in (taps.nonzero() * ZOOM).tolist():
            canvas.rectangle((x - 1, y - 1, x + ZOOM, y + ZOOM), plots.HIGHLIGHT_COLOR, "black")
        panels = {
            "one layer's taps, and the stack's receptive field": annotated,
            "the receptive field, measured by its gradient": _colorize_paths(field),
        }
        readouts = {
            "weights": f"{depth * kernel**2}",
            "receptive field": f"{span} x {span} pixels",
            "pixels read": f"{read_count:,} of {span**2:,} ({read_count / span**2:.0%})",
        }
        return Frame(compose_panels(panels, width=2 * size + GAP), readouts)

    return Explorer(
        draw,
        dilation=Slider("dilation rate", range(1, 7), dilation),
        kernel=Slider("kernel size", (3, 5, 7), kernel),
        depth=Slider("layers", range(1, 4), 3),
    )


def _crop_center(image: Tensor, side: int) -> Image.Image:
    top, left = (length // 2 - side // 2 for length in image.shape[1:])
    return to_pil(image[:, top : top + side, left : left + side])


@torch.enable_grad()
def _count_paths(kernel: int, rates: Sequence[int], side: int) -> Tensor:
    """Return the gradient (side, side) of a stack's central output, with all weights 1."""
    x = image = torch.zeros(1, side, side, requires_grad=True)
    for rate in rates:
        x = F.conv2d(x, torch.ones(1, 1, kernel, kernel), padding="same", dilation=rate)
    return torch.autograd.grad(x[0, side // 2, side // 2], image)[0][0]


def _colorize_paths(paths: Tensor) -> Image.Image:
    # The offset keeps a pixel with one path distinguishable from a pixel with none.
    return plots.colorize((paths > 0) * (0.3 + 0.7 * paths / paths.max()), vmax=1)


def _draw_grids(maps: Mapping[str, Tensor]) -> Image.Image:
    """Draw small square maps of path counts, with a line between cells."""
    panels = {}
    for title, paths in maps.items():
        panel = _colorize_paths(paths).resize((GRID_SIDE, GRID_SIDE), Image.Resampling.NEAREST)
        canvas = ImageDraw.Draw(panel)
        for index in range(1, len(paths)):
            edge = round(index * GRID_SIDE / len(paths))
            canvas.line((edge, 0, edge, GRID_SIDE), fill="dimgrey")
            canvas.line((0, edge, GRID_SIDE, edge), fill="dimgrey")
        panels[title] = panel
    return compose_panels(panels, width=len(maps) * (GRID_SIDE + GAP) - GAP)
