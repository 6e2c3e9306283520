"""The hardware that a figure was measured on."""

import os
import platform

import torch

from acm_lite.devices import select_device, select_dtype


def describe_machine() -> str:
    device = select_device()
    capability = torch.backends.cpu.get_cpu_capability()
    cpu = f"{os.process_cpu_count()} {platform.machine()} cores ({capability})"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{device.type}, {cpu}"
    precision = str(select_dtype(device)).removeprefix("torch.")
    return f"{name}, {precision}, torch {torch.__version__.partition('+')[0]}"
