"""Checks of a student's network, loss and loop: each on its own, then together in a trial."""

from collections.abc import Callable
from itertools import pairwise
from numbers import Real
from typing import Any

import torch
import torch._dynamo  # an optimizer imports it, which is slow inside a check that forbids calls
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.data import DataLoader, TensorDataset

from acm_lite.course.assignment_c import task
from acm_lite.course.exercises import exercise, reject, require, require_number, require_tensor
from acm_lite.models import load_model
from acm_lite.training import train

Loss = Callable[[Tensor, Tensor], Tensor]


@exercise(forbidden=[nn.Module.load_state_dict])
def Network(answer: Callable[[], nn.Module]) -> None:
    require(not isinstance(answer, nn.Module), "expected the class, not an instance of it.")
    model = answer()
    require(isinstance(model, nn.Module), "expected a subclass of nn.Module.")
    require(list(model.parameters()), "the network has no parameters. Assign layers to `self`.")
    for batch_size, height, width in [(2, 96, 96), (3, 64, 96), (task.BATCH_SIZE, 64, 64)]:
        shape = (batch_size, 1, height // task.STRIDE, width // task.STRIDE)
        maps = require_tensor(model(torch.rand(batch_size, 3, height, width)), shape)
        require(maps.min() >= 0, "a density cannot be negative. End with softplus, for example.")
    require(maps.requires_grad, "no gradient reaches the weights. Is something detached?")
    (maps * torch.rand_like(maps)).sum().backward()
    for name, parameter in model.named_parameters():
        is_used = parameter.grad is not None or not parameter.requires_grad
        require(is_used, f"`{name}` gets no gradient. Does `forward` use that layer?")
    megaflops = task.count_megaflops(model)
    require(
        megaflops <= task.MAX_MEGAFLOPS,
        f"one crop costs {megaflops:.0f} MFLOPs, and the limit is {task.MAX_MEGAFLOPS}. "
        "Downsample earlier, or use fewer channels.",
    )


@exercise()
def compute_loss(answer: Loss) -> None:
    # People in the top left only, so that a flipped map has the same count and no overlap.
    target = torch.zeros(4, 1, 16, 16)
    target[..., 2:6, 1:7] = 0.1 + 0.4 * torch.rand(4, 1, 4, 6)

    def evaluate_loss(predicted: Tensor, target: Tensor) -> tuple[float, Tensor]:
        predicted = predicted.clone().requires_grad_()
        loss = answer(predicted, target)
        require(isinstance(loss, Tensor), "expected a tensor: a Python number has no gradient.")
        require(loss.ndim == 0, f"expected a scalar, got shape {tuple(loss.shape)}. Take a mean.")
        require(loss.requires_grad, "the loss has no gradient. Is `predicted` detached?")
        (gradient,) = torch.autograd.grad(loss, predicted)
        require(
            loss.isfinite() and gradient.isfinite().all(),
            "the loss or its gradient is not finite where a map is 0. Add a small constant "
            "inside each logarithm, square root or divisor.",
        )
        return require_number(loss), gradient

    lowest, _ = evaluate_loss(target, target)
    for factor, name in [(0.5, "undercounting"), (2, "overcounting")]:
        loss, gradient = evaluate_loss(factor * target, target)
        require(loss > lowest, f"{name} by a factor of 2 must cost more than a perfect map.")
        slope = (gradient * target).sum() * (factor - 1)
        require(slope > 0, f"gradient descent on this loss does not reduce {name}.")
    require(
        evaluate_loss(target.flip(2, 3), target)[0] > lowest + 1e-4 * abs(loss - lowest),
        "the right count at the wrong position must cost more than a perfect map.",
    )
    empty = torch.zeros_like(target)
    require(
        evaluate_loss(empty, target)[0] > lowest, "an empty map must cost more than a perfect one."
    )
    require(
        evaluate_loss(target, empty)[0] > evaluate_loss(empty, empty)[0],
        "predicting people in an empty crop must cost more than predicting none.",
    )


@exercise(forbidden=[train])
def train_model(answer: Callable[..., list[float]]) -> None:
    step_count, model = 20, nn.Conv2d(3, 1, task.STRIDE, task.STRIDE).eval()
    scenes = TensorDataset(
        torch.randn(2 * step_count, 3, 8, 8), torch.randn(2 * step_count, 1, 2, 2)
    )
    losses: list[float] = []
    gradients: list[Tensor] = []
    weights: list[Tensor] = []

    def record_loss(predicted: Tensor, target: Tensor) -> Tensor:
        require(model.training, "the model is still in evaluation mode. Call `model.train()`.")
        require(predicted.requires_grad, "call `compute_loss(predicted, target)`, in that order.")
        loss = (predicted - target).square().mean()
        losses.append(loss.item())
        gradients.extend(torch.autograd.grad(loss, model.weight, retain_graph=True))
        return loss

    def inspect_step(*_: Any) -> None:
        gradient = model.weight.grad
        if gradient is None or not gradient.any():
            reject("the optimizer stepped without a gradient. The order is zero, backward, step.")
        require(gradients, "use the `compute_loss` that is passed in.")
        require(
            torch.cosine_similarity(gradient.flatten(), gradients[-1].flatten(), dim=0) > 0.99,
            "the gradient is not that of the current batch. Call `zero_grad()` in each step.",
        )
        weights.append(model.weight.detach().clone())

    with register_optimizer_step_pre_hook(inspect_step):
        returned = answer(model, record_loss, DataLoader(scenes, batch_size=2))
    require(
        len(weights) == step_count,
        f"expected one `optimizer.step()` per batch: {step_count}, got {len(weights)}.",
    )
    require(
        sum(not torch.equal(*pair) for pair in pairwise(weights)) > step_count // 2,
        "the weights do not change. Is the learning rate 0, or the optimizer another model's?",
    )
    require(
        isinstance(returned, list) and all(isinstance(value, Real) for value in returned),
        "expected a list of Python numbers. A tensor keeps its graph alive: use `loss.item()`.",
    )
    require(returned == losses, "expected the returned list to hold each step's loss, in order.")


@exercise(forbidden=[train, load_model, torch.load])
def recipe(answer: tuple[Callable[[], nn.Module], Loss, Callable[..., Any]]) -> None:
    require(
        isinstance(answer, tuple | list) and len(answer) == 3 and all(map(callable, answer)),
        "expected the tuple (Network, compute_loss, train_model), without calling any of them.",
    )
    network_class, loss_function, training_loop = answer
    seed = torch.initial_seed()
    network_result = Network(network_class, seed)
    if network_result.status == "unattempted":
        raise NotImplementedError
    require(network_result.status == "correct", network_result.hint)
    batch_sizes: list[int] = []

    def count_step(model: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if torch.is_grad_enabled():
            batch_sizes.append(len(inputs[0]))
            require(
                len(batch_sizes) <= task.STEP_COUNT and batch_sizes[-1] <= task.BATCH_SIZE,
                f"the limit is {task.STEP_COUNT} steps of {task.BATCH_SIZE} crops: one pass.",
            )

    def train_within_limit(model: nn.Module, *arguments: Any) -> Any:
        with model.register_forward_pre_hook(count_step):
            return training_loop(model, *arguments)

    trial = task.run_trial(network_class, loss_function, train_within_limit, seed)
    require(
        batch_sizes, "the loop never trained the model that it was given: call `model(images)`."
    )
    require(trial.maps.isfinite().all(), "training diverged to NaN. Lower the learning rate.")
    advice = "Plot the trial, and change one thing at a time."
    if trial.predicted_counts.std() < 1:
        advice = (
            "The count is nearly constant: look for dead ReLUs, or an unsuitable learning rate."
        )
    require(
        trial.mae <= task.TARGET_MAE,
        f"the validation MAE is {trial.mae:.1f}, and the target is {task.TARGET_MAE:g}. {advice}",
    )
