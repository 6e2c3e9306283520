import numpy as np
import pytest
import torch

from acm_lite.attention import attention_windows, choose_attention, window_mask
from acm_lite.density import sum_blocks

MUTANTS = {
    "compute_coverage": [
        ("mask[y, x]", "mask[x, y]", "x and y are swapped"),
        ("points.long()", "points.round().long()", "rounding down"),
        (".mean()", ".sum()", "number of covered points"),
        ("mask[y, x]", "(~mask)[y, x]", "outside the mask"),
        ("mask[y, x]", "mask", "fraction of the area"),
        (".mean()", ".mean() * 100", "divide by the number of points"),
        ("return 0.0", "return 1.0", "no points"),
    ],
    "merge_maps": [
        ("] = fine", "] += fine", "still there inside"),
        (
            "] = fine[top:bottom, left:right]",
            "] += (fine - coarse)[top:bottom, left:right]",
            "overlap",
        ),
        ("top, left, bottom, right in", "left, top, right, bottom in", "axes are swapped"),
        ("windows.tolist()", "(windows + torch.tensor([0, 0, 1, 1])).tolist()", "excludes its"),
        ("windows.tolist()", "(windows + torch.tensor([0, 0, 0, 1])).tolist()", "too wide"),
        ("windows.tolist()", "(windows - torch.tensor([0, 0, 0, 1])).tolist()", "last column"),
        ("windows.tolist()", "(windows - torch.tensor([0, 0, 1, 0])).tolist()", "last row"),
        ("coarse.clone()", "coarse", "modifies `coarse`"),
        ("windows.tolist()", "windows[-1:].tolist()", "only the last"),
        ("coarse.clone()", "torch.zeros_like(coarse)", "else the coarse map's"),
        ("return result", "return fine.where(window_mask(windows, fine.shape), coarse)", "uses `"),
    ],
    "select_windows": [
        ("        top, left =", "        sums[:, -1] *= 0.01\n        top, left =", "last column"),
        ("        top, left =", "        sums[-1] *= 0.01\n        top, left =", "last row"),
        ("density.clone()", "density", "modifies `density`"),
        ("columns] = 0", "columns] *= 1", "already covered"),
        ("columns] = 0", "columns - 1] = 0", "adds"),
        ("+ table[:-rows, :-columns]", "", "adds"),
        ("= remaining.cumsum", "= (remaining == remaining.max()).cumsum", "highest pixel"),
        ("rows, columns = window_shape", "columns, rows = window_shape", "shape (3, 5)"),
        ("range(n)", "range(n + 1)", "expected shape (1, 4)"),
        ("torch.tensor(selected)", "attention_windows(density, n, (1, 1))", "uses `attention"),
    ],
}
ALTERNATIVES = {
    "compute_coverage": [
        """
def compute_coverage(points, mask):
    return sum(bool(mask[int(y), int(x)]) for x, y in points) / max(len(points), 1)
"""
    ],
    "merge_maps": [
        """
def merge_maps(coarse, fine, windows):
    mask = torch.zeros_like(coarse)
    for window in windows:
        mask[window[0] : window[2], window[1] : window[3]] = 1
    return mask * fine + (1 - mask) * coarse
"""
    ],
    "select_windows": [
        """
def select_windows(density, n, window_shape):
    (h, w), (height, width), selected = window_shape, density.shape, []
    density = density.numpy().copy()
    corners = [(t, l) for t in range(height - h + 1) for l in range(width - w + 1)][::-1]
    for _ in range(n):
        t, l = max(corners, key=lambda c: density[c[0] : c[0] + h, c[1] : c[1] + w].sum())
        density[t : t + h, l : l + w] = 0
        selected.append((t, l, t + h, l + w))
    return selected
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}]
CHANGED_PARAMETERS = {
    "dataset": "synthetic",
    "weights": "acm-lite",
    "n": 2,
    "height": 0.25,
    "width": 0.5,
    "rule": "highest",
}


def check_changed_parameters(lesson):
    assert lesson.model.name == "acm-lite" and lesson.cost.coarse < lesson.cost.fine
    assert (lesson.windows[:, 2:] - lesson.windows[:, :2]).tolist() == [[96, 256]] * 2
    assert lesson.explorer.controls["rule"].initial == "highest"


def claim_vgg_costs_eleven_coarse_networks_and_our_fine_network_one(lesson):
    assert round(lesson.vgg_flops / lesson.cost.coarse) == 11
    assert lesson.cost.fine == pytest.approx(lesson.cost.coarse, rel=0.1)


def claim_the_worked_example(lesson):
    expected = window_mask(torch.tensor([[1, 1, 4, 4], [3, 5, 6, 8]]), (6, 8))
    assert torch.equal(lesson.toy_mask, expected)


def claim_the_first_window_covers_more_than_the_fifth(lesson):
    windows = attention_windows(lesson.coarse, 5, lesson.size)
    covered = [lesson.fine[window_mask(windows[:n], lesson.fine.shape)].sum() for n in (1, 4, 5)]
    assert covered[0] > covered[2] - covered[1]


def claim_four_separate_windows_cost_more_than_one_of_their_area(lesson):
    corners = torch.cartesian_prod(torch.tensor([50, 350]), torch.tensor([100, 500]))
    small = torch.cat([corners, corners + torch.tensor([102, 160])], dim=1)
    large = torch.tensor([[150, 240, 355, 560]])
    assert lesson.cost.measure_fine_fraction(small, (512, 800)) > 2 * 4 * 0.2 * 0.2
    assert lesson.cost.measure_total(small, (512, 800)) > lesson.cost.measure_total(
        large, (512, 800)
    )


def claim_the_literal_rule_stacks_its_windows(lesson):
    windows = attention_windows(lesson.coarse, 5, (0.2, 0.2), "highest")
    assert window_mask(windows, lesson.coarse.shape).float().mean() < 2.2 * 0.04  # two peaks


def claim_only_the_union_returns_its_input(lesson):
    assert torch.equal(lesson.merges["union"], lesson.fine)
    assert lesson.merges["adding F"].sum() > 1.1 * lesson.fine.sum()
    assert lesson.merges["subtracting C0"].sum() < 0.9 * lesson.fine.sum()


def claim_the_papers_settings(lesson):
    assert choose_attention([41]) == (1, (0.9, 0.9)) and choose_attention([40]) == (5, (0.4, 0.3))


def claim_the_networks_disagree_most_where_the_crowd_is_dense(lesson):
    coarse, fine = sum_blocks(torch.stack([lesson.coarse, lesson.fine]), 64).flatten(1)
    assert torch.corrcoef(torch.stack([coarse, fine]))[0, 1] > 0.7
    is_dense, disagreement = coarse > coarse.quantile(0.75), (fine - coarse).abs()
    assert disagreement[is_dense].mean() > 2 * disagreement[~is_dense].mean()


def claim_attention_covers_more_disagreement_than_random_windows(lesson):
    fractions, covered = lesson.attended_curve.numpy()[:, 2:]
    assert (covered > np.interp(fractions, *lesson.random_curve.numpy())).all()


def default_claim_the_first_window_is_no_better_than_a_random_one(lesson):
    assert lesson.attended_curve[1, 1] < 1.2 * lesson.random_curve[1, 1]


def claim_the_error_falls_with_coverage_and_no_mixture_beats_it(lesson):
    fractions, errors = np.transpose([(row["work"], row["mae"]) for row in lesson.sweep])
    assert np.corrcoef(fractions, errors)[0, 1] < -0.7
    assert fractions.max() > 0.99 and errors.min() > 0.97 * errors[fractions.argmax()]
    assert {(row["model"], row["split"]) for row in lesson.sweep} == {
        ("acm-cnn-light", "validation")
    }


def claim_attention_saves_flops_only_at_the_cost_of_vgg(lesson):
    fraction, coarse_flops = min(row["work"] for row in lesson.sweep), lesson.shipped_cost.coarse
    ours, vgg = lesson.fine_flops.values()
    assert coarse_flops + fraction * ours > ours
    assert coarse_flops + fraction * vgg < 0.25 * vgg
