import torch

from acm_lite.course.lesson13.explore import RADII
from acm_lite.localization import find_points

MUTANTS = {
    "compute_pooled_f1": [
        (
            "2 * match_counts.sum() / total",
            "(2 * match_counts / (predicted_counts + true_counts)).mean()",
            "mean of the images'",
        ),
        ("+ true_counts", "+ predicted_counts", "precision alone"),
        ("= predicted_counts", "= true_counts", "recall alone"),
        ("2 * ", "", "factor 2"),
        ("else 1.0", "else 0.0", "return 1"),
        ("if total", "if true_counts.sum()", "no match"),
        ("2 * match_counts.sum() / total", "compute_localization_scores(1, 1, 1)[2]", "uses"),
    ],
    "suppress_duplicates": [
        ("descending=True", "descending=False", "highest score down"),
        ("scores.argsort(descending=True)", "torch.arange(len(scores))", "highest score down"),
        ("<= radius", "< radius", "exactly `radius`"),
        ("(points[kept] -", "(points[scores > scores[i]] -", "only a point that was kept"),
        ("(points[kept] -", "(points[kept[-1:]] -", "every point"),
        (".norm(dim=1)", ".abs().sum(dim=1)", "sum of the offsets"),
        (".norm(dim=1)", ".abs().amax(dim=1)", "each axis"),
        ("return points[kept]", "return torch.tensor(kept)", "expected shape (k, 2)"),
    ],
    "count_matches": [
        (" or find_head(owners[head], visited)", "", "Greedy matching"),
        ("<= radius", "< radius", "exactly `radius`"),
        ("<= radius", "<= 8", "Euclidean"),
        ("len(owners)", "int(is_within.any(dim=1).sum())", "head can be matched only once"),
        ("len(owners)", "int(is_within.any(dim=0).sum())", "prediction can be matched only once"),
        ("find_head(row, set())", "find_head(row, set(owners))", "already visited"),
        ("if head in visited", "if False", "recursion does not end"),
        ("if head in visited", "if head in visited or len(visited) > 2", "many pairs"),
        ("len(owners)", "len(match_points(predicted, truth, radius))", "uses `match_points`"),
        ("len(owners)", "len(linear_sum_assignment(is_within))", "uses `linear_sum_assignment`"),
        (
            "return len(owners)",
            "from scipy.sparse import csgraph, csr_array\n"
            "    return sum(csgraph.maximum_bipartite_matching(csr_array(is_within.numpy())) >= 0)",
            "uses `scipy.sparse`",
        ),
    ],
}
ALTERNATIVES = {
    "compute_pooled_f1": [
        """
def compute_pooled_f1(match_counts, predicted_counts, true_counts):
    tp, n, m = (sum(counts.tolist()) for counts in (match_counts, predicted_counts, true_counts))
    return 2 / (n / tp + m / tp) if tp else int(n + m == 0)
"""
    ],
    "suppress_duplicates": [
        """
def suppress_duplicates(points, scores, radius):
    remaining, kept = points[(-scores).argsort()], points[:0]
    while len(remaining):
        kept = torch.cat([kept, remaining[:1]])
        remaining = remaining[torch.cdist(remaining[:1], remaining)[0] > radius]
    return kept
"""
    ],
    "count_matches": [
        """
def count_matches(predicted, truth, radius):  # the rank of a random Edmonds matrix
    edges = (predicted[:, None] - truth).square().sum(dim=2) <= radius**2
    return torch.linalg.matrix_rank(edges * torch.rand(edges.shape, dtype=torch.float64))
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}]
CHANGED_PARAMETERS = {"dataset": "synthetic", "index": 1, "weights": "cafn", "radius": 3}


def check_changed_parameters(lesson):
    assert torch.equal(lesson.prediction.points, lesson.predicted_points)
    assert lesson.f1 == lesson.compute_f1(lesson.predicted_points, lesson.sample.points, 3)
    assert lesson.prediction.windows is None  # CAFN has no count attention


def claim_there_is_a_point_per_counted_person(lesson):
    assert len(lesson.prediction.points) == round(lesson.prediction.count) > 0


def claim_height_spends_a_point_on_noise_and_mass_does_not(lesson):
    assert lesson.find_peaks(lesson.two_people).tolist() == [[1.5, 1.5], [4.5, 2.5]]
    assert [5.5, 0.5] in lesson.find_peaks(lesson.three_people).tolist()
    assert (find_points(lesson.three_people)[:, 0] < 3).sum() == 2


def claim_f1_grows_with_the_radius_until_it_cannot_tell_scattered_points(lesson):
    model, scattered = (
        {radius: lesson.compute_f1(points, lesson.sample.points, radius) for radius in RADII}
        for points in lesson.point_sets.values()
    )
    assert list(model.values()) == sorted(model.values())
    assert model[4] > scattered[4] + 0.2
    assert abs(model[32] - scattered[32]) < 0.05


def claim_scattered_points_score_far_higher_in_the_densest_image(lesson):
    assert lesson.f1_rows[-1][4] > lesson.f1_rows[0][4] + 0.2


def claim_greedy_matching_halves_the_worked_example(lesson):
    assert lesson.greedy_pairs == [(0, 1)] and len(lesson.optimal_pairs) == 2


def claim_greedy_matching_and_distance_costs_lose_pairs_in_dense_images(lesson):
    _, greedy, _, optimal = lesson.match_rows[0]
    assert greedy >= 0.98 * optimal
    _, greedy, by_distance, optimal = lesson.match_rows[-1]
    assert greedy < optimal and by_distance < optimal


def claim_two_heads_share_their_nearest_proposal(lesson):
    assert [len({row for row, _ in pairs}) for pairs in lesson.assignments.values()] == [2, 3]
