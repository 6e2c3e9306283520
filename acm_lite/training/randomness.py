"""torch's generators, which dropout and a user's layers draw from."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def seed_generators(device: torch.device, seed: int) -> None:
    """Seed the CPU's generator and this device's. `torch.manual_seed` would seed every device's."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


@contextmanager
def isolate_random_state(device: torch.device, seed: int) -> Iterator[None]:
    """Seed the generators, and afterwards restore the caller's."""
    accelerator = {"devices": [device], "device_type": device.type}
    with torch.random.fork_rng(**{"devices": []} if device.type == "cpu" else accelerator):
        seed_generators(device, seed)
        yield
