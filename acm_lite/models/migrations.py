"""Weights files of earlier formats. The layers' names have not changed, only the header."""

from typing import Any

from torch import Tensor

FORMAT_1_OPTIONS = {"pyramid": False, "drop_path": 0.0, "threshold": 0.4}  # which it did not store


def migrate_header(header: Any, tensors: dict[str, Tensor]) -> Any:
    if header["format"] == 1:
        _check_plausible(tensors)
        options = FORMAT_1_OPTIONS | header["options"]
        header = header | {"format": 2, "custom": False, "options": options, "digest": ""}
    return header


def _check_plausible(tensors: dict[str, Tensor]) -> None:
    """Format 1 has no digest, but overwritten bytes usually give values that no training does."""
    for name, tensor in tensors.items():
        is_filter = tensor.ndim > 1 and tensor.numel() >= 256
        if is_filter and not 0 < tensor.abs().max() < 1e3:
            raise ValueError(f"{name} is all zeros, or holds a weight above 1000")
