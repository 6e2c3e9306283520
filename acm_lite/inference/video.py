"""Counting a video, with one frame in memory at a time."""

from collections.abc import Iterator
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from acm_lite.data.images import Region
from acm_lite.devices import Device
from acm_lite.inference.images import count
from acm_lite.inference.prediction import Prediction
from acm_lite.models import Model, resolve_model


class Frame(NamedTuple):
    number: int  # from 0
    seconds: float
    prediction: Prediction


def count_video(
    path: str | PathLike[str],
    model: Model = "acm-lite",
    *,
    every: int = 1,
    region: Region | None = None,
    scale: float | None = None,
    device: Device = None,
) -> Iterator[Frame]:
    """Yield the number, time and prediction of frames 0, `every`, 2 * `every` and so on.

    A corrupt or truncated file yields its intact frames, then raises OSError.
    """
    if every < 1 or every != int(every):
        raise ValueError(f"expected every to be a whole number of frames, 1 or more, got {every}")
    try:
        import_module("av")
    except ImportError as error:
        raise OSError(f"{path}: reading video needs PyAV: run `pip install av`") from error
    from acm_lite.inference.video_decoding import read_frames

    model = resolve_model(model, device)
    for number, seconds, pixels in read_frames(Path(path).expanduser(), every):
        yield Frame(number, seconds, count(pixels, model, region=region, scale=scale))
