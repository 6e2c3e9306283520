"""Paired images and annotations -> dataset entries."""

import warnings

import numpy as np

from acm_lite.data.annotations import Annotation
from acm_lite.data.dataset import Entry
from acm_lite.data.files import format_list, make_entry
from acm_lite.data.folder.geometry import Converter
from acm_lite.data.folder.labels import LabelRoles, classify_labels
from acm_lite.data.folder.layout import Layout
from acm_lite.data.folder.listing import File
from acm_lite.data.headers import read_image_header

POINT_TOLERANCE = 0.01  # in pixels, between two files with the same points


def build_entries(layout: Layout, images: list[File]) -> list[Entry]:
    annotations = [annotation for image in images for annotation, _ in layout.annotations[image]]
    roles = classify_labels(annotations, layout.settings)
    unlabelled = [
        image
        for image in images
        if not any(_is_labelled(annotation, roles) for annotation, _ in layout.annotations[image])
    ]
    if unlabelled:
        raise ValueError(
            f"{layout.annotations[unlabelled[0]][0][0].source} has no people marked on "
            f"{len(unlabelled)} images, which may be unlabelled: {format_list(unlabelled, 10)}. "
            f"Label or remove each, or confirm that it is empty with an empty file "
            f"{unlabelled[0].stem}.csv beside it (in CVAT, also with the tag `empty`)"
        )
    entries = [_build_entry(layout, image, roles) for image in images]
    if unused := layout.find_unused_region_files():
        raise ValueError(
            f"{layout.root}: the region {format_list(unused)} applies to no image: put it beside "
            f"the images or their annotations, or above them"
        )
    messages = [*layout.get_warnings(), *roles.warnings]
    messages += [f"{a.source}, {message}" for a in annotations for message in a.warnings]
    if messages:
        warnings.warn(format_list(messages), stacklevel=2)
    return entries


def _is_labelled(annotation: Annotation, roles: LabelRoles) -> bool:
    """A region is no evidence of labelling, since a tool can copy it to every image."""
    return annotation.is_confirmed or any(s.label not in roles.regions for s in annotation.shapes)


def _build_entry(layout: Layout, image: File, roles: LabelRoles) -> Entry:
    header = read_image_header(image.path)
    pairs = layout.annotations[image]
    converters = [Converter(annotation, image, header) for annotation, _ in pairs]
    labelled = [c for c in converters if _is_labelled(c.annotation, roles)]
    points = labelled[0].convert_heads(roles)
    for other in labelled[1:]:  # the same points in two formats are not a conflict
        other_points = other.convert_heads(roles)
        if other_points.shape != points.shape or not np.allclose(
            other_points, points, atol=POINT_TOLERANCE
        ):
            raise ValueError(
                f"{image} is annotated twice: in {labelled[0].annotation.source} and in "
                f"{other.annotation.source}"
            )
    region, mask = layout.regions.load(converters, pairs[0][1], header, roles)
    return make_entry(image.name, image.path, points, region, mask)
