"""What we measured on the real benchmarks, as `benchmarks/accuracy.py` wrote it, and the papers."""

import json
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent

# Test MAE. The MCNN and ACM-CNN rows are from the ACM-CNN paper, the others from their authors.
_BENCHMARKS = ("shanghaitech-a", "shanghaitech-b", "ucf-cc-50", "mall", "ucsd", "worldexpo")
_FIGURES: dict[str, tuple[float | None, ...]] = {
    "MCNN": (110.2, 26.4, 377.6, None, 1.07, 11.6),
    "CAFN": (100.8, 21.5, 305.3, None, None, None),
    "ACM-CNN": (72.2, 17.5, 291.6, 2.3, 1.01, 8.56),
    "CSRNet": (68.2, 10.6, 266.1, None, 1.16, None),
    "DM-Count": (59.7, 7.4, 211.0, None, None, None),
    "ZIP-N": (58.9, 7.7, None, None, None, None),
}
PUBLISHED = {
    method: {name: mae for name, mae in zip(_BENCHMARKS, row, strict=True) if mae}
    for method, row in _FIGURES.items()
}


def load_results(name: str) -> dict[str, Any]:
    """Return one experiment: its "title", "command", "hardware" and "rows"."""
    stored = sorted(path.stem for path in FOLDER.glob("*.json"))
    if name not in stored:
        raise ValueError(f"expected an experiment among {', '.join(stored)}, got {name!r}")
    return json.loads((FOLDER / f"{name}.json").read_bytes())
