"""A user's own nn.Module, adapted to the interface of our models."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from acm_lite.density import resize_density
from acm_lite.models.config import ModelConfig, Preprocessing
from acm_lite.models.density_model import DensityModel, PlainModel
from acm_lite.models.layers import Network

PROBE_SIDE = 128  # pixels


class UserNetwork(Network):
    """Wraps a module from normalised images (B, 3, H, W) to density maps (B, 1, h, w)."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        try:
            cell_count = _measure_output_side(module, PROBE_SIDE)
        except (RuntimeError, TypeError) as error:
            raise ValueError(
                f"expected {type(module).__name__} to take images (B, 3, H, W) of any size, but on "
                f"(2, 3, {PROBE_SIDE}, {PROBE_SIDE}) it raised: {error}"
            ) from error
        # The nearest power of 2, since unpadded convolutions lose a few cells at the border.
        strides = (1, 2, 4, 8, 16, 32)
        self.stride = min(strides, key=lambda stride: abs(PROBE_SIDE / stride - cell_count))
        try:  # an encoder-decoder may need sides that are multiples of its deepest stride
            side = _measure_output_side(module, PROBE_SIDE + self.stride)
            self.multiple = self.stride if side == cell_count + 1 else 32
        except RuntimeError:
            self.multiple = 32
        self.memory_format = torch.channels_last
        try:  # that is faster, but `Tensor.view` can fail on it
            _measure_output_side(module, PROBE_SIDE, self.memory_format)
        except RuntimeError:
            self.memory_format = torch.contiguous_format

    def forward(self, x: Tensor) -> Tensor:
        shape = (x.shape[2] // self.stride, x.shape[3] // self.stride)
        if self.memory_format == torch.contiguous_format:
            x = x.contiguous()
        return resize_density(self.module(x).float(), shape)


def wrap_module(module: nn.Module) -> DensityModel:
    """Return one of our models as it is, and any other module as a model that shares its layers."""
    if isinstance(module, DensityModel):
        return module
    config = ModelConfig(networks=(), softplus=False)
    model = PlainModel(type(module).__name__, config, Preprocessing(), UserNetwork(module))
    model.info = getattr(module, "info", {})
    return model


def unwrap_module(model: nn.Module) -> nn.Module:
    """Invert `wrap_module`. The user's module gets the attribute `info`, as our models have."""
    if isinstance(model, PlainModel) and isinstance(model.network, UserNetwork):
        model.network.module.info = model.info  # type: ignore[assignment]
        return model.network.module
    return model


@contextmanager
def evaluation_mode(model: nn.Module) -> Iterator[None]:
    """Switch to evaluation, then restore each layer's own mode: some may have been frozen."""
    training_modules = [module for module in model.modules() if module.training]
    for module in training_modules:
        module.training = False
    try:
        yield
    finally:
        for module in training_modules:
            module.training = True


@torch.no_grad()
def _measure_output_side(
    module: nn.Module, side: int, memory_format: torch.memory_format = torch.contiguous_format
) -> int:
    device = next(module.parameters(), torch.empty(0)).device
    with evaluation_mode(module):
        output = module(
            torch.zeros(2, 3, side, side, device=device).to(memory_format=memory_format)
        )
    shape = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
    if not isinstance(output, Tensor) or output.ndim != 4 or output.shape[:2] != (2, 1):
        raise ValueError(
            f"expected {type(module).__name__} to return density maps (B, 1, h, w), got {shape} "
            f"for images (2, 3, {side}, {side})"
        )
    return output.shape[2]
