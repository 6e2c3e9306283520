"""Optimizers and learning-rate schedules: Adam as in the papers, and Muon, which is faster."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from acm_lite.devices import mixed_precision
from acm_lite.models import DensityModel
from acm_lite.models.backbones import list_backbones
from acm_lite.models.layers import Upsample
from acm_lite.models.smooth import SmoothNetwork


def orthogonalize(matrices: Tensor) -> Tensor:
    """Move every singular value of matrices (B, m, n) towards 1, in five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    with mixed_precision(x.device):
        for _ in range(5):
            gram = x @ x.mT
            polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x.float()


class Muon(Optimizer):
    """Momentum, made orthogonal so that a layer learns in all directions at once (Jordan, 2024).

    torch's own takes no convolutions, and always computes in bf16, which many CPUs only emulate.
    """

    def __init__(self, weights: list[nn.Parameter], lr: float) -> None:
        super().__init__([{"params": weights}], {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)  # weights of one shape share their matrix products
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                updates = orthogonalize(torch.stack(list(map(self._update_momentum, weights))))
                # Scaled to the size of Adam's update, so that one learning rate suits both.
                step_size = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
                for weight, update in zip(weights, updates, strict=True):
                    weight.mul_(1 - 0.1 * group["lr"])  # weight decay
                    weight.sub_(update.reshape(weight.shape), alpha=step_size)

    def _update_momentum(self, weight: Any) -> Tensor:
        """Return the Nesterov momentum, as a matrix with a row per filter."""
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        return weight.grad.lerp(state["momentum"].lerp_(weight.grad, 0.1), 0.9).flatten(1)


def list_trainable(model: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in model.parameters() if weight.requires_grad]


def list_filters(model: nn.Module) -> list[nn.Parameter]:
    """Return the trainable weight matrices of the layers that compute features."""
    excluded = _collect_parameters(model, Upsample | SmoothNetwork)
    # Muon would slow an output layer, whose few weights must grow large. Most have one filter.
    excluded |= {m.weight for m in model.modules() if getattr(m, "is_output_layer", False)}  # type: ignore[misc]
    return [w for w in list_trainable(model) if w.ndim > 1 and len(w) > 1 and w not in excluded]


def build_adam(model: DensityModel, learning_rate: float) -> list[Optimizer]:
    return [torch.optim.Adam(list_trainable(model), learning_rate)]


def build_muon(model: DensityModel, learning_rate: float) -> list[Optimizer]:
    """Return Adam for biases, norms and output layers, and Muon for the filters."""
    filters, smooth = list_filters(model), _collect_parameters(model, SmoothNetwork)
    not_adam = smooth | set(filters)
    adam_parameters = [w for w in list_trainable(model) if w not in not_adam]
    smooth_parameters = [w for w in list_trainable(model) if w in smooth]
    groups: list[dict[str, Any]] = [
        {"params": adam_parameters},
        {"params": smooth_parameters, "lr": learning_rate / 20},  # the count is linear in these
    ]
    adam = torch.optim.Adam(groups, learning_rate, betas=(0.9, 0.98))
    return [adam, Muon(filters, learning_rate)]


def list_fixed_parameters(model: DensityModel) -> list[Tensor]:
    """Return the parameters of our networks that the tuned recipe leaves as they are."""
    # A bias in the smooth network would predict people in every empty image.
    fixed = [w for w in _collect_parameters(model, SmoothNetwork) if w.ndim == 1]
    # Learned 7 x 7 depthwise filters transfer as they are, and their gradients are slow on a CPU.
    for backbone in list_backbones(model) if model.pretrained else []:
        for layer in backbone.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.kernel_size[0] >= 7:
                fixed += layer.parameters()
    return fixed


def decay_linearly(optimizer: Optimizer, progress: float) -> None:
    """Hold the rate for a fifth of the budget, then lower it linearly to 2%."""
    for group in optimizer.param_groups:
        peak = group.setdefault("peak_lr", group["lr"])
        group["lr"] = peak * min(1, max(0.02, 1.25 * (1 - progress)))


def keep_constant(optimizer: Optimizer, progress: float) -> None:
    """Leave the learning rate as it is."""


@contextmanager
def add_weight_noise(weights: list[nn.Parameter], amount: float) -> Iterator[None]:
    """Perturb weights by `amount` x their deviation. It regularizes training on small datasets."""
    perturbed = [weight.data for weight in weights] if amount else []
    originals = [weight.clone() for weight in perturbed]
    for weight in perturbed:
        weight.addcmul_(torch.randn_like(weight), weight.std(correction=0), value=amount)
    yield
    for weight, original in zip(perturbed, originals, strict=True):
        weight.copy_(original)


def _collect_parameters(model: nn.Module, layer_type: Any) -> set[Tensor]:
    layers = (layer for layer in model.modules() if isinstance(layer, layer_type))
    return {weight for layer in layers for weight in layer.parameters()}
