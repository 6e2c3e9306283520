"""`acm-lite count --points`: CSV files that the `folder` dataset pairs with their images."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from acm_lite.data.images import IMAGE_SUFFIXES
from acm_lite.data.points_csv import encode_points_csv
from acm_lite.inference.discovery import is_video
from acm_lite.inference.prediction import Prediction


class PointWriter:
    """Mirrors the inputs' subdirectories, because a renamed file would lose its image."""

    def __init__(self, output_directory: Path, inputs: Iterable[Path]) -> None:
        self.output_directory = output_directory
        directories = [_make_absolute(path if path.is_dir() else path.parent) for path in inputs]
        self.input_root = Path(os.path.commonpath(directories))
        self._stem_counts: dict[Path, Counter[str]] = {}

    def write(self, source: Path, prediction: Prediction, frame_suffix: str = "") -> Path | None:
        """Write the points of `source` and return their path, or None if it is a region mask."""
        source, output_root = _make_absolute(source), _make_absolute(self.output_directory)
        stem_counts = self._count_stems(source.parent)
        mask_match = re.fullmatch(r"(?:(.+)_)?roi", source.stem.casefold())
        if mask_match and (not mask_match[1] or mask_match[1] in stem_counts):
            return None  # the dataset would take gate_roi.csv for a second region
        root = output_root if source.is_relative_to(output_root) else self.input_root
        name = source.stem if stem_counts[source.stem.casefold()] <= 1 else source.name
        path = self.output_directory / source.parent.relative_to(root) / f"{name}{frame_suffix}.csv"
        content = encode_points_csv(prediction.points.tolist(), prediction.shape)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.write(content)
        except FileExistsError:
            if path.read_bytes() != content:
                message = f"{path} holds other points and was kept: choose another --points"
                raise FileExistsError(message) from None
        return path

    def _count_stems(self, directory: Path) -> Counter[str]:
        if directory not in self._stem_counts:
            self._stem_counts[directory] = Counter(
                path.stem.casefold()
                for path in directory.iterdir()
                if path.suffix.lower() in IMAGE_SUFFIXES or is_video(path)
            )
        return self._stem_counts[directory]


def _make_absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would follow symbolic links)
