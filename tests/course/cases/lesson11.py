import pytest
import torch

from acm_lite import count

MUTANTS = {
    "rescale_points": [
        ("points * ", "points / ", "Invert the ratio"),
        ("(factors)", "(factors[::-1])", "a point is (x, y)"),
        ("(factors)", "(factors[0])", "ratio of the heights, not"),
        ("(factors)", "(factors).floor()", "rounded down"),
        ("points * torch.tensor(factors)", "(points * torch.tensor(factors)).round()", "not round"),
    ],
    "split_by_day": [
        ("reverse=True", "reverse=False", "latest days"),
        ("training, test", "test, training", "latest days"),
        (">=", ">", "expected 2 test day(s), got 3"),
        ("test_fraction * len(days)", "0.125 * len(days)", "expected 2 test day(s), got 1"),
        ("days[i] == day]", "days[i] == day][:2]", "leaks"),
        (" if i not in test", "", "exactly one"),
        (
            "[i for i in range(len(days)) if i not",
            "[days[i] for i in range(16) if i not",
            "not days",
        ),
    ],
    "audit_groups": [
        ("map(abs, errors)", "errors", "lacks its absolute value"),
        ("sum(map(abs, errors))", "abs(sum(errors))", "before the mean"),
        (" / len(errors)", "", "not a sum"),
        (" / len(errors)", " / len(truth)", "group's own images"),
        ("prediction - true_count", "true_count - prediction", "sign is reversed"),
        ("sum(errors) / true_total", "sum(errors) / true_total + 1", "must score 0"),
        ("sum(errors) / true_total", "np.mean([p / t - 1 for p, t in pairs if t])", "before you"),
        ("sum(errors) / true_total", "float('inf')", "not finite"),
        ("else None", "else 0", "must be None"),
        ("len(pairs)", "sum(t > 0 for _, t in pairs)", "including empty"),
        ("reverse=True", "reverse=False", "highest MAE"),
        ("in order}", "in reports}", "highest MAE"),
    ],
}
ALTERNATIVES = {
    "rescale_points": [
        """
def rescale_points(points, old_shape, new_shape):
    points[:, 0] *= new_shape[1] / old_shape[1]
    points[:, 1] *= new_shape[0] / old_shape[0]
    return points
"""
    ],
    "split_by_day": [
        """
def split_by_day(days, test_fraction):
    days = np.array(days)
    first_day = max(day for day in days if (days >= day).mean() >= test_fraction)
    return np.flatnonzero(days < first_day), torch.tensor(days >= first_day).nonzero()[:, 0]
"""
    ],
    "audit_groups": [
        """
def audit_groups(predicted, truth, groups):
    predicted, truth, groups = map(np.array, (predicted, truth, groups))
    def report(p, t):
        bias = p.sum() / t.sum() - 1 if t.any() else None
        return dict(images=t.size, mae=abs(p - t).mean(), relative_bias=bias)
    items = [(g, report(predicted[groups == g], truth[groups == g])) for g in np.unique(groups)]
    return dict(sorted(items, key=lambda item: -item[1]["mae"]))
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}]
CHANGED_PARAMETERS = {
    "photo": "orchestra",
    "region": [[-50, -20], [400, -20], [400, 900], [-50, 900]],
    "steps": 2,
    "weights": "cafn",
    "index": 1,
}


def check_changed_parameters(lesson):
    assert lesson.example.name == "orchestra" and lesson.tuned.name == "cafn"
    left_count = lesson.prediction.density[:, :400].sum().item()
    assert lesson.in_region.count == pytest.approx(left_count, rel=1e-3)
    assert lesson.tuned.info["curve"][-1]["step"] == 2


def claim_a_corner_may_lie_outside_the_photo(lesson):
    assert lesson.corners.min() < 0 and lesson.mask[0].all()
    assert 0 < lesson.in_region.count < lesson.prediction.count
    assert lesson.fill_polygon([(0, 0), (6, 3), (0, 3)], 3, 6).sum() == 9


def default_claim_the_count_depends_on_the_scale(lesson):
    counts = {s: count(lesson.example.image, scale=s).count for s in (0.125, 2)}
    assert counts[0.125] < 0.3 * lesson.prediction.count
    assert abs(counts[2] / lesson.prediction.count - 1) > 0.1


def claim_the_slider_gives_the_scale_for_a_larger_original(lesson):
    explorer = lesson.explore.create_scale_explorer(torch.zeros(3, 64, 1600).byte(), "cafn")
    readouts = explorer.render_frame(scale=0.5).readouts
    assert readouts["scale for the original photo"] == "0.25"


def claim_scale_restores_the_count_of_the_original(lesson):
    original = lesson.count(lesson.detail.image, lesson.weights).count
    broken, repaired = (abs(n / original - 1) for n in lesson.huge_counts.values())
    assert repaired < 0.1 and broken > 2 * repaired


def default_claim_scale_repairs_a_huge_image(lesson):
    broken, repaired = (abs(n / lesson.detail.people - 1) for n in lesson.huge_counts.values())
    assert repaired < 0.25 and broken > 2 * repaired


def claim_scale_does_not_repair_a_thumbnail(lesson):
    assert max(lesson.tiny_counts.values()) < 0.75 * lesson.sample.people


def claim_fine_tuning_beats_the_old_weights_and_the_constant(lesson):
    assert lesson.after.mae < 0.8 * min(lesson.before.mae, abs(lesson.constant_errors).mean())


def claim_the_printed_directory_holds_the_fine_tuned_weights(lesson):
    directory = lesson.output_directory.as_posix()
    assert f"weights are in {directory}" in lesson.output_text
    actual, expected = (count(lesson.last.image, m).count for m in (directory, lesson.tuned))
    assert actual == pytest.approx(expected, rel=1e-3)


def claim_fine_tuning_forgets_the_old_domain(lesson):
    before, after = (abs(n - len(lesson.sample.points)) for n in lesson.old_domain_counts)
    assert after > before


def claim_the_count_depends_on_the_conditions(lesson):
    counts = [prediction.count for prediction in lesson.by_condition.values()]
    assert min(counts) < 0.8 * counts[0]
