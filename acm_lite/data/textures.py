"""Pictures with nobody in them, to teach a counter that not everything busy is a crowd."""

import colorsys
import string
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from torch import Tensor

from acm_lite.data.dataset import Dataset, Entry, Sample

LARGEST_SIDE = 2048


def check_picture(seed: int, shape: tuple[int, int]) -> None:
    """Refuse a seed or a shape that cannot be drawn."""
    if seed < 0:
        raise ValueError(f"expected a seed of 0 or more, got {seed}")
    if len(shape) != 2 or not all(32 <= side <= LARGEST_SIDE for side in shape):
        raise ValueError(
            f"expected a shape (height, width) with sides of 32 to {LARGEST_SIDE}, got {shape}"
        )


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def fractal_noise(rng: Generator, shape: tuple[int, int], roughness: float) -> np.ndarray:
    """Return (H, W) noise of deviation 1: clouds at a roughness of 0.5, sand at 1.2."""
    noise = np.zeros((1, 1), np.float32)
    for octave in range(7, -1, -1):  # double the size, add finer detail, and again
        height, width = (max(2, side >> octave) for side in shape)
        larger = Image.fromarray(noise).resize((width, height), Image.Resampling.BILINEAR)
        noise = np.asarray(larger) / roughness + rng.random((height, width), np.float32) - 0.5
    return (noise - noise.mean()) / noise.std()


def photograph(rng: Generator, pixels: np.ndarray, grain: float) -> Tensor:
    """Return float (3, H, W) pixels as a camera would: unevenly lit, noisy and uint8."""
    height, width = pixels.shape[1:]
    lamps = Image.fromarray(rng.uniform(0.86, 1.14, (3, 3)).astype(np.float32))
    pixels = pixels * np.asarray(lamps.resize((width, height), Image.Resampling.BICUBIC))
    pixels += grain * (rng.random((height, width), np.float32) - 0.5)
    return torch.from_numpy(pixels.clip(0, 255).astype(np.uint8, order="C"))


def _palette(rng: Generator, n: int) -> np.ndarray:
    """Return n related colours, more often than not the browns and greens of nature."""
    hue = rng.uniform(0, 0.35) if rng.random() < 0.7 else rng.random()
    spread = [log_uniform(rng, 0.005, 0.2), 0.1, rng.uniform(0.05, 0.25)]
    hsv = rng.normal([hue, 0.85 * rng.random() ** 1.5, rng.uniform(0.3, 0.95)], spread, (n, 3))
    return 255 * np.array([colorsys.hsv_to_rgb(h[0] % 1, *h[1:].clip(0.03, 1)) for h in hsv])


def _surface(rng: Generator, shape: tuple[int, int]) -> Image.Image:
    """Clouds, rock, bark, sand and static; with little contrast, a plain wall."""
    noise = fractal_noise(rng, shape, log_uniform(rng, 0.45, 1.6))
    if rng.random() < 0.4:  # veins and ripples
        noise = 1.5 * np.sin(noise * rng.uniform(1, 5))
    if rng.random() < 0.4:  # relief, lit from one side
        noise = np.gradient(noise, axis=0)
        noise /= noise.std()
    levels = (128 + log_uniform(rng, 6, 90) * noise).clip(0, 255).astype(np.uint8)
    dark, light = _palette(rng, 2) * [[0.15], [1.4]]
    picture = Image.fromarray(levels)
    picture.putpalette(np.linspace(dark, light, 256).clip(0, 255).astype(np.uint8).tobytes())
    return picture.convert("RGB")


def _things(rng: Generator, radius: float) -> list[Image.Image]:
    """Return shaded cut-outs of one kind: pebbles, fruit, coins, leaves, flowers or hairs."""
    slim = rng.choice([1, 1, 1.3, 1.8, 3, 9])
    lobes, lobe_depth = rng.integers(2, 9), rng.choice([0, 0, 0.06, 0.3])
    relief, gloss, shadow = rng.uniform(0.2, 1), rng.random() ** 2, rng.uniform(0.2, 0.9)
    heading, disorder, variety = rng.uniform(0, np.pi), rng.choice([0.2, 3]), rng.uniform(0, 0.4)
    things = []
    for colour in _palette(rng, 16):
        size = radius * slim**0.5 * np.exp(variety * rng.uniform(-1.5, 1))
        axis = np.arange(-int(1.3 * size) - 1, int(1.3 * size) + 2, dtype=np.float32) / size
        x, y = axis[None], axis[:, None]
        turned = (x + 1j * y) * np.exp(1j * rng.normal(heading, disorder))
        r = np.hypot(turned.real, slim * turned.imag)  # 1 on the outline
        r *= 1 + lobe_depth * (1 + np.cos(lobes * np.angle(turned)))
        body = ((1 - r) * size / slim + 0.5).clip(0, 1)
        lit = 1 + relief * (np.sqrt((1 - r**2).clip(0)) - 0.7 - 0.35 * (x + y))
        glint = 160 * gloss * np.exp(-25 * ((x + 0.3) ** 2 + (y + 0.3) ** 2))
        rgb = (lit[..., None] * colour + glint[..., None]) * body[..., None]
        alpha = 255 * np.maximum(body, shadow * (2.5 * (1.35 - r)).clip(0, 1))
        things.append(Image.fromarray(np.dstack([rgb, alpha]).clip(0, 255).astype(np.uint8)))
    return things


def _pile(rng: Generator, shape: tuple[int, int]) -> Image.Image:
    """Things dropped on each other, or set out in rows: the "dead leaves" model of photos."""
    picture = _surface(rng, shape)
    radius = log_uniform(rng, 2, 16)
    for _ in range(rng.integers(1, 3)):  # such as flowers on foliage
        things = _things(rng, radius)
        cover = min(log_uniform(rng, 0.1, 3) / radius**2, 0.035)
        places = rng.random((int(cover * shape[0] * shape[1]), 2)) * shape[::-1]
        if rng.random() < 0.15:
            places = np.unique((places / (2.2 * radius)).round(), axis=0) * 2.2 * radius
        for i, (x, y) in enumerate(rng.permutation(places).astype(int).tolist()):
            thing = things[i % len(things)]
            picture.paste(thing, (x - thing.width // 2, y - thing.height // 2), thing)
        radius = min(16, radius * rng.uniform(1, 2))
    return picture


def _grid(rng: Generator, shape: tuple[int, int]) -> Image.Image:
    """Bricks, tiles, windows, planks and weave, seen at a slant."""
    y, x = np.indices(shape, np.float32)
    turn, cell = rng.normal(0, rng.choice([0.02, 0.6])), log_uniform(rng, 4, 36)
    distance = cell * (1 + rng.uniform(-0.4, 0.6) * y / shape[0])
    v = (y * np.cos(turn) - x * np.sin(turn)) / distance
    u = (x * np.cos(turn) + y * np.sin(turn)) / distance / rng.choice([0.7, 1, 1, 2.5, 12])
    u += rng.choice([0, 0.5]) * np.floor(v)
    cells = _palette(rng, 32)[rng.integers(32, size=(64, 64))].astype(np.uint8)
    faces = Image.fromarray(cells[np.floor(v).astype(int) % 64, np.floor(u).astype(int) % 64])
    to_edge = 0.5 - np.maximum(abs(u - np.floor(u) - 0.5), abs(v - np.floor(v) - 0.5))
    mask = ((to_edge - rng.uniform(0, 0.25)) * cell + 0.5).clip(0, 1) * rng.uniform(150, 240)
    return Image.composite(faces, _surface(rng, shape), Image.fromarray(mask.astype(np.uint8)))


def _print(rng: Generator, shape: tuple[int, int]) -> Image.Image:
    """A page or a sign."""
    paper, ink = rng.permutation([rng.integers(190, 256, 3), rng.integers(0, 70, 3)]).tolist()
    size = int(log_uniform(rng, 8, 40))
    letters = list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 24)
    # Setting type is slow, so one long line is set and every row shows another part of it.
    line = Image.new("L", (3 * shape[1], int(size * rng.uniform(1.2, 1.8))))
    text = "".join(rng.choice(letters, 7 * shape[1] // size))
    ImageDraw.Draw(line).text((0, 0), text, 255, ImageFont.load_default(size))
    page = Image.new("RGB", shape[::-1], tuple(paper))
    for top in range(0, shape[0], line.height):
        page.paste(tuple(ink), (-int(rng.integers(2 * shape[1])), top), line)
    return page.rotate(rng.normal(0, 4), Image.Resampling.BILINEAR, fillcolor=tuple(paper))


def _plain(rng: Generator, shape: tuple[int, int]) -> Image.Image:
    """One colour, a gradient, or a different colour in every pixel."""
    height, width = [(1, 1), (2, 1), (2, 2), shape][rng.integers(4)]
    picture = Image.fromarray(rng.integers(256, size=(height, width, 3), dtype=np.uint8))
    return picture.resize(shape[::-1], Image.Resampling.BICUBIC)


def texture(seed: int, shape: tuple[int, int] = (256, 256)) -> Tensor:
    """Return a uint8 (3, H, W) picture of anything but people, the same for the same seed."""
    check_picture(seed, shape)
    rng = np.random.default_rng(seed)
    kinds = [_pile, _surface, _grid, _print, _plain]
    picture = kinds[rng.choice(len(kinds), p=[0.56, 0.14, 0.16, 0.08, 0.06])](rng, shape)
    if rng.random() < 0.25:
        picture = picture.filter(ImageFilter.GaussianBlur(log_uniform(rng, 0.5, 2)))
    if rng.random() < 0.15:
        picture = picture.convert("L").convert("RGB")
    return photograph(rng, np.asarray(picture).transpose(2, 0, 1), log_uniform(rng, 1, 25))


def _sample(seed: int, side: int) -> Sample:
    return Sample(f"texture-{seed}", texture(seed, (side, side)), torch.zeros(0, 2), None)


def texture_dataset(n: int = 600, side: int = 256) -> Dataset:
    """Return n textures as a dataset in which every count is 0."""
    if n < 0:
        raise ValueError(f"expected 0 or more textures, got {n}")
    fingerprint = f"texture of side {side}".encode
    entries = (
        Entry(f"texture-{seed}", 0, partial(_sample, seed, side), fingerprint=fingerprint)
        for seed in range(n)
    )
    return Dataset("textures", "train", tuple(entries))
