import numpy as np
import pytest

from acm_lite.course.lesson02.explore import COUNT_RANGES

MUTANTS = {
    "outlier_rmse": [
        (" ** 0.5", "", "square root"),
        ("(1000**2 / 100) ** 0.5", "10", "that is the MAE"),
        (" / 100", "", "root of the sum"),
        (" / 100", " / 99", "all 100 images"),
    ],
    "find_best_constant": [
        ("np.median", "np.mean", "that is the mean"),
        ("np.median(counts)", "counts[len(counts) // 2]", "4 of the 7 counts are above"),
        ("np.median(counts)", "np.sort(counts)[len(counts) // 2 - 1]", "moving it would lower"),
        ("np.median(counts)", "np.sort(counts)", "expected one number"),
    ],
    "score_maps": [
        ("errors.abs().mean()", "errors.mean().abs()", "lets errors cancel"),
        (".sqrt()", "", "missing its square root"),
        ('"bias": errors', '"bias": -errors', "wrong sign"),
        ("cells.abs().sum()", "cells.sum().abs()", "equals the MAE"),
        ("cells.abs().sum()", "cells.abs().mean()", "averages over the cells"),
        ("(grid_errors).mean()", "(grid_errors).sum()", "sums over the images"),
        ("2**level", "min(2**level, 4)", "wrong at level 3"),
        ("for x, y in", "for y, x in", "x and y swapped"),
        ("points.long()", "points.round().long()", "rounds the points"),
        ("points.long()", "points.long().unique(dim=0)", "share a pixel"),
        ("difference * mask", "difference", "ROI is ignored"),
        ("difference * mask", "difference - density * ~mask", "not to the points"),
        ("difference * mask", "difference * mask + density * ~mask", "not to the map"),
        ('"game":', '"GAME":', "with the keys"),
        ("cells.abs().sum()", "metrics.compute_game(density, points, level)", "`compute_game`"),
    ],
}
ALTERNATIVES = {
    "find_best_constant": [
        "find_best_constant = lambda c: min(c, key=lambda value: compute_mae(value, c))",
        "find_best_constant = lambda c: sorted(c)[len(c) // 2]",
    ],
    "score_maps": [
        """
def score_maps(densities, annotations, rois, level):
    rows = []
    for density, points, roi in zip(densities, annotations, rois):
        if roi is not None:
            density *= roi
            points = points[roi[points[:, 1].long(), points[:, 0].long()]]
        game = compute_cell_errors(density, points, level).abs().sum().item()
        rows.append((density.sum().item(), len(points), game))
    predicted, truth, game = np.array(rows).T
    return dict(mae=compute_mae(predicted, truth), rmse=compute_rmse(predicted, truth),
                bias=np.mean(predicted - truth), game=game.mean())
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a"}, {"dataset": "shanghaitech-b"}]
CHANGED_PARAMETERS = {"photo": "orchestra", "split": "test", "images": 3, "weights": "cafn"}


def check_changed_parameters(lesson):
    assert "on 3 test images" in lesson.output_text
    assert "orchestra" in lesson.example.name
    assert lesson.whole_map.equal(lesson.count(lesson.example.image, "cafn").density)


def claim_the_gallery_goes_from_tens_to_thousands(lesson):
    first, second, third = lesson.gallery_counts
    assert first < 100 < second < third and third > 1000


def claim_validation_is_removed_from_training(lesson):
    training_names = {entry.name for entry in lesson.training.entries}
    assert len(lesson.training) == 0.9 * len(lesson.official_training)
    assert not training_names & {sample.name for sample in lesson.samples}
    assert lesson.training_mean == np.mean(lesson.training.counts)


def claim_the_ranges_of_the_benchmarks(lesson):
    minimum, _, maximum = COUNT_RANGES["ShanghaiTech A"]
    assert COUNT_RANGES["UCSD"][2] < 50 and 90 < maximum / minimum < 100


def claim_the_roi_excludes_people(lesson):
    assert 0 < (lesson.whole_map * lesson.roi).sum() < 0.9 * lesson.whole_map.sum()


def claim_each_head_is_in_one_quarter(lesson):
    assert sum(len(points) for _, points in lesson.quarters) == len(lesson.heads)


def claim_only_rmse_separates_the_imaginary_models(lesson):
    assert lesson.toy_scores == [("steady", 10, 10), ("erratic", 10, 20)]


def claim_errors_grow_with_the_crowd(lesson):
    assert lesson.group_maes["dense half"] > 1.5 * lesson.group_maes["sparse half"]


def claim_the_constant_is_relatively_worst_on_the_sparsest_image(lesson):
    ratios = lesson.constant / lesson.result.truth
    assert np.abs(ratios - 1).argmax() == 0 and ratios[0] > 3


def claim_only_the_absolute_value_ranks_the_network_first(lesson):
    scores = dict(lesson.candidate_scores)
    assert scores["another image's count"][0] == 0
    assert min(scores, key=lambda name: scores[name][0]) == "always zero"
    signed_error, mae = scores.pop("network")
    assert signed_error == pytest.approx(lesson.result.bias)
    assert all(other_mae > 2 * mae for _, other_mae in scores.values())


def default_claim_the_constant_is_hardly_better_than_zero(lesson):
    scores = lesson.candidate_scores
    assert 0.9 < scores["constant"][1] / scores["always zero"][1] < 1


def claim_game_exposes_the_flipped_map_and_never_falls(lesson):
    network, flipped = (np.array(scores) for scores in lesson.game_scores.values())
    assert flipped[0] == pytest.approx(network[0], abs=0.01)
    assert (flipped[2:] > 2 * network[2:]).all()
    assert np.diff([network, flipped]).min() > -0.01 and network[3] > network[0]
