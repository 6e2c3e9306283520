"""Time counting and training beside an earlier release, in one run.

    git worktree add /tmp/acm-lite-0.3.0 72e4043
    python benchmarks/release.py /tmp/acm-lite-0.3.0 [--steps N] [--only count|training]

Each release runs in a process of its own, through its documented functions, with its own weights.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from torch.optim.optimizer import register_optimizer_step_pre_hook

from acm_lite import count, load_dataset, train


def time_counting(dataset: str, directory: Path) -> float:
    """Return the mean seconds from a JPEG file to a count, on the validation images."""
    paths = []
    for sample in load_dataset(dataset, "validation"):
        paths.append(directory / f"{dataset}-{sample.name}.jpg")
        Image.fromarray(sample.image.permute(1, 2, 0).numpy()).save(paths[-1], quality=90)
    count(paths[0])
    start = time.perf_counter()
    sum(count(path).count for path in paths)
    return (time.perf_counter() - start) / len(paths)


def time_training(model: str, steps: int, directory: Path) -> float:
    """Return the seconds per step of the default recipe, after a third of the steps."""
    times = {}

    def record_time(optimizer: object, *_: object) -> None:
        times.setdefault(optimizer, []).append(time.perf_counter())

    options = {"steps": steps, "validation_images": 1, "progress": False}
    with register_optimizer_step_pre_hook(record_time):
        train(model, "shanghaitech-a", directory / model, **options)
    timed = next(iter(times.values()))[steps // 3 :]
    return (timed[-1] - timed[0]) / (len(timed) - 1)


def measure(steps: int, only: str | None) -> dict[str, float]:
    with TemporaryDirectory() as name:
        directory = Path(name)
        datasets = [] if only == "training" else ["shanghaitech-a", "shanghaitech-b"]
        models = [] if only == "count" else ["acm-lite", "cafn"]
        return {f"count, {d}": time_counting(d, directory) for d in datasets} | {
            f"training step, {m}": time_training(m, steps, directory) for m in models
        }


def measure_checkout(checkout: Path, steps: int, only: str | None) -> dict[str, float]:
    paths = os.pathsep.join([str(checkout.resolve()), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, __file__, "--steps", str(steps), *(["--only", only] if only else [])]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path, nargs="?", help="without it, print this one's JSON")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--only", choices=["count", "training"])
    arguments = parser.parse_args()
    if arguments.checkout is None:
        print(json.dumps(measure(arguments.steps, arguments.only)))
        sys.exit()
    earlier = measure_checkout(arguments.checkout, arguments.steps, arguments.only)
    current = measure_checkout(Path(__file__).parent.parent, arguments.steps, arguments.only)
    print("| work | now | earlier | ratio |\n|---|---|---|---|")
    for work, seconds in current.items():
        times = f"{1000 * seconds:.1f} ms | {1000 * earlier[work]:.1f} ms"
        print(f"| {work} | {times} | {earlier[work] / seconds:.2f}x |")
