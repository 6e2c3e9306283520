"""Annotation files -> `Annotation` records. Each format has its own module."""

import json
import re
from collections.abc import Iterable
from xml.etree import ElementTree

from acm_lite.data.annotations import (
    coco,
    cvat,
    jhu,
    label_studio,
    labelme,
    matlab,
    nwpu,
    pascal_voc,
    table,
    yolo,
)
from acm_lite.data.annotations.record import Annotation, UnknownFormatError
from acm_lite.data.annotations.text import parse_numeric_rows, read_text

__all__ = ["ANNOTATION_SUFFIXES", "Annotation", "UnknownFormatError", "read_annotations"]

JSON_FORMATS = (labelme, coco, nwpu, label_studio)
XML_FORMATS = (cvat, pascal_voc)
# ImageJ's .xls is tab-separated text.
ANNOTATION_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".json", ".xml", ".mat")
# A first line of five or more whitespace-separated numbers: JHU-CROWD++ or YOLO.
NUMERIC_LINE = re.compile(r"\s*+(?:[-+\d.eE]++[ \t]++){4}[-+\d.eE]")


def read_annotations(path: str, yolo_metadata: yolo.Metadata | None = None) -> list[Annotation]:
    """Read a file in any supported format. Every error is a ValueError that starts with `path`."""
    try:
        return list(_parse_file(path, yolo_metadata or yolo.Metadata()))
    except UnknownFormatError as error:
        raise UnknownFormatError(f"{path}: {error}") from error
    except (json.JSONDecodeError, ElementTree.ParseError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or cut off: export it again ({error})") from error
    except KeyError as error:
        raise ValueError(f"{path} lacks the field {error}: export it again") from error
    except (TypeError, AttributeError, IndexError, OverflowError) as error:
        raise ValueError(f"{path} has a field of the wrong type ({error})") from error
    except ValueError as error:
        separator = "," if str(error).startswith(("line ", "shape ")) else ":"
        raise ValueError(f"{path}{separator} {error}") from error


def _parse_file(path: str, yolo_metadata: yolo.Metadata) -> Iterable[Annotation]:
    suffix = path.rpartition(".")[2].lower()
    if suffix == "mat":
        return matlab.read(path)
    text = read_text(path)
    if suffix == "json":
        document = json.loads(text)
        if reader := next((module for module in JSON_FORMATS if module.matches(document)), None):
            return reader.parse(path, document)
        raise UnknownFormatError(
            "expected JSON of LabelMe, COCO, NWPU-Crowd, CC-Labeler or Label Studio (not JSON-MIN)"
        )
    if suffix == "xml":
        root = ElementTree.fromstring(text.strip())
        if reader := next((module for module in XML_FORMATS if module.matches(root)), None):
            return reader.parse(path, root)
        raise UnknownFormatError(f"expected XML from CVAT or Pascal VOC, got <{root.tag}>")
    if not text.strip() and yolo.CVAT_LABEL_PATH.search(path):
        return [Annotation(path, is_confirmed=False)]
    if NUMERIC_LINE.match(text):
        rows = parse_numeric_rows(text)
        if yolo.matches(rows):
            return yolo.parse(path, rows, yolo_metadata)
        if jhu.matches(rows):
            return jhu.parse(path, rows)
    return table.parse(path, text)
