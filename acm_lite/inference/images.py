"""Counting the people in images: files, directories, arrays and tensors."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import ceil
from os import PathLike
from pathlib import Path
from typing import Any, overload

import torch
from tqdm import tqdm

from acm_lite.data.images import Picture, Region, as_image, region_mask
from acm_lite.devices import Device
from acm_lite.drawing import scale_windows
from acm_lite.inference.discovery import list_input_images
from acm_lite.inference.prediction import Prediction
from acm_lite.inference.pyramid import predict_at_scale, predict_pyramid
from acm_lite.models import Model, resolve_model
from acm_lite.models.user_module import evaluation_mode


@overload
def count(image: list | tuple, model: Model = ..., **options: Any) -> list[Prediction]: ...
@overload
def count(image: Picture, model: Model = ..., **options: Any) -> Prediction: ...
def count(  # type: ignore[misc]
    image: Picture | list | tuple,
    model: Model = "acm-lite",
    *,
    region: Region | None = None,
    scale: float | None = None,
    device: Device = None,
) -> Prediction | list[Prediction]:
    """Count the people in a path, PIL image, array or tensor. A directory or a list gives a list.

    `region` is a polygon of x, y corners or a mask. `scale` multiplies the image's sides before
    the model reads it; with None, count attention chooses among the levels of an image pyramid.
    """
    path = Path(image).expanduser() if isinstance(image, str | PathLike) else None
    if isinstance(image, list | tuple):
        return list(count_each(image, model, region=region, scale=scale, device=device))
    if path and path.is_dir():
        return list(count_each(path, model, region=region, scale=scale, device=device))

    model, pixels = resolve_model(model, device), as_image(image)
    shape = (pixels.shape[1], pixels.shape[2])
    mask = None if region is None else region_mask(region, shape)
    with evaluation_mode(model):
        if scale is None:
            scaled = predict_pyramid(model, pixels)
        else:
            scaled = predict_at_scale(model, pixels, scale)

    cells = scaled.output.final[0, 0].cpu().contiguous()
    if not cells.sum().isfinite():
        raise ValueError(f"the model {model.name} predicts NaN or infinity: check its weights")
    height, width = (ceil(cells.shape[i] * scaled.cell_size[i] - 1e-6) for i in range(2))
    windows = scaled.output.windows
    if windows is not None:
        windows = scale_windows(windows, cells.shape, (height, width))
        windows = windows.minimum(torch.tensor(shape * 2))
    return Prediction(pixels, shape, cells, (height, width), windows, mask, scaled.scale, path)


def count_each(
    images: str | PathLike[str] | Iterable[Picture],
    model: Model = "acm-lite",
    *,
    region: Region | None = None,
    scale: float | None = None,
    device: Device = None,
) -> Iterator[Prediction]:
    """Yield a prediction for each image of a directory or a list, with progress if it is slow."""
    model = resolve_model(model, device)
    if isinstance(images, str | PathLike):
        images = list_input_images(Path(images))
    for image in tqdm(images, unit="image", delay=2, leave=False):
        prediction = count(image, model, region=region, scale=scale)
        if prediction.path:  # a thousand images would not fit in memory, and a file can be reread
            prediction = replace(prediction, image=prediction.path.absolute())
        yield prediction
