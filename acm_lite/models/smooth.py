"""ACM-CNN's smooth network, which removes the seam between the coarse map and the fine one."""

import torch
from torch import nn


class SmoothNetwork(nn.Sequential):
    custom_init = True  # see `training.recipes.initialize_normal`

    def __init__(self) -> None:
        first, last = nn.Conv2d(1, 12, 3, padding=1), nn.Conv2d(12, 1, 3, padding=1)
        # With random weights the last ReLU's input is often negative everywhere: a count of 0, and
        # no gradient. So channel 0 starts as the identity, and the others add nothing to it.
        with torch.no_grad():
            for zero in (first.weight[0], first.bias, last.weight, last.bias):
                nn.init.zeros_(zero)  # type: ignore[arg-type]
            first.weight[0, 0, 1, 1] = last.weight[0, 0, 1, 1] = 1
        super().__init__(first, nn.ReLU(), last, nn.ReLU())

    def __getitem__(self, index: int | slice) -> nn.Module:  # type: ignore[override]
        return nn.Sequential(*self)[index]
