"""The place where a synthetic crowd stands: sky, skyline, ground and street furniture."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from acm_lite.data.people import FEET, Figure, colours, ink, oval
from acm_lite.data.textures import fractal_noise

ZOOM = 3  # Pillow's polygons are jagged, so scenes are drawn this much larger and then shrunk
SOIL = np.array([66, 54, 42])
SKIES = "6fa8dc 8fbce6 5b93cf b5c0cc d9b8a0"
WALLS = "d9c7a8 c9a580 b0705a e3ddd0 9aa3ad 7f8b99 c4b7a6"
LEAVES = "3f6b32 4f7a38 35592f 668a3c 8a8a35"
GROUNDS = {
    "paving": "aca08c 98948e ad9078 b8ac96",
    "grass": "748f52 879a5c",
    "road": "77787c 8a8986",
}


class View(NamedTuple):
    height: int
    width: int
    horizon: float  # the row at which the ground begins
    far: float  # a head's width in pixels at the horizon...
    near: float  # ...and at the bottom of the picture

    def head(self, row: ArrayLike) -> np.ndarray:
        """Return a head's width at some rows. On flat ground it grows in a straight line."""
        depth = (np.asarray(row) - self.horizon) / (self.height - self.horizon)
        return self.far + (self.near - self.far) * depth


def box(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def backdrop(rng: Generator, view: View) -> Image.Image:
    """Return the empty scene, ZOOM times larger than the picture."""
    shape, horizon = (view.height, view.width), int(view.horizon)
    kind = rng.choice(["paving", "paving", "grass", "road"])
    ground, sky = colours(rng, GROUNDS[kind], 1).T, colours(rng, SKIES, 1).T
    noise = fractal_noise(rng, shape, 0.95 if kind == "grass" else 0.8)
    pixels = ground[..., None].astype(np.float32) * (1 + (0.1 if kind == "grass" else 0.05) * noise)
    if horizon:
        clouds = 0.22 * fractal_noise(rng, (2 * horizon, view.width), 0.55)[::2]
        white = (clouds + np.linspace(0.1, 0.7, horizon)[:, None]).clip(0, 1)
        pixels[:, :horizon] = sky[..., None] + white * (245 - sky[..., None])
    canvas = Image.merge("RGB", [Image.fromarray(c) for c in pixels.clip(0, 255).astype(np.uint8)])
    canvas = canvas.resize((ZOOM * view.width, ZOOM * view.height), Image.Resampling.NEAREST)
    if kind != "grass":
        _markings(rng, view, ImageDraw.Draw(canvas, "RGBA"), paved=kind == "paving")
    if horizon:
        paint(canvas, _skyline(rng, view))
    return canvas


def paint(canvas: Image.Image, figures: list[Figure]) -> None:
    """Draw from back to front, so that what is near hides what is far."""
    draw = ImageDraw.Draw(canvas)
    for figure in sorted(figures, key=lambda figure: figure.row):
        for outline, fill in figure.polygons:
            draw.polygon((ZOOM * outline).ravel().tolist(), fill)


def _markings(rng: Generator, view: View, draw: ImageDraw.ImageDraw, paved: bool) -> None:
    """Draw paving stones or dashed lanes, which run together in the distance."""
    vanishing, pitch = view.width * rng.uniform(0.1, 0.9), rng.uniform(3, 5) if paved else 14
    row = view.horizon
    while row < view.height:
        below = row + 0.4 * pitch * float(view.head(row)) ** 2 / view.near
        rows = np.array([row, row, below, below])
        reach = int(view.width / (pitch * view.head(row))) + 1
        if paved:
            stone = np.array([0.02, 0.98, 0.98, 0.02])
            rows[2:] -= 0.06 * (below - row)
        else:
            stone = np.array([0, 0.03, 0.03, 0])
            rows[2:] -= 0.45 * (below - row)
        x = vanishing + (np.arange(-reach, reach)[:, None] + stone) * pitch * view.head(rows)
        stones = ZOOM * np.stack(np.broadcast_arrays(x, rows), axis=2).reshape(-1, 8)
        for outline in stones.tolist():
            draw.polygon(outline, (255, 250, 240, int(35 + 50 * rng.random()) if paved else 150))
        row = below


def _figure(row: float, x: float, y: float, size: float, parts: list) -> Figure:
    """Stand (corners, colour) parts, measured in units of `size` pixels, on the point x, y."""
    return Figure(row, [(corners * size + (x, y), int(ink(colour))) for corners, colour in parts])


def _foliage(rng: Generator, y: float, half_width: float, half_height: float) -> list:
    """Return a dark crown under clumps of leaves that are lighter towards the sun."""
    green, clump = colours(rng, LEAVES, 1)[0], oval(0, 0, 0.2 * half_width, 0.17 * half_width)
    parts = [(oval(0, y, 0.9 * half_width, 0.9 * half_height), 0.6 * green)]
    for spot in np.sqrt(rng.random(45)) * np.exp(2j * np.pi * rng.random(45)):
        light = rng.uniform(0.8, 1.15) - 0.3 * spot.imag - 0.15 * spot.real
        centre = np.array([0.9 * half_width * spot.real, y + 0.9 * half_height * spot.imag])
        parts.append((clump + centre, light * green))
    return parts


def _tree(rng: Generator) -> list:
    return [
        (oval(0, 0, 1.3, 0.35), SOIL),
        (box(-0.35, -7, 0.35, 0), SOIL),
        *_foliage(rng, -9, 4.5, 4.5),
    ]


def _bush(rng: Generator) -> list:
    half_width = rng.uniform(2, 3.2)
    return [(oval(0, -0.2, 1.1 * half_width, 0.7), SOIL), *_foliage(rng, -1.5, half_width, 1.5)]


def _lamp(rng: Generator) -> list:
    iron = colours(rng, "2c3034 3c4a44 6a6e72", 1)[0]
    post = [box(-0.13, -13, 0.13, 0), box(-0.3, -1.6, 0.3, 0), box(-0.55, -14.2, 0.55, -13.9)]
    return [(oval(0, -13.4, 0.45, 0.65), np.array([250, 240, 205])), *((p, iron) for p in post)]


def _banner(rng: Generator) -> list:
    dye = colours(rng, "8a4fa0 e8b93a 2f66b0 2e8b6a", 1)[0]
    cloth = np.array([(-0.9, -13), (0.9, -13), (0.9, -8.4), (0, -9.2), (-0.9, -8.4)])
    return [(box(-0.1, -13.5, 0.1, 0), np.full(3, 80)), (cloth, dye), (cloth[1:4], 0.8 * dye)]


def _building(rng: Generator, width: int, floors: int) -> list:
    wall, glass = colours(rng, WALLS, 1)[0], colours(rng, "46566a 3a4048 6f8aa3", width * floors)
    parts = [
        (box(0, -floors - 0.4, width + 0.3, 0), 0.75 * wall),
        (box(0, -floors - 0.25, width, 0), wall),
    ]
    window = box(0.3, -0.85, rng.uniform(0.65, 0.85), -0.3)
    return parts + [(window + np.array([i % width, -(i // width)]), c) for i, c in enumerate(glass)]


def _skyline(rng: Generator, view: View) -> list[Figure]:
    figures, town, y = [], rng.choice([0.1, 0.7, 0.9]), view.horizon + 1
    storey = max(view.horizon / rng.uniform(5, 8), view.width / 60)
    x = -storey * rng.random()
    while x < view.width:
        if rng.random() < town:
            width, floors = int(rng.integers(3, 7)), int(rng.integers(2, 7))
            figures.append(_figure(0, x, y, storey, _building(rng, width, floors)))
            x += storey * width
        else:
            size = storey * rng.uniform(0.22, 0.4)
            figures.append(_figure(1, x, y + size, size, _tree(rng)))
            x += size * rng.uniform(4, 8)
    return figures


def furniture(rng: Generator, view: View) -> list[Figure]:
    """Return a few lamp posts, banners, bushes and trees, at the scale of the people."""
    figures = []
    for make in (_lamp, _banner, _bush, _tree):
        for _ in range(rng.integers(3 if make is _tree else 4)):
            depth = rng.random() * (0.15 if make is _tree else 0.7)  # a near tree hides too much
            row = view.horizon + depth * (view.height - view.horizon)
            x, size = rng.uniform(0, view.width), float(view.head(row))
            figures.append(_figure(row, x, row + FEET * size, size, make(rng)))
    return figures


def cast_shadows(rng: Generator, canvas: Image.Image, feet: np.ndarray, sizes: np.ndarray) -> None:
    """Darken the ground beside each pair of feet; where shadows overlap, it gets darker."""
    length, darkness = rng.uniform(0, 2.2), int(rng.uniform(35, 75))
    shadow = oval(0.8 * length, 0, 0.9 + length, 0.4) @ [[1, rng.uniform(-0.3, 0.1)], [0, 1]]
    draw = ImageDraw.Draw(canvas, "RGBA")
    for outline in ZOOM * (feet[:, None] + sizes[:, None, None] * shadow):
        draw.polygon(outline.ravel().tolist(), (15, 15, 35, darkness))
