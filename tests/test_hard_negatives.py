"""Mining hard negatives, and training on them."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from small_data import QUICK, have_equal_weights, make_scenes

from acm_lite import train
from acm_lite.data import Dataset, Sample
from acm_lite.data.dataset import Entry
from acm_lite.data.textures import texture_dataset
from acm_lite.models import ModelOutput
from acm_lite.training import run as run_module
from acm_lite.training.hard_negatives import (
    count_false_positives,
    mine_hard_negatives,
    select_with_grey_copies,
)
from acm_lite.training.sources import build_hard_negative_sources


class PixelCounter:
    """Takes each pixel that is not black for a person."""

    def predict(self, image):
        return ModelOutput(F.avg_pool2d((image[None, :1] > 0).float(), 8, divisor_override=1))


def make_sample(distractors, roi=None):
    """One red pixel on a head, and others far from it."""
    image = torch.zeros(3, 32, 160, dtype=torch.uint8)
    image[0, 10, 10] = image[0, 10, 130 : 130 + distractors] = 255
    return Sample(str(distractors), image, torch.tensor([[10.5, 10.5]]), roi)


def make_dataset(distractors):
    return Dataset(
        "street", "train", tuple(Entry(str(n), 1, partial(make_sample, n)) for n in distractors)
    )


def test_a_false_positive_is_far_from_every_head_and_inside_the_region():
    assert [count_false_positives(PixelCounter(), make_sample(n)) for n in (0, 3)] == pytest.approx(
        [0, 3], abs=1e-4
    )
    left = (torch.arange(160) < 100).expand(32, -1)
    assert count_false_positives(PixelCounter(), make_sample(3, left)) == pytest.approx(0, abs=1e-4)


def test_the_worst_image_comes_in_grey_and_as_it_is():
    images = make_dataset([1, 0, 9, 2])
    grey, coloured = select_with_grey_copies(images, mine_hard_negatives(PixelCounter(), images))
    assert (grey.name, grey.image[:, 10, 10].tolist()) == ("9", [85, 85, 85])
    assert (coloured.name, coloured.image[:, 10, 10].tolist()) == ("9", [255, 0, 0])
    assert grey.people == coloured.people == 1


def test_they_change_what_is_learned_and_the_same_way_each_time(tmp_path):
    start = train(
        "cafn", make_scenes(4), tmp_path / "start", steps=1, **QUICK
    )  # sees people anywhere
    run = partial(train, start, texture_dataset(6, 64), steps=3, **QUICK)
    first, second = (run(out=tmp_path / name, mix={"phantoms": 0.9}) for name in "ab")
    assert have_equal_weights(first, second)
    assert not have_equal_weights(first, run(out=tmp_path / "plain"))


def test_the_share_goes_to_the_datasets_that_have_hard_negatives():
    datasets = {"clean": make_dataset([0, 0]), "street": make_dataset([0, 4])}
    [source] = build_hard_negative_sources(datasets, {"clean": [], "street": [1]}, 0.2)
    assert ([sample.name for sample in source.dataset], source.share) == (["4", "4"], 0.2)


def test_a_resumed_run_does_not_mine_again(tmp_path, monkeypatch):
    run = partial(train, init="cafn", dataset=make_scenes(4), out=tmp_path, steps=1, **QUICK)
    with pytest.raises(ZeroDivisionError):
        run(mix={"phantoms": 0.5}, on_validation=lambda curve: 1 / 0)
    monkeypatch.delattr(run_module, "mine_hard_negatives")
    assert run(mix={"phantoms": 0.5}).info["validation"]["step"] == 1
