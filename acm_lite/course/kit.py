"""The names that every lesson imports."""

from acm_lite.course import expect
from acm_lite.course.examples import load_example, load_sample, load_samples
from acm_lite.course.expect import check_parameters
from acm_lite.course.figures import show, show_source, show_table

__all__ = [
    "check_parameters",
    "expect",
    "load_example",
    "load_sample",
    "load_samples",
    "show",
    "show_source",
    "show_table",
]
