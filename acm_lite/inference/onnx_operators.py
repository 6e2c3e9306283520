"""The arithmetic on image sizes that torch's ONNX exporter lacks, or translates inexactly."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from onnxscript import DOUBLE, INT64, ir
from onnxscript import opset20 as op

OPSET = op.version


def translate_multiply(left: Any, right: Any) -> Any:
    """Multiply by a Python float in float64: float32 rounds 0.3 * 95 to another window size."""
    fraction, size = (left, right) if isinstance(left, float) else (right, left)
    if not isinstance(fraction, float):
        return op.Mul(left, right)
    constant = op.Constant(value=ir.tensor(fraction, ir.DataType.DOUBLE))  # type: ignore[arg-type]
    return op.Mul(constant, op.Cast(size, to=DOUBLE.dtype))  # type: ignore[type-var]


def translate_round(number: Any, digits: None = None) -> Any:
    """Python and ONNX both round a half to the even integer."""
    return op.Cast(op.Round(number), to=INT64.dtype)


def translate_remainder(dividend: Any, divisor: Any) -> Any:
    """The exporter's own version needs a constant divisor, and a map's width is not one."""
    return op.Mod(dividend, divisor)


TRANSLATIONS: dict[Callable, Callable] = {
    operator.mul: translate_multiply,
    round: translate_round,
    torch.ops.aten.remainder.Scalar: translate_remainder,
}
