"""Sweep N, S and the dilation rate through papermill, and collect one table and one plot.

    python examples/sweep.py --dataset shanghaitech-a --steps 2000 --out runs/sweep

N and S need no training: lesson 10 scores the same weights with each pair. A dilation rate is
part of what a network learns with, so lesson 09 trains a CAFN for each, and lesson 10 scores it.
A sweep is a way of choosing, so every score is on the validation split.
"""

import argparse
import csv
import json
import sys
from itertools import product
from pathlib import Path
from typing import Any

import papermill

from acm_lite import plots
from acm_lite.course.notebooks import list_lessons

Row = dict[str, Any]
COLUMNS = [
    "model",
    "n",
    "size",
    "dilation",
    "steps",
    "images",
    "mae",
    "low",
    "high",
    "rmse",
    "bias",
]


def run_lesson(number: str, output_path: Path, **parameters: Any) -> None:
    """Run a lesson, and keep the executed copy with all its figures."""
    print(f"running {output_path}", file=sys.stderr)
    lesson = next(path for path in list_lessons() if path.name.startswith(number))
    papermill.execute_notebook(lesson, output_path, parameters, progress_bar=False)


def score_model(directory: Path, **parameters: Any) -> Row:
    """Run lesson 10, and return the metrics that it wrote."""
    run_lesson(
        "10", directory / "evaluation.ipynb", out=str(directory), split="validation", **parameters
    )
    scores = json.loads((directory / "evaluation.json").read_bytes())
    scores["low"], scores["high"] = scores["mae_interval"]
    metrics = {key: round(scores[key], 2) for key in ("mae", "low", "high", "rmse", "bias")}
    return {"model": scores["architecture"], "images": scores["images"], **metrics}


def run_sweep(args: argparse.Namespace) -> list[Row]:
    data = {"dataset": args.dataset, "data": args.data}
    rows = []
    for n, size in product(args.n, args.size):
        directory = args.out / f"n{n}-size{size}"
        directory.mkdir(parents=True, exist_ok=True)
        row = score_model(
            directory, model=args.model, n=n, size=[size, size], images=args.images, **data
        )
        rows.append(row | {"n": n, "size": size})
    for rate in args.dilation:
        directory = args.out / f"dilation{rate}-steps{args.steps}"
        directory.mkdir(parents=True, exist_ok=True)
        run = {"out": str(directory), "steps": args.steps, "validation_images": args.images}
        run_lesson(
            "09", directory / "training.ipynb", model="cafn", dilations=[rate] * 3, **run, **data
        )
        row = score_model(directory, model=str(directory), images=args.images, **data)
        rows.append(row | {"dilation": rate, "steps": args.steps})
    return rows


def save_plot(rows: list[Row], args: argparse.Namespace) -> None:
    figure, (left, right) = plots.create_figure(1, 2, (5.2, 4))
    lines = [(left, "size", f"N = {n}", [r for r in rows if r.get("n") == n]) for n in args.n]
    lines.append((right, "dilation", "cafn", [r for r in rows if "dilation" in r]))
    for ax, setting, label, line in lines:
        x, mae, low, high = ([r[key] for r in line] for key in (setting, "mae", "low", "high"))
        (curve,) = ax.plot(x, mae, "o-", label=label)
        ax.vlines(x, low, high, curve.get_color(), alpha=0.4, lw=3)
        ax.set(xticks=x, ylabel="validation MAE, with its 95% interval")
    left.set(title=f"{rows[0]['model']} on {args.dataset}", xlabel="S, as a fraction of each side")
    right.set(title=f"cafn after {args.steps} steps", xlabel="dilation rate of every column")
    left.legend()
    for ax in (left, right):
        ax.set_ylim(bottom=0)
    figure.savefig(args.out / "sweep.png")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True, help="the sweep's directory")
    parser.add_argument("--dataset", default="synthetic")
    parser.add_argument("--data", help="the dataset's directory, unless ACM_LITE_DATA names it")
    parser.add_argument("--model", default="acm-lite", help="trained weights to sweep N and S on")
    parser.add_argument("--n", type=int, nargs="+", default=[1, 3, 5])
    parser.add_argument("--size", type=float, nargs="+", default=[0.3, 0.6, 0.9])
    parser.add_argument("--dilation", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--steps", type=int, default=500, help="to train each CAFN for")
    parser.add_argument("--images", type=int, help="score on at most this many images")
    args = parser.parse_args()

    try:
        rows = run_sweep(args)
    except papermill.PapermillExecutionError as error:
        sys.exit(f"{error.ename}: {error.evalue}")
    table = args.out / "sweep.csv"
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(rows)
    save_plot(rows, args)
    print(table.read_text(), end="")


if __name__ == "__main__":
    main()
