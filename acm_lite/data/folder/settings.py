"""`dataset.toml`: the user's decisions on labels and files that would otherwise be errors."""

import tomllib
from dataclasses import dataclass, fields
from pathlib import Path

from acm_lite.data.annotations.text import read_text

SETTINGS_NAME = "dataset.toml"


@dataclass(frozen=True)
class Settings:
    count_labels: tuple[str, ...] = ()
    ignore_labels: tuple[str, ...] = ()
    ignore_files: tuple[str, ...] = ()  # glob patterns of paths relative to the root


def read_settings(root: Path) -> Settings:
    if not (path := root / SETTINGS_NAME).is_file():
        return Settings()
    try:
        document = tomllib.loads(read_text(str(path)))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path}: {error}") from error
    keys = [field.name for field in fields(Settings)]
    for key, value in document.items():
        if key not in keys:
            raise ValueError(f"{path}: expected a key among {', '.join(keys)}, got {key!r}")
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise ValueError(f"{path}: expected a list of strings as {key}, got {value!r}")
    return Settings(**{key: tuple(value) for key, value in document.items()})
