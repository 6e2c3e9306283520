"""Selection of the device, the floating-point precision and the memory format."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from numpy.typing import ArrayLike
from torch import Tensor

Device = str | torch.device | None
PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def select_device(name: Device = None) -> torch.device:
    """Return the named device. None and "auto" mean $ACM_LITE_DEVICE, else CUDA, MPS or the CPU."""
    source = "device"
    if name in (None, "auto"):
        source, name = "ACM_LITE_DEVICE", os.environ.get("ACM_LITE_DEVICE") or "auto"
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = [
        *(["cuda", *cards] if torch.cuda.is_available() else []),
        *(["mps"] if torch.backends.mps.is_available() else []),
        "cpu",
    ]
    spelling = str(name).strip().lower()
    if spelling == "auto":
        return torch.device(available[0])
    if spelling not in available and spelling.removesuffix(":0") not in available:
        raise ValueError(
            f"expected {source} to be auto or one that this machine has "
            f"({', '.join(available)}), got {str(name)!r}"
        )
    return torch.device(spelling if spelling in cards else spelling.removesuffix(":0"))


def select_dtype(device: torch.device) -> torch.dtype:
    """Return 16 bits where the device has them in hardware: emulation is slower than fp32."""
    if precision := os.environ.get("ACM_LITE_PRECISION"):
        if precision not in PRECISIONS:
            raise ValueError(
                f"expected ACM_LITE_PRECISION in {list(PRECISIONS)}, got {precision!r}"
            )
        return PRECISIONS[precision]
    if device.type == "cuda":  # bf16 is native from compute capability 8.0 (Ampere)
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


def select_memory_format(device: torch.device) -> torch.memory_format:
    """Return channels-last, up to twice as fast, except on MPS, whose gradients have bugs in it."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def mixed_precision(device: torch.device) -> torch.autocast:
    """Return a context in which convolutions run in the device's fastest precision."""
    _configure_allocator()
    dtype = select_dtype(device)
    if dtype == torch.float32:
        return full_precision(device)
    return torch.autocast(device.type, dtype)


def full_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, enabled=False)


@contextmanager
def variable_shapes() -> Iterator[None]:
    """Use torch's own CUDA convolutions: cuDNN builds a plan per input shape, which is slower."""
    was_enabled, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = was_enabled


def copy_to_device(values: ArrayLike | Tensor, device: torch.device) -> Tensor:
    """Copy host values to `device` without waiting for the work that is queued there."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def release_free_memory() -> None:
    """Return the heap's free pages to Linux: feature maps of many sizes leave it fragmented."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@cache
def _configure_allocator() -> None:
    """Make glibc reuse freed feature maps: returning them to Linux costs a third of CPU time."""
    if platform.libc_ver()[0] == "glibc":
        mmap_threshold, trim_threshold = -3, -1  # see `man mallopt`
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**26)
        ctypes.CDLL(None).mallopt(trim_threshold, 2**28)
