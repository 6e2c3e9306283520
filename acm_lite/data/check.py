"""Check a dataset before training on it: totals, the distribution of counts, and problems."""

import warnings
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm.auto import tqdm

from acm_lite.data import load_dataset
from acm_lite.data.benchmarks import BENCHMARKS
from acm_lite.data.benchmarks.benchmark import Benchmark
from acm_lite.data.dataset import Dataset, Entry, Sample
from acm_lite.data.files import format_list

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(repr=False)
class Report:
    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # to fix before training
    notes: list[str] = field(default_factory=list)  # worth knowing, and harmless
    sheet: "Figure | None" = None

    @property
    def ok(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        notes = [f"note: {note}" for note in self.notes]
        problems = [f"PROBLEM: {problem}" for problem in self.problems] or ["No problems found."]
        return "\n".join(self.lines + notes + problems)


def check_dataset(name: str, split: str = "all", root: str | Path | None = None) -> Report:
    """Decode every image, and report on the dataset. A split that fails to load is a problem."""
    report, decodable = Report(), []
    names_by_checksum: dict[tuple[int, ...], list[str]] = {}
    benchmark = BENCHMARKS.get(name)
    for part in benchmark.totals if benchmark and split == "all" else [split]:
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                dataset = load_dataset(name, part, root)
        except (OSError, ValueError) as error:
            report.problems += [str(error)] if str(error) not in report.problems else []
            continue
        report.notes += [str(warning.message) for warning in caught]
        _check_totals(dataset, benchmark, report)
        decodable += _check_images(dataset, names_by_checksum, report)
    if duplicates := [" = ".join(names) for names in names_by_checksum.values() if len(names) > 1]:
        report.notes.append(f"the same image more than once: {format_list(duplicates)}")
    report.notes += benchmark.notes if benchmark else ()
    if decodable:
        report.sheet = draw_contact_sheet(Dataset(name, split, tuple(decodable)))
    return report


def _check_totals(dataset: Dataset, benchmark: Benchmark | None, report: Report) -> None:
    title, counts = f"{dataset.name} {dataset.split}", dataset.counts
    line = f"{title}: {len(counts):,} images, {sum(counts):,} people"
    if benchmark and dataset.split in benchmark.totals:
        images, people = benchmark.totals[dataset.split]
        line += f" (expected {images:,}" + (f" and {people:,})" if people else " images)")
        deviation = abs(sum(counts) / people - 1) if people else 0
        if len(counts) != images or deviation > benchmark.people_tolerance:
            report.problems.append(f"{title} differs from the known totals: download it again")
    minimum, lower, median, upper, maximum = np.percentile(counts, [0, 25, 50, 75, 100])
    report.lines += [
        line,
        f"  per image: {minimum:,.0f} to {maximum:,.0f}, median {median:,.0f}, "
        f"middle half {lower:,.0f} to {upper:,.0f}",
    ]


def _check_images(
    dataset: Dataset, names_by_checksum: dict[tuple[int, ...], list[str]], report: Report
) -> list[Entry]:
    """Return the entries that can be decoded."""
    decodable, outside_counts, duplicate_count = [], {}, 0
    for entry in tqdm(dataset.entries, desc="check", unit="image", disable=None, leave=False):
        try:
            image = entry.load().image
        except (OSError, ValueError) as error:
            report.problems.append(str(error))
            continue
        decodable.append(entry)
        pixels = image.permute(1, 2, 0).contiguous().numpy()
        checksum = (*pixels.shape, zlib.crc32(pixels.data))
        names_by_checksum.setdefault(checksum, []).append(entry.name)
        if (marked := entry.marked) is not None:
            duplicate_count += len(marked) - len(np.unique(marked, axis=0))
            if outside_count := ((marked < 0) | (marked > pixels.shape[1::-1])).any(axis=1).sum():
                outside_counts[entry.name] = outside_count
    if outside_counts:
        report.notes.append(
            f"{sum(outside_counts.values())} points lie outside their image and are moved to its "
            f"edge, in images {format_list(outside_counts)}"
        )
    if duplicate_count:
        report.notes.append(
            f"{duplicate_count} points in {dataset.split} repeat another; all are counted"
        )
    return decodable


def draw_contact_sheet(dataset: Dataset, n: int = 12) -> "Figure":
    """Draw n images with their points, from the lowest count to the highest."""
    from matplotlib.figure import Figure

    n = min(n, len(dataset))
    indices = np.argsort(dataset.counts, kind="stable")[
        np.linspace(0, len(dataset) - 1, n, dtype=int)
    ]
    columns = min(n, 4)
    rows = -(-n // columns)
    figure = Figure(figsize=(4 * columns, 3.2 * rows), layout="constrained")
    for position, i in enumerate(indices, start=1):
        _draw_sample(figure.add_subplot(rows, columns, position), dataset[int(i)])
    return figure


def _draw_sample(axes: "Axes", sample: Sample) -> None:
    _, height, width = sample.image.shape
    step = max(1, max(height, width) // 600)  # a thumbnail needs no more, and stays small
    pixels = sample.image[:, ::step, ::step]
    if sample.roi is not None:
        pixels = pixels.where(sample.roi[::step, ::step], pixels // 3)
    axes.imshow(pixels.permute(1, 2, 0).numpy(), extent=(0, width, height, 0))
    x, y = sample.points.numpy().T
    size = np.clip(2000 / (len(sample.points) + 1), 1.5, 16)
    axes.scatter(x, y, s=size, color="yellow", edgecolors="black", linewidths=size / 30)
    name = sample.name if len(sample.name) < 33 else f"...{sample.name[-29:]}"
    axes.set_title(f"{name}: {sample.people:,} people", parse_math=False)
    axes.set_axis_off()
