"""Eight real crowd photos. They have no ground truth; CREDITS.md gives each one's licence."""

import re
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from torch import Tensor

from acm_lite.data.images import as_image, to_pil

DIRECTORY = Path(__file__).parent
PHOTO_NAMES = tuple(sorted(path.stem for path in DIRECTORY.glob("*.jpg")))


class Photo(NamedTuple):
    name: str
    image: Tensor  # uint8 (3, H, W)
    credit: str  # Markdown; empty for the user's own file


def load_photo(photo: str | Path, max_side: int | None = 1024) -> Photo:
    """Load a photo by its name in PHOTO_NAMES, or any image file, downscaled to `max_side`."""
    is_shipped = photo in PHOTO_NAMES
    path = DIRECTORY / f"{photo}.jpg" if is_shipped else Path(photo).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"expected photo to be an image file or one of {', '.join(PHOTO_NAMES)}, "
            f"got {str(photo)!r}"
        )
    image = to_pil(path)
    if max_side is not None:
        image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    return Photo(path.stem, as_image(image), get_credit(path.stem) if is_shipped else "")


def get_credit(name: str) -> str:
    """Return the credit line of a shipped photo, as Markdown."""
    table = (DIRECTORY / "CREDITS.md").read_text(encoding="utf-8")
    row = re.search(rf"^\| `{re.escape(name)}\.jpg` \| (.+?) \| (.+?) \| (.+?) \|", table, re.M)
    if row is None:
        raise ValueError(f"expected name among {', '.join(PHOTO_NAMES)}, got {name!r}")
    return "Photo: {} by {}. {}.".format(*row.groups())
