"""What the lessons use beside the library: `kit` for all of them, and a package for each."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acm_lite.course.annotator import annotate_images as annotate_images


def __getattr__(name: str) -> Any:
    """Import the annotator on first use: no other part of the course needs anywidget."""
    if name != "annotate_images":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from acm_lite.course.annotator import annotate_images

    return annotate_images
