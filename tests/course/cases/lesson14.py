import pytest

MUTANTS = {
    "decode_subcells": [
        ("counts * ", "", "not multiplied"),
        (".softmax(dim=0)", "", "need a softmax"),
        ("dim=0", "dim=-1", "over the sub-cells"),
        ("(2, 0, 3, 1)", "(2, 1, 3, 0)", "swapped within each cell"),
        (".permute(2, 0, 3, 1)", "", "not the positions"),
        ("round(len(logits) ** 0.5)", "4", "RuntimeError"),
        ("return density.", "return F.pixel_shuffle(logits, side).", "uses `pixel_shuffle`"),
    ],
    "compute_gain_loss": [
        ("gain - true_gain", "gain + true_gain", "wrong sign"),
        ("(coarse - truth).abs() - (fine - truth).abs()", "coarse - fine", "absolute values"),
        (".sum()", ".mean()", "their mean"),
        ("weight * ", "", "weights are missing"),
        (".square()", ".abs()", "must be squared"),
        ("0.25", "0.5", "expected the sum"),
        (".sum()", ".sum().item()", "a float has no gradient"),
        ("(gain - ", "(gain.detach() - ", "no gradient"),
        (").detach()", ")", "reaches `fine`"),
        ("coarse.detach()", "coarse", "in the weight too"),
    ],
    "mine_blocks": [
        ("for x, y in", "for y, x in", "A point is (x, y)"),
        ("append((row, column))", "append((row, column)[:1] * 2)", "highest sums"),
        ("negatives[:k]", "[block[::-1] for block in negatives[:k]]", "not (column, row)"),
        ("negatives[:k]", "negatives[:k][::-1]", "highest count first"),
        ("[:k]", "[: k + 1]", "expected 2 blocks"),
        (".sum(dim=(1, 3))", ".amax(dim=(1, 3))", "highest pixel"),
        ("dy in (-1, 0, 1)", "dy in (0, 1)", "beside a head"),
        ("dx in (-1, 0, 1)", "dx in ((0,) if dy else (-1, 0, 1))", "diagonal"),
        ("dx in (-1, 0, 1)", "dx in (-2, -1, 0, 1)", "only the 3 x 3"),
        ("head_column + dx", "(head_column + dx) % column_count", "without wrapping"),
        ("head_row + dy", "(head_row + dy) if head_row else -1", "starts at -1"),
        ("head_row + dy", "head_row + dy + row_count * (head_row + dy < 0)", "beyond its"),
        ("reverse=True", "reverse=False", "ascending"),
    ],
}
ALTERNATIVES = {
    "decode_subcells": [
        """
def decode_subcells(counts, logits):
    s = int(len(logits) ** 0.5)
    density = torch.zeros(counts.shape[0] * s, counts.shape[1] * s)
    for channel, share in enumerate(logits.exp() / logits.exp().sum(0)):
        density[channel // s :: s, channel % s :: s] = counts * share
    return density
"""
    ],
    "compute_gain_loss": [
        """
def compute_gain_loss(gain, coarse, fine, truth):
    with torch.no_grad():
        target, divisor = abs(coarse - truth) - abs(fine - truth), coarse + 0.25
    return ((target - gain) ** 2 / divisor).sum()
"""
    ],
    "mine_blocks": [
        """
def mine_blocks(density, points, size, k):
    counts = sum_blocks(density[None, None], size)[0, 0]
    occupied = torch.zeros_like(counts)
    occupied[points[:, 1].long() // size, points[:, 0].long() // size] = 1
    is_negative = F.max_pool2d(occupied[None], 3, 1, 1)[0] == 0
    return is_negative.nonzero()[counts[is_negative].argsort(descending=True)[:k]]
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}]
CHANGED_PARAMETERS = {"photo": "orchestra", "threshold": 1000}


def check_changed_parameters(lesson):
    assert lesson.example.name == "orchestra" and not lesson.is_selected.any()
    assert lesson.prediction.count == pytest.approx(lesson.output.coarse.sum().item(), rel=1e-3)


def claim_the_architecture_is_as_described(lesson):
    assert lesson.model.config.backbone.startswith("convnext_atto")
    assert lesson.network.backbone.feature_info.reduction() == [4, 8, 16]
    assert [lateral.out_channels for lateral in lesson.network.laterals] == [64] * 3


def claim_a_block_costs_about_one_3x3_convolution(lesson):
    assert lesson.block.conv_dw.weight.shape == (80, 1, 7, 7)
    parameter_count = sum(parameter.numel() for parameter in lesson.block.parameters())
    assert parameter_count == pytest.approx(80 * 80 * 9, rel=0.05)


def claim_the_shares_cannot_change_the_count(lesson):
    assert lesson.subcell_density.sum() == pytest.approx(lesson.cell_counts.sum().item(), rel=1e-4)


def default_claim_the_gain_is_highest_at_the_back_of_the_crowd(lesson):
    gain = lesson.block_gain[0, 0]
    row, column = divmod(int(gain.argmax()), gain.shape[1])
    assert 32 * row < 200 and 200 < 32 * column < 600
    assert gain[-2:].abs().mean() < 0.05 * gain.max()  # the empty road


def default_claim_a_threshold_keeps_the_count_and_saves_little(lesson):
    flops, total = lesson.work[0.1]
    assert total == pytest.approx(lesson.work[-1000][1], rel=0.03)
    assert 0.7 * lesson.single_pass < flops < lesson.single_pass < lesson.work[0.01][0]


def claim_refining_everything_costs_a_quarter_more(lesson):
    both, half_size = lesson.work[-1000][0], lesson.work[1000][0]
    assert half_size / (both - half_size) == pytest.approx(0.25, abs=0.03)


def claim_gain_and_density_beat_chance_and_are_alike(lesson):
    curves = lesson.error_curves
    start, end = curves["chance"][[0, -1]]
    areas = {name: float((start - c).mean() / (start - end)) for name, c in curves.items()}
    assert end < start and areas["learned gain"] == pytest.approx(areas["density"], abs=0.1)
    for name in ("density", "learned gain"):
        assert areas["chance"] + 0.15 < areas[name] < areas["oracle"] - 0.15
        assert start - curves[name][len(curves[name]) // 2] > 0.8 * (start - end)


def claim_cafn_counts_trees_and_acm_lite_does_not(lesson):
    assert lesson.tree_maps["CAFN"].sum() > 10 and lesson.tree_maps["acm-lite"].sum() < 2


def claim_most_negatives_are_easy(lesson):
    assert lesson.false_counts.median() < 0.05 * lesson.false_counts[lesson.hardest].min()


def claim_hard_negatives_work_best_but_cost_people(lesson):
    original, random, hard = lesson.tuned_counts.values()
    assert original[0] - hard[0] > max(1.5 * (original[0] - random[0]), 0.5 * original[0])
    assert hard[1] < 0.95 * original[1]
