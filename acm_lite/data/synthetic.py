"""Drawn crowds with exact head positions, so that every lesson runs without a download."""

from functools import partial

import numpy as np
import torch
from numpy.random import Generator

from acm_lite.data.dataset import Dataset, Entry, Sample
from acm_lite.data.people import FEET, Figure, people_at
from acm_lite.data.scenery import ZOOM, View, backdrop, cast_shadows, furniture, paint
from acm_lite.data.textures import check_picture, photograph

PIXELS_PER_PERSON = 32  # with fewer, a head is no longer a shape: 6,144 people at 384 x 512
MOST_PEOPLE = 20_000
ACROSS, DOWN = 1.8, 1.15  # head widths between neighbours where the crowd is packed
SPLITS = {"train": (200, 1_000_000), "test": (40, 2_000_000)}  # scenes, first seed
OPENING_SCENE = (300, 3_000_115)  # people and seed of the first test scene, picked for its looks


def synthetic_scene(people: int, seed: int = 0, shape: tuple[int, int] = (384, 512)) -> Sample:
    """Return a picture of exactly `people` people, with the centres of their heads.

    Every head is mostly visible. A picture holds one person per 32 pixels, and at most 20,000.
    """
    check_picture(seed, shape)
    limit = min(shape[0] * shape[1] // PIXELS_PER_PERSON, MOST_PEOPLE)
    if not 0 <= people <= limit or people != int(people):
        raise ValueError(
            f"expected a whole number of people from 0 to {limit:,} in a picture of "
            f"{shape[0]} x {shape[1]}, got {people}"
        )
    # A generator for each job, so that a seed keeps its place and weather as the crowd grows.
    layout, scenery, wardrobe, sun, camera = np.random.default_rng(seed).spawn(5)
    view, props, heads = arrange(layout, int(people), shape)
    sizes = view.head(heads[:, 1])

    canvas = backdrop(scenery, view)
    cast_shadows(sun, canvas, heads + np.outer(sizes, [0, FEET - 0.2]), sizes)
    paint(canvas, props + people_at(wardrobe, heads, sizes))

    pixels = np.asarray(canvas.reduce(ZOOM)).transpose(2, 0, 1).astype(np.float32, order="C")
    haze = np.interp(range(view.height), [view.horizon, view.height], [camera.uniform(0, 0.25), 0])
    pixels += haze[:, None].astype(np.float32) * (225 - pixels)
    warmth = camera.uniform(-0.03, 0.07) * np.array([1, 0, -1])
    pixels *= (camera.uniform(0.85, 1.1) + warmth).astype(np.float32)[:, None, None]
    image = photograph(camera, pixels, grain=camera.uniform(2, 10))
    return Sample(_name(int(people), seed), image, torch.from_numpy(heads).float(), None)


def arrange(
    rng: Generator, people: int, shape: tuple[int, int]
) -> tuple[View, list[Figure], np.ndarray]:
    """Choose the camera, the street furniture and the head centres (people, 2)."""
    height, width = shape
    horizon = height * rng.uniform(0.16, 0.3) * (rng.random() < 0.8)  # or we look down from above
    # Step back until the crowd fills a part of the ground, but keep heads 3 px wide if they fit.
    room = width * (height - horizon) / (ACROSS * DOWN)
    size = float(np.sqrt(room / (people * rng.uniform(2.4, 4) + rng.uniform(350, 900))))
    size = max(size, min(4.4, np.sqrt(room / (1.5 * people + 100))))
    spread = min(rng.uniform(1.3, 1.8), max(size / 3.1, 1.2))
    crowding, street, jostle = rng.spawn(3)
    while True:
        view = View(height, width, horizon, far=size / spread, near=size * spread)
        props = furniture(street, view)
        places = _standing_room(jostle, view, props)
        if len(places) >= people:
            break
        size *= 0.9
    # The best scores after Gumbel noise are a weighted draw in which no place is taken twice.
    scores = _appeal(crowding, view, places) + jostle.gumbel(size=len(places))
    return view, props, places[np.argsort(-scores)[:people]]


def _standing_room(rng: Generator, view: View, props: list[Figure]) -> np.ndarray:
    """Return places (n, 2) for heads, such that all could be taken and none would be hidden."""
    rows, y = [], view.horizon
    while y < view.height:
        size = float(view.head(y))
        x = np.arange(-rng.random() * ACROSS * size, view.width + size, ACROSS * size)
        jitter = rng.uniform(-1, 1, (len(x), 2)) * [0.35, 0.15]
        jitter[:, 1] += 0.5 * np.sin(x / view.near / 2 + y / view.near / 4)  # no straight ranks
        rows.append(np.stack([x, np.full_like(x, y)], axis=1) + size * jitter)
        y += DOWN * size
    places = np.concatenate(rows)
    margin = 0.4 * view.head(places[:, 1:])
    free = ((places > margin) & (places < np.array([view.width, view.height]) - margin)).all(axis=1)
    for prop in props:
        corners = np.concatenate([outline for outline, _ in prop.polygons])
        covered = (places > corners.min(axis=0) - margin) & (places < corners.max(axis=0) + margin)
        free &= ~(covered.all(axis=1) & (places[:, 1] <= prop.row))
    return places[free]


def _appeal(rng: Generator, view: View, places: np.ndarray) -> np.ndarray:
    """Return the log of how likely each place is to be taken: high in a few gatherings."""
    ground = (places - [0, view.horizon]) / [view.width, view.height - view.horizon]  # 0 to 1
    appeal = np.zeros(len(places))
    for _ in range(rng.integers(1, 4)):
        centre, reach = rng.uniform([0.1, 0], [0.9, 0.6]), rng.uniform([0.12, 0.1], [0.35, 0.28])
        distance = (((ground - centre) / reach) ** 2).sum(axis=1)
        appeal = np.maximum(appeal, rng.uniform(2.5, 5) * np.exp(-0.5 * distance**1.5))
    return appeal - 0.5 * ground[:, 1]


def _name(people: int, seed: int) -> str:
    return f"scene-{seed}-{people}"


def synthetic_dataset(split: str) -> Dataset:
    """Return 200 "train" scenes, 40 "test" scenes or "all", of 8 to 1,500 people each."""
    if split == "all":
        entries = synthetic_dataset("train").entries + synthetic_dataset("test").entries
        return Dataset("synthetic", split, entries)
    if split not in SPLITS:
        raise ValueError(f"expected the split 'train', 'test' or 'all', got {split!r}")
    n, first_seed = SPLITS[split]
    counts = np.random.default_rng(first_seed).permutation(np.geomspace(8, 1500, n).round())
    scenes = [(int(people), first_seed + i) for i, people in enumerate(counts)]
    if split == "test":
        scenes[0] = OPENING_SCENE
    entries = tuple(
        Entry(_name(*s), s[0], partial(synthetic_scene, *s), fingerprint=_name(*s).encode)
        for s in scenes
    )
    return Dataset("synthetic", split, entries)
