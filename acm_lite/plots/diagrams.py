"""Network diagrams: one box per layer from top to bottom, with parallel branches side by side."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Patch
from torch import Tensor, nn

from acm_lite.plots.style import create_figure, set_title
from acm_lite.plots.tracing import Node, trace_module

COLORS = {"data": "#fff3d1", "learned": "#cfe3f7", "fixed": "#ececec"}
LEGEND = {"learned": "has parameters", "fixed": "no parameters"}
EDGE_COLOR = "#555555"
BOX_HEIGHT, ROW_HEIGHT, GAP, CHARACTER_WIDTH = 0.42, 0.68, 0.25, 0.078  # inches

Vertex = tuple[int, int]  # (node index, row): a node's box, or a row that its output passes


def plot_network(
    module: nn.Module,
    inputs: Tensor,
    title: str = "",
    max_depth: int | None = None,
    collapse: Collection[str] = (),
) -> Figure:
    """Draw the layers that `module(inputs)` executes, each with its output shape (C, H, W).

    Submodules at `max_depth`, or named in `collapse`, are one box per output tensor.
    """
    parameter_count = sum(parameter.numel() for parameter in module.parameters())
    title = f"{title or type(module).__name__}: {parameter_count:,} parameters"
    return plot_graph(trace_module(module, inputs, max_depth, collapse), title)


def plot_graph(nodes: Sequence[Node], title: str = "") -> Figure:
    """Draw a directed acyclic graph whose nodes are in topological order."""
    rows: list[int] = []
    for index, node in enumerate(nodes):
        if not all(0 <= source < index for source in node.inputs):
            raise ValueError(f"expected inputs below {index} for node {index}, got {node.inputs}")
        rows.append(max((rows[source] + 1 for source in node.inputs), default=0))
    box_width = 0.2 + CHARACTER_WIDTH * max(len(t) for n in nodes for t in (n.label, n.detail))
    x = _compute_positions(nodes, rows, box_width)

    center = (min(x.values()) + max(x.values())) / 2
    width = max(max(x.values()) - min(x.values()) + box_width + GAP, 5)
    height = ROW_HEIGHT * (max(rows) + 1)
    figure, (ax,) = create_figure(panel_size=(width + 0.1, height + 0.65))
    ax.set(xlim=(center - width / 2, center + width / 2))
    ax.set(ylim=(height - ROW_HEIGHT / 2, -ROW_HEIGHT / 2))
    ax.set_axis_off()
    set_title(ax, title)
    arrow = {"arrowstyle": "-|>", "color": EDGE_COLOR, "shrinkA": 0, "shrinkB": 0, "lw": 1}
    for index, (node, row) in enumerate(zip(nodes, rows, strict=True)):
        box_x, box_y = x[index, row], row * ROW_HEIGHT
        corner = (box_x - box_width / 2, box_y - BOX_HEIGHT / 2)
        box = FancyBboxPatch(corner, box_width, BOX_HEIGHT, "round,pad=0,rounding_size=0.06")
        ax.add_patch(box).set(facecolor=COLORS[node.kind], edgecolor=EDGE_COLOR)
        text = f"{node.label}\n{node.detail}".strip()
        ax.text(box_x, box_y, text, ha="center", va="center", fontsize=9.5, parse_math=False)
        for source in node.inputs:
            path = [
                (x[source, passed_row], passed_row * ROW_HEIGHT + side * BOX_HEIGHT / 2)
                for passed_row in range(rows[source], row)
                for side in (-1, 1)
            ][1:]
            ax.plot(*np.transpose(path), color=EDGE_COLOR, lw=1)
            end_x = box_x + np.clip((path[-1][0] - box_x) / 6, -box_width / 2.5, box_width / 2.5)
            ax.annotate("", (end_x, corner[1]), path[-1], arrowprops=arrow)
    handles = [Patch(fc=COLORS[kind], ec=EDGE_COLOR, label=text) for kind, text in LEGEND.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def _compute_positions(
    nodes: Sequence[Node], rows: list[int], box_width: float
) -> dict[Vertex, float]:
    """Return each vertex's x: near the mean of its parents, without overlaps within a row."""
    parents: dict[int, dict[int, list[int]]] = defaultdict(dict)  # row -> node index -> sources
    for index, (node, row) in enumerate(zip(nodes, rows, strict=True)):
        parents[row][index] = list(node.inputs)
        for source in node.inputs:  # reserve a lane in every row that an edge skips
            for passed_row in range(rows[source] + 1, row):
                parents[passed_row][source] = [source]

    x: dict[Vertex, float] = {}
    for row in sorted(parents):
        targets = {
            index: fmean([x[source, row - 1] for source in sources] or [0])
            for index, sources in parents[row].items()
        }
        order = sorted(targets, key=targets.__getitem__)
        right_edge = -np.inf
        for index in order:
            half_width = (GAP + (box_width if rows[index] == row else 0)) / 2
            x[index, row] = max(targets[index], right_edge + half_width)
            right_edge = x[index, row] + half_width
        shift = fmean(x[index, row] - targets[index] for index in order)
        for index in order:
            x[index, row] -= shift
    return x
