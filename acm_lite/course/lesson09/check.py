"""Checks for the exercises on training."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acm_lite.course.exercises import (
    exercise,
    is_close,
    reject,
    require,
    require_close,
    require_number,
    require_tensor,
)
from acm_lite.training.transforms import crop_patch, flip_patch

Batches = list[tuple[Tensor, Tensor]]


@exercise()
def epoch_count(answer: float) -> None:
    mistakes = {
        "that counts all 300 images, but the validation images are not trained on.": 72,
        "that takes one image per step, but a step takes a whole batch.": 10,
        "that takes one image per step, and includes the validation images.": 9,
        "that is the number of images seen. How many make one epoch?": 21600,
    }
    hint = (
        "count the images that the run sees in all, and divide by the size of the training split."
    )
    # 79.4 is right too: with 34 steps per epoch, the last batch is incomplete.
    require_close(require_number(answer), 80, hint, mistakes, tolerance=0.008)


@exercise(forbidden=[crop_patch, flip_patch], copy_arguments=False)
def crop_and_flip(answer: Callable[..., Any]) -> None:
    for top, left, size in [(2, 5, 8), (7, 3, 12), (0, 0, 20)]:
        image = torch.randint(256, (3, 20, 26), dtype=torch.uint8)
        visible = torch.cat([0.6 + (size - 1.2) * torch.rand(5, 2), torch.zeros(1, 2)])
        hidden = torch.tensor([[-1, 3], [3, -1], [size, 3], [3, size], [size + 2, size + 2]])
        if not top:  # a patch of background
            visible = visible[:0]
        points = torch.cat([hidden[:2], visible, hidden[2:]]) + torch.tensor([left, top])
        arguments = (image.clone(), points.clone())
        patch, actual = _require_pair(answer(*arguments, top, left, size), "(patch, points)")
        require(
            torch.equal(arguments[0], image) and torch.equal(arguments[1], points),
            "an argument was modified in place, which corrupts the dataset for the next epoch.",
        )

        crop = image[:, top : top + size, left : left + size]
        mistakes = {
            "the patch is not mirrored.": crop,
            "the patch is upside down. In (3, H, W), the width is dimension 2.": crop.flip(1),
            "the image was mirrored before it was cropped. Crop first.": image.flip(2)[
                :, top : top + size, left : left + size
            ],
        }
        hint = "the patch has the wrong pixels. `top` is a row, and `left` is a column."
        require_close(require_tensor(patch, crop.shape), crop.flip(2), hint, mistakes)
        require(
            isinstance(actual, Tensor), f"expected a tensor of points, got {type(actual).__name__}."
        )
        require(
            len(actual) == len(visible),
            f"expected {len(visible)} points in the patch, got {len(actual)}. Subtract "
            "(left, top), and keep those with 0 <= x < size and 0 <= y < size.",
        )
        expected = torch.stack([size - visible[:, 0], visible[:, 1]], dim=1)
        mistakes = {
            "the patch is mirrored but its points are not.": visible,
            "x is one pixel too low. A point is a coordinate, not an index: 0 mirrors to size.": (
                expected - torch.tensor([1, 0])
            ),
        }
        hint = "the points do not land on their heads. Return (x, y) within the mirrored patch."
        require_close(require_tensor(actual, expected.shape), expected, hint, mistakes)


@exercise()
def create_checkpoint(answer: Callable[..., Any]) -> None:
    network, batches = _create_problem()
    optimizer = torch.optim.Adam(network.parameters(), lr=0.05)
    _train_epoch(network, optimizer, batches)
    expected = deepcopy((network.state_dict(), optimizer.state_dict()))
    weights, state = _require_pair(answer(network, optimizer), "(network state, optimizer state)")
    require(
        isinstance(weights, dict) and weights.keys() == expected[0].keys(),
        "the first item must have every entry of the network's `state_dict()`, buffers included.",
    )
    require(
        isinstance(state, dict) and state.keys() == expected[1].keys(),
        "the second item must be the optimizer's `state_dict()`.",
    )
    _train_epoch(network, optimizer, batches)
    require(
        _has_same_values(weights, expected[0]),
        "the saved weights changed as training went on: a `state_dict()` shares its tensors.",
    )
    require(
        _has_same_values(state, expected[1]),
        "the saved optimizer state changed as training went on. Its tensors are in nested dicts.",
    )


@exercise()
def train_early_stopping(answer: Callable[..., Any]) -> None:
    cases = [
        ([5, 4, 3], 3, 2, 3, "with every epoch an improvement, training runs for `max_epochs`."),
        (
            [5, 3, 4, 6, 1],
            9,
            2,
            4,
            "stop after exactly `max_bad_epochs` epochs without a new best.",
        ),
        ([5, 6, 4, 7, 8, 9, 1], 9, 3, 6, "a new best score resets the count of bad epochs."),
        ([3, 6, 5, 4, 1], 9, 3, 4, "compare with the best score so far, not the previous one."),
        ([5, 5, 1], 9, 1, 2, "a score equal to the best is no improvement."),
        ([5, 3, 4], 3, 5, 3, "training ends after `max_epochs`."),
    ]
    for scores, *limits, hint in cases:
        scale = 10 ** (4 * torch.rand(()).item())
        _check_early_stopping(answer, [score * scale for score in scores], *limits, hint=hint)


def _check_early_stopping(
    answer: Callable[..., Any],
    scores: Sequence[float],
    max_epochs: int,
    max_bad_epochs: int,
    expected_epochs: int,
    *,
    hint: str,
) -> None:
    """Run the answer with a `validate` that returns `scores`, beside a reference loop."""
    network, batches = _create_problem()
    reference = deepcopy(network)
    optimizer, reference_optimizer = (
        torch.optim.SGD(module.parameters(), lr=0.1) for module in (network, reference)
    )
    states: list[dict[str, Tensor]] = []

    def check_mode(module: nn.Module, inputs: Any) -> None:
        require(
            module.training, "the network trains in evaluation mode. Call `train()` each epoch."
        )

    def validate(module: nn.Module) -> float:
        require(len(states) < expected_epochs, f"training went on too long: {hint}")
        require(not module.training, "call `eval()` on the network before you validate it.")
        _train_epoch(reference, reference_optimizer, batches)
        states.append(deepcopy(reference.state_dict()))
        require(
            _has_same_values(module.state_dict(), states[-1]),
            f"the weights are wrong at validation {len(states)}. Validate once after each epoch, "
            "in which every batch gets `F.mse_loss`, `zero_grad`, `backward` and `step`.",
        )
        return scores[len(states) - 1]

    network.eval().register_forward_pre_hook(check_mode)
    actual = answer(network, optimizer, batches, validate, max_epochs, max_bad_epochs)
    require(len(states) == expected_epochs, f"training stopped too early: {hint}")
    expected = list(scores[:expected_epochs])
    require(
        isinstance(actual, Sequence) and is_close(list(actual), expected),
        "return a list with the validation score of every epoch that ran.",
    )
    if not _has_same_values(network.state_dict(), states[expected.index(min(expected))]):
        if _has_same_values(network.state_dict(), states[-1]):
            reject(
                "the network ends with its last weights. Copy the best ones, and load them back."
            )
        reject("the network must end with the whole `state_dict()` of its best epoch.")


def _create_problem() -> tuple[nn.Module, Batches]:
    """Return a network that has buffers and depends on its mode, and batches to train it on."""
    network = nn.Sequential(nn.Conv2d(3, 2, 1), nn.BatchNorm2d(2), nn.Conv2d(2, 1, 1))
    return network, [(torch.randn(2, 3, 3, 4), torch.rand(2, 1, 3, 4)) for _ in range(2)]


def _train_epoch(network: nn.Module, optimizer: torch.optim.Optimizer, batches: Batches) -> None:
    for images, targets in batches:
        optimizer.zero_grad()
        with torch.enable_grad():  # an answer may validate under no_grad
            F.mse_loss(network(images), targets).backward()
        optimizer.step()


def _has_same_values(actual: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        has_keys = isinstance(actual, dict) and actual.keys() == expected.keys()
        return has_keys and all(_has_same_values(actual[key], expected[key]) for key in expected)
    return is_close(actual, expected) if isinstance(expected, Tensor) else actual == expected


def _require_pair(value: Any, description: str) -> Sequence[Any]:
    require(isinstance(value, tuple | list) and len(value) == 2, f"expected a pair {description}.")
    return value
