"""Sliders over a plain function that draws an image. Works on ipywidgets 7 and 8."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, ClassVar, NamedTuple

import ipywidgets as widgets
from IPython.display import display
from PIL import Image

from acm_lite.course.figures import encode_image, show


class Frame(NamedTuple):
    image: Image.Image
    readouts: Mapping[str, str]  # label -> formatted value


@dataclass(frozen=True)
class Slider:
    """A slider over discrete values, so that tests can visit every one."""

    label: str
    values: Sequence[Any]
    initial: Any  # a lesson's parameter; added to the options if `values` lacks it
    widget_class: ClassVar[type] = widgets.SelectionSlider

    @property
    def options(self) -> list[Any]:
        return sorted({*self.values, self.initial})

    def create_widget(self) -> widgets.ValueWidget:
        style = {"description_width": "initial"}  # otherwise a long label is truncated
        # The label and the readout share the widget's width, so a long label shortens the track.
        width = f"calc(260px + {len(self.label)}ch)"
        layout = {"width": width, "max_width": "100%", "margin": "2px 12px 2px 2px"}
        return self.widget_class(
            options=self.options,
            value=self.initial,
            description=self.label,
            style=style,
            layout=layout,
        )


class Dropdown(Slider):
    """A menu, for values that have no order."""

    widget_class = widgets.Dropdown

    @property
    def options(self) -> list[Any]:
        return list(dict.fromkeys([*self.values, self.initial]))


class WidgetBox(widgets.VBox):
    """A container with readable fallback text, which a saved notebook shows in its place."""

    def __repr__(self) -> str:
        return "Run the notebook to get the interactive controls here."


class Explorer:
    """Calls `draw` with one keyword argument per control. End a cell with it to display it."""

    def __init__(self, draw: Callable[..., Frame], /, **controls: Slider) -> None:
        self.draw, self.controls = draw, controls
        self.inputs = {name: control.create_widget() for name, control in controls.items()}
        # Both are updated in place: clearing and refilling an Output widget flickers.
        self.image = widgets.Image(format="jpeg", layout={"object_fit": "contain"})
        self.readouts = widgets.HTML()
        row = widgets.Box(list(self.inputs.values()), layout={"flex_flow": "row wrap"})
        self.box = WidgetBox([row, self.readouts, self.image], layout={"align_items": "flex-start"})
        self.redraw()
        for widget in self.inputs.values():
            widget.observe(self.redraw, names="value")

    def render_frame(self, **values: Any) -> Frame:
        """Draw the controls' initial values, overridden by `values`."""
        return self.draw(**{name: c.initial for name, c in self.controls.items()} | values)

    def show_still(self, alt: str, credit: str = "", /, **values: Any) -> None:
        """Display one frame as an ordinary figure, which GitHub and a saved notebook show."""
        image, readouts = self.render_frame(**values)
        show(image, alt, credit)
        print("\n".join(f"{label}: {value}" for label, value in readouts.items()))

    def redraw(self, change: object = None) -> None:
        try:
            image, readouts = self.draw(**{name: w.value for name, w in self.inputs.items()})
        except Exception as error:
            # Jupyter sends a callback's traceback to the log console, which is closed by default.
            self.readouts.value = f"<b>Drawing failed:</b> {escape(repr(error))}"
            raise
        self.image.value = encode_image(image.convert("RGB"), "jpeg", quality=90, subsampling=0)
        self.readouts.value = " ".join(
            f'<span style="display: inline-block; margin-right: 1.5em">'
            f"{escape(label)}: <b>{escape(value)}</b></span>"
            for label, value in readouts.items()
        )

    def _ipython_display_(self) -> None:
        display(self.box)
