"""A photo, a folder or a video -> counts and maps."""

from acm_lite.inference.images import count, count_each
from acm_lite.inference.prediction import Prediction
from acm_lite.inference.video import count_video

__all__ = ["Prediction", "count", "count_each", "count_video"]
