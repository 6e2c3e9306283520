"""The stored experiments as tables, with conclusions that are derived from their rows."""

from collections.abc import Callable, Iterator
from itertools import combinations, pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acm_lite.course.figures import show_table
from acm_lite.plots import create_figure
from acm_lite.results import load_results

Row = dict[str, Any]


def show_experiment(name: str) -> None:
    """Display a comparison: a table per dataset, what it shows, and how it was trained."""
    results = load_results(name)
    for rows in group_by_split(results["rows"]):
        show_rows(rows)
        for describe in compare_with_first, compare_steps, compare_with_paper, describe_training:
            for line in describe(rows):
                print(line)
    print(f"Measured by `{results['command']}` on {results['hardware']}")


def show_rows(rows: list[Row]) -> None:
    """Display one dataset's rows, with those optional columns that any of them has."""
    decimals = choose_decimals(rows)

    def join(separator: str, sign: str = "") -> Callable[[list[float]], str]:
        return lambda values: separator.join(f"{v:{sign}z.{decimals}f}" for v in values)

    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "label": ("{dataset}, {split}, {images} images".format(**rows[0]), str),
        "mae": ("MAE", lambda mae: f"{mae:.{decimals}f}"),
        "mae_interval": ("95% interval", join(" to ")),
        "seed_maes": ("each seed", join(", ")),
        "difference_interval": ("minus the first row (paired)", join(" to ", "+")),
        "gflops": ("GFLOPs", "{:.0f}".format),
        "published": ("published (test)", "{:g}".format),
    }
    cells = [{key: row.get(key) for key in columns} for row in rows]
    cells[0]["difference_interval"] = None
    keys = [key for key in columns if any(row[key] for row in cells)]
    if all(len(row["seed_maes"] or []) <= 1 for row in cells):  # it would repeat the MAE
        keys = [key for key in keys if key != "seed_maes"]
    show_table(
        [columns[key][0] for key in keys],
        [["" if row[key] is None else columns[key][1](row[key]) for key in keys] for row in cells],
    )


def compare_with_first(rows: list[Row]) -> Iterator[str]:
    """Yield a conclusion for each row after the first, from its paired interval if it has one."""
    first = rows[0]
    for row in rows[1:]:
        if interval := row.get("difference_interval"):
            verdict = describe_difference(interval, row.get("seed_maes"), first.get("seed_maes"))
        else:
            lows, highs = zip(row["mae_interval"], first["mae_interval"], strict=True)
            verdict = "a lower MAE" if row["mae"] < first["mae"] else "a higher MAE"
            verdict = "the same MAE" if row["mae"] == first["mae"] else verdict
            overlaps = max(lows) <= min(highs)
            verdict += "; the intervals overlap" if overlaps else "; the intervals are disjoint"
        yield f"{row['label']} against {first['label']}: {verdict}."


def compare_steps(rows: list[Row]) -> Iterator[str]:
    """Yield what each later row of an ablation adds to the row before it."""
    for previous, row in pairwise(rows[1:]):
        if interval := row.get("step_interval"):
            yield f"{row['label']} against {previous['label']}: {describe_difference(interval)}."


def describe_difference(
    interval: list[float] | tuple[float, float],
    seed_maes: list[float] | None = None,
    reference_seed_maes: list[float] | None = None,
) -> str:
    """Interpret the paired interval of a model's MAE minus a reference model's."""
    low, high = interval
    if low <= 0 <= high:
        return "no detectable difference"
    direction = "better" if high < 0 else "worse"
    if not seed_maes or not reference_seed_maes or 1 in (len(seed_maes), len(reference_seed_maes)):
        return f"{direction}, for these trained weights"
    lower, higher = (seed_maes, reference_seed_maes)[:: 1 if high < 0 else -1]
    if max(lower) < min(higher):
        return f"{direction}, with every seed"
    return f"{direction} on average, but the seeds overlap"


def compare_with_paper(rows: list[Row]) -> Iterator[str]:
    """Yield how far the order of our MAEs agrees with the published order, if there is one."""
    ranked = sorted((row for row in rows if row.get("published")), key=lambda r: r["published"])
    pairs = [(a, b) for a, b in combinations(ranked, 2) if a["published"] < b["published"]]
    reversals = [f"{a['label']} < {b['label']}" for a, b in pairs if a["mae"] >= b["mae"]]
    if reversals:
        yield f"Published, but not seen in our MAEs: {'; '.join(reversals)}."
    elif pairs:
        yield "Our MAEs are in the published order."


def describe_training(rows: list[Row]) -> list[str]:
    budgets = {
        row["label"]: f"{row['recipe']} recipe, {len(row.get('seed_maes') or [0])} seed(s), "
        + row["budget"]
        for row in rows
    }
    if len(set(budgets.values())) == 1:
        return [f"Training: {budgets[rows[0]['label']]}"]
    return [f"Training of {label}: {budget}" for label, budget in budgets.items()]


def group_by_split(rows: list[Row]) -> list[list[Row]]:
    """Return the groups of rows that were scored on the same images."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row["dataset"], row["split"]), []).append(row)
    return list(groups.values())


def choose_decimals(rows: list[Row]) -> int:
    return 2 if min(row["mae"] for row in rows) < 5 else 1


def plot_rows(rows: list[Row], ax: Axes) -> None:
    """Plot each row's MAE with its interval, and its seeds and published MAE if it has them."""
    for y, row in enumerate(rows):
        style: dict[str, Any] = {"lw": 6, "alpha": 0.3, "solid_capstyle": "butt"}
        ax.plot(row["mae_interval"], [y, y], color="C0", label="95% interval", **style)
        ax.plot(row["mae"], y, "|", color="C0", ms=16, mew=2, label="MAE")
        if len(seed_maes := row.get("seed_maes", [])) > 1:
            ax.plot(seed_maes, [y] * len(seed_maes), "o", color="black", ms=4, label="one seed")
        if row.get("published") and row["split"] == "test":
            ax.plot(row["published"], y, "x", color="C1", mew=2, label="published")
    ax.set_yticks(range(len(rows)), [row["label"] for row in rows], parse_math=False)
    ax.set(title="{dataset}, {split}".format(**rows[0]), xlabel="MAE (people)")
    ax.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))


def plot_experiment(rows: list[Row]) -> Figure:
    """Plot a comparison, with a panel for each dataset."""
    groups = group_by_split(rows)
    height = 1.5 + 0.35 * max(map(len, groups))
    figure, axes = create_figure(1, len(groups), (min(7, 10.6 / len(groups)), height))
    handles: dict[object, Any] = {}
    for ax, group in zip(axes, groups, strict=True):
        plot_rows(group, ax)
        handles |= {line.get_label(): line for line in ax.lines}
    figure.legend(handles=[*handles.values()], loc="outside lower center", ncols=4, frameon=False)
    return figure
