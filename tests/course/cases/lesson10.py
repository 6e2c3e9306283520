import json

import numpy as np
import pytest

MUTANTS = {
    "required_images": [
        (" ** 2", "", "in proportion"),
        (" ** 2", " ** 0.5", "wrong side"),
        ("182 * ", "", "Multiply"),
        ("10 / 2", "2 / 10", "by what factor"),
    ],
    "compute_reported_mae": [
        (
            "np.abs(validation_errors).mean(axis=1)",
            "np.abs(validation_errors.mean(axis=1))",
            "by bias",
        ),
        ("np.abs(validation_errors)", "validation_errors", "rewards undercounting"),
        ("np.abs(validation_errors)", "(validation_errors**2)", "by RMSE"),
        ("np.abs(validation_errors).mean(", "np.median(np.abs(validation_errors), ", "median"),
        ("np.abs(validation_errors)", "np.abs(test_errors)", "on test"),
        ("test_errors[selected]", "validation_errors[selected]", "validation MAE, which"),
        ("np.abs(test_errors[selected])", "test_errors[selected]", "test bias"),
        ("axis=1", "axis=0", "mean over its images"),
        ("[selected]", "", "that row's test MAE"),
    ],
    "resample_blocks": [
        ("rng.integers(len(blocks), size=len(blocks))", "rng.permutation(len(blocks))", "repeats"),
        ("rng.integers(len(blocks),", "rng.integers(max(1, len(blocks) - 1),", "never drawn"),
        ("rng.integers", "np.random.default_rng(1).integers", "same result"),
        (", size=len(blocks))", ").repeat(len(blocks))", "Draw each separately"),
        ("blocks[indices].ravel()", "rng.choice(values, len(values))", "whole blocks"),
        ("reshape(-1, length)", "reshape(length, -1)", "whole blocks"),
        (".ravel()", "", "expected shape (12,)"),
    ],
    "summarize_by_count": [
        ("predicted - ground_truth", "ground_truth - predicted", "wrong sign"),
        ("low <= ground_truth", "low < ground_truth", "including the lower edge"),
        ("ground_truth < high", "ground_truth <= high", "excluding the upper"),
        ("ground_truth < high", "predicted < high", "by the ground truth"),
        ("np.abs(selected).mean()", "abs(selected.mean())", "absolute errors within"),
        ("selected.mean()", "selected.sum()", "signed errors"),
        ("np.abs(errors).sum()", "errors.sum()", "that of all images"),
        ("/ total_error", "/ total_error * 100", "from 0 to 1"),
        ('"mae": None', '"mae": 0', "empty bin"),
        ("rows.append(row)", "rows += [row] * bool(len(selected))", "even if empty"),
        ("total_error = np.abs(errors).sum()", "total_error = sum(abs(errors)) + 1", "share is"),
        ("if total_error:", "row['share'] = np.nan\n        if total_error:", "every share is 0"),
    ],
}
ALTERNATIVES = {
    "required_images": ["required_images = 4550"],
    "compute_reported_mae": [
        "compute_reported_mae = lambda v, t: "
        "min((sum(abs(a)), float(np.mean(abs(b)))) for a, b in zip(v, t))[1]"
    ],
    "resample_blocks": [
        "resample_blocks = lambda v, k, rng: rng.choice(v.reshape(-1, k), len(v) // k).flatten()",
        "resample_blocks = lambda v, k, rng: "
        "[x for i in rng.choice(range(0, len(v), k), len(v) // k) for x in v[i : i + k]]",
    ],
    "summarize_by_count": [
        """
def summarize_by_count(ground_truth, predicted, edges):
    bins, errors = np.digitize(ground_truth, edges), predicted - ground_truth
    groups = [errors[bins == index].tolist() for index in range(1, len(edges))]
    return tuple(
        dict(images=np.int64(len(g)), mae=np.mean(np.abs(g)) if g else None,
             bias=np.mean(g) if g else None, share=sum(map(abs, g)) / (sum(abs(errors)) or 1))
        for g in groups
    )
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "split": "validation"}]
CHANGED_PARAMETERS = {"model": "acm-cnn-light", "images": 1, "n": 2, "size": [0.5, 0.4], "out": "o"}


def check_changed_parameters(lesson):
    record = json.loads((lesson.run_directory / "o/evaluation.json").read_text())
    assert (record["architecture"], record["n"], record["size"]) == ("acm-cnn-light", 2, [0.5, 0.4])
    assert record["images"] == 1 and "too few for an interval" in lesson.output_text
    assert "with a 95% interval" not in lesson.output_text
    assert "best constant" not in lesson.output_text


def claim_the_two_counters_disagree(lesson):
    first, second = (float(density.sum()) for density in lesson.photo_maps.values())
    assert 1 < abs(first - second) < 0.5 * second


def claim_the_file_has_every_count(lesson):
    record = json.loads(lesson.results_path.read_text())
    keys = "model architecture n size dataset split fold mae rmse bias images mae_interval"
    assert record.keys() >= set(keys.split()) and record["finished"]
    assert [row["truth"] for row in record["per_image"]] == lesson.samples.counts
    errors = [abs(row["count"] - row["truth"]) for row in record["per_image"]]
    assert record["mae"] == pytest.approx(np.mean(errors))
    assert record["mae"] < lesson.constant_errors.mean()


def claim_the_densest_quarter_has_the_largest_share_of_the_error(lesson):
    totals = [lesson.absolute_errors[indices].sum() for indices in lesson.quarters]
    assert totals[-1] == max(totals) > 0.35 * sum(totals)


def claim_pairing_narrows_the_interval(lesson):
    paired, unpaired = map(np.ptp, lesson.difference_intervals.values())
    assert paired < 0.9 * unpaired


def claim_the_fine_network_is_the_largest_step_of_the_ablation(lesson):
    maes = {r["label"]: r["mae"] for r in lesson.ablation_rows if r["dataset"] == "shanghaitech-a"}
    later_steps = abs(maes["C+F"] - maes["F"]), abs(maes["C+F+S"] - maes["C+F"])
    assert maes["C"] - maes["F"] > 2 * max(later_steps)


def claim_joining_helps_acm_cnn_on_mall_but_not_crowdnet(lesson):
    maes = {row["label"]: row["mae"] for row in lesson.ablation_rows if row["dataset"] == "mall"}
    assert maes["C+F"] < min(maes["C"], maes["F"])
    rows = {row["label"]: row for row in lesson.load_results("crowdnet")["rows"]}
    assert rows["count attention"]["mae"] >= rows["concatenated"]["mae"]
    assert rows["concatenated"]["dataset"] == "mall"


def claim_windows_trade_error_against_cost_until_they_cover_the_crowd(lesson):
    cheapest, most_expensive = lesson.by_cost[0], lesson.by_cost[-1]
    gain = cheapest["mae"] - most_expensive["mae"]
    largest = [row for row in lesson.sweep_rows if row["size"] == [0.9, 0.9] and row["n"]]
    assert np.ptp([row["mae"] for row in largest]) < 0.25 * gain
    assert all(row["covered"] > 0.8 and row["split"] == "validation" for row in largest)


def claim_selection_flatters_only_the_images_that_selected(lesson):
    reported, held_out = lesson.selection_scores.T
    assert (np.diff(reported) < 0).all()
    assert np.ptp(held_out) < 0.2 * np.ptp(reported)
