"""An upload button. Its photos are saved as files, so they survive Run All and a kernel restart."""

import re
from itertools import count as count_from
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anywidget
import traitlets

from acm_lite.course.figures import encode_image
from acm_lite.data.images import IMAGE_SUFFIXES, find_images, read_image
from acm_lite.drawing import format_count
from acm_lite.files import write_atomic
from acm_lite.inference import count
from acm_lite.models import Model

DIRECTORY = Path("uploads")
MAX_BYTES = 200 * 10**6
MAX_STEM_LENGTH = 50  # characters of up to 4 bytes, within a file name's 255 bytes


def select_photo(photo: str | Path | None, default: str) -> str | Path:
    """Return `photo` if it is set, otherwise the latest upload, otherwise `default`."""
    return photo or find_latest_upload() or default


def find_latest_upload() -> Path | None:
    paths = find_images(DIRECTORY) if DIRECTORY.is_dir() else []
    return max(paths, key=lambda path: path.stat().st_mtime_ns, default=None)


def save_upload(name: str, content: bytes) -> Path:
    """Save an image in DIRECTORY under a sanitized `name`. It never replaces another file."""
    stem = re.sub(r"[^\w-]+", "-", Path(name).stem)[:MAX_STEM_LENGTH].strip("-_") or "photo"
    suffix = Path(name).suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        raise ValueError(f"expected a file name that ends in one of {' '.join(IMAGE_SUFFIXES)}")
    _validate_image(content)
    DIRECTORY.mkdir(exist_ok=True)
    paths = (DIRECTORY / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count_from(1))
    path = next(path for path in paths if not path.exists() or path.read_bytes() == content)
    write_atomic(path, content)
    return path


def _validate_image(content: bytes) -> None:
    with TemporaryDirectory() as directory:
        path = Path(directory) / "upload"
        path.write_bytes(content)
        try:
            read_image(path)
        except (OSError, ValueError) as error:
            raise ValueError(str(error).removeprefix(f"{path}: ")) from error


class Uploader(anywidget.AnyWidget):
    """Receives a file in chunks, saves it and counts it. `photo` is the lesson's parameter.

    ipywidgets' FileUpload sends one message, and Jupyter drops its connection above 10 MiB.
    """

    _esm = Path(__file__).with_name("upload.js").read_text(encoding="utf-8")
    accept = traitlets.Unicode(",".join(IMAGE_SUFFIXES)).tag(sync=True)
    status = traitlets.Unicode().tag(sync=True)

    def __init__(self, photo: str | Path | None = None, weights: Model = "acm-lite") -> None:
        super().__init__()
        self.photo, self.weights, self.content = photo, weights, bytearray()
        self.status = self.describe_selection()
        self.on_msg(lambda _, request, buffers: self.send(*self.receive_chunk(request, buffers[0])))

    def __repr__(self) -> str:
        """What a saved notebook shows in place of the widget."""
        return "Run the notebook to get the upload button here."

    def describe_selection(self) -> str:
        if self.photo:
            return f"The cells below use {self.photo}. Set photo = None to use an upload instead."
        if path := find_latest_upload():
            return f"Run the cells below to use {path.as_posix()}."
        return "Until you upload a photo, the cells below use one of the course's."

    def receive_chunk(
        self, request: dict[str, Any], chunk: bytes | memoryview
    ) -> tuple[dict[str, Any], list[bytes]]:
        """Return the reply to a {name, size, offset} request, and its binary buffers.

        The reply holds the `offset` of the next chunk or, if the upload has ended, a `status`.
        """
        name, size, reply = request["name"], request["size"], {"upload": request["upload"]}
        try:
            if size > MAX_BYTES:
                raise ValueError(f"expected at most {MAX_BYTES // 10**6} MB, got {size / 1e6:.0f}")
            if request["offset"] == 0:
                self.content = bytearray()
            if request["offset"] != len(self.content):
                raise ValueError("another upload interrupted it: choose the file again")
            self.content += chunk
            if len(self.content) < size:
                return reply | {"offset": len(self.content)}, []
            content, self.content = bytes(self.content), bytearray()
            prediction = count(save_upload(name, content), self.weights)
            result = f"{name}: {format_count(prediction.count)}."
            buffers = [encode_image(prediction.overlay(longest=640), "jpeg", quality=85)]
        except Exception as error:  # Jupyter would hide a callback's traceback in its log
            result, buffers = f"Could not count {name}: {str(error).rstrip('.')}.", []
        self.status = self.describe_selection()
        return reply | {"status": f"{result} {self.status}"}, buffers
