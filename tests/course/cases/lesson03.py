import pytest
import torch
from torch import nn

from acm_lite.course.acm_cnn import count_in_blocks
from acm_lite.course.kit import load_samples
from acm_lite.course.lesson03.explore import RECEPTIVE_FIELDS
from acm_lite.models.coarse import MCNN

MUTANTS = {
    "count_conv_parameters": [
        (" + 1)", ")", "biases are missing"),
        (" + 1)", ") + in_channels", "out_channels of them"),
        (" + 1)", ") + 1", "its own bias"),
        (" + 1)", " + in_channels)", "not one per input channel"),
        ("in_channels * ", "", "all the input channels"),
        ("kernel_size**2", "kernel_size", "squared"),
        ("kernel_size**2", "49", "do not have"),
        ("return ", "nn.Conv2d(1, 1, 1)\n    return ", "uses `Conv2d`"),
    ],
    "predict_any_size": [
        ("% multiple))", "% multiple), mode='replicate')", "not zeros"),
        ("% multiple))", "% multiple), value=0.5)", "not zeros"),
        ("0, -width % multiple", "-width % multiple, 0", "the image moved"),
        ("-width % multiple", "multiple - width % multiple", "must reach the network as (8, 12)"),
        ("-width % multiple, 0, -height", "-height % multiple, 0, -width", "are swapped"),
        ("-height % multiple", "-height % 4", "with multiple = 16"),
        ("[..., :height, :width]", "", "padded size"),
        (":height, :width]", "-height:, -width:]", "top left part"),
        ("network(padded)", "padded[:, :1]", "top left part"),
        ("F.pad(x,", "F.pad(preprocess_images(x, model.preprocessing),", "`preprocess_images`"),
    ],
    "MultiColumnNetwork": [
        ("nn.ModuleList()", "[]", "a Python list does not"),
        ("nn.MaxPool2d", "nn.AvgPool2d", "takes the mean"),
        ("nn.ReLU()", "nn.Identity()", "ReLUs are missing"),
        ("nn.ReLU()", "nn.LeakyReLU()", "output differs"),
        ("depth < pool_count", "depth <= pool_count", "output stride must be 4"),
        ("depth < pool_count", "depth < 2", "output stride must be 2"),
        ("depth < pool_count", "0 < depth <= pool_count", "wrong convolutions"),
        ("kernel_size // 2", "1", "Pad by"),
        ("kernel_size // 2", "kernel_size // 2, padding_mode='reflect'", "output differs"),
        ("kernel_size=1", "kernel_size=1, bias=False", "needs a bias"),
        ("[], in_channels", "[], 3", "from 1 to 6 channels"),
        ("cat(features,", "cat(features[::-1],", "in the order given"),
        ("dim=1))", "dim=1)).relu()", "no ReLU after"),
        ("dim=1))", "dim=1)).detach()", "no gradient"),
    ],
}
ALTERNATIVES = {
    "count_conv_parameters": ["count_conv_parameters = lambda i, o, k: float(k * k * i * o + o)"],
    "predict_any_size": [
        """
def predict_any_size(network, x, multiple):
    b, c, h, w = x.shape
    canvas = torch.zeros(b, c, -(-h // multiple) * multiple, -(-w // multiple) * multiple)
    canvas[:, :, :h, :w] = x
    return network(canvas)[:, :, :h, :w].clone()
""",
        """
def predict_any_size(network, x, multiple):
    h, w = x.shape[2:]
    padded = F.pad(x, (0, -w % multiple, 0, -h % multiple))
    return torch.cat([network(image[None]) for image in padded])[..., :h, :w]
""",
    ],
    "MultiColumnNetwork": [
        """
class MultiColumnNetwork(nn.Module):
    def __init__(self, column_layers, in_channels, pool_count):
        super().__init__()
        self.head = nn.Conv2d(sum(layers[-1][1] for layers in column_layers), 1, 1)
        self.pool_count, self.branches = pool_count, nn.ModuleList()
        for layers in column_layers:
            inputs = [in_channels] + [filters for _, filters in layers]
            convs = [nn.Conv2d(c, f, k, padding="same") for c, (k, f) in zip(inputs, layers)]
            self.branches.append(nn.ModuleList(convs))

    def forward(self, x):
        outputs = []
        for branch in self.branches:
            y = x
            for i, conv in enumerate(branch):
                y = F.relu(F.max_pool2d(conv(y), 2) if i < self.pool_count else conv(y))
            outputs.append(y)
        return self.head(torch.cat(outputs, 1))
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}]
CHANGED_PARAMETERS = {"dataset": "synthetic", "index": 1, "column": 3}


def check_changed_parameters(lesson):
    assert lesson.example.name.startswith("scene-")
    assert lesson.layer_rows[0][1] == (24, 32, 32)
    assert lesson.explorer.controls["column"].initial == 3


def claim_the_receptive_fields(lesson):
    for number, side in RECEPTIVE_FIELDS.items():
        layers = [
            nn.AvgPool2d(2) if type(m) is nn.MaxPool2d else m for m in lesson.create_column(number)
        ]
        x = torch.zeros(3, 96, 96, requires_grad=True)
        nn.Sequential(*(m for m in layers if type(m) is not nn.ReLU))(x)[:, 12, 12].sum().backward()
        assert x.grad.any(dim=0).any(dim=0).sum() == side


def claim_the_parameter_counts(lesson):
    assert lesson.layer_rows[0][2] == 3904
    assert sum(parameter.numel() for parameter in MCNN(channels=1).parameters()) == 127_953


def claim_an_odd_size_loses_three_rows(lesson):
    assert [t.shape[-2] for t in lesson.odd_shapes.values()] == [103, 100, 103]


def claim_upsampling_adds_little_information(lesson):
    assert lesson.quarter.sum().item() == pytest.approx(lesson.coarse.sum().item(), rel=1e-3)
    assert lesson.moved_fraction < 0.1


def default_claim_the_map_finds_the_stand_and_misses_the_large_heads(lesson):
    assert lesson.coarse[:200].sum() > 0.8 * lesson.coarse.sum()
    assert lesson.coarse[350:420, 435:510].sum() + lesson.coarse[370:440, 235:310].sum() < 1


def claim_every_column_scores_the_same_crowd_above_the_background(lesson):
    is_crowd = lesson.coarse > lesson.coarse.quantile(0.9)
    is_background = lesson.coarse < lesson.coarse.quantile(0.25)
    for scores in lesson.column_scores:
        assert scores[is_crowd].mean() > scores.mean() > scores[is_background].mean()
        assert scores.min() < 0 < scores.max()


def claim_a_column_does_not_hold_a_third_of_the_count(lesson):
    assert lesson.ablation_changes[1] != pytest.approx([-100 / 3] * 3, abs=8)


def claim_the_count_depends_on_the_scale(lesson):
    assert max(lesson.scale_counts.values()) > 1.2 * min(lesson.scale_counts.values())


def default_claim_one_column_matters_most_at_every_scale(lesson):
    assert len({changes.index(min(changes)) for changes in lesson.ablation_changes.values()}) == 1


def claim_only_the_densest_crowd_is_always_undercounted(lesson):
    errors = 100 * (lesson.coarse_counts / torch.tensor(lesson.crowd_sizes) - 1)
    assert errors[:, :-1].min() < 0 and errors[:, :-1].max() > 20
    assert (errors[:, :-1].amax(dim=0) > 0).all() and errors[:, -1].max() < -15


def claim_the_fine_network_is_closer_on_the_densest_crowd_but_not_always(lesson):
    coarse, fine = (
        (counts - torch.tensor(lesson.crowd_sizes)).abs()
        for counts in (lesson.coarse_counts, lesson.fine_counts)
    )
    assert (fine < coarse)[:, -1].all() and (fine > coarse).any()


def claim_dense_blocks_of_the_benchmark_are_undercounted(lesson):
    """Runs with BENCHMARKS only: the default lesson has no access to the data."""
    if lesson.dataset == "shanghaitech-a":
        samples = load_samples(lesson.dataset, None, 30, max_shape=(384, 512))
        expected, coarse, _ = count_in_blocks(lesson.model, samples)
        assert coarse[expected >= 20].sum() < 0.9 * expected[expected >= 20].sum()
