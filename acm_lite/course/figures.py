"""Displaying figures, tables and source code in a notebook, in few bytes and with alt text."""

import inspect
import re
import textwrap
from base64 import b64encode
from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any

from IPython.display import display
from matplotlib.figure import Figure
from PIL import Image

WIDTH = 960  # pixels: about the width of a notebook's output area


def show(figure: Figure | Image.Image | None, alt: str, credit: str = "") -> None:
    """Display a figure with its alt text, and below it the credit line of its photo."""
    if figure is None:
        raise ValueError("expected a figure, got None: a plot that is given `ax` returns None")
    if isinstance(figure, Figure):
        buffer = BytesIO()
        figure.savefig(buffer, format="png", dpi=min(90, WIDTH / figure.get_figwidth()))
        figure = Image.open(buffer)
    image = figure.convert("RGB")
    jpeg = encode_image(image, "jpeg", quality=80, optimize=True)
    png = encode_image(image.quantize(256, Image.Quantize.MAXCOVERAGE), "png")
    # A diagram is sharper and far smaller as PNG. A photo would lose colours to the palette.
    mime_type, content = ("image/png", png) if len(png) < 0.6 * len(jpeg) else ("image/jpeg", jpeg)
    bundle = {mime_type: b64encode(content).decode(), "text/plain": alt}
    display(bundle, metadata={mime_type: {"alt": alt}}, raw=True)
    if credit:
        _show_markdown(f"<sub>{credit}</sub>")


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]], decimals: int = 1) -> None:
    """Display a table. Floats and scalar tensors are rounded to `decimals`; text is escaped."""

    def format_cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:z,.{decimals}f}"
        return f"{value:,}" if type(value) is int else str(value)

    def format_row(row: Sequence[Any]) -> str:
        cells = (format_cell(value.item() if hasattr(value, "item") else value) for value in row)
        escaped = (re.sub(r"[\\`*_|<>\[\]$&~]", r"\\\g<0>", " ".join(c.split())) for c in cells)
        return f"| {' | '.join(escaped)} |"

    alignment = "|:--|" + "--:|" * (len(header) - 1)
    _show_markdown("\n".join([format_row(header), alignment, *map(format_row, rows)]))


def show_source(*objects: Any) -> None:
    """Display the library's source code of functions, methods or classes."""
    code = "\n\n".join(textwrap.dedent(inspect.getsource(item)) for item in objects)
    _show_markdown(f"```python\n{code}```")


def encode_image(image: Image.Image, image_format: str, **options: Any) -> bytes:
    buffer = BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def _show_markdown(text: str) -> None:
    display({"text/markdown": text}, raw=True)
