import pytest
from torch import nn

from acm_lite.models.tiling import Box

TREE, CROWD = Box(80, 30, 240, 180), Box(285, 150, 335, 650)  # in the default photo

MUTANTS = {
    "build_bilinear_kernel": [
        (" + 0.5", "", "off centre"),
        ("* profile", "* profile / stride**2", "do not normalize"),
        ("None] * profile", "None] + profile", "multiply the vertical"),
        ("distances / stride", "distances / 4", "wrong for stride 2"),
        ("profile[:, None] * profile", "profile", "expected shape (8, 8)"),
        ("profile[:, None] * profile", "Upsample(1, stride).weight[0, 0]", "uses `Upsample`"),
    ],
    "predict_window": [
        ("max(top - margin, 0)", "top - margin", "negative start"),
        ("bottom + margin", "bottom", "all four sides"),
        ("right + margin", "right + margin + 1", "all four sides"),
        ("= window", "= window\n    margin = 0", "no margin"),
        ("network(x[..., y0 : bottom + margin, x0 : right + margin])", "network(x)", "whole image"),
        ("top - y0 : bottom - y0", "margin : margin + bottom - top", "narrower at the image's"),
        ("[..., top - y0 : bottom - y0, left - x0 : right - x0]", "", "Remove exactly"),
        ("density[...,", "density[0, 0,", "shape (1, 1, h, w)"),
        ("network(x[...,", "(x.sum(1, keepdim=True)[...,", "not the window's part"),
    ],
    "TapNetwork": [
        ("nn.ModuleList(", "list(", "a Python list does not"),
        ("nn.Parameter(", "(", "nn.Parameter"),
        ("1 / tap_count", "0.25", "starts at 1/3"),
        ('"bilinear"', '"nearest"', "nearest-neighbour"),
        ('"bilinear"', '"bilinear", align_corners=True', "align_corners"),
        ("weight * scores", "scores", "without `self.weights`"),
        ("total + weight", "weight", "only the last tap"),
        ("weight * scores", "weight.item() * scores", "`self.weights` gets no gradient"),
        ("conv(maps)", "conv(maps.detach())", "with freeze=False"),
        ("conv(maps)", "conv(maps).relu()", "no activation"),
        ("return total", "return total.relu()", "no activation"),
        ("requires_grad_(False)", "eval()", "with freeze=True"),
    ],
}
ALTERNATIVES = {
    "build_bilinear_kernel": [
        """
def build_bilinear_kernel(stride):
    rising = torch.linspace(0.5, stride - 0.5, stride, dtype=torch.float64) / stride
    profile = torch.cat([rising, rising.flip(0)])
    return torch.outer(profile, profile)
"""
    ],
    "predict_window": [
        """
def predict_window(network, x, window, margin):
    top, left, bottom, right = window
    rows = slice(max(0, top - margin), min(x.shape[2], bottom + margin))
    columns = slice(max(0, left - margin), min(x.shape[3], right + margin))
    canvas = torch.zeros_like(x[:, :1])
    canvas[..., rows, columns] = network(x[..., rows, columns])
    return canvas[..., top:bottom, left:right]
"""
    ],
    "TapNetwork": [
        """
class TapNetwork(nn.Module):
    def __init__(self, backbone, channel_counts, freeze):
        super().__init__()
        self.heads = nn.ModuleList([nn.Conv2d(c, 1, 1) for c in channel_counts])
        self.body, self.freeze = backbone, freeze
        self.weights = nn.Parameter(torch.ones(len(self.heads)) / len(self.heads))

    def forward(self, x):
        with torch.set_grad_enabled(not self.freeze):
            features = self.body(x)
        features = [F.interpolate(f, x.shape[-2:], mode="bilinear") for f in features]
        maps = torch.cat([head(f) for head, f in zip(self.heads, features)], 1)
        return (maps * self.weights.view(1, -1, 1, 1)).sum(1, keepdim=True)
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}]
CHANGED_PARAMETERS = {"dataset": "synthetic", "index": 1, "tap": 5, "stride": 2}


def check_changed_parameters(lesson):
    assert lesson.example.name.startswith("scene-")
    assert lesson.explorer.controls["tap"].initial == 5
    assert list(lesson.fitted) == ["1 x 1", "flat 2 x 2", "bilinear 4 x 4"]


def claim_block_5_has_half_the_parameters_and_the_fewest_flops(lesson):
    _, _, parameter_counts, flops = zip(*lesson.block_rows, strict=True)
    assert flops[0] == 77_184 and min(flops) == flops[4]
    assert 0.45 < parameter_counts[4] / sum(parameter_counts) < 0.5


def claim_the_first_three_blocks_have_few_parameters_and_most_of_the_flops(lesson):
    _, _, parameter_counts, flops = zip(*lesson.block_rows, strict=True)
    assert sum(parameter_counts[:3]) < sum(parameter_counts) / 8
    assert sum(flops[:3]) > sum(flops) / 2


def claim_the_costs_of_the_three_networks(lesson):
    coarse, vgg, ours = lesson.costs.values()
    assert vgg[0] / coarse[0] == pytest.approx(100, rel=0.1) and round(vgg[1] / coarse[1]) == 11
    assert ours[1] == pytest.approx(coarse[1], rel=0.1)


def claim_our_backbone_has_the_depth_and_strides_of_vgg(lesson):
    backbone = lesson.model.fine.backbone
    layers = [m for m in backbone.modules() if isinstance(m, nn.Conv2d) and m.kernel_size[0] > 1]
    assert len(layers) == 13
    assert backbone.feature_info.reduction() == [2, 4, 8, 16]


def claim_a_1x1_kernel_keeps_one_person_in_stride_squared(lesson):
    holes, *repaired = (m.sum() / lesson.patch.sum() for m in lesson.fitted.values())
    assert holes == pytest.approx(lesson.stride**-2, rel=0.25)
    assert repaired == pytest.approx([1, 1], abs=0.1)
    assert lesson.dots.count_nonzero() * 9 == lesson.dots.numel()


def default_claim_only_the_coarse_network_counts_the_trees(lesson):
    coarse, fine = (TREE.crop(density).sum() for density in (lesson.coarse, lesson.fine))
    assert coarse > 10 and fine < 0.2 * coarse


def default_claim_only_the_deep_tap_scores_the_trees_below_the_crowd(lesson):
    _, shallow, _, deep = lesson.tap_scores
    assert TREE.crop(shallow).mean() > shallow.mean()
    assert TREE.crop(deep).mean() < CROWD.crop(deep).mean() - 1


def claim_tap_2_contributes_almost_nothing(lesson):
    first, *others = (row[-1] for row in lesson.tap_rows)
    assert first < 3 and min(others) > 10


def claim_pretrained_filters_are_smoother(lesson):
    def measure_roughness(filters):
        norms, indices = filters.flatten(1).norm(dim=1).topk(16)  # the filters that are shown
        return (filters[indices].diff(dim=-1).flatten(1).norm(dim=1) / norms).median()

    pretrained, from_random = map(measure_roughness, lesson.first_convolutions.values())
    assert pretrained < 0.8 * from_random


def claim_errors_grow_with_density_and_the_fine_network_leads_in_empty_blocks(lesson):
    _, _, coarse, fine = zip(*lesson.error_rows, strict=True)
    assert list(coarse) == sorted(coarse) and list(fine) == sorted(fine)
    assert fine[0] < 0.75 * coarse[0]


def claim_the_fine_network_is_better_on_the_benchmark(lesson):
    assert lesson.stored["F"]["mae"] < lesson.stored["C"]["mae_interval"][0]
