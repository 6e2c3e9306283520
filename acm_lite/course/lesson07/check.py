"""Checks for the exercises on dilation."""

from collections.abc import Callable, Sized
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from acm_lite.course.exercises import (
    exercise,
    require,
    require_close,
    require_number,
    require_tensor,
)

WIDEST_FIELD = 27  # 3 layers of 3 taps make 3^3 paths along a row


@exercise()
def inflate_kernel(answer: Callable[[Tensor, int], Tensor]) -> None:
    for side, rate in [(3, 2), (5, 3), (2, 4), (3, 1), (1, 3)]:
        weight, span = torch.randn(side, side), rate * (side - 1) + 1
        result = answer(weight, rate)
        require(
            rate == 1 or getattr(result, "shape", None) != (side * rate, side * rate),
            f"{side} taps at dilation {rate} span {span} pixels, not {side * rate}. There is no "
            "gap after the last tap.",
        )
        expected = F.conv_transpose2d(weight[None], torch.ones(1, 1, 1, 1), stride=rate)[0]
        mistakes = {
            "the kernel is transposed.": expected.T,
            "the kernel is flipped.": expected.flip(0, 1),
            "the gaps between the taps must be zeros, not ones.": expected + (expected == 0),
        }
        hint = "weight[i, j] belongs at [i * d, j * d], unchanged, and every other entry is 0."
        require_close(require_tensor(result, (span, span)), expected, hint, mistakes)


@exercise()
def best_rates(answer: Any) -> None:
    require(
        isinstance(answer, Sized) and len(answer) == 3, "expected three rates, such as [1, 2, 3]."
    )
    rates = [require_number(rate) for rate in answer]
    require(all(d >= 1 and d.is_integer() for d in rates), "each rate is an integer, 1 or more.")
    offsets = {sum(steps) for steps in product(*((-d, 0, d) for d in rates))}
    span = int(2 * sum(rates) + 1)
    first_hole = next(offset for offset in range(WIDEST_FIELD) if offset not in offsets)
    require(
        len(offsets) == span,
        f"the field is {span} pixels wide, but only {len(offsets)} of them are read. The nearest "
        f"hole is at offset {first_hole} from the centre.",
    )
    require(
        span == WIDEST_FIELD,
        f"the field has no holes and is {span} pixels wide, but it can be wider. Along a row, "
        "some pixels are reached by more than one path: look for rates that reach each just once.",
    )


@exercise(forbidden=[F.conv1d, F.conv2d, F.conv3d, F.conv_transpose2d, torch.convolution])
def convolve_layer(answer: Callable[[Tensor, Tensor, Tensor, int, int], Tensor]) -> None:
    # Each case adds one feature to the cases before it, which the fallback hint names.
    cases = [
        ("one channel and a 3 x 3 kernel at dilation 1", (1, 1, 1), (3, 3), 1, 1),
        ("dilation 2", (1, 1, 1), (3, 3), 2, 1),
        ("a 5 x 5 kernel at dilation 3", (1, 1, 1), (5, 5), 3, 1),
        ("2 images, 3 input channels and 3 filters", (2, 3, 3), (3, 3), 2, 1),
        ("a 3 x 5 kernel and 4 filters", (2, 3, 4), (3, 5), 2, 1),
        ("stride 2", (1, 2, 2), (3, 3), 3, 2),
        ("a 1 x 1 kernel at stride 3", (1, 2, 1), (1, 1), 4, 3),
    ]
    for description, (batch_size, channel_count, filter_count), kernel, dilation, stride in cases:
        x = torch.randn(batch_size, channel_count, 11, 14)
        weight = torch.randn(filter_count, channel_count, *kernel)
        bias = 1 + torch.rand(filter_count)
        expected = _convolve(x, weight, bias, dilation, stride)
        case = f"{description} and an x of {tuple(x.shape)}"
        actual = require_tensor(answer(x, weight, bias, dilation, stride), expected.shape, case)
        mistakes = _list_layer_mistakes(x, weight, bias, dilation, stride)
        require_close(actual, expected, f"the output is wrong for {description}.", mistakes)


def _convolve(
    x: Tensor, weight: Tensor, bias: Tensor, dilation: int, stride: int, mode: str = "constant"
) -> Tensor:
    pad_y, pad_x = (dilation * (side // 2) for side in weight.shape[2:])
    padded = F.pad(x, (pad_x, pad_x, pad_y, pad_y), mode)
    return F.conv2d(padded, weight, bias, stride, dilation=dilation)


def _list_layer_mistakes(
    x: Tensor, weight: Tensor, bias: Tensor, dilation: int, stride: int
) -> dict[str, Tensor]:
    """Return {hint: the output that this mistake produces}."""
    tap_count, channel_count = weight[0, 0].numel(), x.shape[1]
    parameters = {
        "the bias is missing.": (weight, 0 * bias),
        "the bias is added once per tap. Add it once per output.": (weight, tap_count * bias),
        "the bias is added once per input channel. Add it once.": (weight, channel_count * bias),
        "the kernel is flipped: weight[..., 0, 0] is the top left tap.": (weight.flip(2, 3), bias),
        "the kernel's rows and columns are swapped.": (weight.mT, bias),
    }
    if len(weight) == channel_count:
        hint = "the weight's first two axes are swapped: they are (filters, input channels)."
        parameters[hint] = (weight.transpose(0, 1), bias)
    mistakes = {hint: _convolve(x, *pair, dilation, stride) for hint, pair in parameters.items()}
    mistakes["the taps are adjacent: dilation is ignored."] = _convolve(x, weight, bias, 1, stride)
    for mode in ("replicate", "reflect", "circular"):
        hint = f"the border is wrong: pad with zeros, not in the mode {mode!r}."
        mistakes[hint] = _convolve(x, weight, bias, dilation, stride, mode)
    return mistakes
