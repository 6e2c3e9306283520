"""The course's figures, in one style.

Each function returns a figure that pyplot does not track, so a notebook shows it once. Given `ax`,
a function draws there and returns None.
"""

from acm_lite.drawing import colorize, overlay
from acm_lite.plots.curves import plot_counts, plot_curves, plot_errors
from acm_lite.plots.diagrams import plot_graph, plot_network
from acm_lite.plots.features import capture_outputs, plot_feature_maps
from acm_lite.plots.images import (
    compare_maps,
    compute_vmax,
    draw_windows,
    plot_density,
    plot_image,
    plot_matrix,
    plot_overlay,
)
from acm_lite.plots.style import COLORMAP, HIGHLIGHT_COLOR, create_figure, format_count
from acm_lite.plots.tracing import Node, trace_module

__all__ = [
    "COLORMAP",
    "HIGHLIGHT_COLOR",
    "Node",
    "capture_outputs",
    "colorize",
    "compare_maps",
    "compute_vmax",
    "create_figure",
    "draw_windows",
    "format_count",
    "overlay",
    "plot_counts",
    "plot_curves",
    "plot_density",
    "plot_errors",
    "plot_feature_maps",
    "plot_graph",
    "plot_image",
    "plot_matrix",
    "plot_network",
    "plot_overlay",
    "trace_module",
]
