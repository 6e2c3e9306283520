"""Short digests that tell whether a run directory was made from the same data and code."""

import hashlib
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from acm_lite.data import Dataset
from acm_lite.data.dataset import Entry
from acm_lite.models import DensityModel
from acm_lite.models.serialization import compute_digest, is_custom
from acm_lite.models.user_module import unwrap_module
from acm_lite.training.losses import Loss
from acm_lite.training.objective import call_loss, list_parameters
from acm_lite.training.recipes import OptimizerFactory, Scheduler


def fingerprint_value(value: object) -> str:
    return _hash_chunks([repr(value).encode()])


def fingerprint_weights(model: nn.Module) -> str:
    return compute_digest(model.state_dict())[:12]


def fingerprint_datasets(datasets: Iterable[Dataset]) -> str:
    """Cover every image, point and region."""
    return _hash_chunks(_read_entry(entry) for dataset in datasets for entry in dataset.entries)


def fingerprint_layers(model: DensityModel) -> str | None:
    """Cover what a user made or edited: layers, frozen parameters and the forward pass."""
    frozen = [name for name, weight in model.named_parameters() if not weight.requires_grad]
    if not is_custom(model):
        return fingerprint_value(frozen) if frozen else None
    module = deepcopy(unwrap_module(model)).eval()
    shapes = {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}
    calls = []
    if not isinstance(module, DensityModel):
        calls = _trace_calls(module, torch.zeros(1, 3, 128, 128, device=model.device))
    layers = [(type(layer).__name__, layer.extra_repr()) for layer in module.modules()]
    return fingerprint_value([layers, shapes, frozen, calls])


def fingerprint_loss(loss: str | Loss, stride: int) -> str:
    if isinstance(loss, str):
        return loss
    predicted = torch.linspace(0.01, 0.1, 2 * 32 * 32).reshape(2, 1, 32, 32)
    points = [torch.tensor([[3.5, 9.5], [20.5, 7.5]])] * 2
    arguments = (loss, list_parameters(loss), predicted, predicted.flip(3), points, stride)
    try:
        calls = _trace_calls(call_loss, *arguments)
    except RuntimeError:  # it needs another shape or device; training reports a real error
        calls = []
    return f"{getattr(loss, '__name__', type(loss).__name__)}-{fingerprint_value(calls)}"


def fingerprint_optimizer(
    factory: OptimizerFactory | None, scheduler: Scheduler | None, optimizers: list[Any]
) -> str | None:
    """Cover the classes, the hyperparameters and the schedule of optimizers that a user gave."""
    if factory is None and scheduler is None:
        return None
    description: list[Any] = [scheduler is None]
    for optimizer in optimizers:
        if not isinstance(optimizer, torch.optim.Optimizer):
            raise ValueError(f"expected optimizer to return an Optimizer, got {optimizer!r}")
        for progress in range(11):
            for group in optimizer.param_groups:
                description += [(k, v) for k, v in group.items() if k != "params" and v]
            if scheduler:
                scheduler(optimizer, progress / 10)
    return f"{type(optimizers[-1]).__name__}-{fingerprint_value(description)}"


def _trace_calls(function: Callable[..., object], *arguments: object) -> list[Any]:
    """Return the torch functions that it calls, with their constants. Weights do not enter."""
    calls = []

    class Recorder(TorchFunctionMode):
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            values = [*args, *(kwargs or {}).values()]
            constants = [f"{value:.4g}" for value in values if isinstance(value, int | float)]
            calls.append([getattr(func, "__name__", ""), *constants])
            return func(*args, **kwargs or {})

    with torch.no_grad(), Recorder():
        function(*arguments)
    return calls


def _read_entry(entry: Entry) -> bytes:
    if entry.fingerprint:
        return entry.fingerprint()
    tensors: list[Tensor] = [part for part in entry.load()[1:] if part is not None]  # type: ignore[misc]
    return b"".join(tensor.contiguous().numpy().tobytes() for tensor in tensors)


def _hash_chunks(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()[:12]
