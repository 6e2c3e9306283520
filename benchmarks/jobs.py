"""The work that `speed.py` times. Each function sets a job up, and returns it ready to call."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import baselines
import numpy as np
import torch
from layouts import write_layout

from acm_lite import build_model, count, evaluate, load_dataset
from acm_lite.data.images import to_pil
from acm_lite.data.synthetic import synthetic_scene
from acm_lite.devices import select_device
from acm_lite.inference import count_video
from acm_lite.training import RECIPES
from acm_lite.training.losses import mse_loss
from acm_lite.training.objective import Objective
from acm_lite.training.targets import Batch

Job = Callable[[], object]
SPARSE = {"n": 5, "size": (0.4, 0.3)}
SCRATCH = Path("runs/speed")


def load_street(height: int, width: int, index: int = 7) -> torch.Tensor:
    """Return a real photo of Part B, cut or repeated to this size."""
    image = load_dataset("shanghaitech-b", "validation")[index].image
    return image.repeat(1, -(-height // 768), -(-width // 1024))[:, :height, :width]


def write_photo(height: int, width: int) -> Path:
    path = SCRATCH / f"{height}x{width}.jpg"
    if not path.exists():
        to_pil(load_street(height, width)).save(path, quality=90)
    return path


def count_photo(ours: bool, height: int, width: int) -> Job:
    path = write_photo(height, width)
    if ours:
        return lambda: count(path).count
    network = baselines.build_csrnet().to(select_device())
    return lambda: baselines.count_file(network, path)


def render_maps(render: Callable, every: int) -> Job:
    samples = load_dataset("shanghaitech-a", "all")[::every]
    inputs = [(sample.points.numpy(), tuple(sample.image.shape[1:])) for sample in samples]
    return lambda: sum(float(render(*arguments).sum()) for arguments in inputs)


def render_huge_map(render: Callable) -> Job:
    points = np.random.default_rng(0).random((30_000, 2), np.float32) * [4000, 3000]
    return lambda: render(points, (3000, 4000))


def run_network(ours: bool, name: str, training: bool, height: int, width: int) -> Job:
    """Run a whole image forward and, when training, the paper's loss back and Adam's step."""
    device = select_device()
    image = load_street(height, width).to(device)
    x, target = (image[None] / 255).contiguous(), torch.zeros(1, 1, height, width, device=device)
    if ours:
        model = build_model(name, pretrained=False, **SPARSE).to(device)
    else:
        model = (baselines.LiteralCAFN() if name == "cafn" else baselines.LiteralACM(**SPARSE)).to(
            device
        )
    if not training:
        forward = (
            (lambda: model.predict(image).final) if ours else torch.no_grad()(lambda: model(x)[0])
        )
        return lambda: forward().sum().item()
    optimizer = torch.optim.Adam(model.parameters(), 1e-5)

    def train_step() -> float:
        if ours:
            loss = Objective(model, RECIPES["paper"])(Batch(x, target, torch.ones_like(target), []))
        else:
            loss = sum(mse_loss(density, target) for density in model(x))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return train_step


def run_python(*arguments: str | Path) -> Job:
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def start_cold() -> Job:
    return run_python("-m", "acm_lite", "count", write_photo(768, 1024))


def open_dataset(name: str, split: str) -> Job:
    return lambda: load_dataset(name, split)


def write_annotated_directory(layout: str, image_count: int) -> Path:
    directory = SCRATCH / f"{layout.replace(' ', '-')}-{image_count}"
    write_layout(directory, layout, image_count, write_photo(96, 128).read_bytes())
    return directory


def open_folder(layout: str, image_count: int) -> Job:
    directory = write_annotated_directory(layout, image_count)
    return lambda: load_dataset("folder", "train", directory)


def find_points(height: int, width: int) -> Job:
    path = write_photo(height, width)
    return lambda: count(path).points


def count_folder(image_count: int) -> Job:
    directory = write_annotated_directory("sidecar tables", image_count)
    return lambda: count(directory)


def draw_scene(people: int) -> Job:
    return lambda: synthetic_scene(people, seed=77)


def evaluate_part_a() -> Job:
    return lambda: evaluate("acm-lite", "shanghaitech-a", "validation", progress=False)


def count_frames(frames: int) -> Job:
    import av

    path, image = SCRATCH / "pan.mp4", load_street(480, 1024).permute(1, 2, 0).numpy()
    with av.open(path, "w") as file:
        stream = file.add_stream("mpeg4", 25, width=640, height=480, bit_rate=8_000_000)
        for i in range(frames):
            frame = np.ascontiguousarray(np.roll(image, i, axis=1)[:, :640])
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        file.mux(stream.encode())
    return lambda: sum(1 for _ in count_video(path))
