"""A run's budget, and the directory from which it can resume."""

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from math import inf
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from acm_lite.files import write_json

FORMAT = 2


@dataclass(frozen=True)
class Budget:
    steps: int | None
    minutes: float | None

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.minutes is None):
            raise ValueError("expected a budget in steps or in minutes, not both")
        if self.steps is not None and not (isinstance(self.steps, int) and self.steps >= 1):
            raise ValueError(f"expected steps to be an integer from 1, got {self.steps!r}")
        if self.steps is None and not (
            isinstance(self.minutes, int | float) and 0 < self.minutes < inf
        ):
            raise ValueError(f"expected minutes to be a number above 0, got {self.minutes!r}")

    def compute_progress(self, step: float, seconds: float) -> float:
        """Return the share of the budget that is spent, from 0 to 1."""
        return min(1, seconds / (60 * self.minutes) if self.minutes else step / (self.steps or 1))


class RunDirectory:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.config, self.curve = self.path / "config.json", self.path / "curve.json"
        self.model, self.checkpoint = self.path / "model.safetensors", self.path / "checkpoint.pt"
        self.steps, self.hard_negatives = self.path / "steps.csv", self.path / "phantoms.json"

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Exclude other runs. The operating system releases the lock if this process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise FileExistsError(
                f"another run is training in {self.path}: wait for it, or choose another directory"
            ) from None
        with lock:
            yield

    def read_config(self) -> dict[str, Any] | None:
        if not self.config.exists():
            return None
        try:
            config = json.loads(self.config.read_bytes())
            is_newer = config["format"] > FORMAT
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{self.config} is damaged, or is not a run's") from error
        if is_newer:
            raise ValueError(f"{self.config} has format {config['format']}: upgrade acm-lite")
        return config

    def write_config(self, config: dict[str, Any]) -> None:
        files = (self.model, self.curve, self.checkpoint, self.steps, self.hard_negatives)
        if any(file.exists() for file in files):
            raise FileExistsError(
                f"{self.path} holds another run's files: choose another directory"
            )
        versions = {name: version(name) for name in ("acm-lite", "torch", "timm", "numpy")}
        versions["python"] = platform.python_version()
        write_json(self.config, config | {"versions": versions})

    def check_same_config(self, stored: dict[str, Any], config: dict[str, Any]) -> None:
        for key, value in config.items():
            if isinstance(value, dict) and isinstance(stored.get(key), dict):
                self.check_same_config(stored[key], dict.fromkeys(stored[key]) | value)
            elif value != stored.get(key):
                raise FileExistsError(
                    f"{self.path} holds another run ({key} is {stored.get(key)!r} there, {value!r} "
                    "here): repeat its settings to resume it, or choose another directory"
                )

    def is_finished(self, budget: Budget) -> bool:
        if self.checkpoint.exists() or not (self.model.exists() and self.curve.exists()):
            return False  # the checkpoint is written before the model, and deleted last
        curve = json.loads(self.curve.read_bytes())
        last = curve[-1] if curve else {"step": 0, "seconds": -1}
        return budget.compute_progress(last["step"], last["seconds"] + 1e-3) == 1
