"""Small inputs that the tests of training share."""

from functools import partial

import torch
from torch import nn

from acm_lite.data import Dataset
from acm_lite.data.dataset import Entry
from acm_lite.data.synthetic import synthetic_scene

QUICK = {"crop": 32, "batch": 2, "progress": False, "device": "cpu"}


def make_scenes(count=30):
    counts = [2 + 7 * index % 60 for index in range(count)]
    entries = (
        Entry(str(index), people, partial(synthetic_scene, people, index, (64, 96)))
        for index, people in enumerate(counts)
    )
    return Dataset("small", "train", tuple(entries))


def have_equal_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


class SmallNetwork(nn.Module):
    """A user's module of stride 4, with batch norm and dropout."""

    def __init__(self, width=12, gain=0.05):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, width, 5, 2, 2), nn.BatchNorm2d(width), nn.ReLU())
        self.body = nn.Sequential(nn.Conv2d(width, width, 5, 2, 2), nn.ReLU(), nn.Dropout(0.05))
        self.head, self.gain = nn.Conv2d(width, 1, 1), gain

    def forward(self, images):
        return self.gain * nn.functional.softplus(self.head(self.body(self.stem(images))))
