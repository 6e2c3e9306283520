"""Time every feature beside the usual way of doing it, and print a Markdown table.

    python benchmarks/speed.py [WORD ...]      only the rows whose names hold one of the words

Needs ACM_LITE_DATA, and Linux or macOS. Each job runs in a new process, for its peak memory.
"""

import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import baselines
import jobs
from layouts import LAYOUTS
from machine import describe_machine
from sliders import time_sliders

from acm_lite import density_map

Setup = Callable[[], jobs.Job]
ROWS: dict[str, tuple[Setup, Setup | None]] = {}  # name -> ours, and the baseline if there is one


def pair_jobs(job: Callable[..., jobs.Job], *arguments: object) -> tuple[Setup, Setup]:
    return partial(job, True, *arguments), partial(job, False, *arguments)


for size in (384, 512), (768, 1024):
    ROWS["count {} x {}, beside CSRNet".format(*size)] = pair_jobs(jobs.count_photo, *size)
for name, render, every in [
    ("2 maps of Part A, beside a blur per head", baselines.blur_per_head, 300),
    ("all 482 maps of Part A, beside windowed adds", baselines.add_windows, 1),
]:
    ROWS[name] = (
        partial(jobs.render_maps, density_map, every),
        partial(jobs.render_maps, render, every),
    )
ROWS["a map of 30,000 heads, beside windowed adds"] = (
    partial(jobs.render_huge_map, density_map),
    partial(jobs.render_huge_map, baselines.add_windows),
)
for model, training, size in product(["acm-cnn", "cafn"], [False, True], [(384, 512), (768, 1024)]):
    name = f"{model} {'training step' if training else 'inference'}, {size[0]} x {size[1]}"
    ROWS[f"{name}, beside the literal way"] = pair_jobs(jobs.run_network, model, training, *size)
ROWS["cold start for one photo, beside importing torch and timm"] = (
    jobs.start_cold,
    partial(jobs.run_python, "-c", "import torch, timm"),
)
ALONE: dict[str, Setup] = {
    "acm-lite --help": partial(jobs.run_python, "-m", "acm_lite", "--help"),
    "count 768 x 1024, with points": partial(jobs.find_points, 768, 1024),
    "count 12 megapixels": partial(jobs.count_photo, True, 3000, 4000),
    "count 50 megapixels": partial(jobs.count_photo, True, 6144, 8192),
    "count a folder of 100 thumbnails": partial(jobs.count_folder, 100),
    "count a folder of 1,000 thumbnails": partial(jobs.count_folder, 1000),
    "count 100 video frames of 480 x 640": partial(jobs.count_frames, 100),
    "evaluate on 30 photos of Part A": jobs.evaluate_part_a,
    "open Part A": partial(jobs.open_dataset, "shanghaitech-a", "all"),
    "open Mall's training split": partial(jobs.open_dataset, "mall", "train"),
    **{
        f"open {count:,} annotated images: {layout}": partial(jobs.open_folder, layout, count)
        for layout, count in product(LAYOUTS, [1000, 10_000])
    },
    "draw a scene of 300": partial(jobs.draw_scene, 300),
    "draw a scene of 3,000": partial(jobs.draw_scene, 3000),
}
LESSONS = sorted((Path(__file__).parent.parent / "notebooks").absolute().glob("[0-9]*.ipynb"))
for lesson in LESSONS:
    run = ("-m", "papermill", "--cwd", jobs.SCRATCH, lesson, "-")
    ALONE[f"lesson {lesson.stem[:2]}"] = partial(jobs.run_python, *run)
ROWS |= {name: (setup, None) for name, setup in ALONE.items()}


def measure(setup: Setup) -> tuple[float, float]:
    """Return the median seconds of a job, and its process's peak GiB."""
    job, times = setup(), []
    while sum(times) < 4 and len(times) < 20:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    usage = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    peak = max(used.ru_maxrss for used in usage) / (2**30 if sys.platform == "darwin" else 2**20)
    return statistics.median(times[1:] or times), peak  # the first call warms up, if there is time


def is_selected(name: str) -> bool:
    return any(word in name for word in sys.argv[1:] or [""])


def format_cells(seconds: float, peak: float) -> str:
    shown = f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"
    return f"{shown} | {peak:.1f}"


if __name__ == "__main__":
    jobs.SCRATCH.mkdir(parents=True, exist_ok=True)
    os.environ["TQDM_DISABLE"] = "1"
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jobs", "timm"])
    print(f"{describe_machine()}\n\n| work | ours | GiB | baseline | GiB | ratio |\n{'|---' * 6}|")
    with context.Pool(1, maxtasksperchild=1) as pool:
        for name, (ours, baseline) in ROWS.items():
            if is_selected(name):
                measured = pool.apply(measure, [ours])
                reference = baseline and pool.apply(measure, [baseline])
                rest = (
                    f"{format_cells(*reference)} | {reference[0] / measured[0]:.1f}x"
                    if reference
                    else "| |"
                )
                print(f"| {name} | {format_cells(*measured)} | {rest} |", flush=True)
        for lesson in LESSONS:
            name = f"slowest slider of {lesson.stem}"
            if is_selected(name) and (medians := pool.apply(time_sliders, [lesson])):
                slowest = max(medians, key=medians.get)
                print(
                    f"| {name}: {slowest} | {1000 * medians[slowest]:.0f} ms | | | | |", flush=True
                )
