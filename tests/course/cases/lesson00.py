import pytest
import torch

from acm_lite import count
from acm_lite.course.lesson14 import foliage

MUTANTS = {
    "count_in_box": [
        ("y : y + height, x : x + width", "x : x + width, y : y + height", "indexed [y, x]"),
        (".sum()", ".mean()", "that is the mean"),
        ("y : y + height, x : x + width", "y:height, x:width", "ends at y + height"),
        ("height, x : x + width", "height + 1, x : x + width + 1", "one pixel too large"),
        ("y + height, x : x + width", "y + width, x : x + height", "4 rows from row 2"),
    ],
    "find_median_column": [
        (" < ", " <= ", "at least half"),
        ("density.sum(dim=0)", "density.sum(dim=1)", "dim=0"),
        (".cumsum(dim=0)", "", "running total"),
        ("int(", "1 + int(", "expected column"),
    ],
    "find_crowded_tiles": [
        ("append((x, y,", "append((y, x,", "x and y are swapped"),
        ("append((x, y,", "append((x // size, y // size,", "in pixels, not tiles"),
        ("> limit", ">= limit", "exactly the limit"),
        ("> limit", "> limit and tile.shape == (size, size)", "smaller tiles"),
        ("> limit", "> limit and len(tile) == size", "smaller tiles"),
        ("> limit", "> 0.75 * size", "empty list"),
        ("reverse=True", "reverse=False", "highest count to the lowest"),
        ("float(tile.sum())", "round(float(tile.sum()) * 2) / 2 + 0.0", "unrounded"),
    ],
}
ALTERNATIVES = {
    "count_in_box": ["count_in_box = lambda d, x, y, w, h: d.numpy()[y:, x:][:h, :w].sum()"],
    "find_median_column": [
        "find_median_column = lambda d: torch.searchsorted(d.sum(0).cumsum(0), d.sum() / 2)"
    ],
    "find_crowded_tiles": [
        """
def find_crowded_tiles(density, size, limit):
    tiles = [
        [i * size, j * size, tile.sum()]
        for j, strip in enumerate(density.split(size))
        for i, tile in enumerate(strip.split(size, dim=1))
    ]
    return sorted((tile for tile in tiles if tile[2] > limit), key=lambda tile: -tile[2])
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}]
CHANGED_PARAMETERS = {"dataset": "synthetic", "index": 1, "weights": "cafn"}


def check_changed_parameters(lesson):
    assert lesson.example.name.startswith("scene-") and lesson.prediction.windows is None


def claim_the_count_is_the_sum_of_the_map(lesson):
    assert lesson.prediction.density.sum() == pytest.approx(lesson.prediction.count, rel=1e-3)
    assert "everybody: 3, in the left half: 1" in lesson.output_text


def default_claim_detection_works_in_the_sparsest_scene(lesson):
    assert lesson.rows[0][1] == pytest.approx(lesson.rows[0][0], rel=0.3)


def claim_detection_undercounts_dense_crowds(lesson):
    assert lesson.rows[-1][1] < 0.7 * lesson.rows[-1][0]


def claim_regression_follows_the_trend_but_density_estimation_is_best(lesson):
    truth, *estimates = torch.tensor(lesson.rows).T
    detection, regression, density = ((counts - truth).abs().mean() for counts in estimates)
    assert estimates[1][-1] > estimates[1][0]
    assert density < 0.5 * min(detection, regression)


def claim_an_upside_down_photo_loses_people(lesson):
    rotated, restored = (density.sum() for density in lesson.rotated_maps.values())
    assert rotated < 0.85 * restored
    assert restored == pytest.approx(lesson.prediction.count, rel=1e-3)


def default_claim_the_answers_about_the_photos(lesson):
    predictions = lesson.photo_predictions
    assert predictions["graduation-caps"].count < 200  # over 20 rows, of 10 caps or more
    left, top, right, bottom = foliage.TREES[1]
    assert predictions["press-on-a-lawn"].density[top:bottom, left:right].sum() < 2
    assert count(foliage.load_crop(foliage.TREES), "cafn").count > 10
    mecca = predictions["mecca"]
    assert count(mecca.image, scale=0.5).count < 0.8 * mecca.count
