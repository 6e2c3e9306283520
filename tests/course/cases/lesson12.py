import pytest
import torch

MUTANTS = {
    "find_best_scale": [
        ("(predicted * target).sum() / predicted.square()", "target.sum() / predicted", "counts"),
        ("predicted.square()", "target.square()", "Scale the prediction"),
        ("predicted.square()", "predicted", "another a has a lower loss"),
        ("(predicted * target).sum()", "(predicted * target)", "expected one number"),
    ],
    "compute_bayesian_loss": [
        ("x, y = ", "y, x = ", "x and y are swapped"),
        ("points.T", "(points + stride / 2).T", "cells are shifted"),
        ("2 * sigma**2", "sigma**2", "factor 2 is missing"),
        ("2 * sigma**2", "2 * 8**2", "sigma 12"),
        ("softmax(dim=0)", "softmax(dim=1)", "softmax over heads"),
        (".abs().sum()", ".square().sum()", "heads' term"),
        (".abs().sum()", ".sum().abs()", "heads' term"),
        ("margin - nearest", "1000 - nearest", "background class is missing"),
        (".clamp(min=0)", "", "Is a distance negative"),
        (" + counts[-1]", "", "background term"),
        ("counts[-1]", "counts[-1].detach()", "its gradient is not"),
        ("head_loss + counts[-1]", "(head_loss + counts[-1]).item()", "no gradient"),
        ("    ys = ", "    stride = 8\n    ys = ", "stride 16"),
        ("density.sum()", "0 * density.sum()", "with no heads"),
        (
            "head_loss + counts[-1]",
            "losses.bayesian_loss(density[None, None], None, [points / stride])",
            "uses `bayesian_loss`",
        ),
    ],
    "solve_log_transport": [
        ("-costs", "costs", "log K is"),
        (" / epsilon", " / 10", "log K is"),
        ("log_v).exp()", "log_v)", "not its logarithm"),
        ("range(iterations)", "range(1)", "columns do not sum"),
        ("range(iterations)", "range(100)", "need all the iterations"),
        ("dim=1", "dim=0", "rows do not sum"),
        (
            "torch.logsumexp(log_kernel + log_u, dim=0)",
            "(log_kernel + log_u).exp().sum(0).log()",
            "small costs",
        ),
        (
            "(log_u + log_kernel + log_v).exp()",
            "solve_transport(head_masses.double(), cell_masses.double(), costs.double(), epsilon)",
            "small costs",
        ),
    ],
}
ALTERNATIVES = {
    "find_best_scale": [
        "find_best_scale = lambda p, t: torch.linalg.lstsq(p.reshape(-1, 1), t.reshape(-1, 1))[0]"
    ],
    "compute_bayesian_loss": [
        """
def compute_bayesian_loss(density, points, stride, sigma, margin):
    if not len(points):
        return density.abs().sum()
    squared = compute_squared_distances(points * 8 / stride, density.shape) * (stride / 8) ** 2
    squared = torch.vstack([(margin - squared.min(0).values.sqrt()).relu() ** 2, squared]).double()
    likelihood = torch.exp(-squared / 2 / sigma**2)
    counts = (likelihood / likelihood.sum(0) * density.view(-1)).sum(1)
    return counts[0].abs() + sum(abs(c - 1) for c in counts[1:])
"""
    ],
    "solve_log_transport": [
        """
def solve_log_transport(head_masses, cell_masses, costs, epsilon, iterations):
    log_plan = -costs / epsilon
    for _ in range(iterations):
        log_plan = log_plan.log_softmax(1) + head_masses.log()[:, None]
        log_plan = log_plan.log_softmax(0) + cell_masses.log()
    return log_plan.exp()
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a"}, {"dataset": "shanghaitech-b"}]
CHANGED_PARAMETERS = {"dataset": "synthetic", "index": 8, "noise": 0, "epsilon": 50}


def check_changed_parameters(lesson):
    assert lesson.example.name == lesson.sample.name and len(lesson.sample.points) == 23
    assert lesson.moved_points.equal(lesson.estimated_points)
    assert "MSE: 0%" in lesson.output_text
    assert lesson.transport_explorer.inputs["epsilon"].value == 50


def read_numbers(explorer, **values):
    return [float(text.rstrip("%")) for text in explorer.render_frame(**values).readouts.values()]


def claim_mse_ranks_both_pairs_wrongly_and_poisson_rightly(lesson):
    shifted, empty, blob, haze = lesson.case_losses
    assert shifted[1] > empty[1] and blob[1] > haze[1]
    assert shifted[2] < empty[2] and blob[2] < haze[2]


def claim_a_false_person_costs_one_in_an_empty_map(lesson):
    for shape in [(1, 1), (20, 30)]:
        haze = torch.full(shape, 1 / (shape[0] * shape[1]))
        assert abs(lesson.compute_poisson(haze, 0 * haze) - 1) < 1e-3


def claim_the_bayesian_loss_finds_the_surplus_and_the_deficit(lesson):
    first, second, _ = lesson.expected_counts.tolist()
    assert first > 1.5 and second < 0.5
    assert lesson.expected_counts.sum().item() == pytest.approx(3)


def claim_sinkhorn_finds_the_worked_plan(lesson):
    assert torch.allclose(lesson.pair_plan, torch.tensor([[0.5, 0], [0.25, 0.25]]), atol=1e-3)
    assert lesson.pair_cost.item() == pytest.approx(48, abs=0.05)


def claim_a_large_epsilon_ignores_distance_and_converges_sooner(lesson):
    explorer, masses = lesson.transport_explorer, lesson.toy_map.flatten() / 3
    plan = lesson.solve_transport(torch.ones(3) / 3, masses, lesson.toy_costs, 10_000)
    assert torch.allclose(plan, masses / 3, rtol=0.2)
    assert read_numbers(explorer, epsilon=10_000)[0] > 2 * read_numbers(explorer, epsilon=10)[0]
    errors = [read_numbers(explorer, epsilon=e, iterations=3)[1] for e in (10, 300)]
    assert errors[0] > 3 * errors[1]


def claim_the_smallest_epsilon_never_converges(lesson):
    explorer = lesson.transport_explorer
    assert read_numbers(explorer, epsilon=10)[1] < 0.05
    for epsilon in (0.1, 0.3):
        assert read_numbers(explorer, epsilon=epsilon, iterations=3000)[1] > 0.3


def claim_distant_mass_costs_nothing(lesson):
    (_, exact, measured, _), *_, last = lesson.underflow_rows
    assert measured.item() == pytest.approx(exact) and last[2] == 0 and float(last[3]) == 0


def claim_mse_is_the_most_sensitive_to_noise(lesson):
    for noise in (4, 8, 16):
        mse, *others = read_numbers(lesson.noise_explorer, noise=noise)
        assert mse > 1.5 * max(others) and max(others) < 75
    assert mse > 100


def claim_only_the_map_losses_are_zero_without_noise(lesson):
    mse, poisson, bayesian, dm_count = read_numbers(lesson.noise_explorer, noise=0)
    assert mse == poisson == 0 and min(bayesian, dm_count) > 0


def claim_every_fit_has_the_count_and_point_losses_are_sharp(lesson):
    maps = lesson.fitted_maps
    assert all(abs(density.sum() - 3) < 0.1 for density in maps.values())
    assert torch.allclose(maps["mse"], lesson.noisy_targets.mean(dim=(0, 1)), atol=0.02)
    top_masses = {name: density.flatten().topk(6).values.sum() for name, density in maps.items()}
    assert max(top_masses["mse"], top_masses["poisson"]) < 1.3
    assert min(top_masses["bayesian"], top_masses["dm-count"]) > 2.2
    nearest = lesson.toy_costs.amin(dim=0)
    assert nearest @ maps["dm-count"].flatten() < nearest @ maps["bayesian"].flatten()


def claim_mse_shrinks_the_shifted_head_to_a_quarter(lesson):
    shifted, scales = lesson.head_maps["shifted"] + 1e-4, torch.arange(1, 151) / 100
    for function, expected in [(lesson.compute_mse, 0.26), (lesson.compute_poisson, 1)]:
        best = min(scales, key=lambda a, f=function: f(a * shifted, lesson.head_target))
        assert best.item() == pytest.approx(expected, abs=0.011)
