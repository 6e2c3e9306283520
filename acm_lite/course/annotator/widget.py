"""The annotator's kernel side: it answers the messages of widget.js."""

from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import anywidget
from PIL import Image

from acm_lite.course.annotator.existing import make_marks
from acm_lite.course.annotator.store import AnnotationStore
from acm_lite.data.images import read_image, to_pil
from acm_lite.inference import count
from acm_lite.models import Model

MAX_DISPLAY_SIDE = 8192  # pixels; a larger image is displayed downscaled
MASK_OPACITY = 115  # of the shade outside a region mask, out of 255


def annotate_images(
    directory: str | PathLike[str], model: Model | None = "acm-lite"
) -> "Annotator":
    """Return a widget that annotates the images under `directory`. End a cell with it.

    An image with no annotation starts from the points that `model` finds, or from none.
    """
    return Annotator(AnnotationStore(Path(directory).expanduser().absolute()), model)


class Annotator(anywidget.AnyWidget):
    """Each request names an image by its index, and gets one reply of the same type."""

    _esm = Path(__file__).with_name("widget.js").read_text(encoding="utf-8")
    _css = Path(__file__).with_name("widget.css").read_text(encoding="utf-8")

    def __init__(self, store: AnnotationStore, model: Model | None) -> None:
        super().__init__()
        self.store, self.density_model = store, model
        self.on_msg(lambda _widget, request, _buffers: self.send(*self.handle_request(request)))

    def __repr__(self) -> str:
        """What a saved notebook shows in place of the widget."""
        return "Run this cell to get the annotator."

    def handle_request(self, request: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
        """Return the reply to an "open", "edit" or "confirm" request, and its binary buffers."""
        store, index = self.store, request["index"]
        buffers: list[bytes] = []
        if index is None:  # a new view resumes at the first image that needs work
            index = next((i for i, s in enumerate(store.statuses) if s != "confirmed"), 0)
        reply = {"type": request["type"], "view": request["view"], "index": index}
        try:
            if request["type"] == "open":
                reply["names"] = list(map(_make_encodable, store.names))
                reply["image"], buffers = self._load_image(index)
            else:
                marks = make_marks(request["points"], request["region"])
                store.save_draft(index, marks)
                if request["type"] == "confirm":
                    store.confirm(index, marks)
        except Exception as error:  # Jupyter would hide a callback's traceback in its log
            reply["error"] = _make_encodable(str(error) or repr(error))
        return reply | {"statuses": store.statuses}, buffers

    def _load_image(self, index: int) -> tuple[dict[str, Any], list[bytes]]:
        store = self.store
        pixels, existing = read_image(store.root / store.names[index]), store.read_existing(index)
        marks = store.read_draft(index) or existing.marks
        if store.statuses[index] == "suggested" and self.density_model is not None:
            marks = make_marks(count(pixels, self.density_model).points.tolist(), marks.region)
        description = {
            "height": pixels.shape[1],
            "width": pixels.shape[2],
            "annotation": marks._asdict(),
            "confirmed": existing.marks._asdict() if store.is_labelled(index) else None,
        }
        buffers = [_encode_image(to_pil(pixels), "JPEG", quality=92)]
        if existing.mask is not None:
            shade = Image.new("LA", (pixels.shape[2], pixels.shape[1]))
            shade.putalpha(Image.fromarray((~existing.mask).byte().numpy() * MASK_OPACITY))
            buffers.append(_encode_image(shade, "PNG"))
        return description, buffers


def _encode_image(image: Image.Image, format_name: str, **options: Any) -> bytes:
    image.thumbnail((MAX_DISPLAY_SIDE, MAX_DISPLAY_SIDE))
    image.save(buffer := BytesIO(), format_name, **options)
    return buffer.getvalue()


def _make_encodable(text: str) -> str:
    """Escape the undecodable bytes of a file name, which JSON cannot carry."""
    return text.encode(errors="backslashreplace").decode()
