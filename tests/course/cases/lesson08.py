import pytest
import torch

from acm_lite.results import PUBLISHED

MUTANTS = {
    "upsampling_settings": [
        ("8, 4, 2", "8, 2, 2", "yours is 2"),
        ("8, 4, 2", "2, 4, 0", "holes"),
        ("8, 4, 2", "4, 4, 0", "do not overlap"),
        ("8, 4, 2", "6, 4, 1", "uneven"),
        ("8, 4, 2", "8, 4, 4", "36 pixels"),
        ("8, 4, 2", "8, 4", "(kernel, stride, padding)"),
    ],
    "prepare_convolution": [
        (".flip(0, 1)", "", "unchanged"),
        (".flip(0, 1)", ".flip(0)", "vertically only"),
        (".flip(0, 1)", ".flip(1)", "horizontally only"),
        (".flip(0, 1)", ".T", "is transposed"),
        (".flip(0, 1)", ".rot90()", "rearranged"),
        ("len(weight) - 1", "len(weight) // 2", "must be (9, 11), got (7, 9)"),
        ("len(weight) - 1", "2", "k = 4"),
        ("(side - 1) * stride + 1", "side * stride", "got (10, 12)"),
        ("torch.zeros", "torch.ones", "the kernel is right"),
        (", weight.flip(0, 1)", "", "a pair"),
        ("= x\n", "= F.conv_transpose2d(x[None], torch.ones(1, 1, 1, 1))[0]\n", "uses `conv_t"),
    ],
    "CAFN": [
        ("nn.ModuleList", "list", "nn.ModuleList"),
        ("dilations[i]", "1", "the output is wrong"),
        ("dilations[i]", "dilations[0]", "its own rate"),
        ("dilations[i]", "dilations[columns.index(i)]", "whichever columns are kept"),
        ("nn.PReLU) for i in columns", "nn.PReLU) for i in sorted(columns)", "order given"),
        ("nn.PReLU(24)", "nn.PReLU()", "lacks PReLU(24), and has PReLU(1)"),
        ("nn.PReLU(8)", "nn.ReLU()", "lacks PReLU(8)"),
        ("16, 8, 4, stride=2, padding=1", "16, 8, 4, stride=2", "expected shape (2, 1, 20, 28)"),
        ("16, 8, 4, stride=2, padding=1", "16, 8, 2, stride=2", "ConvTranspose2d(16, 8, (4, 4))"),
        ("24, 32, 3, padding=1", "24, 32, 3, padding=2, dilation=2", "the output is wrong"),
        ("nn.Conv2d(8, 1, 1)", "nn.Conv2d(8, 1, 1, bias=False)", "bias=False"),
        ("nn.Conv2d(8, 1, 1)", "nn.Conv2d(8, 1, 1), nn.ReLU()", "no activation"),
        ("torch.cat(features,", "torch.cat(features[::-1],", "reverse order"),
        ("column(x) for", "column(x).detach() for", "no gradient"),
        ("CAFN(nn.Module)", "CAFN(type(model.network))", "uses `CAFN`"),
    ],
}
ALTERNATIVES = {
    "upsampling_settings": ["upsampling_settings = [12, 4, 4]"],
    "prepare_convolution": [
        """
def prepare_convolution(x, weight, stride):
    expanded = convolve_transposed(x, torch.ones(1, 1), stride)
    return F.pad(expanded, [len(weight) - 1] * 4).double(), weight.rot90(2).double()
"""
    ],
    "CAFN": [
        """
from acm_lite.models.coarse import COLUMNS


class CAFN(nn.Module):
    def __init__(self, columns, dilations):
        super().__init__()
        self.output = nn.Sequential(nn.PReLU(8), nn.Conv2d(8, 1, 1))
        self.second = nn.Sequential(nn.PReLU(16), nn.ConvTranspose2d(16, 8, 4, 2, 1))
        self.first = nn.Sequential(nn.PReLU(32), nn.ConvTranspose2d(32, 16, 4, 2, 1))
        self.mix = nn.Sequential(
            nn.LazyConv2d(24, 3, padding="same"), nn.PReLU(24), nn.Conv2d(24, 32, 3, 1, 1)
        )
        self.branches = nn.ModuleList()
        for i in columns:
            branch, width = nn.Sequential(), 1
            for depth, (k, filters) in enumerate(COLUMNS[i]):
                branch.append(nn.Conv2d(width, filters, k, padding="same", dilation=dilations[i]))
                branch.extend([nn.PReLU(filters)] + [nn.MaxPool2d(2)] * (depth < 2))
                width = filters
            self.branches.append(branch)

    def forward(self, x):
        x = self.mix(torch.hstack([branch(x) for branch in self.branches]))
        return self.output(self.second(self.first(x)))
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}]
CHANGED_PARAMETERS = {"dataset": "synthetic", "index": 1, "kernel": 6, "stride": 1, "padding": 2}


def check_changed_parameters(lesson):
    assert lesson.example.name.startswith("scene")
    assert "5 x 7 becomes 6 x 8" in lesson.output_text
    assert "border: 36 (uniform)" in lesson.output_text


def claim_the_worked_example(lesson):
    assert lesson.convolve_transposed(lesson.cells, lesson.ones, 2)[2, 2] == 10
    assert lesson.by_hand.shape == (10, 14)
    assert [output.shape[-1] for output in lesson.outputs.values()] == [24, 48, 96]


def claim_the_readout_describes_the_real_overlap(lesson):
    for k, stride in torch.cartesian_prod(torch.arange(1, 7), torch.arange(1, 5)).tolist():
        overlap = lesson.convolve_transposed(torch.ones(16, 16), torch.ones(k, k), stride, k)
        low, high = int(overlap.min()), int(overlap.max())
        assert (low == 0) == (k < stride) and (low == high) == (k % stride == 0)
        _, readout = lesson.explorer.render_frame(kernel=k, stride=stride).readouts.values()
        assert readout.startswith(f"{low} (uniform)" if low == high else f"{low} to {high} (")


def claim_uneven_overlap_and_random_weights_make_checkerboards(lesson):
    uneven, equal, random, bilinear = lesson.contrasts.values()
    assert uneven > 4 and random > 2
    assert (equal, bilinear) == pytest.approx((1, 1))
    for density in lesson.upsampled.values():
        assert 0.9 < density.sum() / lesson.small_map.sum() <= 1


def measure_spread(shares):
    return shares.max() - shares.min()


def claim_the_checkerboard_is_in_the_features_and_much_less_in_the_output(lesson):
    random, output = map(measure_spread, lesson.position_shares.values())
    channels = lesson.outputs["upsample.3"][0].abs()
    features = torch.stack([measure_spread(lesson.compute_position_shares(c)) for c in channels])
    assert output < random / 5 and output < features.median() / 2


def claim_interpolation_is_as_good_as_the_learned_upsampling(lesson):
    learned, interpolated = lesson.upsampling_scores.values()
    assert interpolated[0] == pytest.approx(learned[0], rel=0.05)
    assert interpolated[1] == pytest.approx(learned[1], abs=0.01)


def claim_type_1_is_only_just_smaller_than_mcnn(lesson):
    assert 0.95 < lesson.count_parameters("cafn-1") / lesson.count_parameters("mcnn") < 1
    for name, columns in lesson.type_columns.items():
        assert columns == ", ".join(str(i + 1) for i in lesson.build_model(name).config.columns)


def claim_mcnn_has_the_lowest_mae(lesson):
    assert min(lesson.type_rows.values(), key=lambda row: row["mae"])["model"] == "mcnn"


def claim_the_intervals_of_the_types_overlap(lesson):
    lows, highs = zip(*(row["mae_interval"] for row in lesson.type_rows.values()), strict=True)
    assert max(lows) < min(highs)
    assert {(row["dataset"], row["split"]) for row in lesson.type_rows.values()} == {
        ("shanghaitech-a", "validation")
    }
    assert [PUBLISHED[name]["shanghaitech-a"] for name in ("CAFN", "MCNN")] == [100.8, 110.2]
