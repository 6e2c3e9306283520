import pytest
import torch
import torch.nn.functional as F

MUTANTS = {
    "count_seam_pixels": [
        (
            "height * width - interior_height * interior_width",
            "2 * layer_count * (height + width)",
            "corners are counted twice",
        ),
        ("height * width - ", "", "do not depend"),
        (
            "interior_height * interior_width",
            "(height - layer_count) * (width - layer_count)",
            "both sides",
        ),
        ("max(0, height - 2 * layer_count)", "height - 2 * layer_count", "small window"),
        ("width - 2 * layer_count", "width - 4", "and 5 layers"),
        ("* interior_width", "* interior_width + 1", "is wrong for"),
    ],
    "compute_overall_loss": [
        ("(density - target) * roi", "density - target", "is ignored"),
        ("(density - target) * roi", "density * roi - target", "the target is not"),
        ("(density - target) * roi", "density - target * roi", "the predictions are not"),
        ("weight * ", "", "`weight` is not used"),
        ("(final) + weight * ", "(final) * weight + ", "not the final one's"),
        ("2 * len(density)", "len(density)", "1/2 is missing"),
        ("2 * len(density)", "2", "number of images"),
        (".sum() / (2 * len(density))", ".mean() / 2", "sum over the pixels"),
        (".square()", ".abs()", "the value differs"),
        ("(merged)", "(merged).item()", "with respect to `merged`"),
        ("(final)", "(final.detach())", "with respect to `final`"),
        ("len(density))", "len(density)) + mse_loss(density, density)", "uses `mse_loss`"),
    ],
    "AttentionModel": [
        ("mask, fine_map, coarse_map", "mask, coarse_map, fine_map", "belongs inside"),
        ("count_attention(coarse_map", "count_attention(fine_map", "not the fine one"),
        ("self.n, self.size)", "2, self.size)", "the n windows"),
        ("last.weight[0, 0, 1, 1] = 1", "last.weight[0, 0, 0, 0] = 1", "identity"),
        ("last.weight, last.bias", "last.weight", "identity"),
        ("first.weight[0], ", "first.weight, ", "at most one hidden channel"),
        ("last, nn.ReLU())", "last)", "last ReLU"),
        ("first, nn.ReLU(),", "first,", "between the two"),
        ("self.smooth(merged), merged", "merged, self.smooth(merged)", "in that order"),
        ("self.smooth(merged), merged", "self.smooth(merged)", "return (final, merged)"),
        ("self.smooth(merged), merged", "merged, merged", "does not pass through"),
        ("self.smooth(merged),", "self.smooth(merged.detach()),", "no gradient"),
        ("self.smooth(merged), merged", "self.smooth(merged), merged.detach()", "no gradient"),
        ("nn.Sequential(first, nn.ReLU(), last, nn.ReLU())", "SmoothNetwork()", "`SmoothNetwork`"),
    ],
}
ALTERNATIVES = {
    "count_seam_pixels": [
        """
def count_seam_pixels(height, width, layer_count):
    reached = F.pad(torch.zeros(1, height, width), (1, 1, 1, 1), value=1)
    for _ in range(layer_count):
        reached = F.max_pool2d(reached, 3, 1, 1)
    return reached[:, 1:-1, 1:-1].sum()
"""
    ],
    "compute_overall_loss": [
        """
def compute_overall_loss(final, merged, target, roi, weight):
    la, lb = (F.mse_loss(m * roi, target * roi, reduction="sum") for m in (final, merged))
    return (la + weight * lb) / 2 / final.shape[0]
""",
        """
def compute_overall_loss(final, merged, target, roi, weight):
    loss = compute_loss(final * roi, target * roi)
    return loss + weight * compute_loss(merged * roi, target * roi) if weight else loss
""",
    ],
    "AttentionModel": [
        """
class AttentionModel(nn.Module):
    def __init__(self, coarse, fine, n, size):
        super().__init__()
        self.networks, self.options = nn.ModuleList([coarse, fine]), (n, size)
        self.head = create_smooth_network()
        self.head[0].weight.data[7] = F.pad(torch.full((1, 1), 2.0), (1, 1, 1, 1))
        self.head[0].bias.data[7] = 0
        self.head[2].weight.data.zero_()[0, 7, 1, 1] = 0.5
        self.head[2].bias.data.zero_()

    def forward(self, x):
        c0, f = (network(x) for network in self.networks)
        mask = count_attention(c0, *self.options).float()
        mb = mask * f + (1 - mask) * c0
        return [self.head(mb), mb]
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}]
CHANGED_PARAMETERS = {"dataset": "synthetic", "index": 1, "n": 1, "height": 0.5, "width": 0.25}


def check_changed_parameters(lesson):
    assert lesson.example.name == lesson.sample.name
    assert lesson.mask.sum() == 192 * 128
    assert lesson.explorer.render_frame(height=1, width=1).readouts["seam"].startswith("none")


def claim_the_smooth_network_has_229_parameters(lesson):
    assert sum(parameter.numel() for parameter in lesson.smooth.parameters()) == 229


def claim_a_step_changes_only_within_two_pixels(lesson):
    for profile in lesson.profiles.values():
        row = profile[0, 0, 4, 2:-2]
        assert torch.allclose(row[:8], row[0]) and torch.allclose(row[12:], row[-1])


def claim_feathering_hides_the_seam_and_restores_nobody(lesson):
    pasted, _, feathered = lesson.blends.values()
    assert lesson.measure_seam(feathered) < 0.5 * lesson.measure_seam(pasted)
    assert feathered.sum() / pasted.sum() == pytest.approx(1, abs=0.1)
    assert feathered.sum() < 0.9 * lesson.merged.sum()


def claim_each_map_gets_a_gradient_only_where_it_is_used(lesson):
    assert lesson.gradient_counts["C0"][0] == 0 < lesson.gradient_counts["C0"][1]
    assert lesson.gradient_counts["F"][1] == 0 < lesson.gradient_counts["F"][0]


def claim_several_initializations_are_dead(lesson):
    assert lesson.initial_counts.count(0) >= 3
    assert lesson.output_text.count("from L(Ma): 0\n") == 2
    assert lesson.halved.grad.any()


def claim_only_the_identity_starts_near_the_target(lesson):
    dead, alive, identity = lesson.count_curves.values()
    expected = lesson.patch.sum().item()
    assert not any(dead) and alive[0] > 3 * expected
    assert identity[0] == pytest.approx(expected / 2, rel=1e-4)
    assert identity[-1] == pytest.approx(expected, rel=0.1)


def claim_the_hidden_maps_are_nearly_copies(lesson):
    channels = lesson.hidden[0].flatten(1)
    most_active = channels[channels.var(dim=1).topk(4).indices]
    assert torch.corrcoef(most_active).abs().min() > 0.9


def claim_the_seam_is_worse_in_the_crowd(lesson):
    is_edge = lesson.mask.diff(dim=3)
    steps, densities = lesson.merged.diff(dim=3)[is_edge].abs(), lesson.fine[..., 1:][is_edge]
    low, high = densities.quantile(torch.tensor([0.2, 0.8]))
    assert steps[densities > high].mean() > 2 * steps[densities < low].mean()


def claim_the_smooth_network_acts_everywhere_and_leaves_most_of_the_seam(lesson):
    near_edge = F.max_pool2d(lesson.mask.float(), 5, 1, 2) + F.max_pool2d(
        -lesson.mask.float(), 5, 1, 2
    )
    change = (lesson.final - lesson.merged).abs()
    assert change[near_edge == 0].sum() > change[near_edge > 0].sum()
    assert 1e-4 < abs(lesson.final.sum() / lesson.merged.sum() - 1) < 0.1
    alone, before, after = lesson.seams.values()
    assert before > 2 * alone and after - alone > 0.5 * (before - alone)


def claim_only_the_first_gain_of_the_ablation_is_reproduced(lesson):
    assert [row["published"] for row in lesson.ablation.values()] == [106.2, 80.9, 74.5, 72.2]
    coarse, fine, *combined = (row["mae"] for row in lesson.ablation.values())
    low, high = lesson.ablation["F"]["mae_interval"]
    assert coarse > high
    assert all(0 < mae - fine < (high - low) / 3 for mae in combined)
