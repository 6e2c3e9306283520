import json

import numpy as np
import torch

from acm_lite.course.experiments import compare_with_first

MUTANTS = {
    "count_parameters": [
        (" if weight.requires_grad", "", "frozen"),
        ("weight.numel()", "1", "number of tensors"),
        ("weight.numel()", "len(weight)", "add up the elements"),
        ("parameters() if weight.requires_grad", "state_dict().values()", "buffers"),
    ],
    "compute_standard_error": [
        (
            "first.var(ddof=1) / len(first) + second.var(ddof=1)",
            "first.var() / len(first) + second.var()",
            "ddof=1",
        ),
        (" / len(first) + second.var(ddof=1) / len(second)", " + second.var(ddof=1)", "single"),
        ("len(first) + ", "len(first)) + np.sqrt(", "variances add"),
        ("np.sqrt", "", "Take its root"),
        ("len(second)", "len(first)", "its own seed count"),
    ],
    "MyCounter": [
        ("F.softplus(scores)", "scores", "can be negative"),
        ("F.softplus(scores)", "(scores + 3)", "can be negative"),
        ("/ 10", "/ 10 - 0.001", "can be negative"),
        ("(1, 3, 6)", "(1, 3, 5)", "58 pixels high"),
        ("3, padding=d, dilation=d", "3, padding=(d, 1), dilation=(d, 1)", "26 pixels wide"),
        ("nn.ModuleList(columns)", "columns", "nn.ModuleList"),
        ("self.stem(images)", "self.stem(images).detach()", "`stem.0.weight` gets no gradient"),
        ("F.softplus(scores)", "F.softplus(scores).detach()", "no gradient"),
        ("24, 16, 3, padding=1", "24, 16, 9, padding=4", "over 30,000"),
        ("24, 16, 3, padding=1", "24, 16, 3", "expected shape (2, 1, 8, 16)"),
        ("F.softplus(scores)", "F.softplus(nn.Conv2d(1, 1, 1)(scores))", "in `__init__`"),
    ],
}
ALTERNATIVES = {
    "count_parameters": [
        "count_parameters = lambda n: "
        "torch.cat([w.flatten() for w in n.parameters() if w.requires_grad]).shape[0]"
    ],
    "compute_standard_error": [
        "compute_standard_error = lambda a, b: "
        "float(np.hypot(*(np.std(x) / (len(x) - 1) ** 0.5 for x in (a, b))))"
    ],
    "MyCounter": [
        """
class MyCounter(ContextCounter):
    def __init__(self):
        super().__init__(dilations=(1, 2, 4))
""",
        """
class MyCounter(nn.Sequential):
    def __init__(self):
        layers = [nn.Conv2d(3, 8, 1)]
        for _ in range(5):
            layers += [nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)]
        upsample = nn.Upsample(scale_factor=8, mode="bilinear")
        super().__init__(*layers, nn.Dropout(), nn.Conv2d(8, 1, 1), nn.ReLU(), upsample)
""",
    ],
}
BENCHMARKS = []
CHANGED_PARAMETERS = {
    "steps": 2,
    "seed_count": 2,
    "batch": 1,
    "crop": 64,
    "final": True,
    "out": "o",
}


def check_changed_parameters(lesson):
    report = json.loads((lesson.run_directory / "o/report.json").read_text())
    assert {row["label"] for row in report["test"]} == {"no context", report["chosen"]}
    assert (report["test"][0]["split"], len(report["test"][0]["seed_maes"])) == ("test", 2)
    info = lesson.chosen.info
    assert (info["steps"], info["recipe"]["batch"], info["recipe"]["crop"]) == (2, 1, 64)
    names = [{e.name for e in split.entries} for split in (lesson.samples, lesson.test_split)]
    assert not names[0] & names[1]


def claim_the_receptive_fields(lesson):
    assert lesson.field_sides == [10, 34]
    torch.manual_seed(0)
    controls = [lesson.ContextCounter(dilations) for dilations in [(1, 1), (1, 2), (2, 4)]]
    assert list(map(lesson.measure_receptive_field, controls)) == [26, 34, 58]
    assert len({sum(weight.numel() for weight in c.parameters()) for c in controls}) == 1


def claim_the_network_overfits_one_batch(lesson):
    assert min(lesson.trial_losses) < 0.25 * lesson.trial_losses[0]


def claim_every_run_beats_the_constant_baseline(lesson):
    assert np.max(list(lesson.seed_maes.values())) < lesson.constant_mae


def claim_single_runs_support_either_conclusion(lesson):
    relu, leaky = lesson.seed_maes["context"], lesson.seed_maes["context + leaky"]
    assert min(leaky) < 0.9 * max(relu) and min(relu) < max(leaky)
    assert abs(lesson.mean_gain) < lesson.seed_spread
    assert "with every seed" not in next(compare_with_first(lesson.last_pair))


def claim_context_wins_with_every_seed_although_the_intervals_overlap(lesson):
    assert next(compare_with_first(lesson.rows)).endswith("better, with every seed.")
    assert lesson.rows[0]["mae_interval"][0] < lesson.rows[1]["mae_interval"][1]


def claim_the_test_split_is_untouched_by_default(lesson):
    assert "test" not in json.loads(lesson.report_path.read_text())


def claim_the_network_overcounts_a_photo(lesson):
    ours, default = lesson.photo_maps.values()
    assert ours.sum() > 2 * default.sum()
    lettering = slice(140, None), slice(0, 150)
    assert ours[lettering].sum() > 50 > default[lettering].sum()
