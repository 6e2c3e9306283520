import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real benchmarks."""
    if not os.environ.get("ACM_LITE_DATA"):
        pytest.skip("needs the real benchmarks: set ACM_LITE_DATA to their folder")
    return Path(os.environ["ACM_LITE_DATA"])
