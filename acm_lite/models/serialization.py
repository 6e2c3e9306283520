"""Weights files: safetensors that describe their own architecture, and can run no code."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

import safetensors.torch
import torch
from torch import Tensor, nn

from acm_lite.files import write_atomic
from acm_lite.models.density_model import DensityModel
from acm_lite.models.migrations import migrate_header
from acm_lite.models.registry import assemble_model
from acm_lite.models.user_module import unwrap_module

FORMAT = 2
OPTIONS = (
    *("networks", "pyramid", "smooth", "backbone", "blocks", "drop_path", "columns", "dilations"),
    *("n", "size", "rule", "threshold", "blank", "softplus"),
)
PREPROCESSING = ("grey", "mean", "std")


class Header(TypedDict):
    """The schema of the JSON in a file's metadata entry `acm_lite`."""

    format: int
    architecture: str  # a model's name, or the class of a user's module
    custom: bool  # whether the layers are the user's, so that `options` cannot rebuild them
    options: dict[str, Any]  # has the keys in OPTIONS; empty for a user's module
    preprocessing: dict[str, Any]  # has the keys in PREPROCESSING; empty for a user's module
    provenance: dict[str, Any]  # `model.info`
    digest: str  # SHA-256 of the other fields and the tensors


def save_model(model: nn.Module, path: str | Path, half: bool = False) -> None:
    """Write any module to a .safetensors file. `half` stores fp16, at half the size."""
    model = unwrap_module(model)
    tensors = {  # cloned, since safetensors refuses tied weights
        name: (value.half() if half and value.is_floating_point() else value)
        .cpu()
        .clone(memory_format=torch.contiguous_format)
        for name, value in model.state_dict().items()
    }
    header = Header(
        format=FORMAT,
        architecture=type(model).__name__,
        custom=is_custom(model),
        options={},
        preprocessing={},
        provenance=getattr(model, "info", {}),
        digest="",
    )
    if isinstance(model, DensityModel):
        header["architecture"] = model.name
        header["options"] = {key: getattr(model.config, key) for key in OPTIONS}
        header["preprocessing"] = {key: getattr(model.preprocessing, key) for key in PREPROCESSING}
    header["digest"] = compute_digest(tensors, header)
    write_atomic(Path(path), safetensors.torch.save(tensors, {"acm_lite": json.dumps(header)}))


def read_weights(path: Path) -> tuple[Header, dict[str, Tensor]]:
    """Return a file's header, migrated to the current format, and its verified tensors."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["acm_lite"])
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
        if header["format"] <= FORMAT:
            if header["format"] == FORMAT and header["digest"] != compute_digest(tensors, header):
                raise ValueError("its digest does not match")
            if not all(tensor.isfinite().all() for tensor in tensors.values()):
                raise ValueError("it holds NaN or infinite weights")
            return migrate_header(header, tensors), tensors
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is damaged, or is not a .safetensors file that acm-lite saved ({error})"
        ) from error
    raise ValueError(f"{path} has format {header['format']}, above {FORMAT}: upgrade acm-lite")


def compute_digest(tensors: Mapping[str, Tensor], header: Mapping[str, Any] | None = None) -> str:
    digest = hashlib.sha256(json.dumps({**(header or {}), "digest": ""}).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def is_custom(model: nn.Module) -> bool:
    """Return whether its layers differ from those that its config builds."""
    if not isinstance(model, DensityModel) or not model.config.networks:
        return True
    with torch.device("meta"):
        return repr(model) != repr(assemble_model(model.name, model.config, pretrained=False))
