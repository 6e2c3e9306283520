import math

import pytest

MUTANTS = {
    "render_target": [
        (" / masses.sum(dim=1, keepdim=True)", "", "sum within the image"),
        ("/ sigma)", "/ sigma * 2**0.5)", "too narrow"),
        ("/ sigma)", "/ sigma / 2**0.5)", "too wide"),
        (".clamp(max=length)", "", "past the image"),
        ("length + stride", "length + 1", "expected shape (8, 6)"),
        ("x, y = points.T", "x, y = points.T - 0.5", "wrong cells"),
        ("x, y = points.T", "return density_map(points, shape, sigma)", "uses `density_map`"),
    ],
    "flip_sample": [
        ("image.shape[2]", "image.shape[2] - 1", "points are continuous"),
        ("image.shape[2]", "image.shape[1]", "image's width"),
        ("points.clone()", "points", "modifies its arguments"),
        ("image.flip(2)", "image.flip(1)", "left to right"),
        ("(2), flipped", "(2), points", "have not moved"),
    ],
    "crop_sample": [
        ("[left, top]", "[top, left]", "(left, top)"),
        ("shifted[is_inside]", "shifted", "exactly the points inside"),
        ("shifted >= 0", "shifted > 0", "top or left edge"),
        ("shifted < ", "shifted <= ", "top or left edge"),
        ("shifted >= 0", "shifted.long() >= 0", "exactly the points inside"),
    ],
    "resize_sample": [
        ("points * factors", "points * factors.flip(0)", "swapped"),
        ("points * factors", "(points + 0.5) * factors - 0.5", "no offset"),
        (", antialias=True", "", "antialias=True"),
        ("antialias=True", "align_corners=True", "align_corners"),
    ],
    "rotate_sample": [
        ("radians(degrees)", "radians(-degrees)", "wrong way"),
        ("math.radians(degrees)", "degrees", "radians"),
        ("moved[is_inside]", "moved", "leave the image"),
        ("(points - size / 2)", "(points - (size - 1) / 2)", "(W / 2, H / 2)"),
    ],
    "augment_sample": [
        ("image, points = flip_sample", "image, _ = flip_sample", "not on its head"),
        ("image, points = resize_sample", "image, _ = resize_sample", "not on its head"),
        ("< 0.5", "< 0", "half of the patches"),
        ("0.75 + 0.5 *", "1 + 0.25 *", "from 0.75 to 1.25"),
        ("torch.randint(height - side + 1, ()).item()", "0", "position must be random"),
        ("return image, points", "return image, points[1:]", "lost its point"),
        ("return image, points", "return image, points.repeat(2, 1)", "more than one point"),
    ],
    "compute_metrics": [
        ("errors.abs().mean()", "errors.mean().abs()", "absolute errors"),
        (".sqrt()", "", "the root"),
        ("predicted - truth", "truth - predicted", "predicted minus true"),
        ("[has_people]", "", "empty images"),
        ("/ truth)[has_people]", "/ truth.clamp(min=1))", "where truth > 0"),
    ],
    "compute_game": [
        ("2**level", "max(1, 2 * level)", "raised RuntimeError"),
        ("errors.abs()", "errors.sum().abs()", "regions' absolute errors"),
        ("absolute_errors.sum()", "absolute_errors.mean()", "regions' absolute errors"),
        ("accumulate=True", "accumulate=False", "at level 0"),
        ("side = 2**level", "return metrics.compute_game(density, points, level)", "uses `"),
    ],
}
ALTERNATIVES = {
    "render_target": [
        """
def render_target(points, shape, sigma, stride):
    target = torch.zeros(math.ceil(shape[0] / stride), math.ceil(shape[1] / stride))
    for point in points.tolist():
        row, column = (
            torch.tensor([
                math.erf((min(i + stride, side) - c) / sigma / 2**0.5)
                - math.erf((i - c) / sigma / 2**0.5)
                for i in range(0, side, stride)
            ])
            for c, side in zip(point[::-1], shape)
        )
        target += row.outer(column) / row.sum() / column.sum()
    return target
"""
    ],
    "augment_sample": [
        """
import random

def augment_sample(image, points, side):
    if random.random() < 0.5:
        image, points = flip_sample(image, points)
    scale = random.uniform(0.75, 1.25)
    shape = [int(scale * length) for length in image.shape[1:]]
    corner = [random.randint(0, length - side) for length in shape]
    return crop_sample(*resize_sample(image, points, shape), *corner, side, side)
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-b", "index": 3}]
CHANGED_PARAMETERS = {"dataset": "synthetic", "index": 1}


def check_changed_parameters(lesson):
    assert lesson.sample.name == lesson.load_sample("synthetic", None, 1).name


def claim_the_shortcut_gives_2_5_at_a_center_and_0_19_at_a_corner(lesson):
    def compute_mass(position):
        samples = [math.exp(-((8 * cell + 4 - position) ** 2) / 8) for cell in range(-3, 4)]
        return 64 * sum(samples) ** 2 / (8 * math.pi)

    assert [compute_mass(4), compute_mass(0)] == pytest.approx([2.5, 0.19], rel=0.03)


def claim_game_0_prefers_the_uniform_map_and_game_3_the_faint_one(lesson):
    uniform, faint = lesson.games.values()
    assert uniform[0] < 0.1 < faint[0] and faint[3] < uniform[3]


def claim_game_never_falls_with_the_level(lesson):
    for values in lesson.games.values():
        assert all(values[level] <= values[level + 1] + 0.01 for level in range(3))


def claim_a_correct_augmentation_is_drawn(lesson):
    namespace, outputs = lesson.run_solved_cell("patch_points")
    assert namespace["patch"].shape == (3, 160, 160) and len(outputs) == 1
