"""Several GPUs or machines, under `torchrun`. With one process, all of this does nothing."""

import atexit
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from acm_lite.devices import select_device

# Other launchers, such as SLURM wrappers, set only some of these.
GROUP_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")


def init_process_group(device: torch.device) -> torch.device:
    """Join the other processes, if there are any, and return this one's device."""
    if not all(name in os.environ for name in GROUP_VARIABLES):
        return device
    if device.type == "cuda":
        device = select_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    if not dist.is_initialized():
        # Python objects go through gloo, so that sending one does not wait for the GPU.
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
        atexit.register(dist.destroy_process_group)  # later runs in this process reuse the group
    return device


def get_rank() -> int:
    """Rank 0 alone validates, keeps the time and writes to the run directory."""
    return dist.get_rank() if dist.is_initialized() else 0


def get_world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def broadcast_object[T](value: T) -> T:
    """Return rank 0's value in every process."""
    values = [value]
    if dist.is_initialized():
        dist.broadcast_object_list(values)
    return values[0]


def average_gradients(module: nn.Module, has_unused_parameters: bool) -> nn.Module:
    if not dist.is_initialized():
        return module
    return DistributedDataParallel(module, find_unused_parameters=has_unused_parameters)
