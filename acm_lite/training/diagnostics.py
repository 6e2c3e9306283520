"""What can end a run early: the user, or a network that has stopped learning."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite

import torch

from acm_lite.evaluation import Evaluation
from acm_lite.models import DensityModel


class TrainingFailed(ValueError):
    """Continuing would only waste the budget. The message says why, and what to change."""


@contextmanager
def defer_interrupt() -> Iterator[threading.Event]:
    """Turn Ctrl-C into a flag, so that the current step completes. A second one stops at once."""
    interrupted = threading.Event()

    def handle_signal(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    if threading.current_thread() is not threading.main_thread():  # only it receives signals
        yield interrupted
        return
    previous_handler = signal.signal(signal.SIGINT, handle_signal)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def check_finite(loss: float, step: int) -> None:
    if not isfinite(loss):
        raise TrainingFailed(
            f"the loss became {loss} at step {step}: training has diverged. "
            "Start a new run with a lower learning rate"
        )


def check_not_constant(model: DensityModel, result: Evaluation, step: int) -> None:
    same_count = result.images >= 3 and result.predicted.std() < 1e-4 * result.truth.std()
    # A constant map still gives a larger image a larger count, so compare two inputs directly.
    noise = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    first, second = (model.predict(image).final for image in noise)
    if same_count or (torch.equal(first, second) and first.any()):
        raise TrainingFailed(
            f"constant output on {result.images} validation images at step {step} (dead ReLUs). "
            "Start a new run with a lower learning rate"
        )
