"""Run experiments on the real benchmarks, and write each one's figures to acm_lite/results/.

    python benchmarks/accuracy.py EXPERIMENT ... [--longer FACTOR] [--seeds N] [--jobs N]

The budgets suit a laptop, and --longer multiplies them. --seeds repeats each run of a comparison,
and --jobs trains that many runs at once, which suits a GPU. Runs are kept in runs/, so the same
command resumes after an interruption.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from comparisons import COMPARISONS
from machine import describe_machine
from torch.utils.flop_counter import FlopCounterMode

from acm_lite import count, evaluate, load_dataset, load_model, train
from acm_lite.attention import attention_windows
from acm_lite.data import Dataset
from acm_lite.data.dataset import inside
from acm_lite.devices import select_device
from acm_lite.evaluation import Evaluation
from acm_lite.files import write_json
from acm_lite.metrics import bootstrap_interval
from acm_lite.models import DensityModel, resolve_model, shipped_models
from acm_lite.results import FOLDER, PUBLISHED

Row = dict[str, Any]
RUNS = Path("runs")
A, B, UCF = "shanghaitech-a", "shanghaitech-b", "ucf-cc-50"
LONG_RUN = {"sigma": (2, 6), "degrade": 0.4, "average": 0.25, "keep": "last"}
options = argparse.Namespace(longer=1.0, jobs=1, seeds=1)


def train_runs(runs: dict[str, dict[str, Any]]) -> list[DensityModel]:
    """Train `runs`, directory name -> arguments of `train`, and return their models in order."""
    jobs = []
    for name, arguments in runs.items():
        steps = round(arguments["steps"] * options.longer)
        jobs.append(arguments | {"steps": steps, "out": RUNS / f"{name}-{steps}"})
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        list(pool.map(run_job, jobs))
    return [resolve_model(job["out"]) for job in jobs]


def run_job(arguments: dict[str, Any]) -> None:
    train(**arguments)


def describe_budget(info: dict[str, Any]) -> str:
    recipe = info["recipe"]
    patches = f" of {recipe['batch']} x {recipe['crop']} px" if recipe["name"] == "tuned" else ""
    budget = f"{info['curve'][-1]['step']:,} steps{patches}"
    if info["minutes"] and info["device"] == "cpu":
        budget = f"{info['minutes']:g} min on {info['threads']} core(s): {budget}"
    earlier = info.get("started_from")
    return f"{describe_budget(earlier)}, then {budget}" if earlier else budget


def create_row(
    label: str,
    model: DensityModel,
    data: Dataset,
    published: float | None = None,
    result: Evaluation | None = None,
) -> Row:
    figures = (result or evaluate(model, data)).summary()
    return {
        "label": label,
        "model": model.name,
        "recipe": model.info["recipe"]["name"],
        "budget": describe_budget(model.info),
        "dataset": data.name,
        "split": data.split,
        **{name: value and np.round(value, 3).tolist() for name, value in figures.items()},
        "published": published,
    }


def score_counts(data: Dataset, counts: Iterable[float]) -> Evaluation:
    names = [entry.name for entry in data.entries]
    return Evaluation(names, np.array(data.counts), np.array(counts), np.zeros(len(data)))


def compare_errors(errors: np.ndarray, baseline: np.ndarray) -> Row:
    """Return the 95% interval of the paired difference between two rows' absolute errors."""
    return {"difference_interval": np.round(bootstrap_interval(errors - baseline), 2).tolist()}


def measure_gflops(function: Callable[[], object]) -> float:
    with FlopCounterMode(display=False) as counter:
        function()
    return counter.get_total_flops() / 1e9


def run_comparison(name: str) -> Iterator[Row]:
    (_, dataset, settings, rows), seed_count = COMPARISONS[name], options.seeds
    shared = {"dataset": dataset, "validation_images": 4, "keep": "last"} | settings
    runs = {
        f"{name}-{label.replace(' ', '-')}-seed-{seed}": shared | arguments | {"seed": seed}
        for (label, arguments), seed in product(rows.items(), range(seed_count))
    }
    models, data, baseline = iter(train_runs(runs)), load_dataset(dataset, "validation"), None
    for label in rows:
        seeds = [next(models) for _ in range(seed_count)]
        results = [evaluate(model, data, details=seed_count == 1) for model in seeds]
        errors = np.mean([np.abs(result.errors) for result in results], axis=0)  # per image
        baseline = errors if baseline is None else baseline
        means = {
            key: np.mean([getattr(r, key) for r in results])
            for key in ("mae", "rmse", "bias", "nae")
        }
        yield (
            create_row(label, seeds[0], data, result=results[0])
            | {key: round(float(mean), 3) for key, mean in means.items()}
            | {"mae_interval": np.round(bootstrap_interval(errors), 2).tolist()}
            | {"seed_maes": [round(result.mae, 2) for result in results]}
            | {"curve": seeds[0].info["curve"]}
            | compare_errors(errors, baseline)
        )


def run_shipped() -> Iterator[Row]:
    """The shipped weights"""
    splits = {A: "test", B: "validation", UCF: "all", "mall": "train", "synthetic": "test"}
    for name, (dataset, split) in product(shipped_models(), splits.items()):
        if name != "acm-lite" and dataset in (UCF, "mall"):
            continue
        model, data = resolve_model(name), load_dataset(dataset, split)
        if dataset == UCF:
            data = replace(data.exclude_shared(A), split="not in Part A")
        if data.video:  # neighbouring frames are near duplicates
            data = data[::10]
        paper = PUBLISHED["CAFN" if name.startswith("cafn") else "ACM-CNN"]
        result = evaluate(model, data)
        counts = {"truth": data.counts, "predicted": result.predicted.round(1).tolist()}
        row = create_row(name, model, data, paper.get(dataset), result)
        yield row | counts if dataset == A else row


def run_ten_minutes() -> Iterator[Row]:
    """The default recipe for as many steps as two cores with bf16 make in ten minutes"""
    [model] = train_runs({"ten-minutes": {"model": "acm-lite", "dataset": A, "steps": 2861}})
    yield create_row("acm-lite", model, load_dataset(A, "test"), PUBLISHED["ACM-CNN"][A])


def run_ucf() -> Iterator[Row]:
    """acm-lite on UCF_CC_50"""
    # Forty images are too few, so start on Part A, without the images that the two share.
    part_a = load_dataset(A, "train").exclude_shared(UCF)
    [start] = train_runs({"before-ucf": {"dataset": part_a, "steps": 2500, **LONG_RUN}})
    # Downscaled patches, and favouring the fullest images, both make it overcount here.
    recipe = LONG_RUN | {"zoom": (0.85, 1.8), "by_crowd": 0, "degrade": 0, "shake": 0.2}
    recipe |= {
        "init": RUNS / f"before-ucf-{start.info['steps']}",
        "steps": 500,
        "learning_rate": 6e-4,
        "mix": {A: 0.3},
    }
    folds = [load_dataset(UCF, "train", fold=fold) for fold in range(5)]
    # The last weights are kept, so the validation image only monitors, and all 40 train.
    runs = {f"ucf-{d.fold}": recipe | {"dataset": d, "validation": d[:1]} for d in folds}
    models = train_runs(runs)
    counts = np.concatenate([evaluate(model, UCF, details=False).predicted for model in models])
    data = replace(load_dataset(UCF, "all"), split="five folds")
    result = score_counts(data, counts)
    yield create_row("acm-lite", models[0], data, PUBLISHED["ACM-CNN"][UCF], result)


def list_ablation_rows(model: DensityModel, data: Dataset, published: list) -> Iterator[Row]:
    counts = []
    for sample in data:
        output = model.predict(sample.image, everywhere=True)
        maps = (output.coarse, output.fine, output.merged, output.final)
        roi = 1 if sample.roi is None else sample.roi
        counts.append([float((density.cpu() * roi).sum()) for density in maps])
    results = [score_counts(data, column) for column in np.transpose(counts)]
    errors = [np.abs(result.errors) for result in results]
    for index, label in enumerate(["C", "F", "C+F", "C+F+S"]):
        row = create_row(label, model, data, published[index], results[index])
        step = compare_errors(errors[index], errors[max(0, index - 1)])["difference_interval"]
        yield row | compare_errors(errors[index], errors[0]) | {"step_interval": step}


def run_ablation() -> Iterator[Row]:
    """ACM-CNN's ablation, read off one model: the tuned recipe supervises each of its maps"""
    published = [106.2, 80.9, 74.5, 72.2]
    yield from list_ablation_rows(
        resolve_model("acm-cnn-light"), load_dataset(A, "test"), published
    )
    arguments = {"model": "acm-cnn-light", "dataset": "mall", "steps": 600, "keep": "last"}
    [model] = train_runs({"ablation-mall": arguments | {"crop": 160, "batch": 4}})
    yield from list_ablation_rows(
        model, load_dataset("mall", "validation"), [None, None, None, 2.3]
    )


def run_sweep() -> Iterator[Row]:
    """N and S, changed after training"""
    model, data = resolve_model("acm-cnn-light"), load_dataset(A, "validation")
    settings = list(product([1, 2, 3, 5], [(0.2, 0.2), (0.4, 0.3), (0.6, 0.6), (0.9, 0.9)]))
    probe = data[0].image[None, :, :256, :256].to(model.device)
    coarse_cost, fine_cost = (
        measure_gflops(partial(model.run_network, network, probe)) / 256**2
        for network in (model.coarse, model.fine)
    )
    measurements = np.zeros((len(settings), 4, len(data)))
    for column, sample in enumerate(data):
        whole = model.predict(sample.image, everywhere=True)
        for row, (n, size) in enumerate(settings):
            windows = attention_windows(whole.coarse, n, size)
            output = model.merge(whole.coarse, whole.fine, windows)
            covered = len(inside(sample.points, output.mask[0, 0].cpu())) / sample.people
            work = model.measure_fine_fraction(windows[0], *sample.image.shape[1:])
            gflops = (coarse_cost + work * fine_cost) * sample.image[0].numel()
            measurements[row, :, column] = output.final.sum().item(), covered, work, gflops
    baseline = np.abs(measurements[0, 0] - data.counts)
    for (n, size), (counts, *others) in zip(settings, measurements, strict=True):
        means = dict(
            zip(["covered", "work", "gflops"], np.mean(others, axis=1).round(3), strict=True)
        )
        row = create_row(f"N={n}, S={size}", model, data, result=score_counts(data, counts))
        difference = compare_errors(np.abs(counts - data.counts), baseline)
        yield row | {"n": n, "size": size} | means | difference


def run_pyramid() -> Iterator[Row]:
    """The refinement threshold of acm-lite: error against FLOPs"""
    default = load_model("acm-lite").config.threshold
    thresholds = {
        "everywhere": -1e9,
        "default": default,
        "4 x default": 4 * default,
        "nowhere": 1e9,
    }
    for dataset, (label, threshold) in product([A, B], thresholds.items()):
        model = load_model("acm-lite", threshold=threshold).to(select_device())
        data = load_dataset(dataset, "validation")
        gflops = np.mean([measure_gflops(partial(count, sample.image, model)) for sample in data])
        yield create_row(label, model, data) | {"threshold": threshold, "gflops": round(gflops, 2)}


def run_recipes() -> Iterator[Row]:
    """CAFN with the paper's recipe, and with the tuned one in a tenth and a fiftieth of its time"""
    for recipe, divisor in ("paper", 1), ("tuned", 10), ("tuned", 50):
        minutes = 20 * options.longer / divisor
        model = train(
            "cafn", A, RUNS / f"cafn-{recipe}-{minutes:g}", recipe=recipe, minutes=minutes
        )
        row = create_row(f"{recipe}, {minutes:g} min", model, load_dataset(A, "validation"))
        yield row | {"curve": model.info["curve"]}


def run_vgg() -> Iterator[Row]:
    """ACM-CNN with VGG-16"""
    arguments = {"model": "acm-cnn", "dataset": A, "steps": 1000, "learning_rate": 3e-4}
    [model] = train_runs({"vgg": arguments | {"batch": 4, "keep": "last"}})
    yield create_row("acm-cnn", model, load_dataset(A, "test"), PUBLISHED["ACM-CNN"][A])


FUNCTIONS = (
    run_shipped,
    run_ten_minutes,
    run_ucf,
    run_ablation,
    run_sweep,
    run_pyramid,
    run_recipes,
    run_vgg,
)
EXPERIMENTS = {
    f.__name__.removeprefix("run_").replace("_", "-"): (f.__doc__, f) for f in FUNCTIONS
} | {
    name: (comparison.title, partial(run_comparison, name))
    for name, comparison in COMPARISONS.items()
}


def write_results(name: str) -> None:
    title, run_experiment = EXPERIMENTS[name]
    rows = list(run_experiment())
    longer = "" if options.longer == 1 else f" --longer {options.longer:g}"
    seeds = "" if options.seeds == 1 else f" --seeds {options.seeds}"
    header = {"title": title, "command": f"python benchmarks/accuracy.py {name}{longer}{seeds}"}
    write_json(FOLDER / f"{name}.json", header | {"hardware": describe_machine(), "rows": rows})
    for row in rows:
        print(name, *(row[key] for key in ("label", "dataset", "split", "mae", "mae_interval")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--longer", type=float, default=1, metavar="FACTOR")
    parser.add_argument("--seeds", type=int, default=1, metavar="N")
    parser.add_argument("--jobs", type=int, default=1, metavar="N")
    for experiment in parser.parse_args(namespace=options).experiments:
        write_results(experiment)
