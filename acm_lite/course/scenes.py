"""Synthetic scenes that are small enough for a lesson to train on in seconds."""

from functools import cache, partial

from acm_lite.data.dataset import Dataset, Entry
from acm_lite.data.synthetic import synthetic_scene

SIDE = 96  # pixels
MIN_PEOPLE, MAX_PEOPLE = 5, 250
GOLDEN_RATIO = (1 + 5**0.5) / 2

_render_scene = cache(synthetic_scene)


def create_small_scenes(scene_count: int) -> Dataset:
    """Return scenes whose counts are log-uniform, so that most are sparse, as in a benchmark."""
    entries = []
    for seed in range(scene_count):
        # Multiples of the golden ratio fill [0, 1) evenly, so any slice has the same spread.
        people = round(MIN_PEOPLE * (MAX_PEOPLE / MIN_PEOPLE) ** (seed * GOLDEN_RATIO % 1))
        load = partial(_render_scene, people, seed, (SIDE, SIDE))
        entries.append(Entry(f"small-{seed}", people, load))
    return Dataset("small-scenes", "train", tuple(entries))
