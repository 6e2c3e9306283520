"""A notebook widget for marking heads and regions, in files that the `folder` dataset reads."""

from acm_lite.course.annotator.widget import Annotator, annotate_images

__all__ = ["Annotator", "annotate_images"]
