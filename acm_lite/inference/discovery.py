"""Which files of a directory are counted."""

import warnings
from pathlib import Path

from acm_lite.data.images import IMAGE_SUFFIXES, find_files

OVERLAY_SUFFIX, PLOT_SUFFIX = ".overlay.jpg", ".counts.png"  # outputs of `acm-lite count`
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf"),
    *(".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".flv", ".f4v", ".ogv", ".mxf"),
    *(".dav", ".mjpg", ".mjpeg", ".h264", ".264", ".h265", ".265", ".hevc"),
)


def is_video(path: Path) -> bool:
    return path.name.lower().endswith(VIDEO_SUFFIXES)


def list_input_images(directory: Path) -> list[Path]:
    """Return the images under `directory`, except our own outputs. Warn of skipped videos."""
    if not directory.is_dir():
        raise FileNotFoundError(f"expected a directory of images, but there is none at {directory}")
    paths = find_files(directory, IMAGE_SUFFIXES + VIDEO_SUFFIXES)
    images = [
        p for p in paths if not (is_video(p) or p.name.endswith((OVERLAY_SUFFIX, PLOT_SUFFIX)))
    ]
    # repr() escapes the line breaks and terminal codes that a file name can contain.
    videos = ", ".join(repr(str(p.relative_to(directory))) for p in paths if is_video(p))
    skipped = f"skipped the videos {videos}: pass each to `acm-lite count` or count_video()"
    if not images:
        message = f"{directory}: expected JPEG, PNG, WebP, TIFF or HEIC images in it"
        raise FileNotFoundError(f"{message}; {skipped}" if videos else message)
    if videos:
        warnings.warn(skipped, stacklevel=2)
    return images
