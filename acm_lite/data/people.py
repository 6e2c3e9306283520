"""People as coloured polygons, measured in head widths from the centre of the head."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

Outline = np.ndarray | tuple[np.ndarray, np.ndarray]  # x and y, each (corners,) or (n, corners)

FEET = 6.2  # this far below the head's centre is the ground

SKIN = "f4d0b4 ecc09e e0ac88 d29c74 b98058 94603e 70452c"
HAIR = "16120f 16120f 1e1814 2a1e16 3a281a 553820 7a4a26 b8935a a8a5a0"
TROUSERS = "1c1e26 24262b 27364f 34496b 4f6b8f 4a4a4e 8c7d62 c2b8a3"
CLOTHES = (
    "f0eee8 f0eee8 d8d8dc 23242a 23242a 3a3d45 70747c 243556 35609c 7fa9d1 2c7f86 3f6b45 "
    "7d8455 b8322f 7c2635 e07b39 e8c04a dc93a6 6a4a86 b79c78"
)


class Figure(NamedTuple):
    row: float  # of its head, or of the head of someone beside it: larger is nearer
    polygons: list[tuple[np.ndarray, int]]  # corners (k, 2) in pixels, and an ink


def colours(rng: Generator, palette: str, n: int) -> np.ndarray:
    """Return n colours (n, 3) from a palette of hex codes, no two quite alike."""
    choices = np.array([list(bytes.fromhex(code)) for code in palette.split()])
    return rng.choice(choices, n) * rng.uniform(0.88, 1.08, (n, 1)) + rng.normal(0, 3, (n, 3))


def ink(rgb: np.ndarray) -> np.ndarray:
    """Pack colours (..., 3) into the integers that Pillow draws with."""
    return rgb.clip(0, 255).astype(int) @ [1, 1 << 8, 1 << 16]


def oval(x: float, y: float, half_width: float, half_height: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    return np.stack([x + half_width * np.cos(angles), y + half_height * np.sin(angles)], axis=1)


TORSO = np.array([(-0.3, 0.62), (0.3, 0.62), (0.85, 0.9), (0.7, 3.3), (-0.7, 3.3), (-0.85, 0.9)])
SHADED_SIDE = np.array([(0.5, 1.1), (0.85, 0.9), (0.7, 3.3), (-0.3, 3.3), (0.3, 2.6)])
SKIRT = np.array([(-0.7, 3.0), (0.7, 3.0), (0.92, 4.6), (-0.92, 4.6)])
LEG = np.array([(-0.05, 3.1), (0.7, 3.1), (0.62, 4.6), (0.52, 6.0), (0.17, 6.0), (0.1, 4.6)])
SHOE = oval(0.36, 6, 0.27, 0.2)
ARM = np.array([(0.7, 1.2), (1.08, 1.2), (1.17, 2.3), (1.1, 3.45), (0.85, 3.5), (0.82, 2.3)])
SLEEVE = np.array([(0.68, 0.8), (1.02, 1.02), (1.2, 2.0), (1.15, 3.1), (0.8, 3.1), (0.7, 2.0)])
NECK = np.array([(-0.2, 0.3), (0.2, 0.3), (0.26, 0.72), (0, 1.0), (-0.26, 0.72)])
LONG_HAIR = np.array([(-0.52, -0.1), (0.52, -0.1), (0.6, 1.05), (0, 1.25), (-0.6, 1.05)])
CAP = np.array([(-0.54, -0.14), (-0.44, -0.52), (0, -0.68), (0.44, -0.52), (0.56, -0.14)])
BAG = np.array([(0.8, 3.3), (1.35, 3.3), (1.45, 4.25), (0.7, 4.25)])


def people_at(rng: Generator, heads: np.ndarray, sizes: np.ndarray) -> list[Figure]:
    """Return a person for each head centre (n, 2) and head width (n,), both in pixels."""
    n = len(heads)
    figures = [Figure(row, []) for row in heads[:, 1].tolist()]

    def some(share: float) -> np.ndarray:
        return rng.random(n) < share

    def each(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (n, 1))

    skin, hair = colours(rng, SKIN, n), colours(rng, HAIR, n)
    top, extra = colours(rng, CLOTHES, n), colours(rng, CLOTHES, n)
    shoes = colours(rng, "202024 202024 4a3424 e8e6e0", n)
    team = some(rng.choice([0, 0, 0, 0, 0.4]))  # some crowds wear one colour
    top[team] = colours(rng, rng.choice(CLOTHES.split()), team.sum())
    skirt, hat, long_hair = some(0.14), some(rng.uniform(0.03, 0.25)), some(0.3)
    facing = some(rng.uniform(0.35, 0.95))
    legs = np.where(skirt[:, None], 0.85 * skin, colours(rng, TROUSERS, n))
    build, stature, lean, glance = each(0.8, 1.1), each(0.9, 1.05), each(-0.04, 0.04), each(-1, 1)
    stride, cuff = each(-1, 1), np.where(some(rng.random()), 1.9, 3.1)[:, None]
    near = sizes > 5  # smaller details would be lost, and they take as long to draw

    def add(xy: Outline, colour: np.ndarray, who: ArrayLike = True) -> None:
        """Give a polygon to some of the people."""
        chosen = np.broadcast_to(who, n).nonzero()[0]
        corners = np.stack([np.broadcast_to(v, (n, v.shape[-1]))[chosen] for v in xy], 2)
        outlines = heads[chosen, None] + sizes[chosen, None, None] * corners
        for i, outline, fill in zip(chosen, outlines, ink(colour[chosen]).tolist(), strict=True):
            figures[i].polygons.append((outline, fill))

    def body(xy: Outline, colour: np.ndarray, who: ArrayLike = True) -> None:
        x, y = xy
        add((x * build + y * lean, y * stature), colour, who)

    for side, light in ((-1, 1.0), (1, 0.75)):
        for part, colour, who in ((LEG, legs, True), (SHOE, shoes, near)):
            x, y = part.T
            step = (y - 3.1) * stride  # grows from nothing at the hip
            body((side * (x + 0.09 * step), y + 0.08 * side * step), light * colour, who)
    body(SKIRT.T, 0.85 * top, skirt)
    body(TORSO.T, top)
    body(SHADED_SIDE.T, 0.8 * top, near)
    for side, light in ((-1, 1.08), (1, 0.68)):
        swing = each(-0.14, 0.1)
        x, y = ARM.T
        body((side * (x + swing * (y - 1)), y), (0.4 + light / 2) * skin, near | (cuff[:, 0] < 2))
        x, y = SLEEVE[:, 0], np.minimum(SLEEVE[:, 1], cuff)
        body((side * (x + swing * (y - 1)), y), light * top)
    body(BAG.T, 0.8 * extra, some(0.15))
    body(oval(0, 1.9, 0.55, 0.85).T, 0.8 * extra, ~facing & some(0.35))  # a rucksack
    body(oval(0, 2, 0.2, 1.25).T, extra, facing & some(0.3))  # an open jacket
    add(LONG_HAIR.T, 0.85 * hair, long_hair)
    add(NECK.T, 0.75 * skin, near & (facing | ~long_hair))
    add(oval(0, -0.03, 0.52, 0.57).T, hair)
    add(oval(-0.12, -0.3, 0.26, 0.17).T, hair + 22, near)
    x, y = oval(0, 0.15, 0.39, 0.45).T
    add((x + 0.13 * glance, y), 0.86 * skin, facing)
    add((0.75 * x + 0.15 * glance - 0.06, 0.8 * y), skin, facing & near)
    for eye in (-0.16, 0.16):
        x, y = oval(eye, 0.06, 0.05, 0.03).T
        add((x + 0.2 * glance, y), 0.4 * skin, facing & (sizes > 7))
    add(CAP.T, extra, hat)
    return figures
