"""A receptive field drawn on a photo, and sliders for the seeds behind a one-run comparison."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from torch import Tensor, nn

from acm_lite import count, plots
from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import compose_panels
from acm_lite.data import Sample
from acm_lite.data.images import to_pil

COLORS = ("#ffd500", plots.HIGHLIGHT_COLOR, "#7cff4f")


def plot_receptive_fields(image: Tensor, sides: Mapping[str, int]) -> Figure:
    """Outline squares of {label: side in pixels} at three places in an image."""
    figure, (ax,) = plots.create_figure(panel_size=(8, 4.4))
    plots.plot_image(image, ax=ax)
    handles = []
    for color, (label, side) in zip(COLORS, sides.items(), strict=False):
        for fraction in (0.2, 0.5, 0.8):
            y, x = (fraction * length for length in image.shape[1:])
            plots.draw_windows(ax, [y - side / 2, x - side / 2, y + side / 2, x + side / 2], color)
        handles.append(Line2D([], [], color=color, lw=3, label=f"{label}: {side} pixels"))
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    return figure


def create_seed_explorer(
    networks: Mapping[str, Sequence[nn.Module]], maes: Mapping[str, Sequence[float]], sample: Sample
) -> Explorer:
    """Compare one run of each of two designs. `networks` and `maes` have one item per seed."""
    old_name, new_name = networks
    densities = {
        name: [count(sample.image, network, region=sample.roi).density for network in runs]
        for name, runs in networks.items()
    }
    vmax = plots.compute_vmax(*densities[old_name], *densities[new_name])
    image = to_pil(sample.image)
    image.thumbnail((320, 320))
    pictures = {
        name: [plots.colorize(density, vmax).resize(image.size) for density in runs]
        for name, runs in densities.items()
    }

    def draw(old_seed: int, new_seed: int) -> Frame:
        panels = {f"a validation image: {sample.people} people": image}
        for name, seed in (old_name, old_seed), (new_name, new_seed):
            title = f"{name}, seed {seed}: {densities[name][seed].sum():.0f}"
            panels[title] = pictures[name][seed]
        old, new = maes[old_name][old_seed], maes[new_name][new_seed]
        direction = "lowers" if new < old else "raises"
        readouts = {
            "validation MAE": f"{old:.1f} and {new:.1f}",
            "the headline": f"'{new_name}' {direction} the MAE by {abs(new - old) / old:.0%}",
        }
        return Frame(compose_panels(panels), readouts)

    seeds = range(len(maes[old_name]))
    return Explorer(
        draw,
        old_seed=Slider(f"seed of '{old_name}'", seeds, max(seeds, key=maes[old_name].__getitem__)),
        new_seed=Slider(f"seed of '{new_name}'", seeds, min(seeds, key=maes[new_name].__getitem__)),
    )
