"""From a shipped name, a path or a module to a model that is ready to predict."""

from copy import deepcopy
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, overload

import torch
from torch import nn

from acm_lite.devices import Device, select_device
from acm_lite.models.config import ModelConfig, Preprocessing
from acm_lite.models.density_model import DensityModel
from acm_lite.models.registry import assemble_model
from acm_lite.models.serialization import read_weights
from acm_lite.models.user_module import wrap_module

Model = str | Path | nn.Module
SHIPPED_DIRECTORY = Path(__file__).parent.parent / "weights"


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED_DIRECTORY.glob("*.safetensors"))


def weights_path(name_or_path: str | Path) -> Path:
    """Return the file that a shipped name, a run directory or a path refers to."""
    path = Path(name_or_path).expanduser()
    path = path / "model.safetensors" if path.is_dir() else path
    if name_or_path in shipped_models():
        shipped_path = SHIPPED_DIRECTORY / f"{name_or_path}.safetensors"
        if path.is_file():
            raise ValueError(
                f"the model {name_or_path!r} is ambiguous: write ./{name_or_path} for the one in "
                f"this directory, or {shipped_path} for the shipped weights"
            )
        return shipped_path
    if not path.is_file():
        raise FileNotFoundError(
            f"no trained weights at {path}: give a .safetensors file, a run directory from "
            f"`acm-lite train`, or a shipped model ({', '.join(shipped_models())})"
        )
    return path


@overload
def load_model(
    name_or_path: str | Path = ..., into: None = ..., **options: Any
) -> DensityModel: ...
@overload
def load_model[M: nn.Module](name_or_path: str | Path, into: M, **options: Any) -> M: ...
def load_model(name_or_path: str | Path = "acm-lite", into: Any = None, **options: Any) -> Any:
    """Return a trained model, on the CPU. `options`, such as `n`, replace the saved ones.

    A weights file holds no code, so those of a user's own module are loaded `into` an instance.
    """
    path = weights_path(name_or_path)
    header, tensors = read_weights(path)
    model, name = into, header["architecture"]
    if into is None and header["custom"]:
        raise ValueError(
            f"{path} holds the weights of your own or edited module {name}: build that module in "
            "Python, and call load_model(path, into=module)"
        )
    if header["options"] and (into is None or isinstance(into, DensityModel)):
        config = ModelConfig(**header["options"]).replace_options(options)
        if into is None:
            with torch.random.fork_rng(devices=[]):  # keep the caller's random state
                model = assemble_model(
                    name, config, False, Preprocessing(**header["preprocessing"])
                )
        model.config, model.pretrained = config, True
    elif options:
        raise ValueError(f"expected no options for your own module, got {', '.join(options)}")

    expected, stored = ({k: v.shape for k, v in d.items()} for d in (model.state_dict(), tensors))
    if differences := sorted({key for key, _ in expected.items() ^ stored.items()}):
        key = differences[0]
        raise ValueError(
            f"the weights in {path} do not fit the model: {key} is "
            f"{list(stored.get(key, [])) or 'absent'} in the file and "
            f"{list(expected.get(key, [])) or 'absent'} in the model"
        )
    model.load_state_dict(tensors)
    model.info = header["provenance"]
    return model.eval()


def resolve_model(model: Model, device: Device = None) -> DensityModel:
    """Return a model for prediction. A module stays on its device, unless `device` is another.

    A weights file is loaded once, and again if it changes.
    """
    if isinstance(model, nn.Module):
        wrapped = wrap_module(model)
        if device is None or torch.empty(0, device=select_device(device)).device == wrapped.device:
            return wrapped
        return deepcopy(wrapped).to(select_device(device))
    if not isinstance(model, str | PathLike):
        raise ValueError(f"expected a model, its name or its path, got {type(model).__name__}")
    path = weights_path(model).resolve()
    status = path.stat()
    version = (status.st_ino, status.st_mtime_ns, status.st_size)
    return _load_cached(path, version, select_device(device))


@lru_cache(maxsize=4)
def _load_cached(path: Path, version: tuple[int, ...], device: torch.device) -> DensityModel:
    return load_model(path).to(device)
