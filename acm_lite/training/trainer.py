"""One training step, the same for every model, recipe and device."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from acm_lite.devices import select_dtype
from acm_lite.models import DensityModel
from acm_lite.models.cpu_optimizations import optimize_for_cpu
from acm_lite.models.serialization import is_custom
from acm_lite.training.distributed import average_gradients
from acm_lite.training.objective import Objective
from acm_lite.training.optimizers import add_weight_noise, list_filters, list_trainable
from acm_lite.training.recipes import Recipe
from acm_lite.training.targets import Batch


class Trainer:
    """Holds what a step changes: the model, its moving average and the optimizers."""

    def __init__(self, model: DensityModel, recipe: Recipe) -> None:
        self.model, self.recipe, self.step = model, recipe, 0
        # A moving average of the weights counts more steadily than the weights of any one step.
        self.average = deepcopy(model).eval()
        has_unused_parameters = is_custom(model)  # as far as we can know
        optimize_for_cpu(model)
        for weight in recipe.list_fixed(model) if recipe.list_fixed else []:
            weight.requires_grad_(False)
        for module in model.train().modules():
            weights = list(module.parameters(recurse=False))
            if weights and not any(weight.requires_grad for weight in weights):
                module.training = False  # a frozen batch norm keeps its statistics too
        self.optimizers = recipe.build_optimizers(model, recipe.learning_rate)
        self.parameters, self.filters = list_trainable(model), list_filters(model)
        self.objective = average_gradients(Objective(model, recipe), has_unused_parameters)
        fp16 = select_dtype(model.device) == torch.float16  # small gradients would underflow
        self.scaler = torch.amp.GradScaler(model.device.type, init_scale=64, enabled=fp16)
        self.tensors: list[Any] = [list(m.state_dict().values()) for m in (self.average, model)]

    def train_step(self, batch: Batch) -> Tensor:
        """Return the loss as a tensor: reading its value would wait for the device."""
        with add_weight_noise(self.filters, self.recipe.shake):
            loss = self.objective(batch)
            self.scaler.scale(loss).backward()
        optimizers = [o for o in self.optimizers if any(g["params"] for g in o.param_groups)]
        for optimizer in optimizers:
            self.scaler.unscale_(optimizer)
        if self.recipe.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_gradient_norm)
        for optimizer in optimizers:
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        self.update_average()
        self.step += 1
        return loss.detach()

    def set_learning_rate(self, progress: float) -> float:
        """Apply the schedule and the warm-up, and return the first parameter group's rate."""
        for optimizer in self.optimizers:
            self.recipe.scheduler(optimizer, progress)
            if self.step < self.recipe.warmup_steps:
                for group in optimizer.param_groups:
                    group["lr"] *= (self.step + 1) / self.recipe.warmup_steps
        return float(self.optimizers[0].param_groups[0]["lr"])

    def update_average(self) -> None:
        pairs = [pair for pair in zip(*self.tensors, strict=True) if pair[0].is_floating_point()]
        averages, weights = map(list, zip(*pairs, strict=True))
        decay = 1 - 1 / (1 + self.recipe.average * self.step)
        get_ema_multi_avg_fn(decay)(averages, weights, None)
