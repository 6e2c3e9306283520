"""The meaning of a table's column names."""

from dataclasses import dataclass
from functools import lru_cache

from acm_lite.data.annotations.record import Unit
from acm_lite.data.annotations.vocabulary import make_word_set, split_words

PIXEL_WORDS = frozenset(("px", "pix", "pixel", "pixels"))
# The word that names a relative unit -> the length of an image's side in that unit.
RELATIVE_UNITS = dict.fromkeys(("%", "percent", "pct"), 100) | dict.fromkeys(
    ("norm", "normalized", "normalised", "fraction", "fractions", "rel", "relative"), 1
)
PHYSICAL_UNITS = make_word_set(
    "mm cm m um μm nm inch inches ft pt micron microns millimetres millimeters centimetres "
    "centimeters metres meters"
)
FILLER_WORDS = make_word_set("pos position coord coords coordinate head point loc in")
# A role -> its spellings, with the words joined.
ROLE_SPELLINGS = {
    "x": "x",
    "y": "y",
    "center_x": "cx xc xcenter centerx xcentre centrex centroidx xcentroid",
    "center_y": "cy yc ycenter centery ycentre centrey centroidy ycentroid",
    "column": "col column axis1",  # axis-0 and axis-1 are napari's
    "row": "row axis0",
    "left": "left xmin minx x1 xtl bboxx boxx bboxleft xleft",
    "top": "top ymin miny y1 ytl bboxy boxy bboxtop ytop",
    "right": "right xmax maxx x2 xbr xright",
    "bottom": "bottom ymax maxy y2 ybr ybottom",
    "width": "width w",  # of the box or of the image
    "height": "height h",
    "box_width": "bboxwidth boxwidth bboxw boxw bw",
    "box_height": "bboxheight boxheight bboxh boxh bh",
    "image_width": "imagewidth imgwidth imagew imgw widthimage originalwidth framewidth",
    "image_height": "imageheight imgheight imageh imgh heightimage originalheight frameheight",
    "image_size": "imagesize imgsize resolution",
    "image": "image img photo picture file path filename filepath imagename imagepath imagefile "
    "imagefilename imageid imgname imgpath imgid photoname picturename",
    "label": "label labelname type kind",
    "class": "class classname classid category categoryname categoryid",
    "subset": "split subset set partition",
    "unit": "unit units",
    "page": "frame frameid framenumber slice page axis2",
    "annotator": "annotator annotatorid labeler labeller rater",
    "count": "count people persons weight",
    "angle": "angle rotation orientation",
    "shape": "shape shapetype",
    "scale": "scale zoom",
    "excluded": "ignore ignored deleted exclude excluded iscrowd",
}
ROLES = {name: role for role, names in ROLE_SPELLINGS.items() for name in names.split()}
# In order of precedence: the roles that give a point, or the first vertex of a box.
POSITION_ROLES = (("x", "y"), ("center_x", "center_y"), ("left", "top"), ("column", "row"))
IMAGEJ_COLUMNS = frozenset(("Area", "Mean", "XM", "BX", "Slice", "Counter", "IntDen"))


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    indices: dict[str, int]  # a role -> its column
    position_roles: tuple[str, str]
    unit: Unit
    side_length: int = 1  # of the image, where `unit` is "fraction": 100 for percent
    error: str | None = None  # why a table with this header cannot be read


@lru_cache(maxsize=256)
def parse_header(names: tuple[str, ...]) -> Header | None:
    """Return the roles of the columns, or None if `names` includes no pair of coordinates."""
    unit_words = PIXEL_WORDS | RELATIVE_UNITS.keys() | PHYSICAL_UNITS
    words = [split_words(name) for name in names]
    roles = [
        ROLES.get("".join(w for w in name if w not in unit_words and w not in FILLER_WORDS))
        for name in words
    ]
    position_roles = next((pair for pair in POSITION_ROLES if set(pair) <= set(roles)), None)
    if position_roles is None:
        return None
    indices = {role: roles.index(role) for role in roles if role}
    x_units, y_units = (unit_words.intersection(words[indices[r]]) for r in position_roles)
    error = None
    if any(roles.count(role) > 1 for role in position_roles):
        error = f"expected one x and one y column, got {list(names)}"
    elif (x_units | y_units) & PHYSICAL_UNITS or (x_units ^ y_units) - PIXEL_WORDS:
        error = f"expected x and y both in pixels, percent or fractions, got {list(names)}"
    if relative_units := x_units & RELATIVE_UNITS.keys():
        side_length = RELATIVE_UNITS[min(relative_units)]
        return Header(names, indices, position_roles, "fraction", side_length, error)
    return Header(names, indices, position_roles, "pixel" if x_units else "unstated", error=error)


def is_imagej_table(header: Header, first_row: list[str]) -> bool:
    """ImageJ's row numbers have no header, like a pandas index, but they start at 1."""
    names = header.names
    has_row_numbers = "" in names and first_row[names.index("")].strip() not in ("", "0")
    has_axes = all(names[header.indices.get(axis.lower(), 0)][:1] == axis for axis in "XY")
    return has_axes and (has_row_numbers or not IMAGEJ_COLUMNS.isdisjoint(names))
