import pytest
import torch

from acm_lite.course.cafn import load_cafn
from acm_lite.course.regions import find_densest_box
from acm_lite.results import PUBLISHED

MUTANTS = {
    "inflate_kernel": [
        ("d * (len(weight) - 1) + 1", "d * len(weight)", "no gap after the last tap"),
        ("= weight\n", "= weight.T\n", "transposed"),
        ("= weight\n", "= weight.flip(0, 1)\n", "flipped"),
        ("= weight\n", "= weight.abs() + 1\n", "unchanged"),
        ("torch.zeros", "torch.ones", "must be zeros"),
        ("    span = ", "    d = 2\n    span = ", "expected shape (13, 13)"),
    ],
    "best_rates": [
        ("1, 3, 9", "1, 2, 4", "no holes and is 15 pixels wide"),
        ("1, 3, 9", "1, 3, 8", "no holes and is 25 pixels wide"),
        ("1, 3, 9", "1, 3, 10", "hole is at offset 5"),
        ("1, 3, 9", "1, 4, 8", "27 pixels wide, but only 21"),
        ("1, 3, 9", "2, 2, 2", "hole is at offset 1"),
        ("1, 3, 9", "1, 3, 9.5", "integer"),
        ("1, 3, 9", "1, 3", "three rates"),
    ],
    "convolve_layer": [
        ("bias[:, None, None]", "0", "bias is missing"),
        ("tap, shifted)", "tap, shifted) + bias[:, None, None] * (i + j > 0)", "once per tap"),
        ("weight[:, :, i, j]", "weight[:, :, j, i]", "rows and columns are swapped"),
        ("weight[:, :, i, j]", "weight[:, :, -1 - i, -1 - j]", "flipped"),
        ("fc,", "cf,", "first two axes"),
        ("pad_y, pad_y))", 'pad_y, pad_y), "replicate")', "pad with zeros"),
        ("dilation * i, dilation * j", "i, j", "wrong for dilation 2"),
        ("    pad_y = ", "    dilation = 1\n    pad_y = ", "dilation is ignored"),
        ("(kernel_width // 2)", "(kernel_width - 2)", "5 x 5 kernel"),
        ("::stride, ::stride", ":, :", "for stride 2 and an x of"),
        ("::stride, ::stride", "::stride, stride - 1 :: stride", "wrong for stride 2"),
        (
            "output[:, :, ::stride, ::stride]",
            "F.conv2d(padded, weight, bias, stride, dilation=dilation)",
            "uses `conv2d`",
        ),
    ],
}
ALTERNATIVES = {
    "inflate_kernel": [
        """
def inflate_kernel(weight, d):
    block = torch.zeros(d, d)
    block[0, 0] = 1
    span = len(weight) * d - d + 1
    return torch.kron(weight, block)[:span, :span]
"""
    ],
    "best_rates": ["best_rates = (9, 1, 3)", "best_rates = 3 ** torch.arange(3)"],
    "convolve_layer": [
        """
def convolve_layer(x, weight, bias, dilation, stride):
    padding = [dilation * (side - 1) // 2 for side in weight.shape[2:]]
    patches = F.unfold(x, weight.shape[2:], dilation, padding, stride)
    output = weight.flatten(1) @ patches + bias[:, None]
    return output.unflatten(2, (-(-x.shape[2] // stride), -1))
"""
    ],
}
BENCHMARKS = [{"dataset": "shanghaitech-a", "index": 3}]
CHANGED_PARAMETERS = {"dataset": "synthetic", "index": 1, "dilation": 6, "kernel": 7}


def check_changed_parameters(lesson):
    assert lesson.example.name.startswith("scene")
    assert "49 weights span 37 pixels" in lesson.output_text
    assert "109 x 109 pixels" in lesson.output_text
    with pytest.raises(ValueError, match="expected weights to be a CAFN"):
        load_cafn("acm-cnn-light")
    assert find_densest_box(torch.arange(320.0).expand(100, -1), 192) == (0, 128, 192, 320)


def claim_the_patch_is_denser_than_the_image(lesson):
    assert lesson.patch.shape == (3, 192, 192)
    assert lesson.box.crop(lesson.density).mean() > lesson.density.mean()


def claim_the_worked_examples(lesson):
    assert lesson.convolve_dilated(lesson.numbers, torch.ones(3, 3), 2).item() == 108
    assert lesson.compute_field([(3, 1, 1), lesson.POOL, (3, 2, 1)]) == 12
    paths = lesson.measure_field([(3, 1, 1), (3, 1, 1)])
    assert (len(paths), paths[2, 2], paths[0, 0]) == (5, 9, 1)


def claim_dilation_enlarges_every_field_and_equalizes_the_first_two(lesson):
    assert all(dilated / plain > 1.9 for *_, plain, dilated in lesson.column_fields)
    first, second, _ = (row[-1] for row in lesson.column_fields)
    assert first == pytest.approx(second, rel=0.05)


def claim_dilation_changes_neither_weights_nor_pixels_read(lesson):
    single, double = (lesson.explorer.render_frame(dilation=d).readouts for d in (2, 4))
    assert (single["receptive field"], double["receptive field"]) == (
        "25 x 25 pixels",
        "49 x 49 pixels",
    )
    assert single["weights"] == double["weights"]
    assert single["pixels read"].split()[0] == double["pixels read"].split()[0]


def claim_only_mixed_rates_notice_the_erased_pixels(lesson):
    (_, equal_intact, equal_erased), (_, mixed_intact, mixed_erased) = lesson.responses
    assert equal_intact == equal_erased and mixed_erased < 0.5 * mixed_intact
    assert [field.count_nonzero() for field in lesson.stack_fields.values()] == [49, 169]


def claim_pooling_fills_the_holes(lesson):
    for *_, unpooled, pooled in lesson.coverages:
        assert int(unpooled[:-1]) < 30 and pooled == "100%"


def claim_the_columns_outputs_show_gridding(lesson):
    assert sum(count for *_, count in lesson.gridded_counts) >= 2


def claim_the_gradient_is_concentrated_in_the_center(lesson):
    assert min(lesson.central_shares) > 0.4


def claim_other_rates_raise_the_error(lesson):
    trained, *others = lesson.rate_maes.values()
    assert min(others) > 1.5 * trained


def claim_csrnet_matches_the_field_of_another_pooling(lesson):
    assert [field for _, field, _ in lesson.designs] == [92, 188, 292, 284]
    assert lesson.measure_field(lesson.backbone + 6 * [(3, 2, 1)], side=288).all()
    sizes = [sum(p.numel() for p in m.parameters()) for m in (lesson.csrnet, lesson.model)]
    assert round(sizes[0] / sizes[1]) == 130
    assert [PUBLISHED[name]["shanghaitech-a"] for name in ("CAFN", "CSRNet")] == [100.8, 68.2]
