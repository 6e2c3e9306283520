"""What to know before trusting a score, the file that records it, and our scores beside papers'."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acm_lite.course.experiments import Row, choose_decimals, describe_training, group_by_split
from acm_lite.course.figures import show_table
from acm_lite.course.runs import is_unfinished
from acm_lite.data import Dataset
from acm_lite.evaluation import Evaluation
from acm_lite.files import write_json
from acm_lite.models import DensityModel
from acm_lite.results import PUBLISHED
from acm_lite.training.fingerprints import fingerprint_value, fingerprint_weights


def list_caveats(model: DensityModel, samples: Dataset, options: dict[str, Any]) -> Iterator[str]:
    """Yield each reason why this model's score on these samples may not mean what it seems to."""
    if is_unfinished(model.info):
        yield "this run is UNFINISHED. Resume it in lesson 9, then score it again."
    test_fold = model.left_out(samples.name)
    if test_fold is not None and (samples.split in ("train", "all") or samples.fold != test_fold):
        yield f"the model was trained on {samples.name}, probably on some of these very images."
    elif test_fold is not None and samples.split == "validation":
        yield "these images were used to choose the checkpoint, so the score is optimistic."
    if options and len(model.config.networks) == 1 and not model.config.pyramid:
        yield f"{model.name} has no count attention, so n and size have no effect."


def save_evaluation(
    out: str | Path | None,
    source: str | Path,
    model: DensityModel,
    samples: Dataset,
    result: Evaluation,
) -> Path:
    """Write the scores to `out`: a directory, a .json file, or None for a new name in runs/."""
    per_image = zip(result.names, result.truth.tolist(), result.predicted.tolist(), strict=True)
    record = {
        "model": str(source),
        "architecture": model.name,
        "finished": not is_unfinished(model.info),
        "n": model.config.n,
        "size": model.config.size,
        "dataset": samples.name,
        "split": samples.split,
        "fold": samples.fold,
        **result.summary(),
        "per_image": [{"name": name, "truth": t, "count": c} for name, t, c in per_image],
    }
    if out is None:
        inputs = [fingerprint_weights(model), model.config, result.names, samples.counts]
        out = f"runs/{model.name}-{samples.name}-{samples.split}-{fingerprint_value(inputs)}.json"
    path = Path(out).expanduser()
    path = path if path.suffix == ".json" else path / "evaluation.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(path, record)
    return path


def show_beside_papers(rows: list[Row]) -> None:
    """Display our scores, and place each dataset's lowest among the published ones."""
    table, conclusions = [], []
    for group in group_by_split(rows):
        dataset, decimals = group[0]["dataset"], choose_decimals(group)
        for row in group:
            mae, low, high = (f"{v:.{decimals}f}" for v in (row["mae"], *row["mae_interval"]))
            split = f"{row['split']} ({row['images']})"
            table.append((dataset, split, row["label"], mae, f"{low} to {high}"))
        papers = {method: maes[dataset] for method, maes in PUBLISHED.items() if dataset in maes}
        if papers:
            best = min(group, key=lambda row: row["mae"])
            conclusions.append(f"{dataset}: {compare_with_published(best, papers)}")
    show_table(["dataset", "split (images)", "model", "MAE", "95% interval"], table)
    print(*conclusions, *describe_training(rows), sep="\n")


def compare_with_published(row: Row, papers: dict[str, float]) -> str:
    """Say which published MAEs lie below, within and above a row's interval."""
    if row["split"] not in ("test", "five folds"):
        return "ours is not the papers' test split, so the scores cannot be compared"
    low, high = row["mae_interval"]
    sides: dict[str, list[str]] = {"below": [], "within": [], "above": []}
    for name, mae in sorted(papers.items(), key=lambda item: item[1]):
        side = "below" if mae < low else "above" if mae > high else "within"
        sides[side].append(f"{name} {mae:g}")
    lines = (f"\n  {side}: {', '.join(names)}" for side, names in sides.items() if names)
    return f"published MAEs, relative to the interval of {row['label']}{''.join(lines)}"
