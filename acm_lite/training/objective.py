"""A recipe's loss on a model's maps."""

import inspect
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from acm_lite.devices import mixed_precision
from acm_lite.models import DensityModel
from acm_lite.training.losses import LOSSES, Loss
from acm_lite.training.recipes import Recipe
from acm_lite.training.targets import Batch


class Objective(nn.Module):
    """A module, so that DistributedDataParallel can wrap it."""

    def __init__(self, model: DensityModel, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.recipe = model, recipe
        loss = LOSSES[recipe.loss] if isinstance(recipe.loss, str) else recipe.loss
        self.compute_loss = partial(call_loss, loss, list_parameters(loss), stride=model.stride)

    def forward(self, batch: Batch) -> Tensor:
        supervised = self.recipe.supervised
        with mixed_precision(batch.images.device):
            output = self.model.maps(batch.images, everywhere="fine" in supervised)
        losses = []
        # Without a smooth network, `final` and `merged` are one tensor, which counts once.
        for density in dict.fromkeys(getattr(output, name) for name in supervised):
            if density is None:
                continue
            if batch.weights is not None:  # scales each image's gradient, whatever the loss
                density = density.detach().lerp(density, batch.weights)
            losses.append(self.compute_loss(density * batch.roi, batch.target, batch.points))
        attention_loss = self.model.compute_attention_loss(output, batch.target, batch.roi)
        return self.recipe.reduce_losses(torch.stack(losses)) + attention_loss


def list_parameters(loss: Loss) -> list[str]:
    try:
        return list(inspect.signature(getattr(loss, "forward", loss)).parameters)
    except ValueError:  # a built-in function has no signature
        return []


def call_loss(
    loss: Loss, parameters: list[str], predicted: Tensor, target: Tensor, points: Any, stride: int
) -> Tensor:
    """Call a loss with those of `points` and `stride` that are among its `parameters`."""
    extras = {k: v for k, v in {"points": points, "stride": stride}.items() if k in parameters}
    takes_target = parameters[1:2] != ["points"]
    value = loss(predicted, target, **extras) if takes_target else loss(predicted, **extras)
    if not isinstance(value, Tensor) or value.numel() != 1:
        got = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
        raise ValueError(f"expected the loss to return a scalar tensor, got {got}")
    if predicted.requires_grad and not value.requires_grad:
        raise ValueError("expected a loss with a gradient: do not call .item() or .detach() in it")
    return value.reshape(())
